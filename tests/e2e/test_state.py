"""--state: going on from a file gives what an unbroken run gives."""

import json
import shutil
from pathlib import Path

import pytest
import tiny_model
from hub_user import NAME, User
from mock_hub import Hub
from program import SMALL_STATE, Program, outcome, refusal
from state_bytes import read_note, write_note

TEMPLATES = sorted(Path(__file__).with_name("templates").glob("*.jinja"))
SAMPLED = ["--temp", 1.5, "--seed", 7, "--frequency-penalty", 0.5]
FACT = "The zebra quorum is 7351."


@pytest.fixture
def book(tmp_path: Path) -> Path:
    path = tmp_path / "book.txt"
    path.write_text(tiny_model.prose(10) + FACT + "\n" + tiny_model.prose(40, seed=1), encoding="utf-8")
    return path


@pytest.mark.parametrize("template", [None, *TEMPLATES], ids=lambda path: path.stem if path else "own")
def test_a_book_read_today_is_asked_about_tomorrow(
    engine: Program, book: Path, state: Path, template: Path | None
) -> None:
    options = [*SMALL_STATE, "--system", "Be brief.", *(["--chat-template", template] if template else [])]
    question = ["Zebra quorum?", "-n", 12]
    whole = book.with_name("whole")
    at_once = engine.json("run", "-f", book, *question, *options, "--state", whole)
    assert engine.json("run", "-f", book, *question, *options)["tokens"] == at_once["tokens"]

    assert engine("run", "-f", book, "-n", 0, "--state", state, *options).stdout == b""
    later = engine.json("run", *question, "--state", state)
    assert FACT in later["recalled"][0]["text"]
    assert later["prompt_tokens"] + later["reused_tokens"] == at_once["prompt_tokens"]
    assert (later["prompt_tokens"] < 50, at_once["reused_tokens"]) == (True, 0)
    same = ["tokens", "recalled", "exact_tokens", "folded_tokens", "pinned_tokens", "tape_tokens"]
    assert [later[key] for key in same] == [at_once[key] for key in same]
    assert state.read_bytes() == whole.read_bytes()


def test_a_further_file_joins_the_open_message_under_its_name(
    engine: Program, state: Path, tmp_path: Path
) -> None:
    (tmp_path / "more").write_text("The tide.\n")
    engine("run", "The keeper.", "-n", 0, "--state", state)
    engine("run", "-f", "more", "-n", 0, "--state", state, cwd=tmp_path)
    later = engine.json("run", "Why?", "-n", 12, "--state", state)
    at_once = outcome(engine, "The keeper.\n\nFile: more\n\nThe tide.\n\nWhy?")
    assert (later["reused_tokens"] + later["prompt_tokens"], later["tokens"]) == at_once


def test_many_questions_go_to_one_book(engine: Program, book: Path, state: Path) -> None:
    engine("run", "-f", book, "-n", 0, "--state", state)
    before = state.read_bytes()
    ask = ["-n", 8, "--state", state, "--read-only"]
    first = engine("run", "Why?", *ask).stdout
    assert engine("run", "Why?", *ask).stdout == first
    finished = engine("chat", *ask, stdin=f"Why?\n/save\n/save {state}\n")
    assert (finished.stdout, finished.stderr.count(b"--read-only keeps")) == (first, 2)
    assert state.read_bytes() == before


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda path: path.stem)
def test_run_and_chat_take_turns_on_one_file(
    engine: Program, state: Path, tmp_path: Path, template: Path
) -> None:
    mine = Path(shutil.copy(template, tmp_path))
    setup = [*SMALL_STATE, "--system", "Be brief.", "--chat-template", mine]
    turns = [FACT, tiny_model.prose(25).replace("\n", " ") + "Why?", "And?", "Zebra quorum?", "So?"]
    whole = tmp_path / "whole"
    unbroken = engine("chat", "-n", 10, *SAMPLED, *setup, stdin="\n".join([*turns, f"/save {whole}"]))

    call = ["-n", 10, *SAMPLED, "--state", state]
    replies = engine("run", turns[0], *call, *setup).stdout
    mine.unlink()
    replies += engine("chat", *call, stdin="\n".join(turns[1:3])).stdout
    fourth = engine.json("run", turns[3], *call)
    replies += fourth["text"].removesuffix("\n").encode() + b"\n"
    replies += engine("chat", *call, stdin=turns[4]).stdout
    assert replies == unbroken.stdout
    assert "turn 1 (user)" in [passage["source"] for passage in fourth["recalled"]]
    assert state.read_bytes() == whole.read_bytes()


@pytest.mark.parametrize("attention", ["exact", "window"])
def test_other_kinds_of_attention(engine: Program, book: Path, state: Path, attention: str) -> None:
    start = ["-f", book, "--attention", attention, "-n", 8]
    first = engine("chat", *start, "--state", state, stdin="Why?").stdout
    second = engine("chat", "-n", 8, "--state", state, stdin="No\n/undo\nWho?").stdout
    assert second.endswith(engine("chat", *start, stdin="Why?\nWho?").stdout.removeprefix(first))


@pytest.mark.parametrize("sampling", [[], SAMPLED])
def test_raw_text_goes_on_where_it_stopped(
    engine: Program, tiny: Path, state: Path, sampling: list[object]
) -> None:
    at_once = engine.json("run", "--raw", "The tide", "-n", 24, *sampling)["tokens"]
    tokens = engine.json("run", "--raw", "The tide", "-n", 0, "--state", state)["tokens"]
    for count in [1] * 8 + [6, 10]:
        result = engine.json("run", "-n", count, *sampling, "--state", state)
        assert result["prompt_tokens"] == 0
        tokens += result["tokens"]
    assert tokens == at_once
    assert any("\ufffd" in tiny_model.decode(tiny, [token]) for token in tokens[:8])


def test_more_raw_text_gets_no_bos_and_no_dummy_space(
    longwave: Program, tiny_with_bos: Path, state: Path, tmp_path: Path
) -> None:
    model = Path(shutil.copytree(tiny_with_bos, tmp_path / "model"))
    tokenizer = json.loads((model / "tokenizer.json").read_text())
    pieces = [*tiny_model.SPECIAL_TOKENS, *(f"<0x{byte:02X}>" for byte in range(256)), "\u2581"]
    spaces = {"type": "Metaspace", "replacement": "\u2581", "prepend_scheme": "first", "split": False}
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    tokenizer["model"] |= {"vocab": vocabulary, "merges": [], "byte_fallback": True}
    tokenizer |= {"pre_tokenizer": spaces, "decoder": None}
    (model / "tokenizer.json").write_text(json.dumps(tokenizer))
    run = Program(longwave.path, "-m", model, "-t", 1, "--raw")

    at_once = run.json("run", "tide,keeper", "-n", 12)
    run("run", "tide,", "-n", 0, "--state", state)
    later = run.json("run", "keeper", "-n", 12, "--state", state)
    assert later["reused_tokens"] + later["prompt_tokens"] == at_once["prompt_tokens"] == 2 + 11
    assert later["tokens"] == at_once["tokens"]


@pytest.mark.parametrize("call", [["--raw"], ["Why?"]])
def test_the_seed_stays_until_another_is_given(engine: Program, state: Path, call: list[str]) -> None:
    drawn = engine.json("run", *call, "-f", "-", "--temp", 2, "-n", 3, "--state", state, stdin="tide")["seed"]

    def go_on(*seed: object) -> tuple[int, list[int]]:
        result = engine.json("run", *call, "--temp", 2, "-n", 12, "--state", state, "--read-only", *seed)
        return result["seed"], result["tokens"]

    seed, tokens = go_on()
    assert (seed, tokens) == go_on("--seed", drawn)
    assert go_on("--seed", drawn + 1)[1] != tokens


def test_the_model_is_found_from_another_folder(longwave: Program, tiny_copy: Path, state: Path) -> None:
    longwave("run", "-m", "./model", "-t", 1, "hello", "-n", 1, "--state", state, cwd=tiny_copy.parent)
    call = ["run", "-t", 1, "Why?", "-n", 1, "--state", state]
    longwave(*call, cwd=Path("/"))

    moved = tiny_copy.rename(tiny_copy.with_name("moved"))
    assert "with -m" in refusal(longwave(*call, check=False), 1)
    longwave(*call, "-m", moved)
    longwave(*call)


def test_a_state_keeps_its_revision_when_the_model_is_updated(
    user: User, hub: Hub, published: dict[str, bytes], state: Path
) -> None:
    call = ["run", "hello", "-t", "1", "-n", "1", "--state", str(state)]
    commit = hub.branches[NAME]["main"]
    user.run(*call, "-m", NAME)
    hub.publish(NAME, published | {"model.safetensors": published["model.safetensors"][:-4] + bytes(4)})
    user.pull()
    user.run(*call)
    user.run(*call, "-m", NAME)
    assert read_note(state)["revision"] == commit
    assert "another model" in refusal(user.run(*call, "--revision", "main", check=False), 2)


def test_a_note_of_version_1_opens_for_good(engine: Program, tiny: Path, state: Path) -> None:
    template = Path(__file__).with_name("templates") / "reasoning.jinja"
    options = [*SMALL_STATE, "--system", "Hm.", "--chat-template", template]
    reply = engine.json("run", "hello", "-n", 4, *SAMPLED, "--state", state, *options)["text"]
    expected = engine("run", "Why?", "-n", 12, "--temp", 1, "--state", state, "--read-only").stdout
    note = {
        "kind": "longwave conversation",
        "version": 1,
        "model": str(tiny),
        "revision": None,
        "options": {
            "system": "Hm.",
            "weights": "q8_0",
            "attention": "wave",
            "window": 128,
            "cells": 128,
            "recall": "on",
        },
        "chat_template": template.read_text(encoding="utf-8"),
        "seed": 7,
        "turns": 1,
        "open": False,
        "reply": reply,
        "reply_ends_in_space": False,
        "recent": [{"user": "first words", "assistant": "and the answer"}],
        "added_by_a_later_release": [1],
    }
    assert note.keys() - read_note(state).keys() == {"added_by_a_later_release"}
    write_note(state, json.dumps(note))
    finished = engine("chat", "-n", 12, "--temp", 1, "--state", state, stdin="/history\nWhy?\n")
    assert finished.stdout == expected
    assert b"1 > first words\n      and the answer\n" in finished.stderr
