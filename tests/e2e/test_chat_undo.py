"""The commands of chat that change a conversation. What is undone must have no influence at all."""

import os
import random
import re
import signal
from pathlib import Path

import pytest
import tiny_model
from program import PATIENCE, SMALL_STATE, Program, await_prompt, read_until, refusal
from state_bytes import read_note

CHAT = ["chat", "-n", 9, *SMALL_STATE]
SAMPLED = ["--temp", 1, "--seed", 5, "--presence-penalty", 1]
REWRITING = ["--chat-template", Path(__file__).with_name("templates") / "reasoning.jinja"]


def saved_after(engine: Program, folder: Path, lines: list[str], *options: object) -> bytes:
    """The state, the tape and the note, to the bit."""
    engine(*CHAT, *options, stdin="\n".join([*lines, "/save end"]), cwd=folder)
    return (folder / "end").read_bytes()


def random_chat(draw: random.Random, folder: Path) -> tuple[list[str], list[str]]:
    """Lines with /undo among them, and those of the steps that are left."""
    typed: list[str] = []
    steps: list[list[str]] = []
    for i in range(40):
        kind = draw.choices(["say", "read", "retry", "undo", "save"], [10, 2, 2, 3, 1])[0]
        if kind == "say":
            words = tiny_model.prose(draw.choice([1, 1, 8]), seed=i).replace("\n", " ")
            typed.append(f"{words}Zebra{draw.randrange(4)} quorum?")
            steps.append(typed[-1:])
        elif kind == "read":
            (folder / f"{i}.txt").write_text(f"Zebra{i % 4}.\n" + tiny_model.prose(20, i), encoding="utf-8")
            typed.append(f"/read {i}.txt")
            steps.append(typed[-1:])
        elif kind == "retry" and steps:
            typed.append("/retry")
            steps[-1].append("/retry")
        elif kind == "undo":
            count = draw.choice([1, 1, 2, 4])
            typed += draw.choice([["/undo"] * count, [f"/undo {count}"]])
            del steps[-count:]
        elif kind == "save":
            typed.append("/save aside")
    return typed, [line for step in steps for line in step]


@pytest.mark.parametrize("snapshots", [0, 1, 3])
@pytest.mark.parametrize("template", [[], REWRITING], ids=["plain", "rewriting"])
@pytest.mark.parametrize("resumed", [False, True])
def test_undone_steps_leave_no_trace(
    engine: Program, tmp_path: Path, story: Path, snapshots: int, template: list[object], resumed: bool
) -> None:
    options = [*template, *SAMPLED]
    if resumed:
        engine(*CHAT, *options, "-f", story, "--state", tmp_path / "start", stdin="hello")
        options += ["--state", "start", "--read-only"]
    typed, kept = random_chat(random.Random(f"{snapshots} {bool(template)} {resumed}"), tmp_path)
    assert 3 < len(kept) < len(typed) - 6
    expected = saved_after(engine, tmp_path, kept, *options)
    assert saved_after(engine, tmp_path, typed, *options, "--snapshots", snapshots) == expected
    assert saved_after(engine, tmp_path, [*kept, "more"], *options) != expected


def test_undone_text_is_not_recalled(engine: Program) -> None:
    def recalled(undo: str) -> bytes:
        turns = f"hello\nThe zebra quorum is 7351.\n{undo}{tiny_model.prose(20)}Zebra quorum?\n/recalled\n"
        return engine(*CHAT, "-q", stdin=turns).stderr

    assert b"7351" in recalled("")
    assert b"7351" not in recalled("/undo\n")


def test_undo_reaches_the_file_and_stops_where_the_chat_was_resumed(engine: Program, state: Path) -> None:
    assert b"nothing to undo" in engine(*CHAT, "--state", state, stdin="/undo\nhello\n").stderr
    before = state.read_bytes()
    said = engine(*CHAT, "--state", state, stdin="Why?\nWho?\n/undo 3\n/retry\n").stderr
    assert all(words in said for words in (b"cannot undo beyond", b"cannot retry", b"is final"))
    assert state.read_bytes() == before


def test_undoing_a_question_keeps_its_file(engine: Program, story: Path) -> None:
    again = engine(*CHAT, "-f", story, stdin="Who?\n/undo\nWhy?\n")
    assert b"but not its files" in again.stderr
    assert again.stdout.endswith(engine(*CHAT, "-f", story, stdin="Why?\n").stdout)


@pytest.mark.parametrize("sampling", [[], SAMPLED])
def test_each_retry_gives_another_reply(engine: Program, sampling: list[object]) -> None:
    said = engine(*CHAT, *sampling, stdin="hello\n/history\n" + "/retry\n/history\n" * 3).stderr
    assert len(set(re.findall(rb"1 > hello\n +(.+)", said))) == 4
    assert said.count(b"sampled at 0.7") == (0 if sampling else 3)


@pytest.mark.parametrize("template", [[], REWRITING], ids=["plain", "rewriting"])
def test_a_retry_replaces_the_reply(engine: Program, tmp_path: Path, template: list[object]) -> None:
    options = [*template, "--top-k", 1, "--temp", 1, "--seed", 1]  # so that it is the same again
    retried = saved_after(engine, tmp_path, ["hello", "/retry", "Why?", "/retry"], *options)
    assert retried == saved_after(engine, tmp_path, ["hello", "Why?"], *options)


def test_snapshots_take_fixed_memory_that_is_reported(engine: Program) -> None:
    def sizes(*options: object) -> list[tuple[bytes, bytes]]:
        said = engine(*CHAT, *options, stdin="/stats\n" + "hello\n" * 12 + "/stats\n").stderr
        return re.findall(rb"snapshots +(\d+), which take (.*) beside", said)

    [first, last] = sizes()
    assert first == last != sizes("--snapshots", 5)[0]
    assert (first[0], sizes("--snapshots", 0)) == (b"3", [])


def test_without_a_journal_only_undoing_fails(engine: Program, tmp_path: Path) -> None:
    options = [*CHAT, *REWRITING, "--recall=off"]
    finished = engine(*options, "--tape-folder", tmp_path / "none", stdin="a\nb\n/undo\n", check=False)
    assert finished.stdout == engine(*options, stdin="a\nb\n").stdout
    assert finished.returncode == 1
    assert b"cannot undo: cannot create the journal" in finished.stderr


@pytest.mark.parametrize(
    "typed",
    [
        "it's a café.txt",
        '"it\'s a café.txt"',
        "'it'\\''s a café.txt' ",
        "it\\'s\\ a\\ café.txt",
        "~/it's a café.txt",
        '"~/it\'s a café.txt"',
    ],
)
def test_read_takes_a_path_as_it_is_typed_or_dropped(engine: Program, tmp_path: Path, typed: str) -> None:
    (tmp_path / "it's a café.txt").write_text("The tide.\n")
    folder = Path("/") if "~" in typed else tmp_path
    finished = engine(*CHAT, stdin=f"/read {typed}\nWhy?\n", cwd=folder, env={"HOME": tmp_path})
    assert finished.stdout == engine("run", *CHAT[1:], "The tide.\n\nWhy?").stdout


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("/read none.txt", 1, "none.txt"),
        ("/read -", 1, "./-"),
        ("/read", 2, "needs a file"),
        ("/save", 2, "needs a file"),
        ("/undo all", 2, "whole number"),
        ("/help me", 2, "takes nothing"),
    ],
)
def test_a_wrong_command_ends_a_script(engine: Program, line: str, status: int, words: str) -> None:
    assert words in refusal(engine(*CHAT, stdin=f"{line}\nhello\n", check=False), status)


def test_save_replaces_no_other_kind_of_file(engine: Program, tmp_path: Path) -> None:
    (tmp_path / "notes").write_text("precious")
    turns = "a\n/save notes\nb\n/save my chat\nc\n/save\nd\n"
    finished = engine(*CHAT, stdin=turns, cwd=tmp_path, check=False)
    assert (finished.returncode, (tmp_path / "notes").read_text()) == (1, "precious")
    assert read_note(tmp_path / "my chat")["turns"] == 3


def test_reset_leaves_the_file_until_it_is_saved_over(engine: Program, state: Path) -> None:
    def turns_after(lines: str) -> list[str]:
        engine(*CHAT, "--state", state, stdin=lines)
        return [turn["user"] for turn in read_note(state)["recent"]]

    assert turns_after("a\n/reset\nb\n") == ["a"]
    assert turns_after("/reset\nb\n/undo\nc\n/save\nd\n") == ["c", "d"]


def test_history_lists_the_latest_turns(engine: Program, story: Path, state: Path) -> None:
    engine(*CHAT, "--state", state, stdin="".join(f"line {i}\n" for i in range(1, 32)))
    turns = f"/read {story}\n{'é' * 200}\ngone\n/undo\n/history\n"
    said = engine(*CHAT, "-q", "--state", state, stdin=turns).stderr.decode()
    listed = re.findall(r"^ *(\d+) > (.*)", said, re.MULTILINE)
    assert "the last 30 of 32 turns" in said
    assert listed[:-1] == [(str(i), f"line {i}") for i in range(3, 32)]
    assert re.fullmatch(r"\[story.txt\] é+\.\.\.", listed[-1][1])


@pytest.mark.parametrize(("read", "task"), [("all", b"reading ["), ("skim", b"skimming [")])
def test_ctrl_c_forgets_what_is_being_read(
    engine: Program, tmp_path: Path, endless_book: Path, read: str, task: bytes
) -> None:
    copy = tmp_path / "copy"
    with engine.on_terminal(*CHAT, *REWRITING, "--read", read) as (process, terminal):
        for line, then in [
            ("a", b"allows more"),
            ("/read none", b"error: "),
            (f"/read {endless_book}", task),
        ]:
            await_prompt(terminal)
            os.write(terminal, line.encode() + b"\r")
            read_until(terminal, then)
        process.send_signal(signal.SIGINT)
        read_until(terminal, b"forgotten")
        await_prompt(terminal)
        os.write(terminal, f"b\r/save {copy}\r/quit\r".encode())
        assert process.wait(PATIENCE) == 0
    assert copy.read_bytes() == saved_after(engine, tmp_path, ["a", "b"], *REWRITING)


def test_a_replay_that_is_put_off_goes_on_later(engine: Program, tmp_path: Path) -> None:
    (tmp_path / "book").write_text(tiny_model.prose(1500), encoding="utf-8")
    start = f"/read {tmp_path / 'book'}"
    with engine.on_terminal(*CHAT, "--snapshots", 0, "--read=all") as (process, terminal):
        await_prompt(terminal)
        os.write(terminal, f"{start}\ra\r/undo\r".encode())
        read_until(terminal, b"is undone")
        process.send_signal(signal.SIGINT)
        await_prompt(terminal)
        os.write(terminal, b"/history\r")  # it does no harm if the signal came late, and clears this line
        await_prompt(terminal)
        os.write(terminal, f"b\r/save {tmp_path / 'copy'}\r/quit\r".encode())
        assert process.wait(PATIENCE) == 0
    assert (tmp_path / "copy").read_bytes() == saved_after(engine, tmp_path, [start, "b"], "--read=all")
