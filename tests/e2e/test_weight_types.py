"""Quantised GGUF tensors mean what llama.cpp's own Python package says that they mean."""

import gguf
import library
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from program import refusal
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
    Type.Q2_K: [80, 82],
    Type.Q3_K: [108],
    Type.IQ4_NL: [0],
    Type.IQ4_XS: [0],
}
WIDENED = [Type.IQ1_S, Type.IQ1_M, Type.IQ2_XXS, Type.IQ2_XS, Type.IQ2_S, Type.IQ3_XXS, Type.IQ3_S]
SCALES |= {kind: [0] for kind in WIDENED}
# What the rounding of inputs comes to depends on the draw. test_kernels holds each product to 2e-6.
ROUNDING = dict.fromkeys([Type.Q3_K, Type.IQ4_XS, *WIDENED], 0.03)
MIXES = [list(SCALES)[:9], list(SCALES)[8:17]]


def set_scale(blocks, kind, at, scale):
    halves = scale.astype(np.float16)
    if kind == Type.IQ1_M:  # it is cut into the top nibbles of the last four halves
        nibbles = halves.view(np.uint16) >> np.array([0, 4, 8, 12]) & 15
        blocks[..., 49::2] = blocks[..., 49::2] & 15 | nibbles << 4
    else:
        blocks[..., at : at + 2] = halves.view(np.uint8)


def random_blocks(draw, kind, shape):
    """Random codes, with scales that give weights of about the usual size, and of either sign."""
    length, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = draw.integers(0, 256, (shape[0], shape[1] // length, size), dtype=np.uint8)
    scales = draw.normal(size=(len(SCALES[kind]), *blocks.shape[:2], 1))
    for _ in range(2):
        for at, scale in zip(SCALES[kind], scales, strict=True):
            set_scale(blocks, kind, at, scale)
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
    "kinds", [*([kind] for kind in SCALES), *MIXES], ids=lambda kinds: "+".join(k.name for k in kinds)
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
    assert (multiplied - floats).std() < ROUNDING.get(kinds[0], 0.025) * floats.std()
    np.testing.assert_array_equal(library.logits(path, IDS, VOCABULARY, block=1, threads=3), multiplied)


@pytest.mark.parametrize(
    ("kind", "growth"), [(Type.IQ4_XS, 0), (Type.IQ3_S, 148 - 110), (Type.IQ1_S, 148 - 50)]
)
def test_info_says_what_widening_costs(longwave, tmp_path, kind, growth):
    draw = np.random.default_rng(0)
    tensors = {name: (kind, random_blocks(draw, kind, shape)) for name, shape in SHAPES.items()}
    path = write(tmp_path / "model.gguf", tensors, SHAPES)
    about = longwave.json("info", "-m", path)
    assert about["weights"] == kind.name.lower()
    assert about["widening_bytes"] == growth * sum(rows * columns // 256 for rows, columns in SHAPES.values())
    assert (b"widened" in longwave("info", "-m", path).stdout) == (growth > 0)


@pytest.mark.parametrize("kind", [Type.Q2_K, Type.IQ4_XS, Type.IQ1_M, Type.IQ3_S])
def test_a_scale_that_is_not_finite_is_refused(longwave, tmp_path, kind):
    draw = np.random.default_rng(0)
    tensors = {name: (kind, random_blocks(draw, kind, shape)) for name, shape in SHAPES.items()}
    last_block = tensors["blk.0.attn_v"][1][5, -gguf.GGML_QUANT_SIZES[kind][1] :]
    set_scale(last_block, kind, SCALES[kind][-1], np.array([np.inf]))
    done = longwave("run", "-m", write(tmp_path / "model.gguf", tensors, SHAPES), "--raw", "ab", check=False)
    assert "row 5 of blk.0.attn_v.weight has a weight that is not finite" in refusal(done, 1)
