"""Ways to run the program under test."""

import contextlib
import fcntl
import json
import os
import pty
import select
import subprocess
import termios
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

# Only so that a hang fails: no test depends on how fast the machine is.
PATIENCE = 600

# For the tests of a GPU. PoCL runs OpenCL on any machine.
DEVICE = os.environ.get("LONGWAVE_TEST_DEVICE", "opencl")

# Full after a few hundred tokens.
SMALL_STATE = ["--window", "128", "--cells", "128"]

Finished = subprocess.CompletedProcess[bytes]


class Program:
    """The program, and options that follow whatever a test passes."""

    def __init__(self, path: Path, *options: object) -> None:
        self.path = path
        self.options = options

    def command(self, *args: object) -> list[str]:
        return [str(word) for word in (self.path, *args, *self.options)]

    def __call__(
        self,
        *args: object,
        stdin: bytes | str | None = None,
        env: Mapping[str, object] | None = None,
        check: bool = True,
        cwd: Path | None = None,
    ) -> Finished:
        """Runs to the end. `env` adds to the environment; without `stdin`, standard input is /dev/null."""
        finished = subprocess.run(
            self.command(*args),
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            env=os.environ | {name: str(value) for name, value in (env or {}).items()},
            cwd=cwd,
            capture_output=True,
            timeout=PATIENCE,
        )
        if check:
            assert finished.returncode == 0, finished.stderr.decode(errors="replace")
        return finished

    def json(self, *args: object, stdin: bytes | str | None = None) -> Any:
        return json.loads(self(*args, "--json", stdin=stdin).stdout)

    @contextlib.contextmanager
    def start(self, *args: object, **popen: Any) -> Iterator[subprocess.Popen[bytes]]:
        """A running process, which is killed if the test leaves it running.

        By default it reads /dev/null, and writes to unbuffered pipes.
        """
        pipes: dict[str, Any] = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
        with subprocess.Popen(self.command(*args), bufsize=0, **(pipes | popen)) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextlib.contextmanager
    def on_terminal(self, *args: object) -> Iterator[tuple[subprocess.Popen[bytes], int]]:
        """A process whose controlling terminal is a pty, and the descriptor of the pty's other end."""
        ours, theirs = pty.openpty()
        try:
            with self.start(
                *args,
                stdin=theirs,
                stdout=theirs,
                stderr=theirs,
                env=os.environ | {"TERM": "xterm", "LC_ALL": "C"},
                start_new_session=True,
                preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            ) as process:
                yield process, ours
        finally:
            os.close(ours)
            os.close(theirs)


def read_until(source: Any, marker: bytes) -> bytes:
    """Reads a pipe or a descriptor up to the marker, and no further."""
    descriptor = source if isinstance(source, int) else source.fileno()
    deadline = time.monotonic() + PATIENCE
    seen = bytearray()
    while not seen.endswith(marker):
        ready, _, _ = select.select([descriptor], [], [], max(deadline - time.monotonic(), 0))
        byte = os.read(descriptor, 1) if ready else b""
        assert byte, f"{marker!r} never came after {bytes(seen[-2000:])!r}"
        seen += byte
    return bytes(seen)


def await_prompt(terminal: int, prompt: bytes = b"> ") -> None:
    """libedit prints the prompt a moment before it takes the keys over from the terminal."""
    read_until(terminal, prompt)
    deadline = time.monotonic() + PATIENCE
    while termios.tcgetattr(terminal)[3] & termios.ICANON:
        assert time.monotonic() < deadline
        time.sleep(0.001)


def outcome(program: Program, *args: object, stdin: bytes | str | None = None) -> tuple[int, list[int]]:
    """Tells apart any two things that the model might have read."""
    result = program.json("run", "-n", 12, *args, stdin=stdin)
    return result["prompt_tokens"], result["tokens"]


def refusal(finished: Finished, status: int) -> str:
    """Checks that the program failed with this status, one line and no result. Returns the line."""
    message = finished.stderr.decode(errors="replace")
    assert finished.returncode == status, message
    assert message.startswith("longwave: "), message
    assert message.count("\n") == 1, message
    assert finished.stdout == b""
    return message
