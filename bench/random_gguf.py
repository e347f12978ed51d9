#!/usr/bin/env python3
"""Writes a GGUF file of random weights in the shape of a well-known model, for timing.

Each tensor has the type that llama-quantize would give it. Its blocks are drawn as they are stored, so there
is no larger file on the way.
"""

import argparse
import itertools
import string
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from benchlib.shapes import RANDOM_TYPES, SHAPES, Shape
from gguf import GGMLQuantizationType as Type
from gguf import TokenType
from numpy.typing import NDArray

# A block's halves by their offsets, relative to its scale. Q4_K's second centres the weights.
HALVES: dict[Type, dict[int, float]] = {
    Type.Q8_0: {0: 1},
    Type.Q4_0: {0: 1},
    Type.Q5_0: {0: 1},
    Type.Q4_K: {0: 1, 2: 7.5},
    Type.Q6_K: {208: 1},
}
# For rows that are not whole blocks of 256.
FALLBACKS = {Type.Q4_K: Type.Q5_0, Type.Q6_K: Type.Q8_0}


@dataclass(frozen=True)
class Matrix:
    name: str
    rows: int
    columns: int
    favoured: bool = False  # by Q4_K_M, with more bits
    is_head: bool = False

    def type_in(self, file_type: str) -> Type:
        if file_type == "Q8_0":
            return Type.Q8_0
        kind = Type.Q4_0 if file_type == "Q4_0" else Type.Q4_K
        if self.is_head or (self.favoured and kind == Type.Q4_K):
            kind = Type.Q6_K
        return FALLBACKS.get(kind, kind) if self.columns % gguf.QK_K else kind


def matrices(shape: Shape) -> Iterator[Matrix]:
    yield Matrix("token_embd", shape.vocabulary, shape.hidden, is_head=shape.tied)
    if not shape.tied:
        yield Matrix("output", shape.vocabulary, shape.hidden, is_head=True)
    queries, keys = shape.heads * shape.head_size, shape.kv_heads * shape.head_size
    middle = range(shape.layers // 8, 7 * shape.layers // 8)
    for layer in range(shape.layers):
        favoured = layer not in middle or layer in middle[2::3]
        yield Matrix(f"blk.{layer}.attn_q", queries, shape.hidden)
        yield Matrix(f"blk.{layer}.attn_k", keys, shape.hidden)
        yield Matrix(f"blk.{layer}.attn_v", keys, shape.hidden, favoured)
        yield Matrix(f"blk.{layer}.attn_output", shape.hidden, queries)
        yield Matrix(f"blk.{layer}.ffn_gate", shape.feed_forward, shape.hidden)
        yield Matrix(f"blk.{layer}.ffn_up", shape.feed_forward, shape.hidden)
        yield Matrix(f"blk.{layer}.ffn_down", shape.hidden, shape.feed_forward, favoured)


def llama3_divisors(shape: Shape, factor: float) -> NDArray[Any]:
    """A pair that turns under once in 8,192 tokens is slowed in full, and one past 4 turns not at all."""
    frequencies = shape.rope_base ** -(np.arange(0, shape.head_size, 2) / shape.head_size)
    return np.asarray(1 / np.interp(frequencies * 8192 / (2 * np.pi), [1, 4], [1 / factor, 1]), np.float32)


def vectors(shape: Shape) -> dict[str, NDArray[Any]]:
    norms = dict.fromkeys(["attn_norm", "ffn_norm"], shape.hidden)
    if shape.architecture == "gemma3":
        norms |= dict.fromkeys(["post_attention_norm", "post_ffw_norm"], shape.hidden)
        norms |= dict.fromkeys(["attn_q_norm", "attn_k_norm"], shape.head_size)
    found: dict[str, NDArray[Any]] = {"output_norm": np.ones(shape.hidden, np.float32)}
    for layer, name in itertools.product(range(shape.layers), norms):
        found[f"blk.{layer}.{name}"] = np.ones(norms[name], np.float32)
    if shape.llama3_rope_factor:
        found["rope_freqs"] = llama3_divisors(shape, shape.llama3_rope_factor)
    return found


def random_blocks(draw: np.random.Generator, kind: Type, count: int, scale: float) -> NDArray[np.uint8]:
    size = gguf.GGML_QUANT_SIZES[kind][1]
    blocks = np.frombuffer(bytearray(draw.bytes(count * size)), np.uint8).reshape(count, size)
    # Random signs cancel the mean of the codes, which a long row would otherwise add up.
    scales = draw.choice(np.array([-scale, scale], np.float32), (count, 1))
    for at, ratio in HALVES[kind].items():
        blocks[:, at : at + 2] = (ratio * scales).astype(np.float16).view(np.uint8)
    return blocks


def random_matrix(draw: np.random.Generator, matrix: Matrix, kind: Type) -> NDArray[np.uint8]:
    """A product with it keeps the size of its input, so activations stay near 1."""
    spread = gguf.dequantize(random_blocks(draw, kind, 1000, 1), kind).std()
    count = matrix.rows * matrix.columns // gguf.GGML_QUANT_SIZES[kind][0]
    return random_blocks(draw, kind, count, 1 / (spread * matrix.columns**0.5)).reshape(matrix.rows, -1)


def words(space: str, count: int) -> list[str]:
    """Runs of letters, bare or after a space, shortest first. So each is an earlier one and a letter."""
    letters = string.ascii_lowercase
    runs = (
        "".join(run)
        for length in itertools.count(1)
        for run in itertools.product(space + letters, *[letters] * length)
    )
    return list(itertools.islice(runs, count))


def add_byte_level_vocabulary(writer: gguf.GGUFWriter, size: int) -> None:
    visible = [*range(ord("!"), ord("~") + 1), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    alphabet = [chr(code) for code in [*visible, *range(256, 512 - len(visible))]]
    special = ["<|begin_of_text|>", "<|eot_id|>"]
    merged = words("Ġ", size - len(special) - len(alphabet))
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("llama-bpe")
    writer.add_token_list(special + alphabet + merged)
    writer.add_token_types([TokenType.CONTROL] * len(special) + [TokenType.NORMAL] * (size - len(special)))
    writer.add_token_merges([f"{word[:-1]} {word[-1]}" for word in merged])


def add_sentencepiece_vocabulary(writer: gguf.GGUFWriter, size: int) -> None:
    tokens = {"<bos>": TokenType.CONTROL, "<eos>": TokenType.CONTROL, "<unk>": TokenType.UNKNOWN}
    tokens |= {f"<0x{byte:02X}>": TokenType.BYTE for byte in range(256)}
    tokens |= dict.fromkeys("▁" + string.ascii_lowercase, TokenType.NORMAL)
    tokens |= dict.fromkeys(words("▁", size - len(tokens)), TokenType.NORMAL)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(list(tokens))
    writer.add_token_types(list(tokens.values()))
    writer.add_token_scores([-float(rank) for rank in range(size)])
    writer.add_unk_token_id(2)
    writer.add_add_space_prefix(False)


def add_metadata(writer: gguf.GGUFWriter, shape: Shape, file_type: str) -> None:
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{file_type}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(shape.layers)
    writer.add_embedding_length(shape.hidden)
    writer.add_feed_forward_length(shape.feed_forward)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_key_length(shape.head_size)
    writer.add_value_length(shape.head_size)
    writer.add_context_length(shape.trained_length)
    writer.add_rope_freq_base(shape.rope_base)
    writer.add_layer_norm_rms_eps(shape.epsilon)
    if shape.sliding_window:
        writer.add_sliding_window(shape.sliding_window)
    if shape.architecture == "gemma3":
        add_sentencepiece_vocabulary(writer, shape.vocabulary)
    else:
        add_byte_level_vocabulary(writer, shape.vocabulary)
    writer.add_bos_token_id(0)
    writer.add_eos_token_id(1)


def write(path: Path, shape: Shape, file_type: str) -> None:
    writer = gguf.GGUFWriter(path, shape.architecture)
    add_metadata(writer, shape, file_type)
    small = vectors(shape)
    large = {matrix: matrix.type_in(file_type) for matrix in matrices(shape)}
    for name, vector in small.items():
        writer.add_tensor_info(f"{name}.weight", vector.shape, vector.dtype, vector.nbytes)
    for matrix, kind in large.items():
        rows, width = gguf.quant_shape_to_byte_shape((matrix.rows, matrix.columns), kind)
        writer.add_tensor_info(f"{matrix.name}.weight", (rows, width), np.dtype(np.uint8), rows * width, kind)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for vector in small.values():
        writer.write_tensor_data(vector)
    draw = np.random.default_rng(0)
    for matrix, kind in large.items():
        writer.write_tensor_data(random_matrix(draw, matrix, kind))
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("type", choices=RANDOM_TYPES)
    parser.add_argument("output", type=Path)
    given = parser.parse_args()
    write(given.output, SHAPES[given.shape], given.type)


if __name__ == "__main__":
    main()
