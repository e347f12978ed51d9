"""The least model that runs, written byte by byte so that any part of it can be given any size.

Its weights are zeros, so a greedy reply is the first token, "a", again and again.
"""

import json
import math
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

Record = dict[str, Any]
Shapes = Mapping[str, Sequence[int]]

WIDTH = 32
CONFIG: Record = {
    "model_type": "llama",
    "num_hidden_layers": 1,
    "hidden_size": WIDTH,
    "intermediate_size": WIDTH,
    "num_attention_heads": 1,
    "vocab_size": 256,
    "max_position_embeddings": 4096,
    "tie_word_embeddings": True,
    "eos_token_id": 255,
}
TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}"

# Byte-level BPE spells a byte as itself if that is printable, and else as a character from U+0100 on.
_PRINTABLE = [*range(97, 127), *range(33, 97), *range(161, 173), *range(174, 256)]
BYTE_TOKENS = [chr(code) for code in (*_PRINTABLE, *range(256, 512 - len(_PRINTABLE)))]


def word(number: int) -> str:
    """Small letters, at least two, that differ for each number."""
    letters = ""
    number += 27
    while number > 0:
        number, digit = divmod(number - 1, 26)
        letters = chr(ord("a") + digit) + letters
    return letters


def spare_tensor(number: int) -> str:
    """The name of a tensor that a folder may hold, and that the model does not use."""
    return f"{number}.rotary_emb.inv_freq"


def model_shapes(layers: int = 1, vocabulary: int = 256) -> dict[str, Sequence[int]]:
    matrices = [f"self_attn.{x}_proj" for x in "qkvo"] + [f"mlp.{x}_proj" for x in ("gate", "up", "down")]
    parts = {name: [WIDTH, WIDTH] for name in matrices}
    parts |= {name: [WIDTH] for name in ("input_layernorm", "post_attention_layernorm")}
    return {"model.embed_tokens.weight": [vocabulary, WIDTH], "model.norm.weight": [WIDTH]} | {
        f"model.layers.{layer}.{name}.weight": shape
        for layer in range(layers)
        for name, shape in parts.items()
    }


def write_json(path: Path, value: object, size: int = 0) -> Path:
    """Spaces fill the file up to `size`."""
    path.write_bytes(json.dumps(value, separators=(",", ":")).encode().ljust(size))
    return path


def write_safetensors(path: Path, shapes: Shapes, header_bytes: int = 0) -> None:
    entries, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 4 * math.prod(shape)
        entries[name] = {"dtype": "F32", "shape": shape, "data_offsets": [start, end]}
    header = json.dumps(entries).encode().ljust(header_bytes)
    path.write_bytes(struct.pack("<Q", len(header)) + header + bytes(end))


def write_shards(folder: Path, shards: Sequence[Shapes], index_bytes: int = 0) -> None:
    """In place of a model's one file of weights."""
    (folder / "model.safetensors").unlink()
    places: dict[str, str] = {}
    for number, shapes in enumerate(shards):
        file = f"model-{number + 1:05}-of-{len(shards):05}.safetensors"
        write_safetensors(folder / file, shapes)
        places |= dict.fromkeys(shapes, file)
    write_json(
        folder / "model.safetensors.index.json", {"weight_map": dict(sorted(places.items()))}, index_bytes
    )


def tokenizer(
    tokens: Sequence[str] = (),
    merges: Sequence[object] = (),
    added: Sequence[str] = (),
    patterns: Sequence[str] = (),
) -> Record:
    """A tokenizer.json with a token for each byte, and these. With no patterns, it splits as GPT-2 does."""
    vocabulary = {token: number for number, token in enumerate([*BYTE_TOKENS, *tokens])}
    steps: list[Record] = [
        {"type": "Split", "pattern": {"Regex": p}, "behavior": "Isolated"} for p in patterns
    ]
    steps.append({"type": "ByteLevel", "add_prefix_space": False, "use_regex": not patterns})
    return {
        "added_tokens": [{"id": len(vocabulary) + i, "content": text} for i, text in enumerate(added)],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "decoder": {"type": "ByteLevel"},
        "model": {"type": "BPE", "vocab": vocabulary, "merges": merges},
    }


def _field(number: int, content: bytes) -> bytes:
    """Of a protocol buffer."""
    head, length = bytearray([number << 3 | 2]), len(content)
    while length >= 0x80:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes(head) + bytes([length]) + content


def write_sentencepiece(folder: Path, pieces: Sequence[str], size: int = 0) -> None:
    """In place of a model's tokenizer.json. A field that has no meaning fills the file up to `size`."""
    data = _field(1, _field(1, b"<unk>") + b"\x18\x02")
    data += b"".join(_field(1, _field(1, piece.encode())) for piece in pieces)
    data += _field(2, b"\x18\x02") + _field(3, b"\x20\x00")  # BPE, and extra white space is kept
    if size:
        room = size - len(data)
        data += _field(15, bytes(room - 1 - math.ceil(room.bit_length() / 7)))
    (folder / "tokenizer.json").unlink()
    (folder / "tokenizer.model").write_bytes(data)


def write_model(folder: Path, layers: int = 1, vocabulary: int = 256) -> Path:
    folder.mkdir(exist_ok=True)
    write_json(folder / "config.json", CONFIG | {"num_hidden_layers": layers, "vocab_size": vocabulary})
    write_json(folder / "tokenizer.json", tokenizer())
    write_safetensors(folder / "model.safetensors", model_shapes(layers, vocabulary))
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    return folder


def _gguf_text(text: str) -> bytes:
    return struct.pack("<Q", len(text.encode())) + text.encode()


def _gguf_value(value: object) -> tuple[int, bytes]:
    """Its kind, and its bytes. A list must not be empty."""
    if isinstance(value, str):
        return 8, _gguf_text(value)
    if isinstance(value, bytes):
        return 9, struct.pack("<IQ", 0, len(value)) + value
    if isinstance(value, list):
        items = [_gguf_value(item) for item in value]
        return 9, struct.pack("<IQ", items[0][0], len(items)) + b"".join(data for _, data in items)
    return (6, struct.pack("<f", value)) if isinstance(value, float) else (4, struct.pack("<I", value))


def gguf_header(keys: Record, shapes: Shapes) -> bytes:
    """The tensors are f32, and have no data."""
    parts = [b"GGUF" + struct.pack("<IQQ", 3, len(shapes), len(keys))]
    for key, value in keys.items():
        kind, data = _gguf_value(value)
        parts += [_gguf_text(key), struct.pack("<I", kind), data]
    for name, shape in shapes.items():
        parts += [_gguf_text(name), struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, 0, 0)]
    return b"".join(parts)


# Enough for `tokenize`, and for `info` to go on to the tensors.
GGUF_KEYS: Record = {
    "general.architecture": "llama",
    "llama.block_count": 1,
    "llama.embedding_length": WIDTH,
    "llama.feed_forward_length": WIDTH,
    "llama.attention.head_count": 1,
    "llama.context_length": 4096,
    "llama.attention.layer_norm_rms_epsilon": 1e-5,
    "tokenizer.ggml.model": "llama",
    "tokenizer.ggml.tokens": ["a"],
}
