"""GGUF files by name, from a mock hub. tests/hub/test_choice.c has the rules for tags."""

import json
from pathlib import Path

import gguf_writer
import pytest
from hub_user import NAME, User
from mock_hub import AT_ONCE, LISTING, Fault
from program import outcome, refusal

WHOLE = "tiny (new).Q4_K_M.gguf"
OTHER = "tiny-Q8_0.gguf"
OFFLINE = {"HF_HUB_OFFLINE": "1"}
PROMPT = "The café waited"


@pytest.fixture(scope="module")
def local(tiny, tmp_path_factory):
    return gguf_writer.write(tiny, tmp_path_factory.mktemp("whole") / WHOLE)[0]


@pytest.fixture(scope="module")
def parts(tiny, tmp_path_factory):
    paths = gguf_writer.write(tiny, tmp_path_factory.mktemp("split") / "tiny-F32.gguf", split_max_tensors=8)
    return {f"F32/{path.name}": path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def published(local, parts):
    companions = {"config.json": b'{"model_type": "llama"}', "mmproj-F32.gguf": b"GGUF"}
    return {WHOLE: local.read_bytes(), OTHER: local.read_bytes() + bytes(32)} | parts | companions


def snapshot(user: User) -> dict[str, bytes]:
    folder = user.model / "snapshots" / (user.model / "refs/main").read_text()
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def head_bytes(user: User) -> int:
    return sum(path.stat().st_size for path in user.model.glob(".longwave/v1/heads/**/*.gguf"))


@pytest.mark.parametrize("tag", ["", ":q4_k_m", f":{WHOLE}", ":F32"])
def test_a_name_runs_as_its_file_does_and_asks_only_once(longwave, user, hub, local, published, parts, tag):
    expected = outcome(longwave, "-m", local, PROMPT)[1]
    command = ["run", "-m", NAME + tag, "-n", "12", "--json", PROMPT]
    first = user.run(*command)
    assert json.loads(first.stdout)["tokens"] == expected
    assert first.stderr.decode().count(f"taking {WHOLE}") == (0 if tag else 1)
    assert snapshot(user) == (parts if tag == ":F32" else {WHOLE: published[WHOLE]})
    assert head_bytes(user) == 0
    user.check_cache()

    hub.requests.clear()
    assert json.loads(user.run(*command).stdout)["tokens"] == expected
    assert hub.requests == []


@pytest.mark.parametrize("tag", ["Q4_K_M", "F32"])
def test_info_and_tokenize_fetch_only_headers(longwave, user, hub, local, published, tag):
    padded = {file: data + bytes(3 << 20) for file, data in published.items()}
    hub.publish(NAME, padded)
    name = f"{NAME}:{tag}"
    described = user.run("info", "-m", name, "--weights", "q4_0", "--json")
    expected = longwave.json("info", "-m", local, "--weights", "q4_0")
    assert json.loads(described.stdout) == expected | {"model": name}
    assert b"runs as stored" in described.stderr
    assert snapshot(user) == {}
    assert 0 < head_bytes(user) < 2 << 20

    ids = user.run("tokenize", "-m", name, PROMPT, **OFFLINE).stdout
    assert ids == longwave("tokenize", "-m", local, PROMPT).stdout
    assert f"{name} is not fully in the cache" in user.fail_to_pull(name, **OFFLINE)


def test_an_unsupported_model_is_refused_before_its_weights(user, hub, tiny, tmp_path):
    hub.publish(NAME, {OTHER: gguf_writer.write(tiny, tmp_path / OTHER, "mamba")[0].read_bytes()})
    assert b'"mamba"' in user.run("run", "-m", NAME, "hello", check=False).stderr
    assert list(user.model.glob("blobs/*")) == []


def test_a_header_survives_a_bad_line_and_a_bad_one_is_not_kept(user, hub):
    hub.faults = [Fault(OTHER, body=b"<html>Log in to use this network</html>".ljust(100_000))]
    assert b"HTML page" in user.run("info", "-m", f"{NAME}:Q8_0", check=False).stderr
    assert head_bytes(user) == 0
    hub.faults = [Fault(file, times=2, cut_after=100, headers=AT_ONCE) for file in (LISTING, OTHER)]
    user.run("info", "-m", f"{NAME}:Q8_0")
    assert hub.downloads(OTHER) == [None, None, "bytes=100-", "bytes=200-"]


def test_what_is_cached_does_not_change_what_a_name_means(user, hub, published):
    user.pull(f"{NAME}:Q8_0")
    user.run("run", "-m", NAME, "-n", "1", "hello")
    assert set(snapshot(user)) == {OTHER, WHOLE}

    hub.publish(NAME, published | {"tokenizer.json": b"{}", "model.safetensors": b"weights"})
    user.pull(f"{NAME}:Q8_0")
    assert "not fully in the cache" in user.fail_to_pull(**OFFLINE)
    assert user.pull().is_dir()


def test_fetching_one_file_leaves_the_others_usable(user, hub, published):
    old = user.pull(f"{NAME}:Q8_0")
    for tag in ["Q4_K_M", "F32"]:
        hub.publish(NAME, published | {"README.md": tag.encode()})
        user.pull(f"{NAME}:{tag}")
    assert user.pull(f"{NAME}:Q8_0", **OFFLINE) == old
    assert user.pull(f"{NAME}:Q8_0").parent.name == hub.branches[NAME]["main"]
    assert hub.downloads(OTHER) == [None]


def test_a_revision(user, hub):
    hub.publish(NAME, {OTHER: b"older"}, "refs/pr/1")
    assert user.pull(f"{NAME}:Q8_0", "--revision", "refs/pr/1").read_bytes() == b"older"
    assert "has no revision v9" in user.fail_to_pull(f"{NAME}:Q8_0", "--revision", "v9")


def test_python_uses_our_download(user, parts):
    first = user.pull(f"{NAME}:F32")
    user.run("info", "-m", f"{NAME}:Q8_0")
    download = f"hf.hf_hub_download('{NAME}', '{min(parts)}')"
    seen = user.python(f"{download}, hf.scan_cache_dir().warnings", **OFFLINE)
    assert seen == f"{first} []"


def test_we_use_pythons_download(user, hub, parts):
    first = Path(user.python(f"[hf.hf_hub_download('{NAME}', part) for part in {sorted(parts)}][0]"))
    hub.requests.clear()
    user.run("run", "-m", f"{NAME}:F32", "-n", "1", "hello")
    assert hub.requests == []
    assert user.pull(f"{NAME}:F32", **OFFLINE) == first


def test_a_tag_that_is_not_there(user):
    assert user.fail_to_pull(f"{NAME}:Q4_K").endswith("has no Q4_K; it has Q4_K_M, Q8_0, F32")
    assert list(user.home.iterdir()) == []


def test_a_part_that_is_not_there(user, hub, parts):
    hub.publish(NAME, {file: data for file, data in parts.items() if file != max(parts)})
    assert f"{max(parts)}: the hub does not have this part" in user.fail_to_pull(f"{NAME}:F32")
    assert list(user.home.iterdir()) == []


@pytest.mark.parametrize("folder", ["../../..", "a/../../../..", "{home}"])
@pytest.mark.parametrize("command", ["pull", "info"])
def test_a_listed_name_cannot_leave_the_cache(user, hub, local, command, folder):
    hub.publish(NAME, {f"{folder.format(home=user.home)}/{OTHER}": local.read_bytes()})
    for name in (NAME, f"{NAME}:Q8_0"):
        assert "no GGUF" in refusal(user.run(command, "-m", name, check=False), 1)
    assert OTHER not in {request.file for request in hub.requests}
    assert list(user.home.iterdir()) == []


def test_a_listed_commit_cannot_leave_the_cache(user, hub):
    listing = {"sha": "../../../out".ljust(40, "0"), "siblings": [{"rfilename": OTHER}]}
    hub.faults = [Fault(LISTING, body=json.dumps(listing).encode())]
    assert "no list of files" in user.fail_to_pull(f"{NAME}:Q8_0")
    assert list(user.home.iterdir()) == []


def test_a_wrong_checksum(user, hub, published):
    hub.faults = [Fault(OTHER, times=2, body=published[OTHER][:-1] + b"?")]
    assert f"{OTHER}: the checksum was wrong twice" in user.fail_to_pull(f"{NAME}:Q8_0")
    assert list(user.model.glob("blobs/*")) == []


def test_a_gated_file(user, hub):
    hub.gated.add(NAME)
    assert "accept its terms" in user.fail_to_pull(f"{NAME}:Q8_0")


def test_an_answer_that_is_no_list(user, hub):
    hub.faults = [Fault(LISTING, code=200)]
    assert "no list of files" in user.fail_to_pull(f"{NAME}:Q8_0")


def test_no_network(user, hub):
    path = user.pull(f"{NAME}:Q8_0")
    hub.close()
    assert user.pull(f"{NAME}:Q8_0") == path


@pytest.mark.parametrize(
    "address", [f"hf.co/{NAME}:Q8_0", f"https://huggingface.co/{NAME}/resolve/main/{OTHER}?download=true"]
)
def test_an_address_is_fetched_from_the_endpoint_as_its_name_is(user, address, tmp_path):
    state = tmp_path / "state"
    user.run("run", "-m", address, "--state", state, "-n", "0", PROMPT)
    assert list(snapshot(user)) == [OTHER]
    user.run("run", "--state", state, "-n", "1", PROMPT, **OFFLINE)
    assert user.pull(address).name == OTHER


@pytest.mark.parametrize("command", ["pull", "info"])
def test_the_branch_in_an_address_is_the_revision(user, command):
    address = f"https://huggingface.co/{NAME}/blob/absent/{OTHER}"
    assert "absent" in user.run(command, "-m", address, check=False).stderr.decode().replace(address, "")
    user.run(command, "-m", address, "--revision", "main")
