"""Downloads, through `longwave pull`, from a mock hub."""

import fcntl
import json
import random
import resource
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tiny_model
from hub_user import NAME, wait_until
from mock_hub import AT_ONCE, LISTING, Fault, Hub, RefusingProxy, etag
from program import refusal

WEIGHTS = "model.safetensors"
INDEX = "model.safetensors.index.json"
SHARDS = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]
# What makers publish beside the files that are needed, much of it the same weights again.
UNWANTED = dict.fromkeys(
    [
        "README.md",
        "pytorch_model.bin",
        "consolidated.safetensors",
        "original/consolidated.00.pth",
        "tokenizer.model",
        "tiny-Q4_K_M.gguf",
    ],
    b"unwanted",
)


def small_files() -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = tiny_model.write_model(Path(scratch))
        names = ["config.json", "tokenizer_config.json", "tokenizer.json"]
        return {name: (folder / name).read_bytes() for name in names}


def noise(seed: int) -> bytes:
    return random.Random(seed).randbytes(1_200_000)  # more than one chunk of the checksum


SMALL = small_files()
FILES = SMALL | {WEIGHTS: noise(0)}
WEIGHTS_ETAG = etag(WEIGHTS, FILES[WEIGHTS])


def index_of(*shards: str) -> dict[str, bytes]:
    weight_map = {f"tensor.{i}": shard for i, shard in enumerate(shards * 2)}
    return {INDEX: json.dumps({"weight_map": weight_map}).encode()}


def contents(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def published():
    return FILES


# ---- What arrives, and where


@pytest.mark.parametrize("mirror", [False, True])
def test_the_cache_has_the_standard_layout(user, hub, mirror):
    hub.mirror = mirror
    wanted = FILES | {"chat_template.jinja": b"{{ messages }}"}
    wanted |= dict.fromkeys(["chat_template.json", "special_tokens_map.json", "added_tokens.json"], b"{}")
    commit = hub.publish(NAME, wanted | UNWANTED)
    folder = user.pull()
    assert folder == user.model / "snapshots" / commit
    assert contents(folder) == wanted
    for file, data in wanted.items():
        assert (folder / file).readlink() == Path("../../blobs", etag(file, data))
    assert (user.model / "refs/main").read_text() == commit
    # The Python client believes a mark for good, so a mirror's bare 404 must not leave one.
    assert (user.model / ".no_exist" / commit / "generation_config.json").exists() != mirror
    assert json.loads(user.run("pull", "-m", NAME, "--json").stdout)["path"] == str(folder)
    assert hub.downloads(WEIGHTS) == [None]


def test_each_shard_is_fetched_once(user, hub):
    files = SMALL | index_of(*SHARDS) | {SHARDS[0]: noise(1), SHARDS[1]: noise(2)}
    hub.publish(NAME, files | UNWANTED)
    assert contents(user.pull()) == files
    assert [hub.downloads(shard) for shard in SHARDS] == [[None], [None]]


@pytest.mark.parametrize("index", [SHARDS, [WEIGHTS], [WEIGHTS, "more.safetensors"]])
def test_an_index_may_have_lost_its_shards_or_name_the_single_file(user, hub, index):
    files = FILES | index_of(*index) | ({"more.safetensors": noise(1)} if "more.safetensors" in index else {})
    hub.publish(NAME, files)
    assert contents(user.pull()) == files
    assert contents(user.pull(HF_HUB_OFFLINE="1")) == files


@pytest.mark.parametrize(("has_index", "lists_files"), [(True, True), (True, False), (False, True)])
def test_two_sets_of_weights_are_refused_before_either_is_fetched(user, hub, has_index, lists_files):
    hub.publish(NAME, FILES | dict.fromkeys(SHARDS, b"newer") | (index_of(*SHARDS) if has_index else {}))
    hub.lists_files = lists_files
    for _ in range(2):
        assert f"two sets of weights, {WEIGHTS} and shards such as {SHARDS[0]}" in user.fail_to_pull()
    assert [hub.downloads(file) for file in (WEIGHTS, *SHARDS)] == [[], [], []]


def test_a_stray_file_that_is_cached_is_not_used_once_the_shards_are_known(user, hub):
    commit = user.pull().name
    hub.commits[NAME, commit] |= dict.fromkeys(SHARDS, b"newer")
    assert "two sets of weights" in user.fail_to_pull()
    assert b"two sets of weights" in user.run("run", "hello", "-m", NAME, check=False).stderr


def test_sentencepiece_serves_if_there_is_no_other_tokenizer(user, hub):
    files = {file: data for file, data in FILES.items() if file != "tokenizer.json"} | {
        "tokenizer.model": b"pieces"
    }
    hub.publish(NAME, files)
    assert contents(user.pull()) == files
    assert contents(user.pull(HF_HUB_OFFLINE="1")) == files


def test_a_mirror_need_not_list_files(user, hub):
    hub.mirror = True
    hub.lists_files = False
    assert contents(user.pull()) == FILES


def test_a_renamed_model_is_followed(user, hub):
    hub.renamed["acme/old"] = NAME
    assert contents(user.pull("acme/old")) == FILES


@pytest.mark.parametrize(
    ("env", "cache"),
    [
        ({"XDG_CACHE_HOME": "~/x"}, "x/huggingface/hub"),
        ({"XDG_CACHE_HOME": "~/x", "HF_HOME": "~/my models"}, "my models/hub"),
        ({"HF_HOME": "~/h", "HF_HUB_CACHE": "~/c"}, "c"),
    ],
)
def test_variables_place_the_cache(user, env, cache):
    assert user.pull(**env).parents[2] == user.home / cache


def test_tokenize_fetches_no_weights_and_asks_only_once(user, hub):
    user.run("tokenize", "-m", NAME, "hello")
    assert WEIGHTS not in {request.file for request in hub.requests}
    hub.requests.clear()
    user.run("tokenize", "-m", NAME, "hello")
    assert hub.requests == []


def test_an_unsupported_model_is_refused_before_its_weights(user, hub):
    config = json.loads(SMALL["config.json"]) | {"model_type": "mamba", "architectures": ["MambaForCausalLM"]}
    hub.publish(NAME, FILES | {"config.json": json.dumps(config).encode()})
    result = user.run("run", "-m", NAME, "hello", check=False)
    assert result.returncode == 1
    assert b"mamba" in result.stderr.lower()
    assert WEIGHTS not in {request.file for request in hub.requests}


def test_a_new_revision_reuses_blobs(user, hub):
    user.pull()
    files = FILES | {"tokenizer_config.json": b"{ }"}
    commit = hub.publish(NAME, files)
    assert contents(user.pull()) == files
    assert (user.model / "refs/main").read_text() == commit
    assert hub.downloads(WEIGHTS) == [None]


def test_the_old_revision_stays_until_the_new_one_is_whole(user, hub):
    old = user.pull()
    hub.publish(NAME, SMALL | {WEIGHTS: noise(1)})
    hub.faults = [Fault(WEIGHTS, times=99, code=503, headers=AT_ONCE)]
    user.fail_to_pull()
    assert user.pull(HF_HUB_OFFLINE="1") == old


@pytest.mark.parametrize("damage", [Path.unlink, lambda blob: blob.write_bytes(b"cut")])
def test_pull_mends_a_damaged_entry(user, damage):
    damage((user.pull() / WEIGHTS).resolve())
    assert contents(user.pull()) == FILES


# ---- Revisions


@pytest.mark.parametrize("branch", ["v1.0", "refs/pr/7", "a b#c"])
def test_a_branch_has_a_ref_of_its_own(user, hub, branch):
    main = user.pull()
    files = FILES | {"tokenizer_config.json": b"{ }"}
    commit = hub.publish(NAME, files, branch)
    assert "not fully in the cache" in user.fail_to_pull(NAME, "--revision", branch, HF_HUB_OFFLINE="1")
    folder = user.pull(NAME, "--revision", branch)
    assert contents(folder) == files
    assert (user.model / "refs" / branch).read_text() == commit
    assert user.pull(NAME, "--revision", branch, HF_HUB_OFFLINE="1") == folder
    assert user.pull(HF_HUB_OFFLINE="1") == main


def test_a_commit_stays_as_it_was(user, hub):
    commit = hub.branches[NAME]["main"]
    hub.publish(NAME, FILES | {"config.json": b"{}"})
    user.run("info", "-m", NAME, "--revision", commit)
    assert contents(user.pull(NAME, "--revision", commit)) == FILES
    assert not (user.model / "refs").exists()
    hub.requests.clear()
    user.run("tokenize", "-m", NAME, "--revision", commit, "hello")
    assert hub.requests == []


def test_a_revision_that_is_not_there(user, hub):
    assert "has no revision v9" in user.fail_to_pull(NAME, "--revision", "v9")
    hub.mirror = True  # which answers for main instead
    assert "the server gave commit" in user.fail_to_pull(NAME, "--revision", "0" * 40)
    assert list(user.home.iterdir()) == []


def test_a_revision_that_makes_no_sense(user, hub, tiny):
    for revision in ["../../x", "a/../../../x", f"{user.home}/x", "a/", "a\nb", "a" * 241]:
        assert "not a branch" in refusal(user.run("pull", NAME, "--revision", revision, check=False), 2)
    assert "on this machine" in refusal(user.run("info", "-m", tiny, "--revision", "v1", check=False), 2)
    assert hub.requests == []


# ---- The Python client


def test_python_uses_our_download(user, hub):
    folder = user.pull()
    assert user.python(f"hf.snapshot_download('{NAME}')", HF_HUB_OFFLINE="1") == str(folder)
    assert user.python("(lambda c: (len(c.repos), c.warnings))(hf.scan_cache_dir())") == "(1, [])"
    absent = f"hf.try_to_load_from_cache('{NAME}', 'chat_template.jinja') is hf._CACHED_NO_EXIST"
    assert user.python(absent) == "True"
    assert user.python(f"hf.snapshot_download('{NAME}')") == str(folder)
    assert hub.downloads(WEIGHTS) == [None]


def test_we_use_pythons_download(user, hub):
    folder = Path(user.python(f"hf.snapshot_download('{NAME}')"))
    hub.requests.clear()
    user.run("tokenize", "-m", NAME, "hello")
    assert user.pull(HF_HUB_OFFLINE="1") == folder
    assert hub.requests == []
    assert user.pull() == folder
    assert {request.file for request in hub.requests if request.method == "GET"} == {LISTING}


def test_a_file_that_python_left_out_is_fetched(user, hub):
    hub.publish(NAME, FILES | {"generation_config.json": b"{}"})
    folder = Path(user.python(f"hf.snapshot_download('{NAME}', ignore_patterns='generation*')"))
    user.run("tokenize", "-m", NAME, "hello")
    assert (folder / "generation_config.json").exists()


def test_python_waits_for_our_download(user, hub):
    hub.faults = [Fault(WEIGHTS, hold_after=1000)]
    with user.start_pull(), ThreadPoolExecutor() as pool:
        user.wait_for_partial(WEIGHTS_ETAG, 1000)
        hub.requests.clear()
        python = pool.submit(user.python, f"hf.hf_hub_download('{NAME}', '{WEIGHTS}')")
        wait_until(lambda: any(request.file == WEIGHTS for request in hub.requests))
        time.sleep(0.5)  # long enough for it to start a download of its own, if it saw no lock
        hub.release.set()
    assert Path(python.result()).read_bytes() == FILES[WEIGHTS]
    assert hub.downloads(WEIGHTS) == []


# ---- Bad lines and bad servers


def test_cut_connections_resume_for_as_long_as_they_gain(user, hub):
    hub.faults = [Fault(WEIGHTS, times=9, cut_after=1000, headers=AT_ONCE)]
    assert contents(user.pull()) == FILES
    assert hub.downloads(WEIGHTS) == [None] + [f"bytes={n}000-" for n in range(1, 10)]


def test_an_ignored_range(user, hub):
    hub.faults = [Fault(WEIGHTS, cut_after=1000), Fault(WEIGHTS, ignore_range=True)]
    assert contents(user.pull()) == FILES
    assert hub.downloads(WEIGHTS) == [None, "bytes=1000-"]


def test_a_range_that_starts_too_early(user, hub):
    hub.faults = [Fault(WEIGHTS, cut_after=1000, headers=AT_ONCE), Fault(WEIGHTS, start=400)]
    assert contents(user.pull()) == FILES
    assert hub.downloads(WEIGHTS) == [None, "bytes=1000-"]


def test_a_range_that_is_not_what_it_says(user, hub):
    false = {"Content-Range": "bytes 0-1199999/1200000"} | AT_ONCE
    hub.faults = [Fault(WEIGHTS, cut_after=1000, headers=AT_ONCE), Fault(WEIGHTS, headers=false)]
    assert contents(user.pull()) == FILES
    assert hub.downloads(WEIGHTS) == [None, "bytes=1000-", "bytes=1199000-", None]


def test_a_server_that_never_gets_further_is_given_up(user, hub):
    hub.faults = [Fault(WEIGHTS, times=99, cut_after=1000, ignore_range=True, headers=AT_ONCE)]
    assert "try again later" in user.fail_to_pull()
    assert len(hub.downloads(WEIGHTS)) == 7


def test_a_stall(user, hub):
    hub.faults = [Fault(WEIGHTS, hold_after=1000)]
    assert b"sent nothing for 2 s" in user.run("pull", "-m", NAME, HF_HUB_DOWNLOAD_TIMEOUT="2").stderr
    assert hub.downloads(WEIGHTS) == [None, "bytes=1000-"]


@pytest.mark.parametrize("method", ["HEAD", "GET"])
@pytest.mark.parametrize("code", [408, 429, 500, 503])
def test_a_busy_server_is_asked_again(user, hub, method, code):
    hub.faults = [Fault(WEIGHTS, method, times=3, code=code, headers=AT_ONCE)]
    assert contents(user.pull()) == FILES
    assert hub.faults[0].times == 0


@pytest.mark.parametrize(("file", "method"), [(LISTING, "GET"), (WEIGHTS, "HEAD"), (WEIGHTS, "GET")])
@pytest.mark.parametrize(("code", "words"), [(429, "too many requests"), (502, "not working (HTTP 502)")])
def test_a_server_that_stays_busy_is_given_up(user, hub, file, method, code, words):
    hub.faults = [Fault(file, method, times=10, code=code, headers=AT_ONCE)]
    assert words in user.fail_to_pull()
    assert hub.faults[0].times == 3


@pytest.mark.parametrize(
    ("times", "headers", "seconds"),
    [(3, {}, 1.75), (1, {"Retry-After": "1"}, 1), (1, {"RateLimit": '"resolvers";r=0;t=1'}, 1)],
)
def test_waits_grow_or_follow_the_server(user, hub, times, headers, seconds):
    hub.faults = [Fault(WEIGHTS, times=times, code=429, headers=headers)]
    start = time.monotonic()
    assert b"trying again in 1 s" in user.run("pull", "-m", NAME).stderr
    assert time.monotonic() - start >= seconds


@pytest.mark.parametrize("file", ["config.json", WEIGHTS])
def test_a_wrong_checksum(user, hub, file):
    hub.faults = [Fault(file, times=2, body=b"?" + FILES[file][1:])]
    assert f"{file}: the checksum was wrong" in user.fail_to_pull()
    assert list(user.model.glob("blobs/*.incomplete")) == []


@pytest.mark.parametrize(
    ("left", "ranges"),
    [
        (FILES[WEIGHTS], []),
        (b"junk", ["bytes=4-", None]),
        (FILES[WEIGHTS] + b"more", [None]),
    ],
    ids=["whole", "wrong", "too long"],
)
def test_what_an_earlier_run_left(user, hub, left, ranges):
    user.partial(WEIGHTS_ETAG).parent.mkdir(parents=True)
    user.partial(WEIGHTS_ETAG).write_bytes(left)
    assert contents(user.pull()) == FILES
    assert hub.downloads(WEIGHTS) == ranges


def test_more_bytes_than_promised(user, hub):
    hub.faults = [Fault(WEIGHTS, body=FILES[WEIGHTS] * 2)]
    assert "more than its 1200000 bytes" in user.fail_to_pull()


def test_the_wrong_range(user, hub):
    wrong = {"Content-Range": "bytes 2000-1199999/1200000"}
    hub.faults = [Fault(WEIGHTS, cut_after=1000), Fault(WEIGHTS, headers=wrong)]
    assert "wrong part" in user.fail_to_pull()


def test_a_server_cannot_write_to_the_terminal(user, hub):
    hub.faults = [Fault("config.json", "HEAD", code=400, headers={"X-Error-Message": "a\x1b[2Jb"})]
    assert "HTTP 400, a [2Jb" in user.fail_to_pull()


def test_endless_redirects(user, hub):
    hub.renamed[NAME] = NAME
    assert "redirects more than" in user.fail_to_pull()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_download_resumes(user, hub, stop):
    hub.faults = [Fault(WEIGHTS, hold_after=500_000)]
    with user.start_pull() as process:
        user.wait_for_partial(WEIGHTS_ETAG, 500_000)
        process.send_signal(stop)
        assert process.wait(10) != 0
    user.check_cache()
    assert "not fully in the cache" in user.fail_to_pull(HF_HUB_OFFLINE="1")
    assert contents(user.pull()) == FILES
    assert hub.downloads(WEIGHTS) == [None, "bytes=500000-"]


def test_two_at_once(user, hub):
    hub.faults = [Fault(WEIGHTS, hold_after=1000)]
    with user.start_pull() as first:
        user.wait_for_partial(WEIGHTS_ETAG, 1000)
        with user.start_pull() as second:
            assert any(b"waiting for another process" in line for line in second.stderr)
            hub.release.set()
            folders = {process.communicate(timeout=30)[0] for process in (first, second)}
    assert (first.returncode, second.returncode, len(folders)) == (0, 0, 1)
    assert contents(Path(folders.pop().decode().strip())) == FILES
    assert hub.downloads(WEIGHTS) == [None]


def test_ctrl_c_while_waiting_for_a_lock(user):
    lock = user.cache / f".locks/models--acme--tiny/{WEIGHTS_ETAG}.lock"
    lock.parent.mkdir(parents=True)
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        with user.start_pull() as process:
            assert any(b"waiting for another process" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert process.wait(10) != 0


# ---- Staying inside the cache


@pytest.mark.parametrize("shard", ["../../../../out.safetensors", "{home}/out.safetensors", "..", "a?b", ""])
def test_a_shard_name_cannot_leave_the_cache(user, hub, shard):
    shard = shard.format(home=user.home)
    hub.publish(NAME, SMALL | index_of(SHARDS[0], shard) | {SHARDS[0]: noise(1), shard: noise(2)})
    assert "not a plain file name" in user.fail_to_pull()
    assert list(user.home.rglob("out*")) == []
    assert hub.downloads(SHARDS[0]) == []


@pytest.mark.parametrize("value", ["../../../out".ljust(40, "0"), "0" * 40 + "/../../../out"])
@pytest.mark.parametrize(
    ("header", "word"), [("X-Linked-Etag", "checksum"), ("ETag", "checksum"), ("X-Repo-Commit", "commit")]
)
def test_a_header_cannot_leave_the_cache(user, hub, header, word, value):
    hub.mirror = header == "ETag"
    hub.faults = [Fault("config.json", "HEAD", headers={header: value})]
    assert f"no valid {word}" in user.fail_to_pull()
    assert list(user.home.iterdir()) == []


def test_a_redirect_cannot_read_a_local_file(user, hub):
    local = user.home / "local"
    local.write_bytes(FILES[WEIGHTS])
    hub.faults = [Fault(WEIGHTS, code=302, headers={"Location": local.as_uri()})]
    assert "redirects to an address" in user.fail_to_pull()


# ---- Tokens and certificates


@pytest.mark.parametrize("source", ["variable", "file"])
def test_the_token_goes_to_the_hub_alone(user, hub, source):
    hub.private.add(NAME)
    user.cache.mkdir(parents=True)
    (user.cache.parent / "token").write_text(f"{hub.token}\r\n" if source == "file" else "hf_stale")
    hub.faults = [Fault(WEIGHTS, cut_after=1000, headers=AT_ONCE)]
    assert contents(user.pull(HF_TOKEN=hub.token if source == "variable" else "")) == FILES
    seen = {(request.at_cdn, request.authorization) for request in hub.requests}
    assert seen == {(False, f"Bearer {hub.token}"), (True, None)}


@pytest.mark.parametrize("method", ["HEAD", "GET"])
@pytest.mark.parametrize("scheme", ["http:", ""])
@pytest.mark.parametrize("secret", ["token", "password"])
def test_a_secret_does_not_follow_a_redirect(user, hub, method, scheme, secret):
    """The other hub differs only in its port, and redirects within itself too."""
    hub.mirror = True
    with Hub() as other:
        other.publish(NAME, FILES)
        place = f"{scheme}{other.url.removeprefix('http:')}/{NAME}/resolve/main/config.json"
        hub.faults = [Fault("config.json", method, code=302, headers={"Location": place})]
        endpoint = hub.url.replace("//", "//me:secret@")
        env = {"HF_TOKEN": hub.token} if secret == "token" else {"HF_ENDPOINT": endpoint}
        assert contents(user.pull(**env)) == FILES
    assert all(request.authorization for request in hub.requests)
    assert [request.authorization for request in other.requests] == [None, None]


def test_the_token_does_not_go_to_another_name_of_the_host(user, hub):
    hub.cdn_url = hub.url.replace("127.0.0.1", "localhost")
    assert contents(user.pull(HF_TOKEN=hub.token)) == FILES
    assert [request.authorization for request in hub.requests if request.offered_bytes][-2:] == [
        f"Bearer {hub.token}",
        None,
    ]


def test_an_expired_login_does_not_block_a_public_model(user, hub):
    finished = user.run("pull", "-m", NAME, HF_TOKEN="hf_stale")
    assert contents(Path(finished.stdout.decode().strip())) == FILES
    assert finished.stderr.count(b"did not accept your token; trying without it") == 1
    assert [request.authorization for request in hub.requests if request.authorization] == ["Bearer hf_stale"]


def test_a_login_may_expire_during_a_download(user, hub):
    hub.faults = [Fault("tokenizer.json", code=401)]
    assert contents(user.pull(HF_TOKEN=hub.token)) == FILES
    assert hub.requests[-2].authorization is None


def test_a_refusal_by_the_cdn_is_not_blamed_on_the_token(user, hub):
    hub.faults = [Fault(WEIGHTS, code=401)]
    assert "accept your token" not in user.fail_to_pull(HF_TOKEN=hub.token)
    assert all(request.authorization for request in hub.requests if not request.at_cdn)


@pytest.mark.parametrize(
    ("scheme", "code", "words"),
    [
        ("http", 407, "the proxy wants a valid name and password"),
        ("https", 407, "the proxy wants a valid name and password"),
        ("https", 403, "the proxy refuses to connect"),
    ],
)
@pytest.mark.parametrize("login", ["", "me:secret@"])
def test_a_proxy_that_refuses_is_named_and_asked_once(user, hub, scheme, code, words, login):
    with RefusingProxy(code) as proxy:
        env = {
            f"{scheme}_proxy": f"http://{login}127.0.0.1:{proxy.server_port}",
            "no_proxy": "",
            "NO_PROXY": "",
        }
        line = user.fail_to_pull(HF_ENDPOINT=hub.url.replace("http", scheme), **env)
    assert words in line
    assert f"(HTTP {code})" in line
    assert f"{scheme}_proxy" in line
    assert "secret" not in line
    assert proxy.methods == ["CONNECT" if scheme == "https" else "GET"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_token_file_from_windows(user, hub, encoding):
    hub.private.add(NAME)
    (user.home / "my token").write_bytes(f"{hub.token} \r\n".encode(encoding))
    assert contents(user.pull(HF_TOKEN_PATH="~/my token")) == FILES


@pytest.mark.parametrize("text", ["HF_TOKEN = hf_secret", "hf_secret\nhf_other", "hf_secret" * 2000], ids=len)
def test_a_token_file_that_holds_something_else(user, hub, text):
    (user.home / "token").write_text(text)
    line = user.fail_to_pull(HF_TOKEN_PATH="~/token")
    assert f"{user.home}/token: " in line
    assert "hf_secret" not in line
    assert hub.requests == []


def test_a_token_cannot_add_a_header(user, hub):
    line = user.fail_to_pull(HF_TOKEN="hf_secret\r\nRange: bytes=1-")
    assert "HF_TOKEN: not an access token" in line
    assert "hf_secret" not in line
    assert hub.requests == []


def test_certificates_are_checked(user, hub):
    pem = str(user.home / "hub.pem")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=hub"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "-", "-out", "-"]
    Path(pem).write_bytes(subprocess.check_output(command.split() + options, stderr=subprocess.DEVNULL))
    with Hub(Path(pem)) as secure:
        secure.publish(NAME, FILES)
        user.env["HF_ENDPOINT"] = secure.url + "/"
        assert "set CURL_CA_BUNDLE" in user.fail_to_pull()
        for variable in ["CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"]:
            assert contents(user.pull(HF_HOME=f"~/{variable}", **{variable: pem})) == FILES
        secure.cdn_url = hub.cdn_url
        assert "not https" in user.fail_to_pull(CURL_CA_BUNDLE=pem)
        assert hub.requests == []


# ---- Messages that say what to do


@pytest.mark.parametrize(
    ("name", "token", "words"),
    [
        ("acme/gated", "", "accept its terms at https://huggingface.co/acme/gated, then set HF_TOKEN"),
        ("acme/gated", "hf_good", "accept its terms at https://huggingface.co/acme/gated, with the account"),
        ("acme/private", "", "check the name, or set HF_TOKEN"),
        ("acme/unknown", "", "check the name, or set HF_TOKEN"),
        ("acme/unknown", "hf_good", "no such model"),
        ("acme/private", "hf_stale", "did not accept your token"),
        ("acme/gated", "hf_stale", "did not accept your token"),
    ],
)
def test_a_model_that_is_withheld(user, hub, name, token, words):
    hub.publish("acme/gated", FILES)
    hub.publish("acme/private", FILES)
    hub.gated.add("acme/gated")
    hub.private.add("acme/private")
    line = user.fail_to_pull(name, HF_TOKEN=token)
    assert name in line
    assert words in line
    again = [LISTING] if token == "hf_stale" else []
    assert [request.file for request in hub.requests] == [LISTING, *again, "config.json"]
    assert list(user.home.iterdir()) == []


def test_a_token_that_may_not_read_gated_models(user, hub):
    reason = "Please enable access to public gated repositories"
    hub.faults = [Fault("config.json", "HEAD", code=403, headers={"X-Error-Message": reason})]
    assert f"refused your token ({reason}); check what" in user.fail_to_pull(HF_TOKEN=hub.token)


def test_a_model_that_a_mirror_lacks(user, hub):
    hub.mirror = True
    assert "no such model" in user.fail_to_pull("acme/unknown")


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"mmproj-f16.gguf": b"GGUF"}, "no config.json and no GGUF file"),
        ({"config.json": SMALL["config.json"]}, "no tokenizer.json"),
        (SMALL | {"pytorch_model.bin": b"pickle"}, "no safetensors weights"),
        (SMALL | index_of(SHARDS[0]), f"names {SHARDS[0]}, which the hub does not have"),
        (SMALL | index_of(), '"weight_map" is empty'),
    ],
)
def test_a_model_that_lacks_a_part(user, hub, files, words):
    hub.publish(NAME, files)
    assert words in user.fail_to_pull()


def test_no_network(user, hub):
    folder = user.pull()
    hub.close()
    assert user.pull() == folder
    assert "check the network" in user.fail_to_pull("acme/other")


def test_offline(user, hub):
    assert "unset HF_HUB_OFFLINE" in user.fail_to_pull(HF_HUB_OFFLINE="True")
    assert hub.requests == []
    assert contents(user.pull(HF_HUB_OFFLINE="0")) == FILES


def test_a_disk_that_is_too_small(user, hub):
    hub.faults = [Fault(WEIGHTS, "HEAD", headers={"X-Linked-Size": str(10**17)})]
    assert "free some space" in user.fail_to_pull()
    assert hub.downloads(WEIGHTS) == []


def test_a_disk_that_fills_up(user, hub):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    with user.start_pull(preexec_fn=limit) as process:
        assert b"free some space" in process.communicate(timeout=30)[1]
    assert process.returncode == 1
    user.check_cache()
    assert contents(user.pull()) == FILES
    assert hub.downloads(WEIGHTS) == [None, "bytes=100000-"]


def test_a_cache_that_cannot_be_made(user):
    (user.home / "file").touch()
    assert "a folder that you can write to" in user.fail_to_pull(HF_HOME="~/file")
