"""A small model of each family, with seeded random weights, as transformers saves it.

Logits and scores have standard deviations of about 2, so a wrong cap, scale, window or RoPE shows.
"""

import copy
import json
import shutil

import library
import numpy as np
import tiny_model
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

ROWS = tiny_model.VOCABULARY + 16  # of the embedding: the last are padding
TOKENS = 700  # past every sliding window, every original length of RoPE, and wave attention's window
IDS = np.random.default_rng(0).integers(tiny_model.VOCABULARY, size=TOKENS).tolist()

# Keys and values are stored as halves, which moves the worst of these logits by up to 0.02.
TOLERANCE = 0.03


def heads(count, kv_heads, size):
    return {"num_attention_heads": count, "num_key_value_heads": kv_heads, "head_dim": size}


def llama3_rope(factor):
    bands = {"low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 256}
    return {"rope_type": "llama3", "factor": factor, **bands}


def yarn_rope(**more):
    return {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 256, **more}


def linear_rope(factor):
    return {"rope_type": "linear", "factor": factor}


def long_rope(pairs, **more):
    factors = {"short_factor": [1.0] * pairs, "long_factor": np.linspace(1, 20, pairs).tolist()}
    return {"rope_type": "longrope", **factors, **more}


def ministral_rope(**more):
    return yarn_rope(**{"mscale": 1.0, "mscale_all_dim": 1.0, "llama_4_scaling_beta": 0.1} | more)


USUAL = {
    "vocab_size": ROWS,
    "hidden_size": 96,
    "intermediate_size": 160,
    "num_hidden_layers": 2,
    "max_position_embeddings": 4096,
    "bos_token_id": tiny_model.BOS,
    "eos_token_id": tiny_model.END,
    "pad_token_id": None,
}
VISION = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}

DELTAS = {
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 32,
}
GEMMA4 = {
    "pad_token_id": tiny_model.BOS,
    "num_hidden_layers": 5,
    "sliding_window": 48,
    "vocab_size_per_layer_input": ROWS,
}
GEMMA4["layer_types"] = [f"{kind}_attention" for kind in ("sliding", "full", "sliding", "sliding", "full")]
WRAPPERS = {
    "gemma4": ("gemma4_text", None),
    "gemma4_unified": ("gemma4_unified_text", None),
    "qwen3_5": (
        "qwen3_5_text",
        {"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 1, "out_hidden_size": 8},
    ),
    "gemma3": ("gemma3_text", VISION),
    "mistral3": ("mistral", VISION | {"head_dim": 8}),
    "qwen2_5_vl": (
        "qwen2_5_vl_text",
        {"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 1, "out_hidden_size": 8},
    ),
    "qwen3_vl": (
        "qwen3_vl_text",
        {
            "depth": 1,
            "hidden_size": 8,
            "intermediate_size": 8,
            "num_heads": 1,
            "out_hidden_size": 8,
            "deepstack_visual_indexes": [0],
        },
    ),
}

# In the keys of transformers 4, in which most of these models were published.
MODELS = {
    "llama2": {"model_type": "llama", **heads(2, 2, 128)},
    "llama2-linear-biases": {
        "model_type": "llama",
        **heads(3, 1, 80),
        "rope_scaling": linear_rope(4.0),
        "attention_bias": True,
        "mlp_bias": True,
    },
    "llama3": {"model_type": "llama", **heads(4, 1, 128), "rope_theta": 5e5},
    "llama3.1": {
        "model_type": "llama",
        **heads(4, 2, 128),
        "rope_theta": 5e5,
        "rope_scaling": llama3_rope(8.0),
    },
    "llama3.2": {
        "model_type": "llama",
        **heads(6, 2, 64),
        "rope_theta": 5e5,
        "rope_scaling": llama3_rope(32.0),
        "tie_word_embeddings": True,
    },
    "mistral-0.1": {"model_type": "mistral", **heads(4, 2, 128), "sliding_window": 400},
    "mistral-0.3": {"model_type": "mistral", **heads(4, 1, 128), "sliding_window": None, "rope_theta": 1e6},
    "gemma": {"model_type": "gemma", **heads(2, 1, 256), "hidden_act": "gelu"},
    "gemma2": {"model_type": "gemma2", **heads(2, 1, 256), "num_hidden_layers": 3, "sliding_window": 200},
    "gemma2-scalar": {
        "model_type": "gemma2",
        **heads(4, 2, 128),
        "query_pre_attn_scalar": 144,
        "sliding_window": 37,
    },
    "gemma3": {"model_type": "gemma3_text", **heads(2, 1, 256), "num_hidden_layers": 7, "sliding_window": 48},
    "gemma3-multimodal": {
        "model_type": "gemma3",
        **heads(2, 2, 72),
        "query_pre_attn_scalar": 72,
        "num_hidden_layers": 6,
        "sliding_window": 130,
        "rope_scaling": linear_rope(8.0),
    },
    "qwen2": {
        "model_type": "qwen2",
        **heads(7, 1, 64),
        "rope_theta": 1e6,
        "sliding_window": 50,
        "max_window_layers": 1,
        "use_sliding_window": False,
        "tie_word_embeddings": True,
    },
    "qwen2-sliding": {
        "model_type": "qwen2",
        **heads(2, 1, 64),
        "sliding_window": 50,
        "max_window_layers": 1,
        "use_sliding_window": True,
    },
    "qwen2.5-yarn": {
        "model_type": "qwen2",
        **heads(5, 1, 128),
        "rope_theta": 1e6,
        "rope_scaling": yarn_rope(),
    },
    "qwen3": {"model_type": "qwen3", **heads(4, 2, 128), "rope_theta": 1e6, "tie_word_embeddings": True},
    "qwen3-yarn": {
        "model_type": "qwen3",
        **heads(3, 1, 96),
        "rope_scaling": yarn_rope(attention_factor=0.9, beta_fast=16.0, beta_slow=2.0, truncate=False),
    },
    "smollm3": {"model_type": "smollm3", **heads(4, 1, 64), "num_hidden_layers": 5},
    "smollm3-yarn": {
        "model_type": "smollm3",
        **heads(2, 2, 128),
        "num_hidden_layers": 3,
        "no_rope_layers": [0, 1, 0],
        "rope_scaling": yarn_rope(),
    },
    "smollm3-sliding": {
        "model_type": "smollm3",
        **heads(2, 1, 64),
        "num_hidden_layers": 3,
        "no_rope_layer_interval": 2,
        "use_sliding_window": True,
        "sliding_window": 50,
    },
    # llama.cpp's converter takes its head size to be the hidden size over the heads.
    "granite": {
        "model_type": "granite",
        **heads(2, 1, 48),
        "rope_theta": 1e7,
        "rms_norm_eps": 0.1,  # enough to show whether it is scaled with the residual
        "embedding_multiplier": 1.7,
        "attention_multiplier": 0.11,
        "residual_multiplier": 0.45,
        "logits_scaling": 0.8,
        "attention_bias": True,
        "mlp_bias": True,
        "tie_word_embeddings": True,
    },
    "phi3": {"model_type": "phi3", **heads(2, 2, 48), "sliding_window": 400},
    "phi3.5": {
        "model_type": "phi3",
        **heads(1, 1, 96),
        "original_max_position_embeddings": 256,
        "rope_scaling": long_rope(48),
    },
    "phi4-mini": {
        "model_type": "phi3",
        **heads(3, 1, 32),
        "original_max_position_embeddings": 256,
        "partial_rotary_factor": 0.75,
        "rope_scaling": long_rope(12),
        "tie_word_embeddings": True,
    },
    "ministral3": {
        "model_type": "ministral3",
        **heads(4, 1, 128),
        "rope_theta": 1e6,
        "rope_scaling": ministral_rope(),
    },
    "ministral3-multimodal": {
        "model_type": "mistral3",
        "text_type": "ministral3",
        **heads(2, 2, 64),
        "rope_theta": 1e6,
        "rope_scaling": ministral_rope(llama_4_scaling_beta=0.25),
    },
    "mistral-small-3.1": {
        "model_type": "mistral3",
        **heads(2, 1, 128),
        "sliding_window": None,
        "rope_theta": 1e9,
    },
    "qwen2.5-vl": {
        "model_type": "qwen2_5_vl",
        **heads(2, 1, 48),
        "rope_scaling": {"type": "mrope", "mrope_section": [6, 9, 9]},
    },
    "qwen3-vl": {
        "model_type": "qwen3_vl",
        **heads(2, 1, 128),
        "rope_theta": 5e6,
        "rope_scaling": {"rope_type": "default", "mrope_section": [24, 20, 20], "mrope_interleaved": True},
    },
    "qwen3.5": {
        "model_type": "qwen3_5",
        **heads(2, 1, 256),
        **DELTAS,
        "num_hidden_layers": 4,
        "rope_theta": 1e7,
        "rope_scaling": {"rope_type": "default", "mrope_section": [11, 11, 10], "mrope_interleaved": True},
    },
    "qwen3.5-text": {
        "model_type": "qwen3_5_text",
        **heads(3, 1, 128),
        **DELTAS
        | {
            "linear_num_key_heads": 1,
            "linear_num_value_heads": 3,
            "linear_key_head_dim": 64,
            "linear_value_head_dim": 96,
        },
        "linear_conv_kernel_dim": 3,
        "num_hidden_layers": 3,
        "layer_types": ["full_attention", "linear_attention", "full_attention"],
        "partial_rotary_factor": 0.5,
        "tie_word_embeddings": True,
    },
    "gemma4-e": {
        "model_type": "gemma4",
        **heads(2, 1, 256),
        **GEMMA4,
        "hidden_size_per_layer_input": 32,
        "num_kv_shared_layers": 2,
        "use_double_wide_mlp": True,
        "final_logit_softcapping": 30.0,
    },
    "gemma4-31b": {
        "model_type": "gemma4_text",
        **heads(4, 4, 32),
        **GEMMA4,
        "global_head_dim": 64,
        "num_global_key_value_heads": 1,
        "attention_k_eq_v": True,
        "hidden_size_per_layer_input": 0,
        "use_bidirectional_attention": "vision",
    },
    "gemma4-unified": {"model_type": "gemma4_unified", **heads(2, 2, 64), **GEMMA4, "global_head_dim": 128},
}
ALL_SLIDING = ["mistral-0.1", "phi3"]

# What llama.cpp's converter leaves out of a GGUF file, as the change to the config that has the same effect.
LOST_IN_GGUF = {
    "mistral-0.1": {"sliding_window": None},
    "gemma2-scalar": {"query_pre_attn_scalar": 128},
    "qwen2-sliding": {"use_sliding_window": False},
    "smollm3-sliding": {"use_sliding_window": False},
}
# GGUF rounds their RoPE or reorders their delta nets, so their logits are not the folder's to the bit.
ROUNDED_IN_GGUF = ["llama3.1", "llama3.2", "qwen3-yarn", "qwen3.5", "qwen3.5-text"]


def config_json(settings):
    config = copy.deepcopy(USUAL | settings)
    if config["model_type"] not in WRAPPERS:
        return config
    text_type, vision = WRAPPERS[config["model_type"]]
    text_type = config.pop("text_type", text_type)
    return {
        "model_type": config["model_type"],
        "text_config": config | {"model_type": text_type},
        "vision_config": vision,
    }


def write_config(folder, settings):
    (folder / "config.json").write_text(json.dumps(config_json(settings)))


def spread(name, model_type):
    """Of a matrix's outputs, for inputs of size 1."""
    if "q_proj" in name or "k_proj" in name or "qkv_proj" in name:
        # Gemma 2's scores must come near enough to the cap. SmolLM3's depth would magnify rounding, and so
        # would LongRoPE's factor on the scores.
        return {"gemma2": 2.2, "smollm3": 1.2, "phi3": 1.2}.get(model_type, 1.5)
    return 2 if "embed_tokens" in name or "lm_head" in name else 1


def randomise(model, model_type):
    generator = torch.Generator().manual_seed(0)
    for name, buffer in model.named_buffers():
        if name.endswith("layer_scalar"):
            buffer.uniform_(0.6, 1.2, generator=generator)
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            parameter.normal_(0, 0.5, generator=generator)
        elif name.endswith("A_log"):
            parameter.uniform_(-6, 0, generator=generator)  # so that some heads remember hundreds of tokens
        elif model_type.startswith("gemma4") and ("q_norm" in name or "k_norm" in name):
            middle = (4 / len(parameter)) ** 0.25  # since nothing else scales its scores
            parameter.uniform_(0.7 * middle, 1.3 * middle, generator=generator)
        elif parameter.ndim == 1:
            lacks_one = model_type.startswith(("gemma", "qwen3_5")) and "linear_attn" not in name
            lacks_one = lacks_one and not model_type.startswith("gemma4")
            middle = (1.5 if "q_norm" in name or "k_norm" in name else 1) - lacks_one
            parameter.uniform_(middle - 0.5, middle + 0.5, generator=generator)
        else:
            parameter.normal_(0, spread(name, model_type) * parameter.shape[-1] ** -0.5, generator=generator)


def build(settings):
    config = AutoConfig.for_model(**copy.deepcopy(config_json(settings)))
    kind = AutoModelForImageTextToText if settings["model_type"] in WRAPPERS else AutoModelForCausalLM
    model = kind.from_config(config, attn_implementation="eager", dtype=torch.float32)
    model.requires_grad_(False).eval()
    randomise(model, settings["model_type"])
    return model


def save(model, folder):
    model.save_pretrained(folder)
    tiny_model.write_tokenizer(folder, with_bos=False)
    return folder


def with_config(original, folder, settings):
    """The same weights under a config in the keys of transformers 4, with the defaults left out."""
    shutil.copytree(original, folder, dirs_exist_ok=True)
    write_config(folder, settings)
    return folder


def logits(path, weights="f32", attention="exact", **feeding):
    return library.logits(path, IDS, ROWS, weights, attention, **{"threads": 1} | feeding)


def reference_logits(model):
    return model(torch.tensor([IDS]), use_cache=False).logits[0].numpy()
