"""longwave chat, from a pipe and on a terminal."""

import os
import re
import signal
import termios
import time
from pathlib import Path

import tiny_model
from program import PATIENCE, Program, read_until, refusal
from tiny_model import OPEN_REPLY, chat_markup

CTRL_C = b"\x03"
CTRL_D = b"\x04"
UP = b"\x1b[A"
LEFT = b"\x1b[D"


def await_prompt(terminal: int, prompt: bytes = b"> ") -> None:
    """libedit prints the prompt a moment before it takes the keys over from the terminal."""
    read_until(terminal, prompt)
    deadline = time.monotonic() + PATIENCE
    while termios.tcgetattr(terminal)[3] & termios.ICANON:
        assert time.monotonic() < deadline
        time.sleep(0.001)


def tokens_read(report: bytes) -> list[int]:
    return [int(count.replace(b",", b"")) for count in re.findall(rb"read +([\d,]+) token", report)]


def test_the_first_turn_is_the_same_as_run(engine: Program, story: Path) -> None:
    options = ["-f", story, "--system", "Be brief.", "-n", 20, "--temp", 1, "--seed", 3]
    assert engine("chat", *options, stdin="Why?\n").stdout == engine("run", *options, "Why?").stdout


def test_a_later_turn_reads_only_itself(engine: Program, tiny: Path, story: Path) -> None:
    turns = "Why?\n/stats\nAnd then?\n/stats\n"
    first, both = tokens_read(engine("chat", "-f", story, "--system", "Hm.", "-n", 5, stdin=turns).stderr)
    second_turn = "<|im_end|>\n" + chat_markup("user", "And then?") + OPEN_REPLY
    assert first > 1000
    assert both - first == len(tiny_model.encode(tiny, second_turn))


def test_turns_are_remembered_until_reset(engine: Program) -> None:
    def replies(turns: str) -> bytes:
        return engine("chat", "-n", 20, "--system", "Be brief.", stdin=turns).stdout

    alone = replies("hello\n")
    assert replies("hello\nhello\n") != alone * 2
    assert replies("hello\n/reset\nhello\n") == alone * 2


def test_lines_as_people_save_them(engine: Program) -> None:
    expected = engine("chat", "-n", 8, stdin="café\ntwo\n").stdout
    assert engine("chat", "-n", 8, stdin="café\r\n\r\n  \r\ntwo".encode("utf-16")).stdout == expected


def test_commands_are_not_messages(engine: Program) -> None:
    finished = engine("chat", "-q", stdin="/help\n/nope\n/quit\nhello\n")
    assert finished.stdout == b""
    assert all(word in finished.stderr for word in (b"/reset", b"/stats", b"/nope is not a command"))
    assert engine("chat", "-n", 4, stdin="/etc/hosts is what?\n").stdout != b""


def test_folding_is_announced_once(engine: Program) -> None:
    options = ["--window", 128, "--cells", 128, "-n", 100]
    assert b"folded" not in engine("chat", *options, stdin="hello\n").stderr
    assert engine("chat", *options, stdin="hello\n" * 8).stderr.count(b"now folded") == 1


def test_a_line_has_a_limit(engine: Program) -> None:
    assert "-f" in refusal(engine("chat", stdin="tide " * 300_000, check=False), 1)


def test_editing_and_history_on_a_terminal(engine: Program) -> None:
    expected = engine("chat", "-n", 12, stdin="café\n").stdout.replace(b"\n", b"\r\n")
    with engine.on_terminal("chat", "-n", 12) as (process, terminal):

        def type_line(keys: bytes, then: bytes) -> bytes:
            await_prompt(terminal)
            os.write(terminal, keys + b"\r")
            return read_until(terminal, then)

        assert expected in type_line("cfé".encode() + LEFT * 2 + b"a", b"allows more")
        type_line(b"/reset", b"starts again")
        assert expected in type_line(UP * 2, b"allows more")
        await_prompt(terminal)
        os.write(terminal, CTRL_D)
        assert process.wait(PATIENCE) == 0


def test_ctrl_c_returns_to_the_prompt(engine: Program) -> None:
    with engine.on_terminal("chat", "-n", 10**12) as (process, terminal):
        await_prompt(terminal)
        os.write(terminal, b"half a thought")
        read_until(terminal, b"thought")
        os.write(terminal, CTRL_C)
        await_prompt(terminal)

        os.write(terminal, b"hello\r")
        read_until(terminal, b"hello\r\n")
        read_until(terminal, b" ")
        process.send_signal(signal.SIGINT)
        await_prompt(terminal, b"\n> ")

        os.write(terminal, b"/stats\r")
        report = read_until(terminal, b"resident")
        assert tokens_read(report) == [engine.json("run", "hello", "-n", 0)["prompt_tokens"]]
        await_prompt(terminal)
        os.write(terminal, b"/quit\r")
        assert process.wait(PATIENCE) == 0


def test_ctrl_c_undoes_a_first_turn_that_is_being_read(engine: Program, tmp_path: Path) -> None:
    book = tmp_path / "book.txt"
    book.write_text(tiny_model.prose(100) * 2000, encoding="utf-8")
    with engine.on_terminal("chat", "-f", book) as (_, terminal):
        await_prompt(terminal)
        os.write(terminal, b"Why?\r")
        read_until(terminal, b"reading [")
        os.write(terminal, CTRL_C)
        read_until(terminal, b"forgotten")
        await_prompt(terminal)
        os.write(terminal, b"/stats\r")
        assert b" 0 exact, 0 folded" in read_until(terminal, b"resident")
