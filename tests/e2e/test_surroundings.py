"""Wherever it is run: odd paths, folders that cannot be written, no home, and streams that fail."""

import ctypes
import json
import os
import resource
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf_writer
import pytest
from hub_user import NAME, User
from mock_hub import Hub
from program import PATIENCE, SMALL_STATE, Finished, Program, refusal

# Every command that prints a result.
COMMANDS = [
    "run hello -n 3 -t 1",
    "run hello -n 3 -t 1 --json",
    "run hello -n 3 -t 1 --each -f story.txt",
    "chat -n 3 -t 1",
    "tokenize hello",
    "eval ppl -f story.txt --tokens 64 -t 1",
    "eval recall -f story.txt --tokens 600 --tasks single --bands 1 --trials 1 -t 1",
    "bench -p 4 -n 2 -r 1 -t 1",
    "info",
    "info -h",
    "pull",
]


def call(user: User, /, *words: object, env: dict[str, str] | None = None, **popen: Any) -> Finished:
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    env = user.whole_env() | (env or {})
    command = user.longwave.command(*words)
    turns = b"hello\n" if "chat" in words else b""
    return subprocess.run(command, input=turns, env=env, timeout=PATIENCE, **(streams | popen))


def obey_modes() -> None:
    """Takes from root its right to write anywhere."""
    drop_from_bounding_set, override_modes = 24, 1
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(drop_from_bounding_set, ctypes.c_ulong(override_modes)) == 0


def make_read_only(folder: Path) -> None:
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o555 if path.is_dir() else 0o444)


# ---- Paths


@pytest.mark.parametrize(
    "name",
    ["José's files [1] 100%s", "日本語 *", os.fsdecode(b"Latin-1 caf\xe9")],
    ids=["accents", "CJK", "Latin-1"],
)
def test_any_path_will_do(user: User, engine: Program, tiny: Path, story: Path, name: str) -> None:
    folder = user.home / name
    folder.mkdir()
    user.env |= {"HOME": str(folder), "TMPDIR": str(folder), "LC_ALL": "C"}
    text = shutil.copy(story, folder / f"{name}.txt")
    expected = engine.json("run", "-f", text, "Who?", "-n", 8, *SMALL_STATE)  # passages come with its name

    def result(*words: object) -> Any:
        return json.loads(user.run(*words, "--json").stdout)

    assert result("pull", NAME)["path"].startswith(os.fsencode(folder).decode(errors="replace"))
    for number, model in enumerate([NAME, shutil.copytree(tiny, folder / name)]):
        options = ["-m", model, "-t", 1, "--state", folder / f"{name} {number}.state"]
        assert result("info", "-m", model)["family"] == "llama"
        user.run("run", "-f", text, "-n", 0, *SMALL_STATE, *options)
        got = result("run", "Who?", "-n", 8, *options)
        assert (got["tokens"], got["recall"]) == (expected["tokens"], "on")

    parts = gguf_writer.write(tiny, folder / "split.gguf", split_max_tensors=8)
    assert result("run", "-m", parts[0], "-t", 1, "-n", 1, "--each", "-f", text)["tokens"]


# ---- Folders that cannot be written


def test_a_read_only_home_and_working_folder(user: User, hub: Hub, story: Path) -> None:
    user.pull()
    shutil.copy(story, user.home)
    user.run("run", "-m", NAME, "hello", "-n", 1, "--state", user.home / "old.state")
    make_read_only(user.home)

    def there(*words: object, **env: str) -> Finished:
        return call(user, *words, "-q", "-m", NAME, env=env, cwd=user.home, preexec_fn=obey_modes)

    for command in [*COMMANDS, "run Why? -n 1 --state old.state --read-only"]:
        hub.requests.clear()
        finished = there(*command.split())
        assert (finished.returncode, finished.stderr) == (0, b""), command
        assert bool(hub.requests) == (command == "pull")

    for state in ("old.state", "new.state"):
        assert f"{state}: Permission denied" in refusal(there("run", "Why?", "--state", state), 1)
    assert "pool: cannot keep states" in refusal(there("serve", "--port", 0, "--pool-folder", "pool"), 1)
    without_tape = there("run", "hello", "-n", 1, TMPDIR=str(user.home))
    assert (without_tape.returncode, b"Permission denied" in without_tape.stderr) == (0, True)

    hub.publish(NAME, {"config.json": b"{}"})
    assert "set HF_HUB_CACHE to a folder that you can write to" in refusal(there("pull"), 1)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become a user whom the system does not know")
def test_no_home(user: User) -> None:
    """As in a container that is started with a user's number."""
    user.home.chmod(0o777)
    shutil.copy(user.longwave.path, user.home / "longwave")
    user.longwave = Program("./longwave")  # as a Path, it would lose its dot

    def pull(**env: str) -> Finished:
        return call(user, "pull", "-q", NAME, env={"HOME": ""} | env, cwd=user.home, user=54321)

    assert "there is no home folder to keep models in; set HF_HOME" in refusal(pull(), 1)
    for variable in ("HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME"):
        assert pull(**{variable: variable}).stdout.startswith(f"{variable}/".encode())


# ---- Streams that fail


@pytest.fixture
def attempt(user: User, story: Path) -> Callable[..., Finished]:
    user.pull()
    return lambda command, **popen: call(user, *command.split(), "-m", NAME, cwd=story.parent, **popen)


@pytest.mark.parametrize("command", COMMANDS)
def test_standard_output_fails(attempt: Callable[..., Finished], command: str) -> None:
    def outcome(**popen: Any) -> tuple[int, bytes]:
        finished = attempt(f"{command} -q", **popen)
        return finished.returncode, finished.stderr

    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed_pipe, Path("/dev/full").open("wb") as full:
        assert outcome(stdout=closed_pipe) == (0, b"")
        failure = b"longwave: cannot write to standard output: %s\n"
        assert outcome(stdout=full) == (1, failure % b"No space left on device")
        assert outcome(preexec_fn=lambda: os.close(1)) == (1, failure % b"Bad file descriptor")


@pytest.mark.parametrize("command", ["run -f story.txt Who? -n 3 -t 1", "chat -f story.txt -n 3 -t 1"])
def test_a_reply_needs_neither_standard_error_nor_a_disk(
    attempt: Callable[..., Finished], command: str
) -> None:
    expected = attempt(command).stdout
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed_pipe, Path("/dev/full").open("wb") as full:
        for popen in [{"stderr": closed_pipe}, {"stderr": full}, {"preexec_fn": lambda: os.close(2)}]:
            finished = attempt(command, **popen)
            assert (finished.returncode, finished.stdout) == (0, expected)

    no_room = attempt(
        f"{command} --recall off", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    )
    assert (no_room.returncode, no_room.stdout) == (0, attempt(f"{command} --recall off").stdout)
