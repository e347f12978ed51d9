"""Each family against transformers' eager attention in f32."""

import json
import subprocess

import families
import library
import numpy as np
import pytest
import tiny_model
import torch
from families import (
    ALL_SLIDING,
    MODELS,
    TOLERANCE,
    linear_rope,
    llama3_rope,
    logits,
    long_rope,
    ministral_rope,
    yarn_rope,
)
from program import DEVICE, Program, outcome
from ranks import Ranks
from safetensors.torch import load_file, save_file

each_model = pytest.mark.parametrize("name", MODELS)
WAVE_WINDOW = 256  # by default, in these models


def rms(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def run(folder, *arguments):
    command = [library.PROGRAM, "run", "-m", folder, "--json", *map(str, arguments)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@each_model
def test_exact_attention_agrees(saved, name):
    folder, wanted = saved(name)
    assert wanted.std() > 1.9
    np.testing.assert_allclose(logits(folder), wanted, atol=TOLERANCE, rtol=0)


@each_model
def test_wave_attention_agrees_while_the_text_fits(saved, name):
    """Tokens that have left the window are held in 8 bits."""
    folder, wanted = saved(name)
    errors = logits(folder, attention="wave") - wanted
    assert np.abs(errors[:WAVE_WINDOW]).max() < TOLERANCE
    assert rms(errors[WAVE_WINDOW:]) < 0.04


@pytest.mark.gpu
@each_model
def test_a_device_agrees(saved, name):
    folder, wanted = saved(name)
    errors = logits(folder, attention="wave", device=DEVICE) - wanted
    assert np.abs(errors[:WAVE_WINDOW]).max() < TOLERANCE
    assert rms(errors[WAVE_WINDOW:]) < 0.04


@pytest.mark.mpi
@pytest.mark.parametrize("name", ["gemma3", "qwen2-sliding", "mistral-0.1"])
def test_ranks_go_on_from_a_state_of_layers_that_slide(saved, tmp_path, name):
    folder, _ = saved(name)
    one = Program(library.PROGRAM, "-m", folder, "--weights", "f32", "-t", 1, "--state", tmp_path / "state")
    Ranks(2, one)("run", "--raw", tiny_model.prose(40), "-n", 0)
    resumed = [outcome(program, "Then", "--read-only")[1] for program in (one, Ranks(3, one))]
    (tmp_path / "state").unlink()
    one("run", "--raw", tiny_model.prose(40), "-n", 0)
    assert resumed == [outcome(one, "Then")[1]] * 2


@pytest.mark.mpi
@pytest.mark.parametrize("name", ["smollm3-yarn", "granite", "phi4-mini", "ministral3-multimodal"])
def test_ranks_answer_as_one_process_does_after_folding(saved, name):
    one = Program(
        library.PROGRAM, "-m", saved(name)[0], "--weights", "f32", "-t", 1, "--window", 32, "--cells", 64
    )
    assert outcome(Ranks(2, one), tiny_model.prose(20))[1] == outcome(one, tiny_model.prose(20))[1]


@pytest.mark.parametrize(
    "name", [name for name in MODELS if name.startswith(("gemma4", "qwen3.5", "mistral-0.1", "ministral3"))]
)
def test_drafts_leave_the_same_state(saved, tmp_path, name):
    """A schema of few words has the reply repeat itself, though not always."""
    words = ["the long harbour wall at night", "the long harbour lantern"]
    (tmp_path / "schema").write_text(json.dumps({"type": "array", "items": {"enum": words}, "minItems": 99}))
    call = [
        "--raw",
        "Go",
        "-n",
        600,
        "--schema",
        tmp_path / "schema",
        "--window",
        32,
        "--cells",
        64,
        "--temp",
        0.3,
    ]
    on, off = (
        run(saved(name)[0], *call, "--seed", 1, "--state", tmp_path / way, "--draft", way)
        for way in ("on", "off")
    )
    assert on["drafted_tokens"] > off["drafted_tokens"] == 0
    assert (tmp_path / "on").read_bytes() == (tmp_path / "off").read_bytes()


@each_model
def test_q8_0_stays_near(saved, name):
    folder, wanted = saved(name)
    # With its weights and inputs rounded to 8 bits, transformers itself strays by 0.2 on those delta nets.
    assert rms(logits(folder, "q8_0") - wanted) < (0.25 if name == "qwen3.5" else 0.15)


@each_model
def test_a_config_of_transformers_4_is_the_same_model(saved, tmp_path, name):
    folder, _ = saved(name)
    assert '"rope_parameters"' in (folder / "config.json").read_text()
    older = families.with_config(folder, tmp_path, MODELS[name])
    np.testing.assert_array_equal(logits(older), logits(folder))


def gemma4_rope(**changes):
    full = {"rope_type": "proportional", "partial_rotary_factor": 0.25, "rope_theta": 1e6}
    return {
        "full_attention": full | changes,
        "sliding_attention": {"rope_type": "default", "rope_theta": 1e4},
    }


MISTAKES = [
    ("llama2", {"rope_theta": 10_100.0}),
    ("llama2", {"hidden_act": "gelu_pytorch_tanh"}),
    ("llama2-linear-biases", {"rope_scaling": linear_rope(4.1)}),
    ("llama3.1", {"rope_scaling": None}),
    ("llama3.1", {"rope_scaling": llama3_rope(32.0)}),
    ("llama3.2", {"rope_scaling": llama3_rope(8.0)}),
    ("mistral-0.1", {"sliding_window": 399}),
    ("mistral-0.1", {"sliding_window": 401}),
    ("gemma", {"hidden_act": "silu"}),
    ("gemma2", {"attn_logit_softcapping": None}),
    ("gemma2", {"attn_logit_softcapping": 30.0}),
    ("gemma2", {"final_logit_softcapping": None}),
    ("gemma2", {"final_logit_softcapping": 50.0}),
    ("gemma2", {"sliding_window": 201}),
    ("gemma2", {"layer_types": ["full_attention", "sliding_attention", "full_attention"]}),
    ("gemma2-scalar", {"query_pre_attn_scalar": 128}),
    ("gemma3", {"sliding_window": 47}),
    ("gemma3", {"sliding_window_pattern": 5}),
    ("gemma3", {"rope_local_base_freq": 1e6}),
    ("gemma3", {"rope_theta": 1e4}),
    ("gemma3-multimodal", {"rope_scaling": None}),
    ("qwen2", {"use_sliding_window": True}),
    ("qwen2-sliding", {"max_window_layers": 0}),
    ("qwen2.5-yarn", {"rope_scaling": yarn_rope(attention_factor=1.0)}),
    ("qwen2.5-yarn", {"rope_scaling": yarn_rope(truncate=False)}),
    ("qwen3-yarn", {"rope_scaling": yarn_rope(beta_fast=16.0, beta_slow=2.0, truncate=False)}),
    ("smollm3", {"no_rope_layers": [1] * 5}),
    ("smollm3", {"no_rope_layer_interval": 3}),
    ("smollm3-yarn", {"no_rope_layers": [1, 0, 1]}),
    ("smollm3-yarn", {"rope_scaling": yarn_rope(attention_factor=1.0)}),
    ("smollm3-sliding", {"use_sliding_window": False}),
    ("smollm3-sliding", {"layer_types": ["sliding_attention", "full_attention", "full_attention"]}),
    ("granite", {"embedding_multiplier": 1.5}),
    ("granite", {"attention_multiplier": 0.12}),
    ("granite", {"residual_multiplier": 0.5}),
    ("granite", {"logits_scaling": 0.82}),
    ("granite", {"rms_norm_eps": 0.1 * 0.45**2}),
    ("phi3", {"sliding_window": 399}),
    ("phi3", {"partial_rotary_factor": 0.5}),
    ("phi3.5", {"rope_scaling": long_rope(48, long_factor=[1.0] * 48)}),
    ("phi3.5", {"rope_scaling": long_rope(48, attention_factor=1.0)}),
    ("phi3.5", {"original_max_position_embeddings": 512}),
    ("phi4-mini", {"partial_rotary_factor": 1.0, "rope_scaling": long_rope(16)}),
    ("phi4-mini", {"rope_scaling": long_rope(12, factor=8.0)}),
    ("ministral3", {"rope_scaling": ministral_rope(llama_4_scaling_beta=0.0)}),
    ("ministral3", {"rope_scaling": ministral_rope(mscale_all_dim=0.5)}),
    ("ministral3-multimodal", {"rope_scaling": ministral_rope()}),
    ("mistral-small-3.1", {"rope_theta": 1e6}),
    ("qwen2.5-vl", {"rope_theta": 1e4}),
    ("qwen3-vl", {"rope_theta": 5e5}),
    ("qwen3.5", {"partial_rotary_factor": 0.5}),
    ("qwen3.5", {"rope_theta": 1e6}),
    ("qwen3.5-text", {"partial_rotary_factor": 0.25}),
    ("gemma4-e", {"final_logit_softcapping": None}),
    ("gemma4-e", {"sliding_window": 49}),
    ("gemma4-31b", {"rope_parameters": gemma4_rope(partial_rotary_factor=0.5)}),
    ("gemma4-31b", {"rope_parameters": gemma4_rope(rope_theta=1e5)}),
    ("gemma4-unified", {"num_kv_shared_layers": 1}),
]


@pytest.mark.parametrize(("name", "mistake"), MISTAKES, ids=str)
def test_a_wrong_setting_would_not_pass(saved, tmp_path, name, mistake):
    folder, wanted = saved(name)
    wrong = families.with_config(folder, tmp_path, MODELS[name] | mistake)
    assert np.abs(logits(wrong) - wanted).max() > 5 * TOLERANCE


@pytest.mark.parametrize(
    "name",
    [
        "mistral-0.1",
        "gemma2-scalar",
        "gemma3-multimodal",
        "qwen2",
        "qwen3-yarn",
        "smollm3-yarn",
        "phi4-mini",
        "ministral3",
        "qwen3.5",
        "gemma4-e",
    ],
)
def test_a_long_block_gives_the_bits_of_token_by_token(saved, name):
    folder, _ = saved(name)
    state = {"weights": "q8_0", "attention": "wave", "window": 128, "cells": 64}
    np.testing.assert_array_equal(logits(folder, **state, block=1), logits(folder, **state, threads=2))


@each_model
def test_a_long_text_is_read_in_fixed_memory_and_recalled(saved, tmp_path, name):
    folder, _ = saved(name)
    fact = "The zebra's umbrella is turquoise."
    results = []
    for lines in (60, 100):
        (tmp_path / "book.txt").write_text(
            tiny_model.prose(10) + fact + "\n" + tiny_model.prose(lines, seed=1)
        )
        state = ["--window", 128, "--cells", 128, "-t", 1]
        results.append(run(folder, *state, "-n", 3, "-f", tmp_path / "book.txt", "Whose is the umbrella?"))
    short, long = results
    assert long["state_bytes"] == short["state_bytes"]
    assert long["prompt_tokens"] > long["exact_tokens"] + 5 * 128
    assert (long["folded_tokens"] > 0) == (name not in ALL_SLIDING)
    assert any(fact in passage["text"] for passage in long["recalled"])


@pytest.mark.parametrize("name", [name for name in MODELS if name not in ALL_SLIDING])
def test_folded_tokens_are_better_than_dropped_ones(saved, name):
    folder, wanted = saved(name)
    folded = logits(folder, attention="wave", window=128, cells=256)
    dropped = logits(folder, attention="window", window=128)
    assert rms(folded - wanted) < 0.7 * rms(dropped - wanted)


@pytest.mark.parametrize(
    ("weights", "limit"), [("f32", 0.003), ("bf16", 0.03), ("q8_0", 0.15), ("q4_0", 1.1)]
)
def test_activations_past_the_range_of_a_half_survive(tmp_path, weights, limit):
    model = families.build(MODELS["gemma3"])
    scale = 2**14  # of all that enters the residual stream. The norms take it out again.
    for name, parameter in model.named_parameters():
        if "post_" in name or name == "model.norm.weight":
            parameter.add_(1).mul_(scale if "post_" in name else 1 / scale).sub_(1)
        if "embed_tokens" in name or "up_proj" in name:
            parameter.mul_(scale)
    residuals = []
    model.model.layers[-1].register_forward_hook(lambda layer, inputs, output: residuals.append(inputs[0]))
    wanted = families.reference_logits(model)
    assert residuals[0].abs().max() > 1e5
    assert rms(logits(families.save(model, tmp_path), weights) - wanted) < limit


def test_a_multimodal_model_loads_under_the_names_that_trainers_save(saved, tmp_path):
    folder, _ = saved("gemma3-multimodal")
    assert "language_model.model.norm.weight" in load_file(folder / "model.safetensors")
    families.with_config(folder, tmp_path, MODELS["gemma3-multimodal"])
    tensors = families.build(MODELS["gemma3-multimodal"]).state_dict()
    assert "model.language_model.norm.weight" in tensors
    save_file({name: torch.clone(value) for name, value in tensors.items()}, tmp_path / "model.safetensors")
    np.testing.assert_array_equal(logits(tmp_path), logits(folder))


def test_qwen2_5_vl_loads_from_the_flat_config_that_it_was_published_with(saved, tmp_path):
    folder, _ = saved("qwen2.5-vl")
    families.with_config(folder, tmp_path, MODELS["qwen2.5-vl"])
    (tmp_path / "config.json").write_text(json.dumps(families.USUAL | MODELS["qwen2.5-vl"]))
    np.testing.assert_array_equal(logits(tmp_path), logits(folder))


def test_queries_stop_growing_at_the_horizon(saved, tmp_path):
    """They grow to make up for more keys, and a fixed state has no more."""
    folder, _ = saved("ministral3")
    plain = MODELS["ministral3"] | {"rope_scaling": ministral_rope(llama_4_scaling_beta=0.0)}
    state = {"attention": "wave", "window": 128, "cells": 64, "horizon": 256}
    np.testing.assert_array_equal(
        logits(folder, **state), logits(families.with_config(folder, tmp_path, plain), **state)
    )


@pytest.mark.parametrize("device", ["cpu", pytest.param(DEVICE, marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", ["qwen3.5", "gemma4-e", "gemma4-31b"])
def test_a_saved_state_goes_on_as_the_live_one_does(saved, tmp_path, name, device):
    """The second turn goes back to before the first one's passages, so that copies a state too."""
    program = Program(
        library.PROGRAM, "-m", saved(name)[0], "--device", device, "--weights", "f32", "--temp", 0
    )
    small = ["--window", 128, "--cells", 64]
    (tmp_path / "book.txt").write_text(
        tiny_model.prose(20) + "The zebra's umbrella is turquoise.\n" + tiny_model.prose(30, seed=1)
    )
    questions = ["Whose is the umbrella?", "What colour is the zebra's?"]
    live = program(
        "chat", *small, "-q", "-n", 12, "-f", tmp_path / "book.txt", stdin="\n".join(questions)
    ).stdout
    state = ["--state", tmp_path / "state", "-q", "-n", 12]
    first = program("chat", *small, *state, "-f", tmp_path / "book.txt", stdin=questions[0]).stdout
    assert first + program("chat", *state, stdin=questions[1]).stdout == live


@pytest.mark.mpi
@pytest.mark.parametrize("name", ["qwen3.5", "gemma4-e", "gemma4-31b"])
def test_ranks_refuse_what_they_cannot_share(saved, name):
    finished = Ranks(2, Program(library.PROGRAM, "-m", saved(name)[0]))("run", "Hello", check=False)
    assert finished.returncode != 0
    assert b"cannot be shared among ranks" in finished.stderr


def test_a_delta_net_refuses_an_input_that_is_not_finite(saved, tmp_path):
    folder = families.with_config(saved("qwen3.5-text")[0], tmp_path, MODELS["qwen3.5-text"])
    tensors = load_file(folder / "model.safetensors")
    tensors["model.layers.1.linear_attn.in_proj_qkv.weight"][7] = 3e37
    save_file(tensors, folder / "model.safetensors")
    finished = Program(library.PROGRAM, "-m", folder, "--weights", "f32")("run", "Hello", check=False)
    assert b"layer 1: a query, key or value is not finite" in finished.stderr


@pytest.mark.parametrize("device", ["cpu", pytest.param(DEVICE, marks=pytest.mark.gpu)])
def test_a_prompt_that_skips_the_sharing_layers_ends_in_the_same_logits(saved, device):
    folder, _ = saved("gemma4-e")
    program = Program(
        library.PROGRAM, "-m", folder, "--weights", "f32", "--device", device, "--raw", "--temp", 0
    )
    text = tiny_model.prose(12)
    prompt = Program(library.PROGRAM).json("tokenize", "-m", folder, text)["ids"]
    reply = program.json("run", "-n", 6, "--attention", "exact", text)["tokens"]
    wanted = families.build(MODELS["gemma4-e"])(torch.tensor([prompt + reply])).logits[0].argmax(dim=1)
    assert reply == wanted[len(prompt) - 1 : -1].tolist()
