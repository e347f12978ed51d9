"""Commands, options, JSON keys, routes and metrics only grow."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import gguf_writer
import library
import pytest
import surface
import uploads
from hub_user import User
from mock_hub import Hub
from program import SMALL_STATE, Program
from scripted import TOOLS
from serving import CHAT, TEXT, Server, serve, user
from tiny_model import prose

KINDS = {bool: "boolean", int: "number", float: "number", str: "string", list: "list", dict: "object"}

# Objects whose keys are data.
MAPS = (".by_task", ".options", ".input", ".arguments", ".logprobs.top_logprobs[]")


QUESTION = "Which colour has the zebra's umbrella?"


@pytest.fixture(scope="module")
def story(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """It has something to recall."""
    path = tmp_path_factory.mktemp("texts") / "story.txt"
    path.write_text(f"{prose(20)}The zebra's umbrella is turquoise.\n{prose(80, seed=1)}", encoding="utf-8")
    return path


def keys(where: str, value: object) -> Iterator[str]:
    """Every path into the value, with its kind. A null has none, so each key must be seen with a value."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from keys(f"{where}.{'*' if where.endswith(MAPS) else key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from keys(f"{where}[]", item)
    if value is not None:
        yield f"{where}: {KINDS[type(value)]}"


def test_commands_and_options(longwave: Program) -> None:
    found = []
    for command in re.findall(r"^  (\w+(?: \w+)?)  +\w", longwave("--help").stdout.decode(), re.MULTILINE):
        text = longwave(*command.split(), "--help").stdout.decode()
        for short, name, value in re.findall(r"^  (?:(-\w),|   ) (--[a-z-]+)(?: (\S+))?", text, re.MULTILINE):
            values = ["VALUE"] if value.isupper() else value.split("|")
            found += [f"{command} {word} {one}".strip() for word in (short, name) if word for one in values]
    surface.hold("options", found)


def about_stored_things(owner: User, tiny: Path) -> list[tuple[str, object]]:
    gguf = gguf_writer.write(tiny, owner.home / "tiny-F32.gguf")[0]
    owner.hub.publish("HuggingFaceTB/SmolLM3-3B", {gguf.name: gguf.read_bytes()})
    state = owner.home / "kept.state"
    owner.run("run", "-m", "smollm3", "hello", "-n", 1, "--state", state)
    calls = [["info", "--state", state], ["list"], ["rm", "smollm3"]]
    return [(call[0], json.loads(owner.run(*call, "--json").stdout)) for call in calls]


@pytest.mark.usefixtures("smollm")
def test_keys_of_the_program(longwave: Program, engine: Program, tiny: Path, story: Path, hub: Hub) -> None:
    read = ["-f", story, *SMALL_STATE]
    ask = [QUESTION, "-n", 4, "--temp", 1, "--seed", 1]
    fact = story.read_bytes().index(b"The zebra")
    row = {"id": "q", "doc": story.name, "question": QUESTION, "answers": ["turquoise"]}
    questions = story.with_name("questions.jsonl")
    questions.write_text(json.dumps(row | {"evidence": [[fact, fact + 34]]}))
    results = [
        ("eval qa", engine.json("eval", "qa", questions, "-n", 4, *SMALL_STATE)),
        ("run", engine.json("run", *read, *ask)),
        ("tokenize", longwave.json("tokenize", "hello", "-m", tiny)),
        ("eval ppl", engine.json("eval", "ppl", *read, "--kl")),
        (
            "eval recall",
            engine.json("eval", "recall", *read, "--tokens", "1024,2048", "--bands", 1, "--trials", 1),
        ),
        ("bench", engine.json("bench", "-p", 8, "-n", 8, "-r", 1)),
        ("info", engine.json("info")),
        ("pull", longwave.json("pull", "HuggingFaceTB/SmolLM2-135M-Instruct")),
    ]
    results += about_stored_things(User(longwave, hub, story.parent), tiny)
    each = engine("run", "--each", *read, "-f", story.with_name("missing"), *ask, "--json", check=False)
    results += [("run", json.loads(line)) for line in each.stdout.splitlines()]
    for name, result in results:
        if name == "eval recall":
            assert result["by_length"][-1].keys() == result.keys() - {"by_length"}
            result["by_length"] = [{}]
    surface.hold("keys", [line for name, result in results for line in keys(f"{name} ", result)])


def answers(server: Server, story: str) -> Iterator[str]:
    shared = {"model": "any", "temperature": 1, "top_p": 1, "top_k": 5, "min_p": 0, "seed": 1, "n": 1}
    shared |= {"presence_penalty": 0, "frequency_penalty": 0, "logit_bias": {}, "stop": ["never"]}
    parts = [{"type": "text", "text": story, "source": "story"}, {"type": "text", "text": QUESTION}]
    chat = {"messages": [user(parts)], "logprobs": True, "top_logprobs": 1, "max_completion_tokens": 4}
    chat["whole"] = False
    streamed = {"stream": True, "stream_options": {"include_usage": True}}
    for path, own in [(CHAT, chat), (TEXT, {"prompt": "hello", "logprobs": 0, "echo": False})]:
        body = shared | own | {"max_tokens": 4}
        yield from keys(f"POST {path} takes ", body | streamed)
        yield from keys(f"POST {path} gives ", server.ask(path, body).json())
        answer = server.ask(path, body | streamed)
        for event in answer.events()[:-1]:
            yield from keys(f"POST {path} streams ", event)

    models = server.ask("/v1/models").json()
    yield from keys("GET /v1/models gives ", models)
    yield from keys("GET /v1/models/NAME gives ", server.ask("/v1/models/" + models["data"][0]["id"]).json())
    document = server.ask("/v1/documents?name=a.pdf", uploads.pdf(["", "a"]))
    yield from keys("POST /v1/documents gives ", document.json())
    yield from keys("an error has ", server.ask(CHAT, {"messages": [user("hi")], "audio": 1}).json())
    yield f"GET / gives {server.ask('/').headers.get_content_type()}"


def tool_answers(server: Server) -> Iterator[str]:
    """Of the scripted model: a reply that reasons, and one that calls."""
    chat = {"messages": [user("Hello")]}
    dialects = {
        CHAT: (chat, {"reasoning_effort": "high"}),
        "/v1/responses": ({"input": "Hello"}, {"reasoning": {"effort": "high"}}),
        "/v1/messages": (chat, {"thinking": {"type": "enabled"}}),
        "/api/chat": (chat, {"think": True}),
    }
    for path, (body, thinking) in dialects.items():
        for more in thinking, {"tools": TOOLS}:
            answer = server.ask(path, body | more | {"stream": False}).json()
            del answer["longwave"]
            yield from keys(f"POST {path} gives ", answer)
    for path, body in {
        "/tokenize": {"content": "a"},
        "/detokenize": {"tokens": [5]},
        "/api/tags": None,
    }.items():
        yield from keys(f"{'POST' if body else 'GET'} {path} gives ", server.ask(path, body).json())


def reports(server: Server) -> Iterator[str]:
    yield from keys("GET /health gives ", server.ask("/health").json())
    metrics = server.ask("/metrics").body.decode()
    yield from (f"GET /metrics has {kind}" for kind in re.findall(r"^# TYPE (.*)", metrics, re.MULTILINE))
    for name, label in re.findall(r"^(\w+)\{(\w+)=", metrics, re.MULTILINE):
        yield f"GET /metrics labels {name} by {label}"


def routes(server: Server) -> Iterator[str]:
    """Of a server with a key. A path cannot be found by asking, so those come from the source."""
    sources = "".join(path.read_text() for path in (library.ROOT / "apps" / "server").rglob("*.c"))
    for path in re.findall(r'\{"(/[\w/]+)", (?!\s*\.refusal)', sources):
        path = path + "NAME" if path.endswith("/") else path
        method = server.ask(path, method="PUT").headers["Allow"]
        needs_key = server.ask(path, method=method).status == 401
        yield f"{method} {path} {'needs a' if needs_key else 'needs no'} key"


def test_routes_and_their_keys(engine: Program, actor: Program, story: Path) -> None:
    with serve(engine.command("serve", "--api-key", "secret")) as server:
        found = list(routes(server))
    with serve(engine.command("serve", *SMALL_STATE)) as server:
        found += [*answers(server, story.read_text()), *reports(server)]
    with serve(actor.command("serve")) as server:
        found += tool_answers(server)
    with serve(engine.command("serve", "--workers", 1, "--standby", 0)) as server:
        found += [f"{line}, under a governor" for line in set(reports(server)) - set(found)]
    surface.hold("server", found)
