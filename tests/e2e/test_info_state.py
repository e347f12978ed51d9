"""`longwave info --state` describes a file without its model."""

import shutil
import struct
from pathlib import Path

import library
import pytest
from program import SMALL_STATE, Program, refusal
from state_bytes import VERSION, read_chunks, write_chunks, write_note

SAMPLES = sorted(library.ROOT.glob("tests/*/samples/**/*.state*"))


@pytest.fixture
def saved(engine: Program, state: Path) -> Path:
    engine("run", "hello", "-n", 1, "--state", state)
    return state


def test_it_tells_what_was_saved_though_the_model_is_gone(
    longwave: Program, tiny_copy: Path, story: Path, state: Path
) -> None:
    options = ["-m", tiny_copy, *SMALL_STATE, "--weights", "f32", "--system", "Be \x1b[2J\u009bbrief."]
    ran = longwave.json("run", "-f", story, "--state", state, "-n", 2, *options, "Who is there?")
    planned = longwave.json("info", *options)
    shutil.rmtree(tiny_copy)
    before = state.read_bytes()

    about = longwave.json("info", "--state", state)
    assert about["tokens"] == ran["prompt_tokens"] + len(ran["tokens"])
    assert about["skimmed_tokens"] == ran["skimmed_tokens"]
    for key in "attention", "window", "cells", "horizon", "pinned_tokens", "recall_slots", "weights":
        assert about[key] == planned[key]
    assert (about["kind"], about["model"], about["turns"]) == ("conversation", str(tiny_copy), 1)
    assert (about["version"], about["file_bytes"]) == (VERSION, len(before))
    assert about["options"]["system"] == options[-1]

    text = longwave("info", state).stdout.decode()
    assert all(part in text for part in (str(tiny_copy), f"{about['tokens']:,}", "window 128", "brief."))
    assert not {"\x1b", "\u009b"} & set(text)
    assert (state.read_bytes(), list(state.parent.iterdir())) == (before, [state])


def test_the_samples_are_of_every_version() -> None:
    assert {path.read_bytes()[8] for path in SAMPLES} == set(range(1, VERSION + 1))


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name[:20])
def test_what_earlier_releases_saved(longwave: Program, path: Path) -> None:
    about = longwave.json("info", "--state", path)
    sections = dict(reversed(read_chunks(path)))
    assert about["version"] == path.read_bytes()[8]
    assert (about["tokens"],) == struct.unpack_from("<Q", sections[b"TIME"])
    assert (about["window"], about["cells"]) == struct.unpack_from("<II", sections[b"SIZE"], 8)
    kinds = {"chat.state": "conversation", "raw.state": "conversation", "book.state.partial": "checkpoint"}
    assert about["kind"] == kinds.get(path.name, "stream")
    assert f"a {about['kind']}" in longwave("info", "--state", path).stdout.decode()


def flip_a_late_bit(path: Path) -> None:
    data = bytearray(path.read_bytes())
    data[-200] ^= 1
    path.write_bytes(data)


def forge_attention(path: Path) -> None:
    write_chunks(path, [(tag, b"\x09" + c[1:] if tag == b"SIZE" else c) for tag, c in read_chunks(path)])


@pytest.mark.parametrize(
    ("spoil", "mention"),
    [
        (flip_a_late_bit, "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-40]), "cut off"),
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: path.write_text("Some text."), "not a Longwave state file"),
        (lambda path: write_chunks(path, read_chunks(path), VERSION + 1), "needs a newer Longwave"),
        (forge_attention, "impossible settings"),
        (lambda path: write_note(path, '{"kind": "longwave conversation", "version": 1}'), "model"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(longwave: Program, saved: Path, spoil, mention: str) -> None:
    spoil(saved)
    message = refusal(longwave("info", "--state", saved, check=False), 1)
    assert message.startswith(f"longwave: {saved}: ")
    assert mention in message.removeprefix(f"longwave: {saved}: ")
