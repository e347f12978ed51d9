"""Tools, reasoning and schemas in a chat."""

import json
from typing import Literal

import longwave
import pytest
from pydantic import BaseModel
from scripted import ANSWER, CALLS, FUNCTIONS, GREETING, PREAMBLE, THOUGHT, WISDOM


class Forecast(BaseModel, extra="forbid"):
    sky: Literal["fog", "sun"]


@pytest.fixture(scope="module")
def actor(scripted_model):
    with longwave.Model(scripted_model, threads=1) as model:
        yield model


def test_a_round_of_calls_goes_on_from_a_file(actor, tmp_path):
    chat = actor.chat(tools=FUNCTIONS)
    reply = chat.send("Weather?")
    assert [(call.name, call.arguments) for call in reply.tool_calls] == CALLS
    assert (reply.text, reply.finish) == (PREAMBLE, "end")
    chat.save(tmp_path / "state")
    for one in chat, actor.load_chat(tmp_path / "state"):
        last = one.send_results([("get_weather", "fog"), ("get_time", "noon")])
        assert (last.text, list(last.tool_calls)) == (ANSWER, [])
        assert [call.name for call in one.send("Again", tool_choice="get_time").tool_calls] == ["get_time"]


@pytest.mark.parametrize(("think", "expected"), [(True, (THOUGHT, WISDOM)), (False, ("", GREETING))])
def test_reasoning_comes_apart(actor, think, expected):
    reply = actor.chat(think=think).send("Hello")
    pieces = list(reply)
    assert (reply.reasoning, "".join(pieces)) == expected


def test_a_schema_is_a_mapping_or_a_class(engine):
    texts = [engine.chat().send("Sky?", schema=one).text for one in (Forecast, Forecast.model_json_schema())]
    assert Forecast.model_validate_json(texts[0]) == Forecast.model_validate_json(texts[1])
    stream = engine.stream()
    stream.read("Sky:")
    assert json.loads(stream.generate(schema={"enum": ["fog", "sun"]}).text) in {"fog", "sun"}


def test_a_mistake_leaves_the_chat_as_it_was(actor):
    chat = actor.chat(tools=FUNCTIONS)
    before = chat.info
    with pytest.raises(longwave.UnsupportedError, match="uniqueItems"):
        chat.send("Hello", schema={"uniqueItems": True})
    with pytest.raises(TypeError, match="schema"):
        chat.send("Hello", schema="{}")
    with pytest.raises(ValueError, match="'other'"):
        chat.send("Hello", tool_choice="other")
    assert chat.info == before
    with pytest.raises(ValueError, match="name"):
        actor.chat(tools=[{}])
