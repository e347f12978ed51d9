"""What run takes for its files, its standard input and its prompt."""

import json
import os
import pty
import socket
from pathlib import Path
from subprocess import PIPE
from typing import Any

import pytest
from program import PATIENCE, Program, outcome, read_until, refusal

NOTES = "The ship sailed.\n"
NAMES = ["a.txt", "b two.txt", "c.txt"]
LAUNCHED = {"OMPI_COMM_WORLD_SIZE": "1"}


@pytest.fixture(autouse=True)
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.chdir(tmp_path)
    Path("dir").mkdir()
    for name in NAMES:
        Path("dir", name).write_text(f"This is {name}\n")
    Path("notes.md").write_text(NOTES)
    Path("LICENSE").write_text("Free.\n")
    return tmp_path


def outcome_with(engine: Program, *args: object, **popen: Any) -> tuple[int, list[int]]:
    with engine.start("run", "-n", 12, "--json", *args, **popen) as process:
        result = json.loads(process.communicate(timeout=PATIENCE)[0])
    return result["prompt_tokens"], result["tokens"]


# ---- Standard input


def test_a_pipe_a_socket_or_a_redirected_file_comes_before_the_prompt(engine: Program) -> None:
    expected = outcome(engine, NOTES + "\nWhen?")
    assert outcome(engine, "When?", stdin=NOTES) == expected
    with Path("notes.md").open("rb") as file:
        assert outcome_with(engine, "When?", stdin=file) == expected
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(NOTES.encode())
        ours.shutdown(socket.SHUT_WR)
        assert outcome_with(engine, "When?", stdin=theirs) == expected


def test_a_redirected_file_is_read_from_where_it_stands(engine: Program) -> None:
    with Path("notes.md").open("rb", buffering=0) as file:
        file.seek(4)
        assert outcome_with(engine, "When?", stdin=file) == outcome(engine, NOTES[4:] + "\nWhen?")


@pytest.mark.parametrize("blocks", [True, False])
def test_a_late_pipe_is_waited_for(engine: Program, blocks: bool) -> None:
    theirs, ours = os.pipe()
    os.set_blocking(theirs, blocks)
    with engine.start("run", "When?", "-n", 12, "--json", stdin=theirs) as process:
        os.close(theirs)
        read_until(process.stderr, b"</dev/null\n")
        os.write(ours, NOTES.encode())
        os.close(ours)
        result = json.loads(process.communicate(timeout=PATIENCE)[0])
    assert (result["prompt_tokens"], result["tokens"]) == outcome(engine, NOTES + "\nWhen?")
    assert not any("waiting" in line for line in result["warnings"])


def test_a_pipe_follows_the_files_unless_it_is_named(engine: Program) -> None:
    last = outcome(engine, "-f", "LICENSE", "-f", "-", "When?", stdin=NOTES)
    assert outcome(engine, "-f", "LICENSE", "When?", stdin=NOTES) == last
    assert outcome(engine, "-f", "LICENSE", "-", "When?", stdin=NOTES) == last
    assert outcome(engine, "-f", "-", "-f", "LICENSE", "When?", stdin=NOTES) != last
    with Path("notes.md").open("rb") as file:
        assert outcome_with(engine, "-f", "/dev/stdin", "When?", stdin=file) == outcome(
            engine, NOTES + "\nWhen?"
        )


def test_no_input_adds_nothing(engine: Program) -> None:
    call = ["-f", "notes.md", "When?"]
    expected = outcome(engine, NOTES + "\nWhen?")
    assert outcome(engine, *call, stdin="") == expected
    assert outcome_with(engine, *call, preexec_fn=lambda: os.close(0)) == expected
    for mode in ["rb", "wb"]:
        with Path(os.devnull).open(mode) as nothing:
            assert outcome_with(engine, *call, stdin=nothing) == expected
    ours, terminal = pty.openpty()
    assert outcome_with(engine, *call, stdin=terminal) == expected
    os.close(ours)
    os.close(terminal)


def test_a_pipe_joins_a_saved_conversation(engine: Program, state: Path) -> None:
    engine("run", "Keep this.", "-n", 0, "--state", state)
    call = ["When?", "--state", state, "--read-only"]
    assert outcome(engine, *call, stdin=NOTES) == outcome(engine, "-f", "-", *call, stdin=NOTES)
    assert outcome(engine, *call, stdin=NOTES) != outcome(engine, *call)


@pytest.mark.parametrize(
    ("call", "env", "cause"),
    [(["--each", "-f", "notes.md"], {}, "--each takes files"), (["When?"], LAUNCHED, "needs -f -")],
    ids=["each", "launcher"],
)
def test_where_a_pipe_is_not_read_it_is_neither_awaited_nor_ignored(
    engine: Program, call: list[str], env: dict[str, str], cause: str
) -> None:
    with engine.start("run", *call, "-n", 1, stdin=PIPE, env=os.environ | env) as process:
        assert process.wait(PATIENCE) == 0
    with (
        Path("notes.md").open("rb") as file,
        engine.start("run", *call, stdin=file, env=os.environ | env) as process,
    ):
        assert cause in process.communicate()[1].decode()
        assert process.returncode == 2


def test_text_that_comes_too_late_for_that_gets_a_warning(engine: Program) -> None:
    os.mkfifo("slow")
    with engine.start("run", "--each", "-f", "slow", "-n", 1, "--json", "-q", stdin=PIPE) as process:
        assert process.stdin
        with Path("slow").open("w") as slow:
            process.stdin.write(b"late\n")
            slow.write(NOTES)
        assert "was not read" in json.loads(process.communicate(timeout=PATIENCE)[0])["warnings"][-1]


# ---- Several files after one -f

FILES = [f"dir/{name}" for name in NAMES] + ["LICENSE"]
ONE_BY_ONE = [word for path in FILES for word in ("-f", path)]


def test_all_the_files_of_a_pattern_are_read(engine: Program) -> None:
    asked = outcome(engine, *ONE_BY_ONE, "Which?")
    assert outcome(engine, "-f", *FILES, "Which?") == asked
    assert outcome(engine, "Which?", "-f", *FILES) == asked
    assert outcome(engine, "-f", *FILES[:2], "-q", "--file", *FILES[2:], "Which?") == asked
    for count in [2, 4]:
        assert outcome(engine, "-f", *FILES[:count]) == outcome(engine, *ONE_BY_ONE[: 2 * count])


@pytest.mark.parametrize("command", [["chat"], ["run", "--each"], ["run", "--each", "Which?"]])
def test_so_they_are_by_chat_and_each(engine: Program, command: list[str]) -> None:
    def printed(*files: str) -> bytes:
        return engine(*command, *files, "-n", 8, stdin="Which?\n" * (command == ["chat"])).stdout

    assert printed("-f", *FILES) == printed(*ONE_BY_ONE) != printed("-f", FILES[0])


@pytest.mark.parametrize("word", ["dir/d.txt", "ntoes.md", "dir/b too.txt", "dir/*.md", "résumé.txt"])
def test_a_mistyped_file_is_no_prompt(engine: Program, word: str) -> None:
    assert f"'{word}' follows -f" in refusal(engine("run", "-f", FILES[0], word, check=False), 2)
    assert word in refusal(engine("run", "-f", FILES[0], word, "Which?", check=False), 1)


# ---- A name in place of a prompt


@pytest.mark.parametrize(
    "word",
    [
        *[
            "llama3.2",
            "llama3",
            "mistral",
            "gemma:2b",
            "Qwen3-8B",
            "org/name",
            "org/name:Q4_K_M",
            "model.gguf",
        ],
        *["notes.md", "missing.md", "main.c", "笔记.txt", "LICENSE", "dir", "dir/b two.txt", "./model", "-"],
    ],
)
def test_a_name_is_asked_about(engine: Program, word: str) -> None:
    for call in [[word], ["-f", "notes.md", "-q", word]]:
        message = refusal(engine("run", *call, check=False), 2)
        assert all(part in message for part in [f"'{word}'", " -m ", " -f ", "after --"])


@pytest.mark.parametrize(
    "prompt",
    [
        "Hello",
        "Why?",
        "summarize",
        "Hello.",
        "3.14",
        "1/2",
        "philosophy",
        "什么是TCP/IP",
        "What is in notes.md",
    ],
)
def test_ordinary_prompts_are_not(engine: Program, prompt: str) -> None:
    assert outcome(engine, prompt) == outcome(engine, stdin=prompt)
    assert outcome(engine, "-f", "notes.md", prompt) == outcome(engine, stdin=f"{NOTES}\n{prompt}")


def test_two_dashes_insist(longwave: Program, engine: Program) -> None:
    insisting = Program(longwave.path, *engine.options, "-f", "notes.md", "--", "LICENSE")
    assert outcome(insisting) == outcome(engine, NOTES + "\nLICENSE")
