"""`longwave list` and `longwave rm`, on a cache that a mock hub has filled."""

import fcntl
import json
import os
import shutil
from pathlib import Path

import gguf_writer
import pytest
from hub_user import NAME, User, wait_until
from mock_hub import Fault, Hub
from program import refusal

WEIGHTS = "model.safetensors"
GRANITE = "ibm-granite/granite-3.3-2b-instruct"
FILES = "acme/tiny-GGUF"


def size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file() and not path.is_symlink())


def tree(folder: Path) -> set[Path]:
    return set(folder.rglob("*"))


def listed(user: User) -> dict[str, dict]:
    return {model["model"]: model for model in json.loads(user.run("list", "--json").stdout)["models"]}


def remove(user: User, name: str) -> int:
    return json.loads(user.run("rm", name, "--json").stdout)["freed_bytes"]


@pytest.fixture
def ggufs(hub: Hub, tiny: Path, tmp_path_factory: pytest.TempPathFactory) -> dict[str, bytes]:
    """Q4_0 and Q4_1 have the same bytes, and so one blob."""
    folder = tmp_path_factory.mktemp("gguf")
    whole = gguf_writer.write(tiny, folder / "whole.gguf")[0].read_bytes()
    files = {"t-Q4_0.gguf": whole, "t-Q4_1.gguf": whole, "t-Q8_0.gguf": whole + bytes(32)}
    for part in gguf_writer.write(tiny, folder / "t-F32.gguf", split_max_tensors=8):
        files[f"F32/{part.name}"] = part.read_bytes()
    hub.publish(FILES, files)
    return files


def test_an_empty_cache_is_listed_with_the_short_names_and_not_made(user: User) -> None:
    text = user.run("list").stdout.decode()
    assert f"no models in {user.cache}" in text
    assert [line.split()[-1] for line in text.splitlines() if GRANITE in line] == ["granite"]
    assert not user.cache.exists()


def test_models_are_listed_with_what_they_take(user: User, hub: Hub, published) -> None:
    hub.publish(GRANITE, published)
    user.pull()
    hub.publish(NAME, published | {WEIGHTS: published[WEIGHTS] + b" "})
    user.pull()
    user.run("info", "granite")
    (user.cache / "datasets--acme--tiny").mkdir()
    hub.requests.clear()
    before = tree(user.cache)

    models = listed(user)
    assert list(models) == [NAME, GRANITE]
    assert models[NAME]["bytes"] == size(user.model) > 2 * len(published[WEIGHTS])
    assert [(m["short_name"], m["complete"]) for m in models.values()] == [(None, True), ("granite", False)]
    rows = [line.split() for line in user.run("list").stdout.decode().splitlines() if GRANITE in line]
    assert [row[-2:] for row in rows] == [["granite", "(incomplete)"]]
    assert (hub.requests, tree(user.cache)) == ([], before)


def test_a_model_goes_with_all_its_revisions_and_can_come_again(user: User, hub: Hub, published) -> None:
    hub.publish(GRANITE, published)
    hub.publish(GRANITE, published | {WEIGHTS: b"other"}, branch="dev")
    user.pull()
    user.pull("granite")
    user.pull("granite", "--revision", "dev")
    folder = user.cache / f"models--{GRANITE.replace('/', '--')}"
    taken, others = size(folder), tree(user.model)

    assert remove(user, "granite") == taken
    assert (folder.exists(), tree(user.model)) == (False, others)
    assert user.python("[repo.repo_id for repo in hf.scan_cache_dir().repos]") == str([NAME])
    assert "is not in the cache" in refusal(user.run("rm", "granite", check=False), 1)
    user.pull("granite")
    user.check_cache()
    assert user.run("rm", f"hf.co/{GRANITE}").stdout.startswith(b"removed hf.co/ibm-granite/")


def test_a_tag_removes_only_its_file(user: User, ggufs: dict[str, bytes]) -> None:
    for tag in "Q4_0", "Q4_1", "F32":
        user.pull(f"{FILES}:{tag}")
    whole = len(ggufs["t-Q4_0.gguf"])
    parts = sum(len(data) for name, data in ggufs.items() if name.startswith("F32/"))
    files = [(file["tag"], file["bytes"]) for file in listed(user)[FILES]["files"]]
    assert files == [("F32/t-F32", parts), ("t-Q4_0", whole), ("t-Q4_1", whole)]

    assert "t-Q8_0.gguf is not downloaded" in refusal(user.run("rm", f"{FILES}:Q8_0", check=False), 1)
    assert "has no Q2_K" in refusal(user.run("rm", f"{FILES}:Q2_K", check=False), 1)
    assert remove(user, f"{FILES}:q4_0") == 0
    assert remove(user, f"{FILES}:F32/t-F32") == parts
    user.check_cache()
    user.run("run", "-m", f"{FILES}:Q4_1", "-n", 1, "hello", HF_HUB_OFFLINE="1")
    assert remove(user, f"{FILES}:Q4_1") > whole
    assert listed(user) == {}


def test_nothing_is_removed_through_a_link(user: User, tmp_path: Path) -> None:
    snapshot = user.pull()
    mine = tmp_path / "mine"
    shutil.move(user.model / "blobs", mine)
    (user.model / "blobs").symlink_to(mine)
    (snapshot / "folder").symlink_to(mine)
    (mine / "notes").write_bytes(bytes(5000))
    os.link(mine / "notes", snapshot / "notes")
    kept, taken = tree(mine), size(user.model) - 5000
    assert remove(user, NAME) == taken
    assert (tree(mine), user.model.exists()) == (kept, False)


def test_a_tag_does_not_lead_through_a_link(user: User, ggufs: dict[str, bytes], tmp_path: Path) -> None:
    user.pull(f"{FILES}:Q4_0")
    user.pull(f"{FILES}:Q8_0")
    blobs = user.cache / "models--acme--tiny-GGUF/blobs"
    mine = Path(shutil.move(blobs, tmp_path / "mine"))
    blobs.symlink_to(mine)
    assert remove(user, f"{FILES}:Q8_0") == 0
    assert size(mine) == len(ggufs["t-Q4_0.gguf"]) + len(ggufs["t-Q8_0.gguf"])


def test_a_model_that_is_a_link_stays(user: User, tmp_path: Path) -> None:
    user.pull()
    moved = Path(shutil.move(user.model, tmp_path / "other disk"))
    user.model.symlink_to(moved)
    kept = tree(moved)
    assert "is a link" in refusal(user.run("rm", NAME, check=False), 1)
    assert (tree(moved), listed(user)[NAME]["link"]) == (kept, True)


@pytest.mark.parametrize(
    ("name", "mention"),
    [
        (NAME, "is a file or folder"),
        ("granite", f"hf.co/{GRANITE}"),
        (".", "is a file or folder"),
        ("acme/../x", "org/name"),
        ("ollama:tiny", "'ollama rm'"),
        (f"hf.co/{NAME}/tree/dev", "names one revision"),
    ],
)
def test_only_downloads_are_removed(user: User, monkeypatch, name: str, mention: str) -> None:
    user.pull()
    monkeypatch.chdir(user.home)
    for folder in NAME, "granite":
        Path(folder).mkdir(parents=True)
    before = tree(user.home)
    assert mention in refusal(user.run("rm", name, check=False), 2)
    assert tree(user.home) == before


def test_a_mistyped_name_removes_nothing(user: User) -> None:
    user.pull()
    assert f"did you mean {NAME}?" in refusal(user.run("rm", "acme/tinny", check=False), 1)
    assert listed(user)[NAME]["complete"]


@pytest.mark.parametrize(
    "fault",
    [Fault(WEIGHTS, hold_after=100), Fault(WEIGHTS, "HEAD", code=429, headers={"Retry-After": "3"})],
    ids=["within a file", "between files"],
)
def test_a_download_is_left_to_finish(user: User, hub: Hub, fault: Fault) -> None:
    hub.faults.append(fault)
    with user.start_pull() as pull:
        wait_until(lambda: fault.times == 0)
        assert not listed(user)[NAME]["complete"]
        assert "is being downloaded" in refusal(user.run("rm", NAME, check=False), 1)
        hub.release.set()
        assert pull.wait(60) == 0
    user.run("run", "-m", NAME, "-n", 1, "hello", HF_HUB_OFFLINE="1")
    assert remove(user, NAME) > 0


def test_so_is_one_of_the_python_client(user: User) -> None:
    user.pull()
    with next(user.cache.glob(".locks/*/*.lock")).open("r+") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "is being downloaded" in refusal(user.run("rm", NAME, check=False), 1)
    assert listed(user)[NAME]["complete"]


def test_a_download_waits_for_a_removal(user: User, hub: Hub) -> None:
    user.pull()
    hub.requests.clear()
    folder = os.open(user.model, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    with user.start_pull() as pull:
        wait_until(lambda: any(request.file == "config.json" for request in hub.requests))
        shutil.rmtree(user.model)
        os.close(folder)
        assert pull.wait(60) == 0
    assert listed(user)[NAME]["complete"]
