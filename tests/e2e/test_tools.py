"""Calls of tools and reasoning, in OpenAI's chat completions and on the command line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jsonschema
import pytest
import scripted
from limits import check, limit
from program import SMALL_STATE, Program, refusal
from sanitizers import is_sanitized
from scripted import ANSWER, CALLS, GREETING, PREAMBLE, THOUGHT, TOOLS, WISDOM
from serving import CHAT, Server, assistant, resident, said, serve, system, user
from tiny_model import encode, prose

ASK = [user("What is the weather?")]


@pytest.fixture(scope="module")
def server(actor: Program) -> Iterator[Server]:
    with serve(actor.command("serve")) as running:
        yield running


def choose(server: Server, messages: object = ASK, **more: object) -> Any:
    return server.chat(messages, **{"max_tokens": 200, "tools": TOOLS} | more)["choices"][0]


def calls_of(choice: Any) -> list[tuple[str, object]]:
    functions = [call["function"] for call in choice["message"].get("tool_calls", [])]
    return [(function["name"], json.loads(function["arguments"])) for function in functions]


def results_for(message: Any, *texts: str) -> list[object]:
    pairs = zip(message["tool_calls"], texts, strict=True)
    return [message, *({"role": "tool", "tool_call_id": call["id"], "content": text} for call, text in pairs)]


def test_a_round_of_parallel_calls(server: Server) -> None:
    choice = choose(server)
    assert (choice["message"]["content"], calls_of(choice)) == (PREAMBLE, CALLS)
    assert choice["finish_reason"] == "tool_calls"
    assert len({call["id"] for call in choice["message"]["tool_calls"]}) == 2
    last = choose(server, [*ASK, *results_for(choice["message"], "fog", "noon")])
    assert (last["message"]["content"], last["finish_reason"], calls_of(last)) == (ANSWER, "stop", [])


def test_a_new_chat_does_not_read_the_tools_again(server: Server) -> None:
    server.chat([user("One thing")], tools=TOOLS)
    state = server.chat([user("Another")], tools=TOOLS)["longwave"]
    assert state["reused_tokens"] > state["pinned_tokens"] - 10 > 200


def test_arguments_are_streamed_as_they_come(server: Server) -> None:
    events = server.chat(ASK, tools=TOOLS, max_tokens=200, stream=True)[:-1]
    deltas = [event["choices"][0]["delta"] for event in events]
    assert "".join(delta.get("content", "") for delta in deltas) == PREAMBLE
    pieces = [piece for delta in deltas for piece in delta.get("tool_calls", [])]
    for index, (name, arguments) in enumerate(CALLS):
        first, *rest = (piece for piece in pieces if piece["index"] == index)
        assert first["function"]["name"] == name
        assert all("id" not in piece and "name" not in piece["function"] for piece in rest)
        assert json.loads("".join(piece["function"]["arguments"] for piece in [first, *rest])) == arguments
    assert len(pieces) > len(CALLS)


def test_each_choice_of_tools(server: Server) -> None:
    def names(**more: object) -> list[str]:
        return [name for name, _ in calls_of(choose(server, **more))]

    time = {"type": "function", "function": {"name": "get_time"}}
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [time]}}
    assert names(tool_choice="auto") == ["get_weather", "get_time"]
    assert names(parallel_tool_calls=False) == ["get_weather"]
    assert names(tool_choice="none") == []
    assert names(tool_choice=time) == ["get_time"]
    assert set(names(tool_choice=allowed)) == {"get_time"}
    required = choose(server, tool_choice="required")
    assert (required["message"]["content"], required["finish_reason"]) == (None, "tool_calls")


def test_arguments_are_held_to_the_schema(server: Server) -> None:
    schema = scripted.WEATHER | {"properties": {"city": {"enum": ["Zug"]}}}
    choice = choose(
        server, tools=[{"type": "function", "function": {"name": "get_weather", "parameters": schema}}]
    )
    assert calls_of(choice)[0] == ("get_weather", {"city": "Zug"})


def test_a_call_that_is_cut_off_is_not_given_as_one(server: Server) -> None:
    choice = choose(server, max_tokens=6)
    assert (choice["finish_reason"], calls_of(choice)) == ("length", [])


def test_a_model_with_no_syntax_of_its_own_can_call(engine: Program) -> None:
    schema = {"type": "object", "properties": {"side": {"enum": ["left", "right"]}}, "required": ["side"]}
    tools = [{"type": "function", "function": {"name": "turn", "parameters": schema}}]
    with serve(engine.command("serve")) as server:
        choice = choose(server, tools=tools, tool_choice="required", parallel_tool_calls=False)
        [(name, arguments)] = calls_of(choice)
        jsonschema.validate(arguments, schema)
        assert name == "turn"
        assert choose(server, [*ASK, *results_for(choice["message"], "done")], tools=tools, max_tokens=1)


def test_only_a_strict_tool_is_refused_for_a_keyword(server: Server) -> None:
    function = {"name": "tag", "parameters": {"properties": {"tags": {"type": "array", "uniqueItems": True}}}}
    loose = server.chat(ASK, tools=[{"type": "function", "function": function}])
    assert "'uniqueItems'" in loose["longwave"]["warning"]
    strict = {"messages": ASK, "tools": [{"type": "function", "function": function | {"strict": True}}]}
    error = server.ask(CHAT, strict).json()["error"]
    assert (error["param"], "'uniqueItems'" in error["message"]) == ("tools", True)


@pytest.mark.parametrize(
    ("more", "param"),
    [
        ({"tools": {"name": "a"}}, "tools"),
        ({"tools": [{"type": "function", "function": {"name": "a b"}}]}, "tools"),
        ({"tools": TOOLS * 2}, "tools"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "other"}}}, "tool_choice"),
        ({"tools": TOOLS, "tool_choice": "some"}, "tool_choice"),
        ({"messages": [*ASK, assistant(None) | {"tool_calls": [{}]}]}, "messages[1].tool_calls"),
    ],
)
def test_mistakes_are_named(server: Server, more: dict[str, object], param: str) -> None:
    answer = server.ask(CHAT, {"messages": ASK} | more)
    assert (answer.status, answer.json()["error"]["param"]) == (400, param)


def test_limits(server: Server, engine: Program, tiny: Path) -> None:
    def attempt(names: list[str]) -> str:
        answer = server.ask(
            CHAT, {"messages": ASK, "tools": [{"name": name} for name in names], "max_tokens": 1}
        )
        return "" if answer.status == 200 else answer.json()["error"]["message"]

    check("tools", lambda count: attempt([f"t{i}" for i in range(count)]), "at most {}")
    check("a tool's name", lambda length: attempt(["t" * length]), "1 to {} letters")
    eager = {str(encode(tiny, ",")[0]): 100}
    with serve(engine.command("serve")) as other:
        choice = choose(other, tools=TOOLS[1:], tool_choice="required", logit_bias=eager, max_tokens=20_000)
        assert len(calls_of(choice)) == limit("calls in a reply")


@pytest.mark.parametrize("mark", ["<tool_call>", "</tool_call>", "<think>", "<|im_end|>"])
def test_nobodys_text_becomes_a_control_token(server: Server, mark: str) -> None:
    """As one token, each further mark would add just one."""

    def bodies(text: str) -> list[dict[str, object]]:
        def turn(arguments: object, result: str) -> list[object]:
            call = {"id": "1", "function": {"name": "get_time", "arguments": json.dumps(arguments)}}
            return [*ASK, *results_for(assistant(None) | {"tool_calls": [call]}, result)]

        return [
            {"messages": [user(text)]},
            {"messages": [system(text), *ASK]},
            {"messages": turn({}, text)},
            {"messages": turn({"a": text}, "noon")},
            {
                "messages": ASK,
                "tools": [{"type": "function", "function": {"name": "a", "description": text}}],
            },
        ]

    for short, long in zip(bodies(mark), bodies(mark * 11), strict=True):
        counts = [server.post(CHAT, **body)["usage"]["prompt_tokens"] for body in (short, long)]
        assert counts[1] - counts[0] >= 30, long


@pytest.mark.parametrize(
    ("more", "thinks"),
    [
        ({}, False),
        ({"reasoning_effort": "high"}, True),
        ({"reasoning_effort": "none"}, False),
        ({"chat_template_kwargs": {"enable_thinking": True}}, True),
        ({"reasoning_effort": "low", "chat_template_kwargs": {"enable_thinking": False}}, False),
    ],
)
def test_reasoning_comes_apart(server: Server, more: dict[str, object], thinks: bool) -> None:
    response = server.chat([user("Hello")], **more)
    message = response["choices"][0]["message"]
    expected = (THOUGHT, WISDOM) if thinks else (None, GREETING)
    assert (message.get("reasoning_content"), message["content"]) == expected
    assert (response["usage"]["completion_tokens_details"]["reasoning_tokens"] > 0) == thinks
    deltas = [
        event["choices"][0]["delta"] for event in server.chat([user("Hello")], stream=True, **more)[:-1]
    ]
    streamed = ["".join(delta.get(key, "") for delta in deltas) for key in ("reasoning_content", "content")]
    assert streamed == [expected[0] or "", expected[1]]


def test_neither_a_schema_nor_a_stop_string_binds_the_reasoning(server: Server) -> None:
    form = {"type": "json_schema", "json_schema": {"schema": {"const": "yes"}}}
    more = {"reasoning_effort": "high", "response_format": form, "stop": "greet", "max_tokens": 50}
    message = server.chat([user("Hello")], **more)["choices"][0]["message"]
    assert (message["reasoning_content"], json.loads(message["content"])) == (THOUGHT, "yes")


def test_an_agents_long_session(actor: Program) -> None:
    """200,000 tokens, of which 10,000 are tools."""
    more = [
        {"name": f"tool_{i}", "description": prose(12, i), "parameters": scripted.WEATHER} for i in range(30)
    ]
    tools = TOOLS + [{"type": "function", "function": function} for function in more]
    fact = "The zebra's umbrella is turquoise."
    messages: list[object] = [system("Be thorough."), user("Look around.")]
    with serve(actor.command("serve", *SMALL_STATE, "--pool-memory", "24M")) as server:
        first = server.chat(messages, tools=tools, max_tokens=200)
        pinned = first["longwave"]["pinned_tokens"]
        assert 10_000 < pinned > first["usage"]["prompt_tokens"] - 40
        usage, sizes, memory = first["usage"], set(), []
        while usage["prompt_tokens"] < 200_000:
            step = len(memory)
            text = prose(150, step) + (f"{fact}\n" if step == 0 else "") + prose(150, 1000 + step)
            messages += results_for(first["choices"][0]["message"], text, "noon")
            response = server.chat(messages, tools=tools)
            before, usage, state = usage, response["usage"], response["longwave"]
            assert state["reused_tokens"] >= before["prompt_tokens"] - 20
            assert (state["pinned_tokens"], state["warnings"]) == (pinned, [])
            sizes.add(state["state_bytes"])
            memory.append(resident(server.process.pid))
        assert len(sizes) == 1
        assert is_sanitized(actor.path) or max(memory[-5:]) - max(memory[10:15]) < 8_000_000

        last = server.chat(
            [*messages, assistant(ANSWER), user("Which colour has the zebra's umbrella?")], tools=tools
        )
        assert [p["source"] for p in last["longwave"]["recalled"] if fact in p["text"]] == [
            "result of get_weather"
        ]


@pytest.fixture
def tools_file(tmp_path: Path) -> Path:
    path = tmp_path / "tools.json"
    path.write_text(json.dumps(TOOLS))
    return path


def test_a_round_on_the_command_line(actor: Program, tools_file: Path, state: Path, tmp_path: Path) -> None:
    lines = actor("run", "Weather?", "--tools", tools_file, "--state", state).stdout.decode().splitlines()
    calls = [{"name": name, "arguments": arguments} for name, arguments in CALLS]
    assert [lines[0], *map(json.loads, lines[1:])] == [PREAMBLE, *calls]
    (tmp_path / "fog.txt").write_text("fog")
    results = ["--result", f"get_weather={tmp_path / 'fog.txt'}", "--result", "get_time=-"]
    last = actor.json("run", "--state", state, *results, stdin="noon")
    assert (last["text"], last["tool_calls"]) == (ANSWER, [])

    chosen = actor.json("run", "Weather?", "--tools", tools_file, "--tool-choice", "get_time")
    assert chosen["tool_calls"] == calls[1:]


def test_mistakes_on_the_command_line(actor: Program, tools_file: Path, state: Path) -> None:
    def complaint(*words: object) -> str:
        finished = actor("run", "-q", *words, check=False)
        return refusal(finished, finished.returncode or 1)

    assert "'other'" in complaint("Hello", "--tools", tools_file, "--tool-choice", "other")
    assert "--state" in complaint("--result", f"get_time={tools_file}")
    actor("run", "Hello", "--state", state)
    assert "tools" in complaint("Hello", "--state", state, "--tools", tools_file)
    tools_file.write_text('[{"description": "nameless"}]')
    assert str(tools_file) in complaint("Hello", "--tools", tools_file)


def test_reasoning_stays_off_standard_output(actor: Program) -> None:
    finished = actor("run", "Hello", "--think", "on")
    assert (finished.stdout.decode(), THOUGHT in finished.stderr.decode()) == (f"{WISDOM}\n", True)
    result = actor.json("run", "Hello", "--think", "on")
    assert (result["reasoning"], result["text"]) == (THOUGHT, WISDOM)
    assert actor.json("run", "Hello", "--think", "off")["text"] == GREETING
    assert actor("chat", "--think", "on", stdin="Hello\nAgain\n").stdout.decode().count(WISDOM) == 2


def test_the_servers_option_is_a_default(actor: Program) -> None:
    with serve(actor.command("serve", "--think", "on")) as server:
        assert said(server.chat([user("Hello")])) == WISDOM
        assert said(server.chat([user("Hello")], reasoning_effort="none")) == GREETING
