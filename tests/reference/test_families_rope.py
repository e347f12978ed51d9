"""RoPE's tables and the query scale against transformers' own. A short text would hide a wrong slow pair."""

import json
import random
import subprocess

import library
import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

LLAMA3 = {
    "rope_type": "llama3",
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 8192,
}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32768}
LONG = {"max_position_embeddings": 131072}

CONFIGS = [
    {"model_type": "llama"},
    {"model_type": "llama", "rope_scaling": {"type": "linear", "factor": 2.5}},
    {"model_type": "llama", "rope_theta": 5e5, "rope_scaling": LLAMA3 | {"factor": 8.0}} | LONG,
    {"model_type": "llama", "rope_theta": 5e5, "rope_scaling": LLAMA3 | {"factor": 32.0}, "head_dim": 64}
    | LONG,
    {"model_type": "mistral"},
    {"model_type": "gemma"},
    {"model_type": "gemma2", "query_pre_attn_scalar": 144, "head_dim": 128},
    {"model_type": "gemma3_text"},
    {"model_type": "gemma3_text", "rope_scaling": {"rope_type": "linear", "factor": 8.0}},
    {"model_type": "gemma3_text", "rope_scaling": YARN, "rope_theta": 2e6, "rope_local_base_freq": 3e4},
    {"model_type": "qwen2", "rope_theta": 1e6, "rope_scaling": YARN},
    {"model_type": "qwen2", "rope_scaling": {"type": "yarn", "factor": 2.0}},
    {"model_type": "qwen2", "rope_scaling": YARN, "original_max_position_embeddings": 4096},
    {"model_type": "qwen3", "rope_scaling": YARN | {"factor": None}} | LONG,
    {"model_type": "qwen3", "rope_scaling": YARN | {"attention_factor": 1.5}},
    {"model_type": "qwen3", "rope_scaling": YARN | {"mscale": 1.0, "mscale_all_dim": 0.707}},
    {"model_type": "qwen3", "rope_scaling": YARN | {"mscale": 0.707}},
]


def random_config(seed):
    draw = random.Random(seed)
    slow, fast = draw.uniform(0.5, 2), draw.uniform(3, 64)
    llama3 = {"rope_type": "llama3", "low_freq_factor": slow, "high_freq_factor": fast}
    yarn = {"rope_type": "yarn", "beta_slow": slow, "beta_fast": fast, "truncate": draw.random() < 0.5}
    common = {"factor": draw.uniform(1, 64), "original_max_position_embeddings": 2 ** draw.randint(5, 16)}
    return LONG | {
        "model_type": "llama",
        "head_dim": 2 * draw.randint(4, 128),
        "rope_theta": 10 ** draw.uniform(2, 7),
        "rope_scaling": draw.choice([llama3, yarn]) | common,
    }


def tables_of_transformers(config):
    """A row for full layers and one for sliding layers: the query scale, then the frequencies."""
    with torch.device("meta"):
        body = AutoModelForCausalLM.from_config(config).model
    rope = type(body.rotary_emb)(config)
    by_kind = config.model_type == "gemma3_text"
    rows = []
    for prefix in ["full_attention_", "sliding_attention_"] if by_kind else ["", ""]:
        scale = body.layers[0].self_attn.scaling * getattr(rope, prefix + "attention_scaling") ** 2
        rows.append([scale, *getattr(rope, prefix + "inv_freq").tolist()])
    return rows


def own_tables(folder):
    command = [library.PROGRAM.parent / "tests" / "reference" / "print_rope", folder]
    return np.loadtxt(subprocess.run(command, capture_output=True, check=True, text=True).stdout.splitlines())


@pytest.mark.parametrize("settings", CONFIGS + [random_config(seed) for seed in range(30)])
def test_tables_from_both_versions_of_a_config(tmp_path, settings):
    (tmp_path / "config.json").write_text(json.dumps(settings | {"num_hidden_layers": 6}))
    config = AutoConfig.from_pretrained(tmp_path)
    wanted = tables_of_transformers(config)
    np.testing.assert_allclose(own_tables(tmp_path), wanted, rtol=2e-5)  # transformers works in f32
    config.save_pretrained(tmp_path)
    np.testing.assert_allclose(own_tables(tmp_path), wanted, rtol=2e-5)


@pytest.mark.parametrize("model_type", ["llama", "mistral", "gemma", "gemma2", "gemma3", "qwen2", "qwen3"])
def test_a_bare_config_has_the_shape_that_transformers_gives_it(tmp_path, model_type):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
    config = AutoConfig.from_pretrained(tmp_path).get_text_config()
    with torch.device("meta"):
        parameters = AutoModelForCausalLM.from_config(config).num_parameters()
    command = [library.PROGRAM, "info", "-m", tmp_path, "--json"]
    info = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (info["parameters"], info["trained_length"]) == (parameters, config.max_position_embeddings)
