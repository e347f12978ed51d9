"""longwave chat, from a pipe and on a terminal."""

import os
import re
import signal
from pathlib import Path

import pytest
import tiny_model
from program import PATIENCE, Program, await_prompt, read_until
from tiny_model import OPEN_REPLY, chat_markup

CTRL_C = b"\x03"
CTRL_D = b"\x04"
TAB = b"\t"
UP = b"\x1b[A"
LEFT = b"\x1b[D"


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


def test_a_message_of_several_lines(engine: Program) -> None:
    message = "/help\n\n  the tide  \nwaited"
    expected = engine("run", "-n", 12, message).stdout
    assert engine("chat", "-n", 12, stdin=f'"""\n{message}\n""" \n/quit\nhello\n').stdout == expected
    assert engine("chat", "-n", 12, stdin=f'"""\n{message}').stdout == expected


def test_tab_completes_commands_and_paths_but_is_text_in_a_message(engine: Program, tmp_path: Path) -> None:
    (tmp_path / "my café").mkdir()
    for name in ("notes é", "notes è"):
        (tmp_path / "my café" / name).write_text(name, encoding="utf-8")
    expected = engine("run", "-n", 12, "notes è\n\none\ttwo\nthree").stdout.replace(b"\n", b"\r\n")
    with engine.on_terminal("chat", "-n", 12) as (_, terminal):
        await_prompt(terminal)
        os.write(terminal, b"/rea" + TAB + f"{tmp_path}/m".encode() + TAB + TAB + "è\r".encode())
        read_until(terminal, b"with the next message")
        for prompt, keys in [
            (b"> ", b'"""'),
            (b". ", b"one" + TAB + b"two"),
            (b". ", b"three"),
            (b". ", b'"""'),
        ]:
            await_prompt(terminal, prompt)
            os.write(terminal, keys + b"\r")
        assert expected in read_until(terminal, b"allows more")


@pytest.mark.parametrize(("read", "task"), [("all", b"reading ["), ("skim", b"skimming [")])
def test_ctrl_c_forgets_the_files_of_the_command_line(
    engine: Program, endless_book: Path, read: str, task: bytes
) -> None:
    with engine.on_terminal("chat", "-f", endless_book, "--read", read) as (_, terminal):
        read_until(terminal, task)
        os.write(terminal, CTRL_C)
        read_until(terminal, b"forgotten")
        await_prompt(terminal)
        os.write(terminal, b"/stats\r")
        assert b" 0 exact, 0 folded" in read_until(terminal, b"resident")
