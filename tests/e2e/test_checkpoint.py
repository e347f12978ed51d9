"""A long run --state that is killed picks up where it was."""

import os
import signal
from pathlib import Path

import pytest
import tiny_model
from program import PATIENCE, SMALL_STATE, Program, read_until
from serving import wait_until

# A text that is skimmed is over too soon to need one.
ALL = ["--read", "all"]
OFTEN = ["--checkpoint", 0.05, *ALL, *SMALL_STATE]


@pytest.fixture
def book(tmp_path: Path) -> Path:
    path = tmp_path / "book.txt"
    path.write_text(tiny_model.prose(4000), encoding="utf-8")
    return path


def partial(state: Path) -> Path:
    return state.with_name(f"{state.name}.partial")


def break_off(engine: Program, state: Path, *words: object, ending: int = signal.SIGKILL) -> bytes:
    """Once it has made a new checkpoint."""

    def mark() -> int:
        return partial(state).stat().st_mtime_ns if partial(state).exists() else 0

    before = mark()
    with engine.start("run", *words, "--state", state, *OFTEN) as process:
        wait_until(lambda: mark() != before or process.poll() is not None, "a checkpoint")
        process.send_signal(ending)
        assert process.wait(PATIENCE) != 0
        return process.stderr.read()


@pytest.mark.parametrize(
    "options", [["-n", 0], ["Who?", "-n", 9, "--guide", "on"], ["--raw", "-n", 9, "--recall", "off"]]
)
def test_it_ends_with_the_bits_of_an_unbroken_run(
    engine: Program, book: Path, story: Path, state: Path, options: list[object]
) -> None:
    words = ["-f", story, "-f", book, *options]
    whole = book.with_name("whole")
    wanted = engine.json("run", *words, "--state", whole, *ALL, *SMALL_STATE)
    break_off(engine, state, *words)
    assert b"going on from the checkpoint" in break_off(engine, state, *words)
    assert not state.exists()
    got = engine.json("run", *words, "--state", state, *OFTEN)
    assert got["reused_tokens"] > 0
    assert got["reused_tokens"] + got["prompt_tokens"] == wanted["prompt_tokens"]
    assert (got["tokens"], state.read_bytes()) == (wanted["tokens"], whole.read_bytes())
    assert list(state.parent.iterdir()) == [state]


def test_a_size_that_was_chosen_does_not_pass_for_the_default(
    engine: Program, book: Path, state: Path
) -> None:
    break_off(engine, state, "-f", book, "-n", 0)
    with engine.start("run", "-f", book, "-n", 0, "--state", state) as process:
        read_until(process.stderr, b"starts afresh")
        process.kill()


def test_a_conversation_keeps_its_file_meanwhile(engine: Program, book: Path, state: Path) -> None:
    whole = book.with_name("whole")
    for path in (state, whole):
        engine("run", "Hello.", "-n", 5, "--state", path, *SMALL_STATE)
    before = state.read_bytes()
    assert b"will go on from its checkpoint" in break_off(
        engine, state, "-f", book, "One?", ending=signal.SIGTERM
    )
    assert state.read_bytes() == before
    results = [
        engine.json("run", "-f", book, "Another?", "-n", 5, "--state", path, *ALL) for path in (state, whole)
    ]
    assert results[0]["reused_tokens"] > results[1]["reused_tokens"]
    assert state.read_bytes() == whole.read_bytes()


def test_another_encoding_starts_afresh(engine: Program, book: Path, state: Path) -> None:
    words = ["-f", book, "-n", 0]
    break_off(engine, state, *words, "--encoding", "LATIN1")
    assert b"going on from the checkpoint" in break_off(engine, state, *words, "--encoding", "LATIN1")
    assert b"starts afresh" in break_off(engine, state, *words)


def test_another_text_starts_afresh(engine: Program, book: Path, state: Path) -> None:
    break_off(engine, state, "-f", book)
    book.write_text("Short.")
    assert b"reading starts afresh" in engine("run", "-f", book, "-n", 0, "--state", state, *OFTEN).stderr
    assert list(state.parent.iterdir()) == [state]


def test_a_change_that_keeps_size_and_time_is_caught(engine: Program, book: Path, state: Path) -> None:
    break_off(engine, state, "-f", book)
    facts = book.stat()
    book.write_bytes(b"#" + book.read_bytes()[1:])
    os.utime(book, ns=(facts.st_atime_ns, facts.st_mtime_ns))
    failed = engine("run", "-f", book, "-n", 0, "--state", state, *OFTEN, check=False)
    assert (failed.returncode, b"not what this checkpoint was made from" in failed.stderr) == (1, True)
    assert list(state.parent.iterdir()) == []


def test_a_file_of_that_name_is_left_alone(engine: Program, book: Path, state: Path) -> None:
    partial(state).write_text("mine")
    assert b"has no checkpoints" in engine("run", "-f", book, "-n", 0, "--state", state, *OFTEN).stderr
    assert (partial(state).read_text(), state.exists()) == ("mine", True)
