"""What an earlier release stored still opens. The files in samples/ must never be made anew.

Longwave wrote them with sample_model.py's model and OPTIONS. tests/stream and tests/browser have samples too.
"""

import json
import os
import shutil
from pathlib import Path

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
    assert (result["reused_tokens"], result["text"]) == (421, "x{Y68 Ew")
    assert [(p["source"], p["first_line"], p["last_line"]) for p in result["recalled"]] == [
        ("story.txt", 2, 4)
    ]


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


@pytest.mark.parametrize(("version", "reused"), [(1, 391), (VERSION + 1, 0)])
def test_a_servers_folder(user: User, version: int, reused: int) -> None:
    (state,) = Path("pool").iterdir()
    if version > 1:
        write_chunks(state, read_chunks(state), version)
    with serving.serve(
        user.longwave.command("serve", *OPTIONS, "--pool-folder", "pool"), user.variables()
    ) as server:
        response = server.chat(ABOUT_THE_STORY, max_tokens=8)
        assert ("needs a newer Longwave" in server.log()) == (version > 1)
    assert (response["longwave"]["reused_tokens"], serving.said(response)) == (reused, "x{6= x{Y")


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
