"""Quantised GGUF tensors mean what llama.cpp's own Python package says that they mean."""

import gguf
import library
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from tokenizers import pre_tokenizers

HIDDEN = 512
VOCABULARY = 257
IDS = list(range(0, VOCABULARY, 2))
SHAPES = {
    "token_embd": (VOCABULARY, HIDDEN),
    "blk.0.attn_q": (HIDDEN, HIDDEN),
    "blk.0.attn_k": (128, HIDDEN),
    "blk.0.attn_v": (128, HIDDEN),
    "blk.0.attn_output": (HIDDEN, HIDDEN),
    "blk.0.ffn_gate": (768, HIDDEN),
    "blk.0.ffn_up": (768, HIDDEN),
    "blk.0.ffn_down": (HIDDEN, 768),
    "output": (VOCABULARY, HIDDEN),
}
# Where the half-precision scales lie in a block.
SCALES = {
    Type.Q8_0: [0],
    Type.Q4_0: [0],
    Type.Q4_1: [0, 2],
    Type.Q5_0: [0],
    Type.Q5_1: [0, 2],
    Type.Q4_K: [0, 2],
    Type.Q5_K: [0, 2],
    Type.Q6_K: [208],
}


def random_blocks(draw, kind, shape):
    """Random codes, with scales that give weights of about the usual size, and of either sign."""
    length, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = draw.integers(0, 256, (shape[0], shape[1] // length, size), dtype=np.uint8)
    scales = draw.normal(size=(len(SCALES[kind]), *blocks.shape[:2], 1))
    for _ in range(2):
        for at, scale in zip(SCALES[kind], scales, strict=True):
            blocks[..., at : at + 2] = scale.astype(np.float16).view(np.uint8)
        scales /= gguf.dequantize(blocks.reshape(shape[0], -1), kind).std() * shape[1] ** 0.5
    return blocks.reshape(shape[0], -1)


def write(path, tensors, quantised):
    """The tensors that are not named in `quantised` are written as the floats that they stand for."""
    out = gguf.GGUFWriter(path, "llama")
    out.add_block_count(1)
    out.add_context_length(2048)
    out.add_embedding_length(HIDDEN)
    out.add_feed_forward_length(768)
    out.add_head_count(8)
    out.add_head_count_kv(2)
    out.add_layer_norm_rms_eps(1e-5)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("gpt-2")
    out.add_token_list([*sorted(pre_tokenizers.ByteLevel.alphabet()), "ab"])
    out.add_token_types([1] * VOCABULARY)
    out.add_token_merges(["a b"])
    for name in ["blk.0.attn_norm", "blk.0.ffn_norm", "output_norm"]:
        out.add_tensor(f"{name}.weight", np.ones(HIDDEN, dtype=np.float32))
    for name, (kind, blocks) in tensors.items():
        if name in quantised:
            out.add_tensor(f"{name}.weight", blocks, raw_dtype=kind)
        else:
            out.add_tensor(f"{name}.weight", gguf.dequantize(blocks, kind))
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    return path


@pytest.mark.parametrize(
    "kinds", [*([kind] for kind in SCALES), list(SCALES)], ids=lambda kinds: "+".join(k.name for k in kinds)
)
def test_a_type_runs_as_the_floats_that_it_stands_for(tmp_path, kinds):
    draw = np.random.default_rng(0)
    tensors = {}
    for index, (name, shape) in enumerate(SHAPES.items()):
        kind = kinds[index % len(kinds)]
        tensors[name] = kind, random_blocks(draw, kind, shape)
    floats = library.logits(write(tmp_path / "floats.gguf", tensors, []), IDS, VOCABULARY)
    assert floats.std() > 0.5

    # A look-up rounds nothing.
    looked_up = library.logits(write(tmp_path / "embedding.gguf", tensors, ["token_embd"]), IDS, VOCABULARY)
    np.testing.assert_array_equal(looked_up, floats)

    # A product rounds its input to 8 bits.
    path = write(tmp_path / "all.gguf", tensors, SHAPES)
    multiplied = library.logits(path, IDS, VOCABULARY)
    assert (multiplied - floats).std() < 0.025 * floats.std()
    np.testing.assert_array_equal(library.logits(path, IDS, VOCABULARY, block=1, threads=3), multiplied)
