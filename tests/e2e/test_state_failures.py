"""--state when things go wrong: the cause is named, and no work is lost."""

import fcntl
import json
import os
import resource
import signal
import subprocess
import termios
from collections.abc import Callable
from pathlib import Path

import pytest
import tiny_model
from hub_user import wait_until
from program import PATIENCE, SMALL_STATE, Program, await_prompt, read_until, refusal
from state_bytes import VERSION, read_chunks, read_note, write_chunks, write_note

ENDLESS = 10**12
TEMPLATES = Path(__file__).with_name("templates")
SETUP = [*SMALL_STATE, "--system", "Hm.", "--chat-template", TEMPLATES / "no_system.jinja"]


@pytest.fixture
def saved(engine: Program, state: Path) -> Path:
    engine("run", "hello", "-n", 2, "--state", state, *SETUP)
    return state


def refused(engine: Program, path: Path, status: int, *options: object) -> str:
    before = path.read_bytes()
    message = refusal(engine("run", "Why?", "--state", path, *options, check=False), status)
    assert path.read_bytes() == before
    assert str(path) in message
    return message


def limit_files(size: int) -> Callable[[], None]:
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@pytest.mark.parametrize(
    "option",
    [
        "--raw",
        "--system=Ha.",
        f"--chat-template={TEMPLATES / 'dated.jinja'}",
        "--weights=f32",
        "--attention=window",
        "--window=256",
        "--cells=256",
        "--memory=8M",
        "--horizon=1000",
        "--recall=off",
        "--tape-limit=1M",
    ],
)
def test_a_setting_that_differs_is_refused_by_name(engine: Program, saved: Path, option: str) -> None:
    assert f"{option.split('=')[0]} differs" in refused(engine, saved, 2, option)


def test_settings_that_agree_may_be_repeated(engine: Program, saved: Path) -> None:
    result = engine.json("run", "Why?", "-n", 1, "--state", saved, *SETUP, "--weights=q8_0")
    defaults = ["--horizon", result["horizon"], "--recall-slots", result["recall_slots"], "--recall=on"]
    engine("run", "Why?", "-n", 1, "--state", saved, *defaults)


def test_raw_text_is_no_chat(engine: Program, state: Path) -> None:
    engine("run", "--raw", "hello", "-n", 1, "--state", state)
    assert "--system" in refused(engine, state, 2, "--system", "Hm.")
    assert "--raw" in refusal(engine("chat", "--state", state, check=False), 2)


def test_a_chat_needs_a_prompt_to_go_on(engine: Program, saved: Path) -> None:
    assert "needs a prompt" in refusal(engine("run", "--state", saved, check=False), 2)


def test_another_model(longwave: Program, saved: Path, tiny: Path, tiny_copy: Path) -> None:
    weights = tiny_copy / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    message = refused(longwave, saved, 2, "-m", tiny_copy, "-t", 1)
    assert all(words in message for words in ("another model", f"--model {tiny}"))


def flip_a_bit(path: Path) -> None:
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def change_note(**changes: object) -> Callable[[Path], None]:
    return lambda path: write_note(path, json.dumps(read_note(path) | changes))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (flip_a_bit, "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "cut off"),
        (lambda path: path.write_text(tiny_model.prose(5)), "not a Longwave state"),
        (lambda path: write_chunks(path, read_chunks(path), VERSION + 1), "newer Longwave"),
        (change_note(version=2), "newer Longwave"),
        (lambda path: write_note(path, "a program's own"), "not saved by run or chat"),
        (change_note(turns=-1), "turns"),
        (change_note(options={"window": "wide"}), "window"),
        (change_note(options={"attention": "rapt"}), "attention 'rapt'"),
    ],
)
def test_a_bad_file_is_refused_before_the_model_is_sought(
    longwave: Program, saved: Path, change: Callable[[Path], object], words: str
) -> None:
    change(saved)
    assert words in refused(longwave, saved, 1, "-m", "./none")
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("command", [["run", "hello"], ["chat"]])
@pytest.mark.parametrize("name", ["missing/state", "", "pipe", "dangling"])
def test_so_is_a_path_that_takes_no_file(
    longwave: Program, tmp_path: Path, command: list[str], name: str
) -> None:
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "dangling").symlink_to("missing/state")
    finished = longwave(*command, "-m", "./none", "--state", tmp_path / name, check=False)
    assert f"cannot save to {tmp_path / name}" in refusal(finished, 1)


def test_an_empty_file_is_a_new_one_unless_it_is_only_read(engine: Program, state: Path) -> None:
    assert "No such file" in refusal(engine("run", "hello", "--state", state, "--read-only", check=False), 1)
    state.touch()
    engine("run", "hello", "-n", 1, "--state", state)
    assert read_note(state)["turns"] == 1


def say(process: subprocess.Popen[bytes], line: str, then: bytes) -> bytes:
    assert process.stdin
    process.stdin.write(line.encode() + b"\n")
    return read_until(process.stderr, then)


def test_one_process_at_a_time_saves_to_a_file(engine: Program, saved: Path, tmp_path: Path) -> None:
    link = tmp_path / "link"
    link.symlink_to(saved)
    with engine.start("chat", "-n", 1, "--state", saved, stdin=subprocess.PIPE) as first:
        say(first, "Why?\n/history", b"2 > Why?")
        assert "in use" in refused(engine, link, 1)
        assert b"in use" in engine("chat", stdin=f"/save {saved}", check=False).stderr
        engine("run", "Who?", "-n", 1, "--state", saved, "--read-only")
    engine("run", "Who?", "-n", 1, "--state", link)  # the first was killed, and left its lock file
    assert [turn["user"] for turn in read_note(saved)["recent"]] == ["hello", "Why?", "Who?"]
    assert list(saved.parent.iterdir()) == [saved]


def test_a_file_that_another_program_has_changed_is_kept(
    engine: Program, saved: Path, tmp_path: Path
) -> None:
    with engine.start("chat", "-n", 1, "--state", saved, stdin=subprocess.PIPE) as process:
        say(process, "/history", b"hello")
        change_note(turns=40)(saved)
        say(process, "Why?", b"another program has changed")
        process.communicate(f"/save {tmp_path / 'copy'}\n".encode(), PATIENCE)
    assert process.returncode == 1
    assert (read_note(saved)["turns"], read_note(tmp_path / "copy")["turns"]) == (40, 2)


def test_a_full_disk_keeps_the_old_state_and_shows_despite_a_closed_pipe(
    engine: Program, saved: Path
) -> None:
    before = saved.read_bytes()
    call = ["run", "Why?", "-n", ENDLESS, "--state", saved]
    with engine.start(*call, preexec_fn=limit_files(len(before) // 2)) as process:
        assert process.stdout
        read_until(process.stdout, b" ")
        process.stdout.close()
        read_until(process.stderr, f"longwave: cannot write {saved}: File too large".encode())
        assert process.wait(PATIENCE) == 1
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_chat_outlives_a_failed_save(engine: Program, saved: Path) -> None:
    with engine.start(
        "chat", "-n", 1, "--state", saved, preexec_fn=limit_files(20_000), stdin=subprocess.PIPE
    ) as process:
        say(process, "Why?", b"/save tries again")
        say(process, "Who?", b"/save tries again")
        assert read_note(saved)["turns"] == 1
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        process.communicate(timeout=PATIENCE)
    assert (process.returncode, read_note(saved)["turns"]) == (0, 3)


def test_leaving_unsaved_takes_two_tries_on_a_terminal(engine: Program, saved: Path) -> None:
    with engine.on_terminal("chat", "-n", 1, "--state", saved) as (process, terminal):
        await_prompt(terminal)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (20_000, 20_000))
        for line, then in [(b"Why?\r", b"/save tries again"), (b"/quit\r", b"ask again")]:
            os.write(terminal, line)
            read_until(terminal, then)
            await_prompt(terminal)
        os.write(terminal, b"/quit\r")
        assert process.wait(PATIENCE) == 1


def is_saving(process: subprocess.Popen[bytes], folder: Path) -> bool:
    """For a stopped process: whether it has written some of a new file there."""
    links = list(Path(f"/proc/{process.pid}/fd").iterdir())
    return any(link.readlink().parent == folder and link.stat().st_size > 0 for link in links)


def test_killed_during_a_save(engine: Program, saved: Path, tmp_path: Path) -> None:
    (tmp_path / "turns").write_text("Why?\n" * 100_000)
    for _ in range(5):
        with (
            (tmp_path / "turns").open("rb") as turns,
            engine.start("chat", "-q", "-n", 1, "--state", saved, stdin=turns) as process,
        ):
            read_until(process.stdout, b"\n")
            while True:
                process.send_signal(signal.SIGSTOP)
                os.waitpid(process.pid, os.WUNTRACED)
                if is_saving(process, saved.parent):
                    break
                process.send_signal(signal.SIGCONT)
        turns_saved = read_note(saved)["turns"]
        engine("run", "Who?", "-n", 1, "--state", saved)
        assert read_note(saved)["turns"] == turns_saved + 1


@pytest.mark.parametrize("command", ["run", "chat"])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, None])
def test_a_reply_that_is_broken_off_is_kept(
    engine: Program, state: Path, command: str, ending: signal.Signals | None
) -> None:
    prompt, stdin = (["hello"], None) if command == "run" else ([], subprocess.PIPE)
    with engine.start(command, *prompt, "-n", ENDLESS, "--state", state, stdin=stdin) as process:
        assert process.stdout
        if process.stdin:
            process.stdin.write(b"hello\n")
        read_until(process.stdout, b" ")
        if ending:
            process.send_signal(ending)
        else:
            process.stdout.close()
        assert process.wait(PATIENCE) == (128 + ending if ending else 0)
    reused = engine.json("run", "Why?", "-n", 1, "--state", state)["reused_tokens"]
    assert reused > engine.json("run", "hello", "-n", 0)["prompt_tokens"]
    assert list(state.parent.iterdir()) == [state]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_at_the_prompt_ends_the_chat(engine: Program, saved: Path, ending: signal.Signals) -> None:
    with engine.on_terminal("chat", "-n", 1, "--state", saved) as (process, terminal):
        await_prompt(terminal)
        os.write(terminal, b"Why?\r")
        await_prompt(terminal, b"\n> ")
        process.send_signal(ending)
        assert process.wait(PATIENCE) == 128 + ending
    assert read_note(saved)["turns"] == 2


@pytest.mark.parametrize(("read", "task"), [("all", b"reading ["), ("skim", b"skimming [")])
def test_a_file_that_is_half_read_changes_nothing(
    engine: Program, saved: Path, endless_book: Path, read: str, task: bytes
) -> None:
    before = saved.read_bytes()
    call = ["run", "-f", endless_book, "-n", 0, "--state", saved, "--read", read]
    with engine.on_terminal(*call) as (process, terminal):
        read_until(terminal, task)
        process.send_signal(signal.SIGINT)
        read_until(terminal, b"nothing is saved")
        assert process.wait(PATIENCE) == 130
    assert saved.read_bytes() == before


def await_blocked_read(process: subprocess.Popen[bytes]) -> None:
    """Until it has taken all from its standard input, and sleeps."""
    assert process.stdin
    descriptor = process.stdin.fileno()
    wait_until(lambda: fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)) == bytes(4))
    wait_until(lambda: "State:\tS" in Path(f"/proc/{process.pid}/status").read_text())


@pytest.mark.parametrize("lines", [60, 1000], ids=["read", "skimmed"])
def test_what_came_from_a_pipe_is_kept(engine: Program, state: Path, lines: int) -> None:
    log = tiny_model.prose(lines)
    with engine.start("run", "-f", "-", "-n", 0, "--state", state, stdin=subprocess.PIPE) as process:
        assert process.stdin
        process.stdin.write(log.encode())
        await_blocked_read(process)
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE) == 143
    engine("run", "-f", "-", "-n", 0, "--state", state.with_name("whole"), stdin=log)
    assert state.read_bytes() == state.with_name("whole").read_bytes()


def test_a_tape_that_fails_does_not_replace_a_good_one(engine: Program, saved: Path, tmp_path: Path) -> None:
    (tmp_path / "long").write_text(tiny_model.prose(3000), encoding="utf-8")
    before = saved.read_bytes()
    call = ["run", "-f", tmp_path / "long", "-n", 0, "--state", saved]
    with engine.start(*call, preexec_fn=limit_files(20_000)) as process:
        _, said = process.communicate(timeout=PATIENCE)
    assert process.returncode == 1
    assert b"could then never recall" in said
    assert saved.read_bytes() == before


@pytest.mark.parametrize("command", [["run", "Hello", "-n", 0], ["chat"]])
def test_a_new_state_needs_a_tape_from_the_start(
    engine: Program, state: Path, tmp_path: Path, command: list[object]
) -> None:
    done = engine(*command, "--state", state, "--tape-folder", tmp_path / "none", stdin="Hi\n", check=False)
    assert all(words in refusal(done, 1) for words in (str(state), "never recall", "--tape-folder"))
    assert not done.stdout
    assert not list(state.parent.iterdir())


def test_a_read_for_a_new_state_ends_when_its_tape_fails(
    engine: Program, endless_book: Path, state: Path
) -> None:
    call = ["run", "-f", endless_book, "-n", 0, "--state", state, "--memory", "2M"]
    with engine.start(*call, preexec_fn=limit_files(20_000)) as process:
        _, said = process.communicate(timeout=PATIENCE)
    assert process.returncode == 1
    assert b"could then never recall" in said
    assert b"held " not in said
    assert not state.exists()


def test_a_chat_without_its_tape_is_saved_only_when_asked_twice(
    engine: Program, state: Path, tmp_path: Path
) -> None:
    chat = ["chat", "-n", 2, "--tape-folder", tmp_path / "none"]
    once = engine(*chat, stdin=f"Hi\n/save {state}\n", check=False)
    assert once.returncode == 1
    assert b"ask again" in once.stderr
    assert not state.exists()
    engine(*chat, stdin=f"Hi\n/save {state}\n/save\n", check=False)
    assert engine.json("run", "More?", "-n", 1, "--state", state)["recall"] == "failed"
