"""Each family as GGUF, written by llama.cpp's Python package in the way of its converter.

bench/check_converter.py runs the converter itself.
"""

import json
import subprocess

import families
import gguf
import gguf_writer
import library
import numpy as np
import pytest
import tiny_model
from families import LOST_IN_GGUF, MODELS, TOLERANCE, logits
from program import Program, outcome
from safetensors.numpy import load_file, save_file
from transformers import AutoConfig
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

ARCHITECTURES = {
    "mistral": "llama",
    "gemma3_text": "gemma3",
    "ministral3": "mistral3",
    "qwen2_5_vl_text": "qwen2vl",
    "qwen3_vl_text": "qwen3vl",
    "qwen3_5_text": "qwen35",
    "gemma4_text": "gemma4",
    "gemma4_unified_text": "gemma4",
}
INTERLEAVED = ("llama", "smollm3", "granite", "mistral3")


def add_rope(writer, config):
    rope = config.rope_parameters.get("full_attention", config.rope_parameters)
    writer.add_rope_freq_base(rope["rope_theta"])
    writer.add_rope_dimension_count(int(config.head_dim * rope.get("partial_rotary_factor", 1)))
    if rope["rope_type"] == "longrope":
        writer.add_rope_scaling_orig_ctx_len(rope["original_max_position_embeddings"])
        writer.add_rope_scaling_attn_factors(ROPE_INIT_FUNCTIONS["longrope"](config)[1])
        for length in ("long", "short"):
            writer.add_tensor(f"rope_factors_{length}.weight", np.float32(rope[f"{length}_factor"]))
        return
    if rope["rope_type"] == "llama3":
        plain = rope["rope_theta"] ** (-np.arange(0, config.head_dim, 2) / config.head_dim)
        scaled = ROPE_INIT_FUNCTIONS["llama3"](config)[0].numpy()
        writer.add_tensor("rope_freqs.weight", (plain / scaled).astype(np.float32))
        return
    if rope["rope_type"] != "default":
        writer.add_rope_scaling_type(gguf.RopeScalingType(rope["rope_type"]))
    adders = {
        "factor": writer.add_rope_scaling_factor,
        "original_max_position_embeddings": writer.add_rope_scaling_orig_ctx_len,
        "attention_factor": writer.add_rope_scaling_yarn_attn_factor,
        "beta_fast": writer.add_rope_scaling_yarn_beta_fast,
        "beta_slow": writer.add_rope_scaling_yarn_beta_slow,
        "mscale_all_dim": writer.add_rope_scaling_yarn_log_mul,
        "llama_4_scaling_beta": writer.add_attn_temperature_scale,
        "truncate": lambda value: writer.add_bool(f"{writer.arch}.rope.scaling.yarn_truncate", value),
    }
    for key in adders.keys() & rope.keys():
        adders[key](rope[key])


def add_settings(writer, config):
    adders = {
        "num_hidden_layers": writer.add_block_count,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "head_dim": writer.add_key_length,
        "max_position_embeddings": writer.add_context_length,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
        "sliding_window": writer.add_sliding_window,
        "attn_logit_softcapping": writer.add_attn_logit_softcapping,
        "final_logit_softcapping": writer.add_final_logit_softcapping,
        "embedding_multiplier": writer.add_embedding_scale,
        "attention_multiplier": writer.add_attention_scale,
        "residual_multiplier": writer.add_residual_scale,
        "logits_scaling": writer.add_logit_scale,
    }
    for key, add in adders.items():
        if getattr(config, key, None):
            add(getattr(config, key))
    if pattern := getattr(config, "no_rope_layers", None):
        writer.add_array(f"{writer.arch}.attention.rope_pattern", [bool(x) for x in pattern])
    if getattr(config, "position_embedding_type", None) == "nope":
        writer.add_rope_scaling_finetuned(False)


def tile_value_heads(config, name, tensor):
    """GGUF deals a delta net's value heads out to its key heads in turn."""
    keys = config.linear_num_key_heads
    start = 2 * keys * config.linear_key_head_dim if "qkv" in name or "conv1d" in name else 0
    if name.endswith("norm.weight"):
        return tensor
    rows = tensor.T if "out_proj" in name else tensor
    heads = rows[start:].reshape(keys, config.linear_num_value_heads // keys, -1).swapaxes(0, 1)
    rows = np.concatenate([rows[:start], heads.reshape(rows[start:].shape)])
    return np.ascontiguousarray(rows.T if "out_proj" in name else rows)


def add_gemma4(writer, config):
    layers = [config.per_layer_config[index] for index in range(config.num_hidden_layers)]
    sliding, full = layers[0], layers[-1]
    own = config.num_hidden_layers - config.num_kv_shared_layers
    widths = [
        config.intermediate_size * (1 + (i >= own and config.use_double_wide_mlp)) for i in range(len(layers))
    ]
    add_settings(writer, full)
    writer.kv_data[0].pop("gemma4.attention.head_count_kv")
    writer.kv_data[0].pop("gemma4.feed_forward_length")
    writer.add_head_count_kv([layer.num_key_value_heads for layer in layers])
    writer.add_feed_forward_length(widths)
    writer.add_key_length_swa(sliding.head_dim)
    writer.add_shared_kv_layers(config.num_kv_shared_layers)
    writer.add_embedding_length_per_layer_input(getattr(config, "hidden_size_per_layer_input", 0))
    writer.add_sliding_window_pattern([kind == "sliding_attention" for kind in config.layer_types])
    pairs = np.arange(full.head_dim // 2)
    writer.add_tensor("rope_freqs.weight", np.where(pairs < len(pairs) // 4, 1, 1e30).astype(np.float32))


def add_deltas(writer, config):
    writer.add_ssm_conv_kernel(config.linear_conv_kernel_dim)
    writer.add_ssm_state_size(config.linear_key_head_dim)
    writer.add_ssm_group_count(config.linear_num_key_heads)
    writer.add_ssm_time_step_rank(config.linear_num_value_heads)
    writer.add_ssm_inner_size(config.linear_num_value_heads * config.linear_value_head_dim)
    recurs = [kind == "linear_attention" for kind in config.layer_types]
    if recurs != [True, True, True, False]:
        writer.add_array("qwen35.attention.recurrent_layers", recurs)


def add_weights(writer, config, folder):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[writer.arch.upper()], config.num_hidden_layers)
    for name, tensor in load_file(folder / "model.safetensors").items():
        if name.startswith(("vision_tower", "multi_modal", "visual", "model.visual")):
            continue
        if writer.arch in INTERLEAVED and ("q_proj" in name or "k_proj" in name):
            tensor = gguf_writer.interleave_pairs(tensor, config.head_dim)
        if "linear_attn" in name:
            tensor = tile_value_heads(config, name, -np.exp(tensor) if "A_log" in name else tensor.squeeze())
            name = name.replace("dt_bias", "dt_proj.bias")
        elif writer.arch.startswith(("gemma", "qwen35")) and writer.arch != "gemma4" and "norm" in name:
            tensor = tensor + 1
        own_name = name.replace("language_model.", "").replace("layer_scalar", "layer_scalar.weight")
        writer.add_tensor(names.get_name(own_name, try_suffixes=[".weight", ".bias"]), tensor)


def convert(folder, path, edit=None, **changes):
    config = AutoConfig.from_pretrained(folder).get_text_config()
    config.update(changes)
    writer = gguf.GGUFWriter(path, ARCHITECTURES.get(config.model_type, config.model_type))
    if writer.arch == "gemma4":
        add_gemma4(writer, config)
    else:
        add_settings(writer, config)
        add_rope(writer, config)
    if writer.arch == "qwen35":
        add_deltas(writer, config)
    add_weights(writer, config, folder)
    gguf_writer.add_tokenizer(writer, folder, families.ROWS)
    if edit:
        edit(writer)
    gguf_writer.finish(writer)
    return path


def take(writer, name):
    return writer.tensors[0].pop(name).tensor


@pytest.mark.parametrize("name", [name for name in MODELS if name not in LOST_IN_GGUF])
def test_gguf_gives_the_logits_of_its_folder(saved, tmp_path, name):
    folder, wanted = saved(name)
    got = logits(convert(folder, tmp_path / "model.gguf"))
    np.testing.assert_allclose(got, wanted, atol=TOLERANCE, rtol=0)
    if name not in families.ROUNDED_IN_GGUF:
        np.testing.assert_array_equal(got, logits(folder))


def test_smollm3_with_no_stated_pattern_has_the_usual_one(saved, tmp_path):
    folder, _ = saved("smollm3")
    np.testing.assert_array_equal(
        logits(convert(folder, tmp_path / "a.gguf", no_rope_layers=None)), logits(folder)
    )


@pytest.mark.parametrize(
    ("name", "changes", "words"),
    [
        ("smollm3", {"no_rope_layers": [1] * 6}, "has 6 items, but there are 5 layers"),
        ("granite", {"position_embedding_type": "nope"}, "a Granite with no RoPE is not supported"),
    ],
)
def test_an_odd_use_of_rope_is_refused(saved, tmp_path, name, changes, words):
    model = convert(saved(name)[0], tmp_path / "a.gguf", **changes)
    finished = subprocess.run(
        [library.PROGRAM, "info", "-m", model], capture_output=True, text=True, check=False
    )
    assert finished.returncode != 0
    assert words in finished.stderr


@pytest.mark.parametrize("as_gguf", [False, True])
def test_padding_rows_are_never_sampled(saved, tmp_path, as_gguf):
    folder = families.with_config(saved("qwen3-yarn")[0], tmp_path, MODELS["qwen3-yarn"])
    tensors = load_file(folder / "model.safetensors")
    tensors["lm_head.weight"][tiny_model.VOCABULARY :] *= 100
    tensors["lm_head.weight"][tiny_model.END] = 0
    save_file(tensors, folder / "model.safetensors")
    model = convert(folder, tmp_path / "model.gguf") if as_gguf else folder
    assert np.mean(logits(model).argmax(axis=1) >= tiny_model.VOCABULARY) > 0.99

    for temperature in ("0", "1"):
        command = [library.PROGRAM, "run", "-m", model, "-n", "20", "--temp", temperature, "--seed", "1"]
        finished = subprocess.run([*command, "--json", "Hello"], capture_output=True, check=True)
        tokens = json.loads(finished.stdout)["tokens"]
        assert len(tokens) == 20
        assert max(tokens) < tiny_model.VOCABULARY


def as_ollama_converts(folder, path, architecture, keys):
    """With a vision tower, no template, and only these keys for RoPE and the norms."""
    config = AutoConfig.from_pretrained(folder).get_text_config()
    config.update({"rms_norm_eps": 0.0})
    writer = gguf.GGUFWriter(path, ARCHITECTURES[config.model_type])
    add_weights(writer, config, folder)
    writer.arch = architecture
    writer.kv_data[0].clear()
    writer.add_architecture()
    add_settings(writer, config)
    gguf_writer.add_tokenizer(writer, folder, families.ROWS)
    for key in ["tokenizer.chat_template", *(f"{architecture}.{key}" for key in keys)]:
        writer.kv_data[0].pop(key, None)
    for key, value in keys.items():
        writer.add_key_value(f"{architecture}.{key}", value, gguf.GGUFValueType.get_type(value))
    for name in ("v.blk.0.attn_q.weight", "mm.mm_input_projection.weight"):
        writer.add_tensor(name, np.ones((8, 8), np.float32))
    writer.add_tensor("v.patch_embedding.weight", np.ones((8, 3, 2, 2), np.float16))
    gguf_writer.finish(writer)
    return path


OLLAMAS = {
    "gemma3-multimodal": (
        "gemma3",
        {
            "mm.tokens_per_image": 256,
            "context_length": 131072,
            "attention.sliding_window_pattern": [True] * 5 + [False],
        },
    ),
    "gemma3": ("gemma3", {"rope.global.freq_base": 1e6, "rope.local.freq_base": 1e4}),
    "ministral3-multimodal": (
        "mistral3",
        {
            "vision.block_count": 1,
            "attention.layer_norm_rms_epsilon": 1e-5,
            "rope.freq_base": 1e6,
            "rope.scaling.type": "yarn",
            "rope.scaling.factor": 4.0,
            "rope.scaling.original_context_length": 256,
            "rope.scaling.beta_fast": 32.0,
            "rope.scaling.mscale_all_dim": 1.0,
            "rope.scaling_beta": 0.25,
        },
    ),
    "qwen2.5-vl": ("qwen25vl", {"attention.layer_norm_rms_epsilon": 1e-5, "rope.freq_base": 1e6}),
}


@pytest.mark.parametrize("name", OLLAMAS)
def test_a_file_of_ollamas_is_made_good(saved, tmp_path, name):
    folder, _ = saved(name)
    model = as_ollama_converts(folder, tmp_path / "sha256-0", *OLLAMAS[name])
    np.testing.assert_array_equal(logits(model), logits(folder))
    chats = [Program(library.PROGRAM, "-m", path, "--system", "Be brief.") for path in (model, folder)]
    assert outcome(chats[0], "Hello") == outcome(chats[1], "Hello", "--weights", "f32")


def as_newer_converters_do(writer):
    """Joined inputs, and a layer that only drafts."""
    for layer in (f"blk.{index}." for index in range(3)):
        for joined, parts in [
            ("attn_qkv_gate", ["attn_qkv", "attn_gate"]),
            ("ssm_beta_alpha", ["ssm_beta", "ssm_alpha"]),
        ]:
            rows = [take(writer, f"{layer}{part}.weight") for part in parts]
            writer.add_tensor(f"{layer}{joined}.weight", np.concatenate(rows))
    writer.kv_data[0].pop("qwen35.block_count")
    writer.add_block_count(5)
    writer.add_nextn_predict_layers(1)
    writer.add_tensor("blk.4.nextn.enorm.weight", np.ones(96, np.float32))


def as_ollama_does(writer):
    for index in range(3):
        writer.add_tensor(f"blk.{index}.ssm_dt", take(writer, f"blk.{index}.ssm_dt.bias"))
    writer.kv_data[0].pop("qwen35.attention.head_count_kv")
    writer.add_head_count_kv([0, 0, 0, 1])
    writer.add_tensor("mtp.fc.weight", np.ones((96, 96), np.float32))


@pytest.mark.parametrize("edit", [as_newer_converters_do, as_ollama_does])
def test_qwen35_is_the_same_in_each_form_of_file(saved, tmp_path, edit):
    folder, _ = saved("qwen3.5")
    np.testing.assert_array_equal(
        logits(convert(folder, tmp_path / "a.gguf", edit)), logits(convert(folder, tmp_path / "b.gguf"))
    )


def test_a_quantised_table_of_layer_inputs_is_read_as_its_floats(saved, tmp_path):
    name, kind = "per_layer_token_embd.weight", gguf.GGMLQuantizationType.Q5_1

    def stored(writer):
        writer.add_tensor(name, gguf.quantize(take(writer, name), kind), raw_dtype=kind)

    def rounded(writer):
        writer.add_tensor(name, gguf.dequantize(gguf.quantize(take(writer, name), kind), kind))

    models = [
        convert(saved("gemma4-e")[0], tmp_path / f"{edit.__name__}.gguf", edit) for edit in (stored, rounded)
    ]
    np.testing.assert_array_equal(*map(logits, models))
