"""The dialects beside OpenAI's chat: the same replies, their own errors, and no sign of a worker's death."""

import contextlib
import json
import os
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import tiny_model
from failover import workers
from program import SMALL_STATE, Program
from serving import CHAT, TEXT, Server, said, serve, system, user, wait_until
from tiny_model import prose

RESPONSES, MESSAGES, OLLAMA = "/v1/responses", "/v1/messages", "/api/chat"
PATHS = [CHAT, RESPONSES, MESSAGES, OLLAMA]


@pytest.fixture(scope="module")
def server(engine: Program) -> Iterator[Server]:
    with serve(engine.command("serve", "--weights", "f32")) as running:
        yield running


@pytest.fixture(scope="module")
def governed(engine: Program) -> Iterator[Server]:
    options = ["--weights", "f32", "--workers", 1, "--standby", 1, "--peer-timeout", 2]
    with serve(engine.command("serve", *options)) as running:
        yield running


def request(path: str, tokens: int, schema: object = None, **settings: object) -> dict[str, object]:
    """One request, in each dialect's words."""
    chat = [system("Be brief."), user("Hello")]
    form = schema and {"type": "json_schema", "schema": schema}
    if path == OLLAMA:
        return {"messages": chat, "options": {"num_predict": tokens} | settings, "format": schema}
    own = {
        CHAT: {"messages": chat, "max_tokens": tokens, "response_format": form},
        RESPONSES: {
            "instructions": "Be brief.",
            "input": "Hello",
            "max_output_tokens": tokens,
            "text": {"format": form},
        },
        MESSAGES: {
            "system": "Be brief.",
            "messages": chat[1:],
            "max_tokens": tokens,
            "output_config": {"format": form},
        },
    }
    return own[path] | settings


def text_in(path: str, event: Any) -> str:
    if path == CHAT:
        return event["choices"][0]["delta"].get("content", "")
    if path == RESPONSES:
        return event["delta"] if event["type"] == "response.output_text.delta" else ""
    return event["message"]["content"] if path == OLLAMA else event.get("delta", {}).get("text", "")


def events(server: Server, path: str, body: dict[str, object]) -> Iterator[Any]:
    with contextlib.closing(server.send(path, body | {"stream": True})) as connection:
        response = connection.getresponse()
        assert response.status == 200, response.read()
        yield from (
            json.loads(data) for line in response if (data := line.removeprefix(b"data: "))[:1] == b"{"
        )


@pytest.mark.parametrize("path", PATHS)
def test_each_gives_the_same_reply(server: Server, path: str) -> None:
    expected = said(server.ask(CHAT, request(CHAT, 20, temperature=0)).json())
    assert (
        "".join(text_in(path, event) for event in events(server, path, request(path, 20, temperature=0)))
        == expected
    )


@pytest.mark.parametrize("path", PATHS)
def test_a_reply_under_a_schema_outlives_its_worker(server: Server, governed: Server, path: str) -> None:
    schema = {"type": "array", "items": {"enum": ["tide", "shore", 7]}, "minItems": 5000}
    body = request(path, 4000, schema, temperature=1, seed=3)
    wait_until(
        lambda: governed.ask("/health").json()["status"] == "ok" and all(workers(governed)), "a standby"
    )
    failovers = governed.metric("failovers_total")
    heard = []
    for event in events(governed, path, body):
        heard.append(event)
        if len(heard) == 20:
            for worker in workers(governed):
                os.kill(worker, signal.SIGKILL)
    expected = list(events(server, path, body))
    assert "".join(text_in(path, event) for event in heard) == "".join(
        text_in(path, event) for event in expected
    )
    assert [event.get("type") for event in heard[-3:]] == [event.get("type") for event in expected[-3:]]
    assert path != RESPONSES or [event["sequence_number"] for event in heard] == list(range(len(heard)))
    assert governed.metric("failovers_total") > failovers


@pytest.mark.parametrize("body", [b"{", b"[]", {"messages": 3, "input": 3}])
def test_each_words_its_own_errors(server: Server, governed: Server, body: object) -> None:
    for side in server, governed:
        answers = [side.ask(path, body) for path in (RESPONSES, MESSAGES, OLLAMA)]
        assert [answer.status for answer in answers] == [400] * 3
        openai, anthropic, ollama = (answer.json() for answer in answers)
        assert openai["error"].keys() == {"message", "type", "param", "code"}
        assert (anthropic["type"], anthropic["error"]["type"]) == ("error", "invalid_request_error")
        assert isinstance(ollama["error"], str)


@pytest.mark.parametrize("path", PATHS)
def test_an_unknown_key_is_named_in_a_warning(server: Server, path: str) -> None:
    answer = server.ask(path, request(path, 1) | {"walk": 1, "stream": False})
    assert "'walk'" in answer.json()["longwave"]["warning"]
    assert server.ask(path, request(path, 1) | {"stream": False}).json()["longwave"]["warnings"] == []


def test_no_client_is_told_to_cut_its_history(server: Server) -> None:
    [card] = server.ask("/v1/models").json()["data"]
    shown = server.ask("/api/show", {"model": "any"}).json()["model_info"]
    assert card["context_length"] == card["max_model_len"] == shown["llama.context_length"] > 10**7


def test_text_to_tokens_and_back(server: Server, governed: Server, tiny: Path) -> None:
    text = "The café<|im_end|> 😀"
    tokens = tiny_model.encode(tiny, text)
    for side in server, governed:
        for key in "content", "prompt":
            assert side.ask("/tokenize", {key: text}).json() == {"tokens": tokens, "count": len(tokens)}
        assert side.ask("/tokenizer_info").json() == {"bos_token": "<|endoftext|>", "eos_token": "<|im_end|>"}
        assert side.ask("/detokenize", {"tokens": tokens}).json()["content"] == text
        assert side.ask("/detokenize", {"tokens": [tiny_model.VOCABULARY]}).status == 400


@pytest.mark.parametrize("as_text", [False, True])
def test_an_echo_has_the_log_probabilities_of_the_prompt(server: Server, tiny: Path, as_text: bool) -> None:
    tokens = tiny_model.encode(tiny, prose(8))
    table = tiny_model.log_probabilities(tiny, tokens)
    expected = table[np.arange(len(tokens) - 1), tokens[1:]]
    for new in 0, 1, 1:  # the last would find its prompt in the cache
        response = server.post(
            TEXT, prompt=prose(8) if as_text else tokens, echo=True, logprobs=1, max_tokens=new
        )
        found = response["choices"][0]["logprobs"]
        assert (len(found["tokens"]), found["token_logprobs"][0]) == (len(tokens) + new, None)
        np.testing.assert_allclose(found["token_logprobs"][1 : len(tokens)], expected, atol=0.05)
        best = [max(row.values()) for row in found["top_logprobs"][1:]]
        np.testing.assert_allclose(best, table.max(1)[: len(best)], atol=0.05)


def test_an_echo_agrees_with_the_perplexity_beyond_the_state(engine: Program, story: Path) -> None:
    with serve(engine.command("serve", *SMALL_STATE)) as server:
        response = server.post(TEXT, prompt=story.read_text(), echo=True, logprobs=0, max_tokens=0)
    mean = np.mean(response["choices"][0]["logprobs"]["token_logprobs"][1:])
    expected = engine.json("eval", "ppl", "-f", story, *SMALL_STATE)["perplexity"]
    assert np.exp(-mean) == pytest.approx(expected, rel=1e-5)
