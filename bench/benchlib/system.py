"""Running programs, and where things are kept."""

import importlib.metadata
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

BENCH = Path(__file__).resolve().parent.parent
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = USER_CACHE / "longwave-bench"

Command = Sequence[str | int | Path]


class BenchError(Exception):
    """A failure that the user can act on."""


@dataclass(frozen=True)
class Outcome:
    output: str
    log: str
    seconds: float
    peak_rss_bytes: int


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def start(command: Command, output: IO[str] | int, log: IO[str] | int) -> "subprocess.Popen[str]":
    words = [str(word) for word in command]
    note("$ " + shlex.join(words))
    try:
        return subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=output, stderr=log, text=True)
    except OSError as error:
        raise BenchError(f"cannot run {words[0]}: {error.strerror}") from error


def scratch_text() -> IO[str]:
    return tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace")


def contents(file: IO[str]) -> str:
    file.seek(0)
    return file.read()


def failure(command: Command, status: int, log: str) -> BenchError:
    tail = "\n".join(log.strip().splitlines()[-12:])
    return BenchError(f"{Path(str(command[0])).name} ended with status {status}:\n{tail}")


def run(command: Command) -> Outcome:
    """Runs a program to its end. Its messages are shown only if it fails."""
    with scratch_text() as output, scratch_text() as log:
        process = start(command, output, log)
        began = time.perf_counter()
        try:
            # Unlike Popen.wait(), this gives the resources of the one child.
            _, status, usage = os.wait4(process.pid, 0)
        except KeyboardInterrupt:
            process.kill()
            process.wait()
            raise
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            raise failure(command, process.returncode, contents(log) or contents(output))
        unit = 1 if sys.platform == "darwin" else 1024
        return Outcome(contents(output), contents(log), seconds, usage.ru_maxrss * unit)


def python_with(*packages: str) -> Path:
    """This Python if it has the packages; otherwise a virtual environment that is given them.

    Work that needs packages runs in a child, so that this process stays small: a child's peak resident size
    is never less than its parent's size at the fork.
    """
    if all(_is_installed(package) for package in packages):
        return Path(sys.executable)
    folder = CACHE / "venv"
    if not (folder / "bin" / "pip").exists():
        run([sys.executable, "-m", "venv", folder])
    python = folder / "bin" / "python"
    run([python, "-m", "pip", "install", "--quiet", "-c", BENCH / "requirements.txt", *packages])
    return python


def _is_installed(package: str) -> bool:
    try:
        importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return False
    return True


def read_into_page_cache(path: Path) -> None:
    with path.open("rb") as file:
        while file.read(1 << 20):
            pass
