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
from benchlib.shapes import RANDOM_TYPES, SHAPES, DeltaNet, Shape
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


def mixer_matrices(shape: Shape, layer: int, favoured: bool) -> Iterator[Matrix]:
    if shape.delta and not shape.is_full(layer):
        yield Matrix(f"blk.{layer}.attn_qkv", shape.delta.channels, shape.hidden, favoured)
        yield Matrix(f"blk.{layer}.attn_gate", shape.delta.values, shape.hidden)
        yield Matrix(f"blk.{layer}.ssm_beta", shape.delta.value_heads, shape.hidden)
        yield Matrix(f"blk.{layer}.ssm_alpha", shape.delta.value_heads, shape.hidden)
        yield Matrix(f"blk.{layer}.ssm_out", shape.hidden, shape.delta.values)
        return
    queries, keys = shape.heads * shape.head_size_in(layer), shape.kv_heads * shape.head_size_in(layer)
    gates = queries if shape.architecture == "qwen35" else 0
    yield Matrix(f"blk.{layer}.attn_q", queries + gates, shape.hidden)
    if shape.has_keys(layer):
        yield Matrix(f"blk.{layer}.attn_k", keys, shape.hidden)
        yield Matrix(f"blk.{layer}.attn_v", keys, shape.hidden, favoured)
    yield Matrix(f"blk.{layer}.attn_output", shape.hidden, queries)


def matrices(shape: Shape) -> Iterator[Matrix]:
    yield Matrix("token_embd", shape.vocabulary, shape.hidden, is_head=shape.tied)
    if not shape.tied:
        yield Matrix("output", shape.vocabulary, shape.hidden, is_head=True)
    if shape.layer_input:
        yield Matrix("per_layer_token_embd", shape.vocabulary, shape.layers * shape.layer_input)
        yield Matrix("per_layer_model_proj", shape.layers * shape.layer_input, shape.hidden)
    middle = range(shape.layers // 8, 7 * shape.layers // 8)
    for layer in range(shape.layers):
        favoured = layer not in middle or layer in middle[2::3]
        yield from mixer_matrices(shape, layer, favoured)
        yield Matrix(f"blk.{layer}.ffn_gate", shape.feed_forward, shape.hidden)
        yield Matrix(f"blk.{layer}.ffn_up", shape.feed_forward, shape.hidden)
        yield Matrix(f"blk.{layer}.ffn_down", shape.hidden, shape.feed_forward, favoured)
        if shape.layer_input:
            yield Matrix(f"blk.{layer}.inp_gate", shape.layer_input, shape.hidden)
            yield Matrix(f"blk.{layer}.proj", shape.hidden, shape.layer_input)


def llama3_divisors(shape: Shape, factor: float) -> NDArray[Any]:
    """A pair that turns under once in 8,192 tokens is slowed in full, and one past 4 turns not at all."""
    frequencies = shape.rope_base ** -(np.arange(0, shape.head_size, 2) / shape.head_size)
    return np.asarray(1 / np.interp(frequencies * 8192 / (2 * np.pi), [1, 4], [1 / factor, 1]), np.float32)


def layer_vectors(shape: Shape, layer: int) -> dict[str, NDArray[Any]]:
    norms = {
        "qwen35": ["attn_norm", "post_attention_norm"],
        "gemma3": ["attn_norm", "post_attention_norm", "ffn_norm", "post_ffw_norm"],
        "gemma4": ["attn_norm", "post_attention_norm", "ffn_norm", "post_ffw_norm", "post_norm"],
        "llama": ["attn_norm", "ffn_norm"],
    }[shape.architecture]
    found: dict[str, NDArray[Any]] = {f"{name}.weight": np.ones(shape.hidden) for name in norms}
    if shape.delta and not shape.is_full(layer):
        found["ssm_conv1d.weight"] = np.full((shape.delta.channels, shape.delta.taps), 0.5)
        found["ssm_dt.bias"] = np.zeros(shape.delta.value_heads)
        found["ssm_a"] = np.full(shape.delta.value_heads, -0.1)
        found["ssm_norm.weight"] = np.ones(shape.delta.head_size)
    elif shape.architecture != "llama":
        # Gemma 4 leaves it to these weights to scale its scores.
        size = shape.head_size_in(layer)
        found["attn_q_norm.weight"] = np.full(size, size**-0.5 if shape.architecture == "gemma4" else 1)
        if shape.has_keys(layer):
            found["attn_k_norm.weight"] = np.ones(size)
    if shape.architecture == "gemma4":
        found["layer_output_scale.weight"] = np.ones(1)
    return found


def vectors(shape: Shape) -> dict[str, NDArray[Any]]:
    found: dict[str, NDArray[Any]] = {"output_norm.weight": np.ones(shape.hidden)}
    for layer in range(shape.layers):
        found |= {f"blk.{layer}.{name}": vector for name, vector in layer_vectors(shape, layer).items()}
    if shape.llama3_rope_factor:
        found["rope_freqs.weight"] = llama3_divisors(shape, shape.llama3_rope_factor)
    if shape.architecture == "gemma4":
        found["rope_freqs.weight"] = np.where(np.arange(shape.head_size // 2) < shape.head_size // 8, 1, 1e30)
        found["per_layer_proj_norm.weight"] = np.ones(shape.layer_input)
    return {name: vector.astype(np.float32) for name, vector in found.items()}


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


def add_delta_nets(writer: gguf.GGUFWriter, shape: Shape, delta: DeltaNet) -> None:
    writer.add_full_attention_interval(shape.full_every)
    writer.add_ssm_conv_kernel(delta.taps)
    writer.add_ssm_state_size(delta.head_size)
    writer.add_ssm_group_count(delta.key_heads)
    writer.add_ssm_time_step_rank(delta.value_heads)
    writer.add_ssm_inner_size(delta.values)
    writer.add_rope_dimension_count(shape.head_size // 4)
    writer.add_rope_dimension_sections([11, 11, 10, 0])


def add_gemma4_layers(writer: gguf.GGUFWriter, shape: Shape) -> None:
    writer.add_sliding_window_pattern([not shape.is_full(layer) for layer in range(shape.layers)])
    writer.add_key_length_swa(shape.head_size_in(0))
    writer.add_value_length_swa(shape.head_size_in(0))
    writer.add_rope_dimension_count(shape.head_size)
    writer.add_rope_dimension_count_swa(shape.head_size_in(0))
    writer.add_rope_freq_base_swa(1e4)
    writer.add_shared_kv_layers(shape.sharing_layers)
    writer.add_embedding_length_per_layer_input(shape.layer_input)
    writer.add_final_logit_softcapping(30)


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
    if shape.delta:
        add_delta_nets(writer, shape, shape.delta)
    if shape.architecture == "gemma4":
        add_gemma4_layers(writer, shape)
    if shape.architecture.startswith("gemma"):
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
        writer.add_tensor_info(name, vector.shape, vector.dtype, vector.nbytes)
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
