"""The program among others: Ctrl-C, pipes, progress, and input without end."""

import contextlib
import signal
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path

import pytest
import tiny_model
from program import PATIENCE, SMALL_STATE, Program, read_until

ENDLESS = 10**12


@contextlib.contextmanager
def endless_input(process: subprocess.Popen[bytes]) -> Iterator[None]:
    def write() -> None:
        text = tiny_model.prose(100).encode()
        with contextlib.suppress(BrokenPipeError):
            while process.stdin:
                process.stdin.write(text)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        process.kill()
        writer.join()


def interrupt(process: subprocess.Popen[bytes]) -> bytes:
    """Leaves the pipes as they are until the process has gone. Returns the rest of standard error."""
    assert process.stderr
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE) == 130
    rest = process.stderr.read()
    assert rest.endswith(b"longwave: interrupted\n")
    return rest


def test_ctrl_c_stops_a_reply_and_still_reports(engine: Program) -> None:
    with engine.start("run", "hello", "-n", ENDLESS) as process:
        read_until(process.stdout, b" ")
        assert b"generated" in interrupt(process)


@pytest.mark.parametrize(
    ("command", "task"),
    [("run", b"skimming: "), ("run --read all", b"reading: "), ("eval ppl -f - --last 10", b"reading: ")],
)
def test_long_input_shows_progress_until_ctrl_c(engine: Program, command: str, task: bytes) -> None:
    with engine.start(*command.split(), stdin=subprocess.PIPE) as process, endless_input(process):
        line = read_until(process.stderr, b"\n")
        assert line.startswith(task)
        assert b"\r" not in line
        interrupt(process)


def test_ctrl_c_stops_a_test_of_recall(engine: Program, story: Path) -> None:
    with engine.start("eval", "recall", "-f", story, "--tokens", ENDLESS) as process:
        read_until(process.stderr, b"reading 0%")
        interrupt(process)


def test_ctrl_c_stops_a_bench(engine: Program) -> None:
    with engine.start("bench", "-d", ENDLESS) as process:
        read_until(process.stdout, b"resident\n")
        interrupt(process)


def test_ctrl_c_breaks_a_blocked_read(engine: Program) -> None:
    with engine.start("chat", "-n", 1, stdin=subprocess.PIPE) as process:
        assert process.stdin
        process.stdin.write(b"hello\n")
        read_until(process.stderr, b"-n allows more\n")
        interrupt(process)


def test_ctrl_c_stops_a_load(longwave: Program, smollm: Path) -> None:
    # This note comes between the model's description and its weights.
    with longwave.start(
        "chat", "-m", smollm, "-t", 1, "--attention=exact", "--window=512", stdin=subprocess.PIPE
    ) as process:
        read_until(process.stderr, b"no effect")
        interrupt(process)


def test_a_terminal_gets_a_bar_that_is_redrawn(engine: Program) -> None:
    with engine.on_terminal("bench", "-d", ENDLESS) as (_, terminal):
        read_until(terminal, b"reading [")
        assert b"\n" not in read_until(terminal, b"\r\x1b[Kreading [")


def test_run_does_not_wait_on_a_terminal(engine: Program) -> None:
    with engine.on_terminal("run") as (process, terminal):
        read_until(terminal, b"needs a prompt")
        assert process.wait(PATIENCE) == 2


@pytest.mark.parametrize("command", [f"run hello -n {ENDLESS}", "tokenize"])
def test_a_closed_pipe_ends_quietly(longwave: Program, tiny: Path, command: str) -> None:
    words = [*command.split(), "-m", tiny]
    stdin = subprocess.PIPE if command == "tokenize" else None
    with longwave.start(*words, stdin=stdin) as process, endless_input(process):
        assert process.stdout
        assert process.stderr
        read_until(process.stdout, b" ")
        process.stdout.close()
        assert process.wait(PATIENCE) == 0
        assert b"longwave:" not in process.stderr.read()


@pytest.mark.parametrize(
    ("command", "fate"),
    [("run -n 1", "skimmed"), ("run -n 1 --read all", "folded"), ("eval ppl -f - --last 256", "folded")],
)
@pytest.mark.unsanitized("they keep what is freed")
def test_resident_size_does_not_grow_with_the_input(engine: Program, command: str, fate: str) -> None:
    # The long text is over a megabyte, and so are its ids: keeping either would show.
    def result(lines: int) -> dict[str, int]:
        return dict(engine.json(*command.split(), *SMALL_STATE, stdin=tiny_model.prose(lines)))

    short, long = result(1_000), result(25_000)
    assert long[f"{fate}_tokens"] > 300_000
    assert long["state_bytes"] == short["state_bytes"]
    assert long["rss_bytes"] < short["rss_bytes"] + 1_000_000
