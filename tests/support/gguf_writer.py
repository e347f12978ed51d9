"""The tiny model as GGUF, written by llama.cpp's own Python package."""

import json
from pathlib import Path

import gguf
import numpy as np
import tiny_model
from numpy.typing import NDArray
from safetensors.numpy import load_file


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path, rows: int = 0) -> None:
    """A model's rows beyond the tokenizer's get unused tokens, as from llama.cpp's converter."""
    model = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))["model"]
    tokens = sorted(model["vocab"], key=model["vocab"].get)
    special = tiny_model.SPECIAL_TOKENS
    kinds = [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    padding = [f"[PAD{row}]" for row in range(len(tokens), rows)]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens + padding)
    writer.add_token_types(kinds + [gguf.TokenType.UNUSED] * len(padding))
    writer.add_token_merges([" ".join(pair) for pair in model["merges"]])
    writer.add_eos_token_id(tiny_model.END)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tiny_model.CHAT_TEMPLATE)


def interleave_pairs(tensor: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """LLaMA's GGUF keeps the two rows of a RoPE pair together."""
    return tensor.reshape(-1, 2, head_size // 2, *tensor.shape[1:]).swapaxes(1, 2).reshape(tensor.shape)


def add_weights(writer: gguf.GGUFWriter, folder: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, tiny_model.LAYERS)
    for name, tensor in load_file(folder / "model.safetensors").items():
        rotated = "q_proj" in name or "k_proj" in name
        stored = interleave_pairs(tensor, tiny_model.HEAD_SIZE) if rotated else tensor
        writer.add_tensor(str(names.get_name(name, try_suffixes=[".weight"])), stored)


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write(
    folder: Path,
    path: Path,
    architecture: str = "llama",
    numbers: dict[str, float] | None = None,
    **splitting: int,
) -> list[Path]:
    """Gives the file, or its parts."""
    writer = gguf.GGUFWriter(path, architecture, **splitting)
    writer.add_block_count(tiny_model.LAYERS)
    writer.add_embedding_length(tiny_model.HIDDEN)
    writer.add_feed_forward_length(tiny_model.FEED_FORWARD)
    writer.add_head_count(tiny_model.HEADS)
    writer.add_head_count_kv(tiny_model.KV_HEADS)
    writer.add_context_length(tiny_model.TRAINED_LENGTH)
    writer.add_rope_freq_base(tiny_model.ROPE_BASE)
    writer.add_layer_norm_rms_eps(tiny_model.EPSILON)
    for key, value in (numbers or {}).items():
        (writer.add_int32 if isinstance(value, int) else writer.add_float32)(key, value)
    add_tokenizer(writer, folder)
    add_weights(writer, folder)
    # It changes nothing, but it is a part of the configuration that lies outside the header.
    writer.add_tensor("rope_freqs.weight", np.ones(tiny_model.HEAD_SIZE // 2, dtype=np.float32))
    finish(writer)
    return writer.format_shard_names(path)
