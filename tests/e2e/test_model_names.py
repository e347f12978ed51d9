"""Short names, the default model, and a model as a command's argument."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hub_user import NAME, User
from mock_hub import Hub
from program import Program, refusal
from serving import CHAT, serve
from serving import user as says
from state_bytes import read_note

DEFAULT = "HuggingFaceTB/SmolLM2-360M-Instruct"
GRANITE = "ibm-granite/granite-3.3-2b-instruct"
SHORT_NAMES = {
    "smollm2-135m": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "smollm2-360m": DEFAULT,
    "smollm2-1.7b": "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "granite": GRANITE,
    "smollm3": "HuggingFaceTB/SmolLM3-3B",
}
ASK = ["run", "hello", "-n", 1]
SMALL = b"is small and often wrong"


@pytest.fixture(autouse=True)
def _tiny_under_every_name(user: User, hub: Hub, published, monkeypatch: pytest.MonkeyPatch) -> None:
    for repository in SHORT_NAMES.values():
        hub.publish(repository, published)
    monkeypatch.chdir(user.home)


def downloaded(user: User) -> set[str]:
    return {
        folder.name.removeprefix("models--").replace("--", "/") for folder in user.cache.glob("models--*")
    }


@pytest.mark.parametrize(("short", "full"), SHORT_NAMES.items())
@pytest.mark.parametrize("command", ["pull", "info", "chat"])
def test_a_short_name_as_the_argument(user: User, command: str, short: str, full: str) -> None:
    user.run(command, short.upper() if command == "info" else short)
    assert downloaded(user) == {full}


def test_a_folder_of_that_name_wins(user: User, hub: Hub, tiny: Path) -> None:
    shutil.copytree(tiny, "granite")
    user.run(*ASK, "-m", "granite", "--state", "kept")
    assert read_note(Path("kept"))["model"] == str(user.home / "granite")
    assert f"did you mean {GRANITE}?" in refusal(user.run("pull", "granite", check=False), 2)
    assert hub.requests == []


def test_a_state_keeps_the_full_name_and_its_commit(user: User, hub: Hub, published) -> None:
    user.run(*ASK, "-m", "granite", "--state", "kept")
    note = read_note(Path("kept"))
    assert (note["model"], note["revision"]) == (GRANITE, hub.commit_of(GRANITE, "main"))
    hub.publish(GRANITE, published | {"model.safetensors": b"another"})
    user.pull("granite")
    user.run("chat", "granite", "--state", "kept", "-n", 1, stdin="again\n")


def test_words_after_the_files_of_a_chat_are_still_files(user: User) -> None:
    for name in "a.txt", "two words", "smollm3":
        Path(name).write_text("Some text.")
    user.run("chat", "-f", "a.txt", "two words", "smollm3", "granite")
    assert downloaded(user) == {GRANITE}
    assert "b/c: No such file" in refusal(user.run("chat", "-f", "a.txt", "b/c", check=False), 1)


def test_the_order_of_defaults(user: User) -> None:
    def chosen(*words: object, own: str) -> str:
        user.run(*ASK, "--state", "kept", *words, LONGWAVE_MODEL=own)
        return read_note(Path("kept"))["model"]

    for words, own, expected in [
        ([], "", DEFAULT),
        ([], "granite", GRANITE),
        (["-m", NAME], "granite", NAME),
    ]:
        Path("kept").unlink(missing_ok=True)
        assert chosen(*words, own=own) == expected
    assert chosen(own="granite") == NAME
    assert json.loads(user.run("pull", "--json", LONGWAVE_MODEL="granite").stdout)["model"] == GRANITE
    assert b"granite, from LONGWAVE_MODEL" in user.run("list", LONGWAVE_MODEL="granite").stdout


def test_a_wrong_default_says_where_it_is_from(user: User) -> None:
    message = refusal(user.run(*ASK, check=False, LONGWAVE_MODEL="granit"), 1)
    assert "LONGWAVE_MODEL" in message
    assert "did you mean granite?" in message


def test_the_small_default_is_noted_once_unless_it_was_chosen(user: User) -> None:
    Path("a.txt").write_text("Some text.")
    first = user.run(*ASK, "--state", "kept", "--json")
    assert first.stderr.count(SMALL) == 1
    assert SMALL not in first.stdout
    assert user.run(*ASK, "--each", "-f", "a.txt", "a.txt").stderr.count(SMALL) == 1
    assert user.run("chat", "-n", 1, stdin="a\n/reset\nb\n").stderr.count(SMALL) == 1

    for words in ["-q"], ["-m", "smollm2-360m"], ["--state", "kept"]:
        assert SMALL not in user.run(*ASK, *words).stderr
    assert SMALL not in user.run(*ASK, LONGWAVE_MODEL=DEFAULT).stderr


@pytest.mark.parametrize(
    "more", [[], ["--workers", 1, "--standby", 0, "--launcher", "env -u LONGWAVE_MODEL"]]
)
def test_a_request_may_use_either_name(user: User, monkeypatch: pytest.MonkeyPatch, more: list) -> None:
    for name, value in (user.variables() | {"LONGWAVE_MODEL": "granite"}).items():
        monkeypatch.setenv(name, value)
    with serve(user.longwave.command("serve", "--add-model", DEFAULT, *more)) as server:
        for asked, served in (GRANITE, "granite"), ("granite", "granite"), ("smollm2-360m:latest", DEFAULT):
            body = {"model": asked, "messages": [says("hello")], "max_tokens": 1}
            assert server.ask(CHAT, body).json()["model"] == served
        assert server.ask(CHAT, body | {"model": "smollm3"}).status == 404


def test_a_model_is_not_served_under_both_names(user: User) -> None:
    twice = user.run("serve", "--port", 0, "-m", "granite", "--add-model", GRANITE, check=False)
    assert "given twice" in refusal(twice, 2)


def test_python_takes_a_short_name(user: User) -> None:
    script = f"import sys; sys.path = {sys.path!r}; import longwave; longwave.Model('granite')"
    subprocess.run([sys.executable, "-c", script], env=user.whole_env(), check=True, timeout=120)
    assert downloaded(user) == {GRANITE}


def test_the_help_gives_true_sizes(longwave: Program, smollm: Path) -> None:
    rows = re.findall(r"^  -m (\S+) +(\S+) GB +(\S+) GB", longwave("--help").stdout.decode(), re.MULTILINE)
    assert [row[0] for row in rows] == list(SHORT_NAMES)
    download = (smollm / "model.safetensors").stat().st_size
    memory = longwave.json("info", smollm, "-t", 2)["total_bytes"]
    assert rows[0][1:] == (f"{download / 1e9:.1f}", f"{memory / 1e9:.1f}")
