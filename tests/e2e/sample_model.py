"""The model and the text that the files in samples/ were made with. Neither may ever change."""

import hashlib
import json
import math

import numpy as np
import safetensors.numpy

WIDTH = 32
SPECIAL_TOKENS = ["<|im_start|>", "<|im_end|>"]
CHARACTERS = ["Ċ", "Ġ", *map(chr, range(33, 127))]  # a line feed, a space and the rest of ASCII
VOCABULARY = SPECIAL_TOKENS + CHARACTERS

TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }} {{ m.content }}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant {% endif %}"
)


def text(lines: int) -> str:
    """Line 3 is the only one about a zebra."""
    return "".join(
        "The zebra has the key.\n" if n == 3 else f"Tide {n * n} came in.\n" for n in range(1, lines + 1)
    )


def weights() -> bytes:
    shapes = {"model.embed_tokens": (len(VOCABULARY), WIDTH), "lm_head": (len(VOCABULARY), WIDTH)}
    shapes |= {f"model.layers.0.self_attn.{part}_proj": (WIDTH, WIDTH) for part in "qkvo"}
    shapes |= {f"model.layers.0.mlp.{part}_proj": (WIDTH, WIDTH) for part in ("gate", "up", "down")}
    norms = ["model.norm", "model.layers.0.input_layernorm", "model.layers.0.post_attention_layernorm"]
    tensors = {f"{name}.weight": np.ones(WIDTH, np.float32) for name in norms}
    for name, shape in shapes.items():
        noise = hashlib.shake_128(name.encode()).digest(math.prod(shape))
        tensors[f"{name}.weight"] = np.frombuffer(noise, np.int8).reshape(shape).astype(np.float32) / 256
    return safetensors.numpy.save(tensors)


def files() -> dict[str, bytes]:
    config = {
        "model_type": "llama",
        "num_hidden_layers": 1,
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_attention_heads": 1,
        "vocab_size": len(VOCABULARY),
        "max_position_embeddings": 2048,
    }
    byte_level = {"type": "ByteLevel", "add_prefix_space": False}
    tokenizer = {
        "added_tokens": [
            {"id": i, "content": token, "special": True} for i, token in enumerate(SPECIAL_TOKENS)
        ],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": {token: i for i, token in enumerate(VOCABULARY)}, "merges": []},
    }
    documents = {"config": config, "tokenizer": tokenizer, "tokenizer_config": {"chat_template": TEMPLATE}}
    return {f"{name}.json": json.dumps(value).encode() for name, value in documents.items()} | {
        "model.safetensors": weights()
    }
