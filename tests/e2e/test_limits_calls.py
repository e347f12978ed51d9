"""The limits on options, requests and downloads, at each one and just past it."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from benchlib import inputs
from hub_user import NAME, User
from limits import Capped, check, limit, table
from mock_hub import LISTING, Fault, Hub
from program import SMALL_STATE, Program, read_until
from serving import CHAT, TEXT, Server, serve, user

# Each connection has a thread, with its stack.
SERVER_ADDRESS_BYTES = 2**32


@pytest.fixture(scope="module")
def least(longwave: Program, tmp_path_factory: pytest.TempPathFactory) -> Program:
    return Program(longwave.path, "-m", inputs.write_model(tmp_path_factory.mktemp("least")), "-t", 1)


# ---- The program

OPTIONS = {
    "`--threads`": ["run --threads"],
    "`--snapshots`": ["chat --snapshots"],
    "`--last`, `--prompt-tokens`, `--generate-tokens`": [
        "eval ppl --last",
        "bench --prompt-tokens",
        "bench --generate-tokens",
    ],
    "`--bands`": ["eval recall --bands"],
    "`--trials`, `--repeats`": ["eval recall --trials", "bench --repeats"],
    "`--parallel`, `--workers`, `--standby`": ["serve --parallel", "serve --workers", "serve --standby"],
    "`--queue`": ["serve --queue"],
    "`--replicas`": ["run --replicas"],
    "`--body-limit`": ["serve --body-limit"],
    "tokens of a reply": ["serve --max-tokens"],
    "an option in seconds": [
        "serve --idle-timeout",
        "serve --grace",
        "run --checkpoint",
        "run --peer-timeout",
    ],
    "a seed, and any other length or size": ["run --seed", "run -n", "bench --depths", "run --tape-limit"],
}


@pytest.mark.parametrize(("row", "call"), [(row, call) for row, calls in OPTIONS.items() for call in calls])
def test_an_option(longwave: Program, row: str, call: str) -> None:
    """Options are read in order, so --help ends a call once the value has passed."""
    step = 2 if call == "run --tape-limit" else 1  # a size is read as a double
    check(row, lambda n: Capped(longwave).error(*call.split(), n, "--help", status=2), " {}", step=step)


def test_stop_strings(least: Program) -> None:
    def attempt(*stops: str) -> str:
        return Capped(least).error("run", "a", "-n", 2, *(f"--stop={stop}" for stop in stops), status=2)

    check("stop strings", lambda n: attempt(*["b"] * n), "stop strings, where the limit is {}")
    check("a stop string", lambda n: attempt("a" * n), "longer than {} bytes")


def test_a_message_in_a_chat(least: Program) -> None:
    check(
        "a message that is typed or piped into `chat`",
        lambda n: Capped(least).error("chat", "-n", 1, stdin="a".ljust(n) + "\n"),
        "longer than 1 MiB; give long texts with -f",
    )


def test_the_state_fits_the_trained_length(least: Program) -> None:
    assert table()["the pinned tokens, window and cells together, and the horizon"] == "the trained length"
    trained = inputs.CONFIG["max_position_embeddings"]

    def attempt(*words: object) -> str:
        return Capped(least).error("run", "--raw", "a", "-n", 1, "--window", 1000, *words, status=2)

    assert attempt("--cells", trained - 1004, "--horizon", trained) == ""
    assert f"trained on {trained} tokens" in attempt("--cells", trained - 1003)
    assert f"{trained} (the trained length)" in attempt("--horizon", trained + 1)


def test_the_slots_fit_the_trained_length(least: Program) -> None:
    assert table()["recall slots"] == "the trained length"
    trained = inputs.CONFIG["max_position_embeddings"]
    call = ["run", "--raw", "a", "-n", 1, *SMALL_STATE, "--recall-slots"]
    assert Capped(least).error(*call, trained, status=2) == ""
    assert f"trained on {trained} tokens" in Capped(least).error(*call, trained + 1, status=2)


def test_more_questions_than_keys(least: Program, story: Path) -> None:
    assert "keys" in table()["questions of `eval recall`"]
    assert "have keys for" in Capped(least).error("eval", "recall", "-f", story, "--trials", 1000, status=2)


# ---- The server

# With "!" first, the rest of a message is a count and a kind of work.
TEMPLATE = """
{%- set words = messages[0].content.split(None, 3) %}
{%- if words[0] != "!" %}{{ messages | join(attribute="content") }}
{%- elif words[2] == "steps" %}{{ "" * words[1] | int }}!
{%- elif words[2] == "text" %}{{ (("a" * 64) * (words[1] | int // 64)) | length }}
{%- else %}{% set a = "a" * 2 ** 16 %}
{%- for _ in range(words[1] | int // 2 ** 16) %}{% set b = a | replace("b", "") %}{% endfor %}!
{%- endif %}"""


@pytest.fixture(scope="module")
def server(least: Program, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    template = tmp_path_factory.mktemp("template") / "work.jinja"
    template.write_text(TEMPLATE)
    options = ["--chat-template", template, "--recall-slots", 2048, *SMALL_STATE]
    with serve(Capped(least, SERVER_ADDRESS_BYTES).command("serve", *options)) as running:
        yield running


def error_of(server: Server, body: dict[str, object], size: int = 0, status: int = 400) -> str:
    """Spaces fill the body up to `size`. The reply stops at its first token."""
    path, start = (CHAT, {}) if "messages" in body else (TEXT, {"prompt": "a"})
    answer = server.ask(path, json.dumps(start | {"temperature": 0, "stop": "a"} | body).encode().ljust(size))
    assert answer.status in (200, status)
    return "" if answer.status == 200 else answer.json()["error"]["message"]


REQUESTS: list[tuple[str, Callable[[int], dict[str, object]], str]] = [
    (
        "JSON objects and lists in a request",
        lambda n: {"metadata": [[]] * (n - 2)},
        "more than {} JSON objects",
    ),
    ("stop strings", lambda n: {"stop": ["a"] * n}, "a list of up to {},"),
    ("a stop string", lambda n: {"stop": "a" * n}, "up to {} bytes"),
    ("tokens of a reply", lambda n: {"max_tokens": n}, "from 0 to {}"),
    ("choices, over all prompts", lambda n: {"n": n}, "from 1 to {}"),
    ("choices, over all prompts", lambda n: {"prompt": ["a"] * n}, "at most {} prompts"),
    ("alternatives to a token", lambda n: {"logprobs": n}, "from 0 to {}"),
    (
        "log probabilities that a response could hold, unless it is streamed",
        lambda n: {"logprobs": 0, "max_tokens": n},
        "more than {} values",
    ),
]


@pytest.mark.parametrize(("row", "make", "cause"), REQUESTS, ids=[case[0] for case in REQUESTS])
def test_a_request(server: Server, row: str, make: Callable[[int], dict[str, object]], cause: str) -> None:
    check(row, lambda n: error_of(server, make(n)), cause)


@pytest.mark.unsanitized("too slow")
def test_a_reply_that_neither_ends_nor_loops(server: Server) -> None:
    varied = {"temperature": 2, "seed": 1, "logit_bias": {str(token): 100 for token in range(100, 200)}}
    response = server.post(TEXT, prompt="a", max_tokens=None, **varied)
    assert response["usage"]["completion_tokens"] == limit("a reply with no `max_tokens`")
    assert (response["choices"][0]["finish_reason"], response["longwave"]["warnings"]) == ("length", [])


def test_the_size_of_a_body(server: Server) -> None:
    check("a body", lambda n: error_of(server, {}, n, status=413), "more than {} bytes")
    check(
        "with `echo`, the body's bytes times `n`", lambda n: error_of(server, {"echo": True}, n), "at most {}"
    )


def test_the_size_of_the_headers(server: Server) -> None:
    most = limit("a request's headers")
    statuses = [
        server.ask("/health", headers={"Cookie2": "a" * size}).status for size in (most * 7 // 8, most)
    ]
    assert statuses == [200, 431]


@pytest.mark.parametrize("length", [2**17 - 256, 2**20 - 256])
@pytest.mark.parametrize(
    ("row", "kind", "cause"),
    [
        (
            "steps of a rendering: one for each operation, and for each 32 bytes that it passes over",
            "steps",
            "more than {} steps",
        ),
        ("the output of a rendering, or any other string", "text", "more than {1} MiB of text"),
        ("the memory of a rendering, none of which is reused", "memory", "more than {1} MiB of memory"),
    ],
    ids=["steps", "text", "memory"],
)
def test_a_rendering(server: Server, row: str, kind: str, cause: str, length: int) -> None:
    def attempt(count: int) -> str:
        return error_of(server, {"messages": [user(f"! {count} {kind} ".ljust(length, "."))]})

    most = limit(row, n=length + 256)
    assert cause.format(most, most >> 20) in attempt(most + 64)
    assert attempt(most * 3 // 4) == ""


def test_what_is_recalled(server: Server) -> None:
    passages, name = limit("passages for a question"), limit("the name of a source")
    filler = "Nothing happens here at all, on this or any other day.\n" * 40
    facts = [f"The zebra has the number {i}.\n{filler}" for i in range(passages + 4)]
    parts = [{"type": "text", "text": fact, "source": "s" * (name + i % 2)} for i, fact in enumerate(facts)]
    parts.append({"type": "text", "text": "Which number has the zebra?"})
    recalled = server.chat([user(parts)], max_tokens=1)["longwave"]["recalled"]
    assert [passage["source"] for passage in recalled] == ["s" * name] * passages


def test_the_default_patience_with_a_client(longwave: Program) -> None:
    default = re.search(
        rb"--idle-timeout.*?\(default:\s+(\d+)\)", longwave("serve", "--help").stdout, re.DOTALL
    )
    assert default
    assert int(default[1]) == limit("a client's silence, unless it waits for a reply")


# ---- Downloads

FILE = "m-F16.gguf"


class Puller(User):
    def error(self, *words: str, status: int = 1, **env: str) -> str:
        finished = self.run("pull", "--quiet", *(words or [f"{NAME}:F16"]), check=False, **env)
        assert finished.returncode in (0, status), finished.stderr
        return finished.stderr.decode()


@pytest.fixture
def puller(longwave: Program, tmp_path: Path) -> Iterator[Puller]:
    with contextlib.closing(Hub()) as hub:
        hub.mirror = True
        hub.publish(NAME, {FILE: b"weights"})
        yield Puller(Capped(longwave), hub, tmp_path)


def test_names_on_the_hub(puller: Puller) -> None:
    def attempt(half: int = 1, tag: int = 1, revision: int = 1) -> str:
        name = f"a/{'b' * half}"
        puller.hub.publish(name, {"t" * min(tag, 200) + ".gguf": b"weights"}, "r" * revision)
        status = 1 if tag == limit(row) else 2  # no file's name has room for the longest tag
        return puller.error(f"{name}:{'t' * tag}", "--revision", "r" * revision, status=status)

    row = "a tag, a revision, or a path in a repository"
    check("each half of `org/name`", attempt, "up to {} bytes in each half")
    check(row, lambda n: attempt(tag=n), "and {} in the tag", then="has no ttt")
    check(row, lambda n: attempt(revision=n), "of up to {} bytes")


def test_an_access_token(puller: Puller) -> None:
    check("an access token", lambda n: puller.error(HF_TOKEN="a" * n), "not an access token")


def test_the_list_of_files(puller: Puller) -> None:
    def attempt(size: int = 0, **more: object) -> str:
        listed = {"sha": puller.hub.branches[NAME]["main"], "siblings": [{"rfilename": FILE}]} | more
        puller.hub.faults = [Fault(LISTING, body=json.dumps(listed).encode().ljust(size))]
        return puller.error()

    check("the hub's list of files", attempt, "past the limit of {} bytes")
    check(
        "JSON objects and lists in a file",
        lambda n: attempt(more=[[]] * (n - 4)),
        "more than {} JSON objects",
    )


def test_too_many_shards_are_refused_before_any_is_fetched(puller: Puller) -> None:
    def attempt(count: int) -> str:
        index = json.dumps({"weight_map": {str(i): f"{i}.safetensors" for i in range(count)}}).encode()
        puller.hub.publish(
            NAME, {"config.json": b"{}", "tokenizer.json": b"{}", "model.safetensors.index.json": index}
        )
        return puller.error(NAME)

    check("shards, or parts of a GGUF model", attempt, "more than {} shards", then="names 0.safetensors")


def test_redirects(puller: Puller) -> None:
    def attempt(count: int) -> str:
        names = [f"acme/moved{i}" for i in range(count)]
        puller.hub.renamed = dict(zip(names, [*names[1:], NAME], strict=True))
        return puller.error(f"{names[0]}:F16")

    check("redirects", attempt, "redirects more than {} times")


def test_retries(puller: Puller) -> None:
    def attempt(count: int) -> str:
        puller.hub.faults = [Fault(FILE, times=count, code=503, headers={"Retry-After": "0"})]
        return puller.error()

    check("retries in a row that gain nothing", attempt, "try again later")


def test_the_longest_wait(puller: Puller) -> None:
    most = limit("a wait that the hub asks for")
    puller.hub.faults = [Fault(LISTING, code=429, headers={"Retry-After": str(most + 1)})]
    with puller.start_pull() as process:
        read_until(process.stderr, b"trying again in ")
        assert read_until(process.stderr, b"\n") == f"{most} s\n".encode()
