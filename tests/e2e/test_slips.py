"""What is mistyped gets a "did you mean", and what is near to nothing gets none."""

import os
import re
import shutil
from pathlib import Path

import pytest
from program import Program, await_prompt, read_until, refusal


def suggested(message: str | bytes) -> str | None:
    text = message if isinstance(message, str) else message.decode()
    found = re.search(r"did you mean (.*)\?", text)
    return found and found[1]


@pytest.mark.parametrize(
    ("call", "meant"),
    [
        ("caht", "chat"),
        ("rn", "run"),
        ("RUN", "run"),
        ("server", "serve"),
        ("tokenise", "tokenize"),
        ("ls", "list"),
        ("remove", "rm"),
        ("evl qa", "eval"),
        ("ppl", "eval ppl"),
        ("eval recal", "eval recall"),
        ("eval run", None),
        ("help extrcat", "extract"),
        ("--verison", "--version"),
        ("walk", None),
        ("x" * 5000, None),
        ("run x --windwo=512", "--window"),
        ("run x --win 512", "--window"),
        ("run x -window 512", "--window"),
        ("run x --temperature 1", "--temp"),
        ("run x --max_tokens 1", "--max-tokens"),
        ("run x --recal on", "--recall"),
        ("run x -M y", "-m"),
        ("run x -z", None),
        ("list --windwo", None),
        ("run x --attention exatc", "exact"),
        ("run x --weights q4", "q4_0"),
        ("run x --attention linear", None),
        ("eval recall --tasks single,valeus", "values"),
        ("run x -m granit", "granite"),
        ("info smollm2-360", "smollm2-360m"),
        ("pull smolm3", "smollm3"),
        ("rm smollm2-1.7", "smollm2-1.7b"),
        ("run x -m granite.gguf", None),
        ("run granite hello", "-m granite"),
        ("serve smollm3", "-m smollm3"),
        ("chat report.pdf", "-f report.pdf"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_in_a_call(longwave: Program, tmp_path: Path, call: str, meant: str | None) -> None:
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": tmp_path}
    finished = longwave(*call.split(), env=offline, check=False, cwd=tmp_path)
    assert finished.returncode in (1, 2)
    assert suggested(finished.stderr) == meant


@pytest.mark.parametrize(("line", "meant"), [("/udno", "/undo"), ("/hist", "/history"), ("/nope", None)])
def test_in_a_chat(engine: Program, line: str, meant: str | None) -> None:
    finished = engine("chat", stdin=f"{line}\n")
    assert (suggested(finished.stderr), finished.stdout) == (meant, b"")


def test_a_command_with_its_argument_is_a_slip_only_on_a_terminal(engine: Program) -> None:
    assert suggested(engine("chat", "-n", 1, stdin="/raed notes.txt\n").stderr) is None
    with engine.on_terminal("chat") as (_, terminal):
        await_prompt(terminal)
        os.write(terminal, b"/raed notes.txt\n")
        read_until(terminal, b"/raed is not a command; did you mean /read?")


@pytest.fixture
def book(engine: Program, tmp_path: Path) -> Path:
    engine("run", "hello", "-n", 1, "--state", tmp_path / "book.state")
    (tmp_path / "notes.state").write_text("no state file")
    shutil.copy(tmp_path / "book.state", tmp_path / "long.state.partial")
    return tmp_path / "book.state"


@pytest.mark.parametrize(
    "typed", ["bok.state", "book", "book.stat", "book2.state", "note.state", "long.state"]
)
def test_a_state_file_that_is_needed(longwave: Program, book: Path, typed: str) -> None:
    for call in ["info"], ["chat", "--read-only"]:
        message = refusal(longwave(*call, "--state", book.with_name(typed), check=False), 1)
        assert suggested(message) == (str(book) if typed.startswith("bo") else None)


@pytest.mark.parametrize("typed", ["bok.state", "book", "book2.state", "book-notes.state", "book.state"])
def test_a_state_file_that_may_be_new_is_made_all_the_same(engine: Program, book: Path, typed: str) -> None:
    finished = engine("run", "hello", "-n", 1, "--state", typed, cwd=book.parent)
    assert suggested(finished.stderr) == (book.name if typed in ("bok.state", "book") else None)
    assert book.with_name(typed).exists()


def test_a_state_file_in_place_of_a_model(longwave: Program, book: Path) -> None:
    assert suggested(refusal(longwave("chat", book, check=False), 2)) == f"--state {book}"
    assert suggested(refusal(longwave("info", "bok.state", check=False, cwd=book.parent), 1)) == book.name
