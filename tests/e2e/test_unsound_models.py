"""Models whose files all parse, and that would still give garbage."""

import json
import shutil
from pathlib import Path

import gguf
import gguf_writer
import pytest
import sample_model
from program import Program, refusal

NO_MERGES = "there are no merges"


def change_model(folder: Path, **changes: object) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokenizer["model"] |= changes
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))


def test_a_single_file_beside_shards(longwave: Program, tiny_copy: Path) -> None:
    shutil.copy(tiny_copy / "model.safetensors", tiny_copy / "part.safetensors")
    index = {"weight_map": {"lm_head.weight": "part.safetensors"}}
    (tiny_copy / "model.safetensors.index.json").write_text(json.dumps(index))
    message = refusal(longwave("run", "hello", "-n", 1, "-m", tiny_copy, check=False), 1)
    assert f"{tiny_copy}: there are two sets of weights" in message

    (tiny_copy / "model.safetensors").unlink()
    longwave("run", "hello", "-n", 1, "-m", tiny_copy)


@pytest.mark.parametrize("command", [["run", "-n", 1], ["tokenize"]])
@pytest.mark.parametrize(
    "changes", [{"merges": []}, {"merges": ["#version: 0.2"]}, {"merges": [], "ignore_merges": True}]
)
def test_a_folder_with_no_merges(
    longwave: Program, tiny_copy: Path, command: list[object], changes: dict[str, object]
) -> None:
    change_model(tiny_copy, **changes)
    message = refusal(longwave(*command, "hello", "-m", tiny_copy, check=False), 1)
    assert f"{tiny_copy}/tokenizer.json: {NO_MERGES}" in message


def test_a_gguf_file_with_no_merges(longwave: Program, tiny_copy: Path) -> None:
    change_model(tiny_copy, merges=[])
    (missing,) = gguf_writer.write(tiny_copy, tiny_copy / "missing.gguf")
    assert "tokenizer.ggml.merges" not in gguf.GGUFReader(missing).fields

    # One merge of 32 bytes in all, which is the alignment, can be cut out.
    change_model(tiny_copy, merges=[["x" * 11, "x" * 12]])
    (empty,) = gguf_writer.write(tiny_copy, tiny_copy / "empty.gguf")
    one = (1).to_bytes(8, "little") + (24).to_bytes(8, "little") + b"x" * 11 + b" " + b"x" * 12
    empty.write_bytes(empty.read_bytes().replace(one, bytes(8)))
    for path in (missing, empty):
        assert f"{path}: {NO_MERGES}" in refusal(
            longwave("run", "hello", "-n", 1, "-m", path, check=False), 1
        )


def test_letters_and_added_tokens_need_none(longwave: Program, tiny_copy: Path) -> None:
    tokenizer = json.loads((tiny_copy / "tokenizer.json").read_text())
    added = {token["content"] for token in tokenizer["added_tokens"]}
    short = {
        token: i for token, i in tokenizer["model"]["vocab"].items() if len(token) == 1 or token in added
    }
    change_model(tiny_copy, vocab=short, merges=[])
    for model in (tiny_copy, gguf_writer.write(tiny_copy, tiny_copy / "bytes.gguf")[0]):
        assert longwave.json("run", "--raw", "hello", "-n", 1, "-m", model)["prompt_tokens"] == 5


def test_characters_need_none_but_words_do(longwave: Program, tmp_path: Path) -> None:
    def tokenize(*pieces: str) -> bytes:
        model = {"vocab": {piece: i for i, piece in enumerate(pieces)}, "merges": [], "unk_token": "<unk>"}
        spaces = {"type": "Metaspace", "replacement": "\u2581", "prepend_scheme": "first", "split": False}
        (tmp_path / "tokenizer.json").write_text(json.dumps({"model": model, "pre_tokenizer": spaces}))
        return longwave("tokenize", "日本", "-m", tmp_path, check=False).stderr

    (tmp_path / "config.json").write_bytes(sample_model.files()["config.json"])
    assert tokenize("<unk>", "<0x41>", "\u2581", "日", "本") == b""
    assert NO_MERGES.encode() in tokenize("<unk>", "<0x41>", "\u2581", "日", "本", "日本")
