"""The packages that people's programs use: a chat, a stream, a round of calls and a schema through each."""

import json
import sys
from collections.abc import Iterator
from typing import Literal

import anthropic
import ollama
import openai
import pytest
from program import Program
from pydantic import BaseModel
from scripted import ANSWER, CALLS, FUNCTIONS, GREETING, PREAMBLE, THOUGHT, TOOLS, WISDOM
from serving import Server, serve, user

KEY = "secret"
HELLO = [user("Hello")]


class Forecast(BaseModel):
    sky: Literal["fog", "sun"]
    windy: bool


@pytest.fixture(scope="module", params=[[], ["--workers", 1, "--standby", 0]], ids=["alone", "governed"])
def server(actor: Program, request: pytest.FixtureRequest) -> Iterator[Server]:
    with serve(actor.command("serve", "--api-key", KEY, *request.param)) as running:
        yield running


@pytest.fixture
def gpt(server: Server) -> Iterator[openai.OpenAI]:
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key=KEY, _strict_response_validation=True) as client:
        yield client


@pytest.fixture
def claude(server: Server) -> Iterator[anthropic.Anthropic]:
    with anthropic.Anthropic(base_url=server.url, api_key=KEY, _strict_response_validation=True) as client:
        yield client


@pytest.fixture
def llama(server: Server) -> Iterator[ollama.Client]:
    with ollama.Client(server.url, headers={"Authorization": f"Bearer {KEY}"}) as client:
        yield client


def test_openai_chat(gpt: openai.OpenAI) -> None:
    chat = gpt.chat.completions
    assert chat.create(model="m", messages=HELLO).choices[0].message.content == GREETING
    strict = [openai.pydantic_function_tool(Forecast)]
    parsed = chat.parse(
        model="m", messages=HELLO, tools=strict, tool_choice="required", parallel_tool_calls=False
    )
    assert isinstance(parsed.choices[0].message.tool_calls[0].function.parsed_arguments, Forecast)
    parsed = chat.parse(model="m", messages=HELLO, response_format=Forecast)
    assert isinstance(parsed.choices[0].message.parsed, Forecast)

    with chat.stream(model="m", messages=HELLO, tools=TOOLS) as stream:
        message = stream.get_final_completion().choices[0].message
    assert [(call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls] == CALLS
    results = [{"role": "tool", "tool_call_id": call.id, "content": "fog"} for call in message.tool_calls]
    last = chat.create(model="m", messages=[*HELLO, message, *results], tools=TOOLS)
    assert last.choices[0].message.content == ANSWER
    with pytest.raises(openai.NotFoundError, match="no embeddings"):
        gpt.embeddings.create(model="m", input="a")


def test_openai_responses(gpt: openai.OpenAI) -> None:
    assert gpt.responses.create(model="m", instructions="Be kind.", input="Hello").output_text == GREETING
    assert isinstance(
        gpt.responses.parse(model="m", input="Hello", text_format=Forecast).output_parsed, Forecast
    )
    with gpt.responses.stream(model="m", input="Hello", reasoning={"effort": "high"}) as stream:
        assert (
            "".join(event.delta for event in stream if event.type == "response.output_text.delta") == WISDOM
        )
        assert stream.get_final_response().output[0].content[0].text == THOUGHT

    tools = [{"type": "function", **function} for function in FUNCTIONS]
    with gpt.responses.stream(model="m", input=HELLO, tools=tools) as stream:
        first = stream.get_final_response()
    calls = first.output[1:]
    assert (first.output_text, [(call.name, json.loads(call.arguments)) for call in calls]) == (
        PREAMBLE,
        CALLS,
    )
    results = [{"type": "function_call_output", "call_id": call.call_id, "output": "fog"} for call in calls]
    assert (
        gpt.responses.create(model="m", input=[*HELLO, *first.output, *results], tools=tools).output_text
        == ANSWER
    )

    cut = gpt.responses.create(model="m", input="Hello", max_output_tokens=1)
    assert (cut.status, cut.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    with pytest.raises(openai.BadRequestError, match="no response is stored"):
        gpt.responses.create(model="m", input="Hello", previous_response_id=cut.id)


def test_anthropic(claude: anthropic.Anthropic) -> None:
    ask = {"model": "m", "max_tokens": 2000, "messages": HELLO}
    message = claude.messages.create(**ask, system="Be kind.")
    assert (message.content[0].text, message.stop_reason) == (GREETING, "end_turn")
    counted = claude.messages.count_tokens(model="m", messages=HELLO, system="Be kind.").input_tokens
    assert counted == message.usage.input_tokens + message.usage.cache_read_input_tokens
    assert isinstance(claude.messages.parse(**ask, output_format=Forecast).parsed_output, Forecast)
    stopped = claude.messages.create(**ask, stop_sequences=[", "])
    assert (stopped.content[0].text, stopped.stop_reason, stopped.stop_sequence) == (
        "Good day",
        "stop_sequence",
        ", ",
    )
    with claude.messages.stream(**ask, thinking={"type": "enabled", "budget_tokens": 1024}) as stream:
        assert "".join(stream.text_stream) == WISDOM
        assert stream.get_final_message().content[0].thinking == THOUGHT

    tools = [{"name": function["name"], "input_schema": function["parameters"]} for function in FUNCTIONS]
    with claude.messages.stream(**ask, tools=tools) as stream:
        first = stream.get_final_message()
    assert ([(call.name, call.input) for call in first.content[1:]], first.stop_reason) == (CALLS, "tool_use")
    results = [
        {"type": "tool_result", "tool_use_id": call.id, "content": "fog"} for call in first.content[1:]
    ]
    history = [*HELLO, {"role": "assistant", "content": first.content}, user(results)]
    assert claude.messages.create(**ask | {"messages": history}, tools=tools).content[0].text == ANSWER

    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": ""}}
    with pytest.raises(anthropic.BadRequestError, match="reads only text"):
        claude.messages.create(**ask | {"messages": [user([image])]})
    with pytest.raises(anthropic.AuthenticationError, match="authentication_error"):
        claude.with_options(api_key="wrong").messages.create(**ask)


def test_ollama(llama: ollama.Client) -> None:
    [listed] = llama.list().models
    assert llama.show(listed.model).capabilities == ["completion", "tools", "thinking"]
    assert llama.chat("m", HELLO, options={"num_ctx": 2048}, keep_alive="5m").message.content == GREETING
    assert "".join(part.response for part in llama.generate("m", "Hello", stream=True)) == GREETING
    assert llama.generate("m", "Hello", options={"num_predict": 1}).done_reason == "length"
    assert llama.generate("m").done_reason == "load"
    Forecast.model_validate_json(llama.chat("m", HELLO, format=Forecast.model_json_schema()).message.content)
    parts = [part.message for part in llama.chat("m", HELLO, think=True, stream=True)]
    assert ["".join(part[key] or "" for part in parts if key in part) for key in ("thinking", "content")] == [
        THOUGHT,
        WISDOM,
    ]

    message = llama.chat("m", HELLO, tools=TOOLS).message
    streamed = [
        call
        for part in llama.chat("m", HELLO, tools=TOOLS, stream=True)
        for call in part.message.tool_calls or []
    ]
    assert [(call.function.name, call.function.arguments) for call in streamed] == CALLS
    assert message.tool_calls == streamed
    results = [{"role": "tool", "tool_name": name, "content": "fog"} for name, _ in CALLS]
    assert llama.chat("m", [*HELLO, message, *results], tools=TOOLS).message.content == ANSWER

    with pytest.raises(ollama.ResponseError, match="no embeddings"):
        llama.embed("m", "a")
    with pytest.raises(ollama.ResponseError, match="reads only text"):
        llama.chat("m", [user("a") | {"images": [b"png"]}])


@pytest.mark.skipif(sys.version_info < (3, 11), reason="LangChain needs Python 3.11")
@pytest.mark.parametrize("responses", [False, True])
def test_langchain(server: Server, responses: bool) -> None:
    from langchain_core.messages import HumanMessage, ToolMessage
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="m", base_url=f"{server.url}/v1", api_key=KEY, use_responses_api=responses)
    assert model.invoke("Hello").text == GREETING
    assert "".join(chunk.text for chunk in model.stream("Hello")) == GREETING
    for method in "json_schema", "function_calling":
        assert isinstance(model.with_structured_output(Forecast, method=method).invoke("Hello"), Forecast)

    agent = model.bind_tools(TOOLS)
    message = agent.invoke("Hello")
    assert [(call["name"], call["args"]) for call in message.tool_calls] == CALLS
    results = [ToolMessage("fog", tool_call_id=call["id"]) for call in message.tool_calls]
    assert agent.invoke([HumanMessage("Hello"), message, *results]).text == ANSWER
