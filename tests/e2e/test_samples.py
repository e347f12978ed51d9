"""What an earlier release stored still opens. The files in samples/ must never be made anew.

Longwave wrote them with sample_model.py's model and OPTIONS. tests/stream and tests/browser have samples too.
"""

import json
import os
import shutil
from pathlib import Path
from typing import Any

import pytest
import sample_model
import serving
from hub_user import NAME, User
from state_bytes import VERSION, read_chunks, write_chunks, write_note

VERSION_1 = Path(__file__).with_name("samples") / "version1"
OPTIONS = [
    "-m",
    NAME,
    "--weights",
    "f32",
    "--window",
    "32",
    "--cells",
    "64",
    "--recall-slots",
    "64",
    "-t",
    "1",
]
POOL_OPTIONS = [*OPTIONS[:8], "--recall-slots", "256"]  # that was the default
READ_BOOK = ["run", *OPTIONS, "-f", "book.txt", "-n", "0", "--state", "book.state", "--json"]
ABOUT_THE_STORY = [
    serving.system("Be brief."),
    serving.user(
        [
            {"type": "text", "text": sample_model.text(20), "source": "story.txt"},
            {"type": "text", "text": "Which zebra?"},
        ]
    ),
]


@pytest.fixture
def published() -> dict[str, bytes]:
    return sample_model.files()


@pytest.fixture(autouse=True)
def _among_copies(user: User, monkeypatch: pytest.MonkeyPatch) -> None:
    shutil.copytree(VERSION_1, user.home, dirs_exist_ok=True)
    monkeypatch.chdir(user.home)
    Path("book.txt").write_text(sample_model.text(1000))
    os.utime("book.txt", (0, 0))


def test_a_conversation(user: User) -> None:
    """It has a system message, a template of its own, a turn about story.txt, and an open message."""
    history = user.run("chat", "--state", "chat.state", "--read-only", stdin="/history\n").stderr
    assert b"1 > [story.txt] Hello.\n      [8Yw\n  2 > Then:\n" in history

    agreeing = ["--system", "Be brief.", "--horizon", "300", "--tape-limit", "1M", *OPTIONS[2:]]
    result = json.loads(
        user.run("run", "Which zebra?", "-n", "8", "--state", "chat.state", "--json", *agreeing).stdout
    )
    assert (result["reused_tokens"], len(result["tokens"])) == (421, 8)
    [passage] = [one for one in result["recalled"] if "The zebra has the key." in one["text"]]
    assert (passage["source"], passage["first_line"] <= 3 <= passage["last_line"]) == ("story.txt", True)


def test_a_conversation_has_the_state_that_it_had(user: User) -> None:
    """Its release gave this reply, for which nothing is recalled."""
    assert user.run("run", "?", "-n", "16", "--state", "chat.state").stdout == b"x{65k2*Z8 x{6;qs\n"


def test_raw_text_with_a_guide(user: User) -> None:
    assert user.run("run", "-n", "8", "--state", "raw.state").stdout.strip() == b"a .afn n"


def test_a_checkpoint(user: User) -> None:
    assert json.loads(user.run(*READ_BOOK).stdout)["reused_tokens"] == 1536


def test_a_checkpoint_outlasts_a_change_of_the_default_size(user: User) -> None:
    """The sample does not say that its sizes were chosen, so they might have been an earlier default."""
    call = [word for word in READ_BOOK if word not in ("--window", "32", "--cells")]
    call.remove("64")
    result = json.loads(user.run(*call).stdout)
    assert (result["reused_tokens"], result["window"], result["cells"]) == (1536, 32, 64)


def test_a_newer_checkpoint_is_left_alone(user: User) -> None:
    checkpoint = Path("book.state.partial")
    write_note(checkpoint, "longwave checkpoint 2 of another kind")
    before = checkpoint.read_bytes()
    assert b"book.state.partial: the checkpoint needs a newer Longwave" in user.run(*READ_BOOK).stderr
    assert checkpoint.read_bytes() == before


def ask_about_the_story(user: User, *options: str) -> tuple[int, Any, str]:
    """The tokens that were reused, the reply with its log probabilities, and the server's log."""
    with serving.serve(user.longwave.command("serve", *options), user.variables()) as server:
        response = server.chat(ABOUT_THE_STORY, max_tokens=8, logprobs=True)
        return response["longwave"]["reused_tokens"], response["choices"], server.log()


@pytest.mark.parametrize("is_newer", [False, True])
def test_a_servers_folder(user: User, is_newer: bool) -> None:
    """It has a state from before the question, and one from after it."""
    folder = Path("pool_of_256_slots")
    for state in folder.iterdir() if is_newer else []:
        write_chunks(state, read_chunks(state), VERSION + 1)
    reused, choices, log = ask_about_the_story(user, *POOL_OPTIONS, "--pool-folder", folder.name)
    assert (reused, "needs a newer Longwave" in log) == (0 if is_newer else 375, is_newer)
    none, fresh, _ = ask_about_the_story(user, *POOL_OPTIONS)
    assert (none, choices[0]["message"]) == (0, fresh[0]["message"])
    found, wanted = (
        [token["logprob"] for token in each[0]["logprobs"]["content"]] for each in (choices, fresh)
    )
    # That release chose slightly other cells to merge.
    assert found == pytest.approx(wanted, rel=0, abs=0 if is_newer else 0.1)


def test_a_state_that_follows_an_earlier_releases_look_up_is_passed_over(user: User) -> None:
    """It holds other passages than a request gets now, and a reply depends on its request alone."""
    (state,) = Path("pool").iterdir()
    reused, choices, log = ask_about_the_story(user, *OPTIONS, "--pool-folder", "pool")
    assert (reused, choices) == ask_about_the_story(user, *OPTIONS)[:2]
    assert ("warning" in log, state.exists()) == (False, True)


def test_a_cache(user: User) -> None:
    """Of three GGUF files, one was pulled, and another after the next commit."""
    for name, content in json.loads(Path("cache.json").read_text()).items():
        path = user.cache / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content)
        else:
            path.symlink_to(content["link"])
    assert user.pull(f"{NAME}:Q6_K", HF_HUB_OFFLINE="1").read_text() == "six bits"
    assert user.pull(f"{NAME}:Q8_0", HF_HUB_OFFLINE="1").read_text() == "eight bits"
    assert "not fully in the cache" in user.fail_to_pull(HF_HUB_OFFLINE="1")  # which means Q4_K_M
