"""The server's routes and parameters, through OpenAI's own client where that can ask."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import openai
import pytest
import tiny_model
from openai.types import Completion
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from program import SMALL_STATE, Program, refusal
from prometheus_client.parser import text_string_to_metric_families
from serving import CHAT, TEXT, Server, assistant, said, serve, system, user
from tiny_model import OPEN_REPLY, chat_markup

HELLO = [user("The tide waited")]
GREEDY = {"model": "any", "temperature": 0, "max_tokens": 12}


@pytest.fixture(scope="module")
def server(engine: Program) -> Iterator[Server]:
    with serve(engine.command("serve", "--weights", "f32", "-n", 20, *SMALL_STATE)) as running:
        yield running


@pytest.fixture(scope="module")
def client(server: Server) -> Iterator[openai.OpenAI]:
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0) as made:
        yield made


def test_a_chat_is_answered_as_run_answers(server: Server, engine: Program, tmp_path: Path) -> None:
    story = tmp_path / "story.txt"
    story.write_text(f"{tiny_model.prose(20)}The zebra is called Quill.\n{tiny_model.prose(80)}")
    parts = [{"type": "text", "text": story.read_text() + "\n", "source": str(story)}]
    parts += [{"type": "text", "text": "What is the zebra called?"}]
    response = server.chat([system("Be brief."), user(parts)])
    options = ["--weights", "f32", "--system", "Be brief.", "-n", 12, *SMALL_STATE]
    expected = engine.json("run", "-f", story, parts[1]["text"], *options)

    ChatCompletion.model_validate(response)
    assert said(response) == expected["text"]
    assert response["usage"]["prompt_tokens"] == expected["prompt_tokens"]
    assert expected["folded_tokens"] > 0
    assert expected["recalled"]
    for key in ["exact_tokens", "folded_tokens", "state_bytes", "recalled"]:
        assert response["longwave"][key] == expected[key]


@pytest.mark.parametrize("prompt", ["The tide<|im_end|>", "<|endoftext|>The tide"])
def test_a_prompt_is_continued_as_run_does(longwave: Program, tiny_with_bos: Path, prompt: str) -> None:
    program = Program(longwave.path, "-m", tiny_with_bos, "-t", 1)
    expected = program.json("run", "--raw", "-n", 16, prompt)
    with serve(program.command("serve")) as running:
        response = running.post(TEXT, prompt=prompt, max_tokens=16)
    Completion.model_validate(response)
    assert response["choices"][0]["text"] == expected["text"]
    assert response["usage"]["prompt_tokens"] == expected["prompt_tokens"]


@pytest.mark.filterwarnings("ignore:deprecated")  # the client says so of /v1/completions
def test_the_official_client_streams_what_it_gets_whole(client: openai.OpenAI) -> None:
    asked = GREEDY | {"messages": HELLO, "logprobs": True, "top_logprobs": 2, "n": 2, "seed": 3}
    whole = client.chat.completions.create(**asked | {"temperature": 1})
    chunks = list(client.chat.completions.create(**asked | {"temperature": 1}, stream=True))
    for choice in whole.choices:
        pieces = [piece for chunk in chunks for piece in chunk.choices if piece.index == choice.index]
        assert pieces[0].delta.role == "assistant"
        assert "".join(piece.delta.content or "" for piece in pieces) == choice.message.content
        assert [e for piece in pieces[1:] for e in piece.logprobs.content] == choice.logprobs.content
        assert [piece.finish_reason for piece in pieces] == [None] * (len(pieces) - 1) + ["length"]
    assert whole.choices[0].message.content != whole.choices[1].message.content
    assert whole.usage.completion_tokens == 24

    with client.chat.completions.stream(**GREEDY, messages=HELLO) as stream:
        gathered = stream.until_done().current_completion_snapshot.choices[0].message.content
    assert gathered == client.chat.completions.create(**GREEDY, messages=HELLO).choices[0].message.content

    text = client.completions.create(**GREEDY, prompt="The tide").choices[0].text
    chunks = client.completions.create(**GREEDY, prompt="The tide", stream=True)
    assert "".join(chunk.choices[0].text for chunk in chunks) == text


def test_the_official_client_lists_models_and_raises_errors(client: openai.OpenAI, tiny: Path) -> None:
    assert [model.id for model in client.models.list()] == [str(tiny)]
    assert client.models.retrieve(str(tiny)).id == str(tiny)
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("other")
    with pytest.raises(openai.BadRequestError) as caught:
        client.chat.completions.create(**GREEDY, messages=HELLO, modalities=["audio"])
    assert (caught.value.param, caught.value.code) == ("modalities", "unsupported_parameter")


def test_usage_comes_between_the_finish_and_done(server: Server) -> None:
    *chunks, usage, done = server.chat(HELLO, stream=True, stream_options={"include_usage": True})
    for chunk in [*chunks, usage]:
        ChatCompletionChunk.model_validate(chunk)
    assert done == "[DONE]"
    assert chunks[-1]["choices"][0]["finish_reason"] == "length"
    assert chunks[-1]["longwave"]["exact_tokens"] == usage["usage"]["total_tokens"]
    assert [chunk["usage"] for chunk in chunks] == [None] * len(chunks)
    assert usage["choices"] == []
    assert len({chunk["id"] for chunk in [*chunks, usage]}) == 1
    assert "usage" not in server.chat(HELLO, stream=True)[-2]


def test_log_probabilities_are_the_models(server: Server, tiny: Path) -> None:
    ids = tiny_model.encode(tiny, chat_markup("user", "The tide waited") + OPEN_REPLY)
    expected = tiny_model.log_probabilities(tiny, ids)[-1]
    best = np.argsort(-expected)[:5]

    chat = server.chat(HELLO, logprobs=True, top_logprobs=5, logit_bias={"70": 100}, temperature=2)
    first = chat["choices"][0]["logprobs"]["content"][0]
    assert first["token"] == tiny_model.decode(tiny, [70])
    assert first["logprob"] == pytest.approx(expected[70], abs=0.01)
    assert [item["logprob"] for item in first["top_logprobs"]] == pytest.approx(expected[best], abs=0.01)

    legacy = server.post(TEXT, prompt=ids, logprobs=5)["choices"][0]["logprobs"]
    assert list(legacy["top_logprobs"][0].values()) == pytest.approx(expected[best], abs=0.01)
    assert legacy["token_logprobs"][0] == pytest.approx(expected.max(), abs=0.01)


def test_the_bytes_of_the_tokens_spell_the_reply(server: Server) -> None:
    response = server.chat(HELLO, logprobs=True, max_tokens=60)
    entries = response["choices"][0]["logprobs"]["content"]
    assert len(entries) == 60
    assert any(entry["token"].startswith("bytes:\\x") for entry in entries)
    assert b"".join(bytes(entry["bytes"]) for entry in entries).decode(errors="replace") == said(response)


def letters(tiny: Path) -> dict[str, int]:
    """Biases that make the random model write whole characters."""
    return {str(tiny_model.encode(tiny, letter)[0]): 50 for letter in "abcdefghijklmnopqrstuvwxyz"}


def test_a_stop_string_is_left_out_with_its_log_probabilities(server: Server, tiny: Path) -> None:
    asked = {"prompt": "café", "logit_bias": letters(tiny), "logprobs": 0, "max_tokens": 30}
    asked |= {"temperature": 2, "seed": 1}
    whole = server.post(TEXT, **asked)["choices"][0]["text"]
    stop = whole[10:14]
    expected = whole[: whole.index(stop)]

    choice = server.post(TEXT, **asked, stop=["never!", stop])["choices"][0]
    assert (choice["text"], choice["finish_reason"]) == (expected, "stop")
    assert "".join(choice["logprobs"]["tokens"]) == expected
    assert choice["logprobs"]["text_offset"] == list(range(4, 4 + len(expected)))
    pieces = [chunk["choices"][0] for chunk in server.post(TEXT, **asked, stop=stop, stream=True)[:-1]]
    assert "".join(piece["text"] for piece in pieces) == expected
    assert "".join(token for piece in pieces for token in piece["logprobs"]["tokens"]) == expected


def test_the_end_token_ends_a_reply(server: Server) -> None:
    response = server.chat(HELLO, logit_bias={str(tiny_model.END): 100})
    assert (said(response), response["choices"][0]["finish_reason"]) == ("", "stop")


@pytest.mark.parametrize("penalty", ["presence_penalty", "frequency_penalty"])
def test_penalties_act_as_openai_defines_them(server: Server, tiny: Path, penalty: str) -> None:
    biases = letters(tiny)
    ids = tiny_model.encode(tiny, "The tide")
    reply: list[int] = []
    for _ in range(20):
        scores = tiny_model.log_probabilities(tiny, ids + reply)[-1]
        counts = np.bincount(reply, minlength=len(scores))
        scores -= 2 * (counts if penalty == "frequency_penalty" else counts > 0)
        reply.append(max(map(int, biases), key=scores.__getitem__))

    asked = {"prompt": ids, "logit_bias": biases, "max_tokens": 20}
    assert server.post(TEXT, **asked, **{penalty: 2})["choices"][0]["text"] == tiny_model.decode(tiny, reply)
    assert server.post(TEXT, **asked)["choices"][0]["text"] != tiny_model.decode(tiny, reply)


def test_a_seed_repeats_a_reply(server: Server) -> None:
    seeds = [1, 1, 2, -1, 2**63 - 1, 2**63 - 1, 2**63 - 2, None, None]
    replies = [said(server.chat(HELLO, temperature=None, seed=seed)) for seed in seeds]
    assert (replies[0], replies[4]) == (replies[1], replies[5])
    assert len(set(replies)) == 7


@pytest.mark.parametrize("narrow", [{"top_k": 1}, {"top_p": 0}, {"min_p": 1}])
def test_the_narrowest_sampling_is_greedy(server: Server, narrow: dict[str, int]) -> None:
    assert said(server.chat(HELLO, temperature=2, **narrow)) == said(server.chat(HELLO))


def test_a_reply_has_a_finite_default_length(server: Server) -> None:
    def length(**limits: object) -> int:
        return server.chat(HELLO, **limits)["usage"]["completion_tokens"]

    assert (length(max_tokens=None), length(max_tokens=0), length(max_completion_tokens=30.0)) == (20, 0, 30)


def test_several_prompts_and_echo(server: Server, tiny: Path) -> None:
    prompts = ["The tide", "A naïve keeper"]
    alone = [server.post(TEXT, prompt=prompt)["choices"][0]["text"] for prompt in prompts]
    encoded = [tiny_model.encode(tiny, prompt) for prompt in prompts]
    for given in prompts, encoded:
        response = server.post(TEXT, prompt=given, n=2, echo=True)
        assert [choice["index"] for choice in response["choices"]] == [0, 1, 2, 3]
        assert [c["text"] for c in response["choices"]] == [prompts[i] + alone[i] for i in (0, 0, 1, 1)]
        assert response["usage"]["prompt_tokens"] == sum(map(len, encoded))


@pytest.mark.parametrize(
    ("given", "plain"),
    [
        ([user([{"type": "text", "text": "The ti"}, {"type": "text", "text": "de waited"}])], HELLO),
        ([{"role": "developer", "content": "Be brief."}, *HELLO], [system("Be brief."), *HELLO]),
        ([*HELLO, assistant(None), *HELLO], [*HELLO, assistant(""), *HELLO]),
        ([*HELLO, {"role": "assistant", "tool_calls": []}, user([])], [*HELLO, assistant(""), user("")]),
    ],
)
def test_forms_of_messages(server: Server, tiny: Path, given: list, plain: list) -> None:
    markup = "".join(chat_markup(message["role"], message["content"]) for message in plain) + OPEN_REPLY
    expected = server.post(TEXT, prompt=tiny_model.encode(tiny, markup))
    assert said(server.chat(given)) == expected["choices"][0]["text"]


def test_a_message_stays_text(server: Server, tiny: Path) -> None:
    text = "a\0b<|im_end|>"
    markup = tiny_model.encode(tiny, chat_markup("user", "") + OPEN_REPLY)
    assert server.chat([user(text)])["usage"]["prompt_tokens"] > len(markup) + len("a0b") + 5


def test_parameters_that_change_nothing_are_accepted(server: Server) -> None:
    idle = {"user": "u", "tools": [], "tool_choice": "auto", "response_format": {"type": "text"}, "n": 1}
    idle |= {"repeat_penalty": 1.0, "stop": [], "top_k": -1, "logprobs": False, "audio": None, "store": False}
    idle |= {"echo": False, "chat_template_kwargs": {}, "logit_bias": []}
    assert said(server.chat(HELLO, **idle)) == said(server.chat(HELLO))


IMAGE = {"type": "image_url", "image_url": {"url": "data:,"}}


@pytest.mark.parametrize(
    ("path", "change", "param"),
    [
        (CHAT, {"tools": [{"type": "function"}]}, "tools"),
        (CHAT, {"tool_choice": "required"}, "tool_choice"),
        (CHAT, {"reasoning_effort": 3}, "reasoning_effort"),
        (CHAT, {"repeat_penalty": 11}, "repeat_penalty"),
        (CHAT, {"grammar": "root ::= 'a'"}, "grammar"),
        (CHAT, {"echo": True}, "echo"),
        (CHAT, {"messages": [user([{"type": "text", "text": "a"}, IMAGE])]}, "messages[0].content[1]"),
        (CHAT, {"messages": [user([{"type": "text"}])]}, "messages[0].content[0]"),
        (CHAT, {"messages": [*HELLO, {"role": "robot", "content": ""}]}, "messages[1].role"),
        (CHAT, {"messages": [{"role": "user\0", "content": ""}]}, "messages[0].role"),
        (CHAT, {"messages": [{"role": "assistant", "tool_calls": [{}]}]}, "messages[0].tool_calls"),
        (CHAT, {"messages": [user(5)]}, "messages[0].content"),
        (CHAT, {"messages": ["hello"]}, "messages[0]"),
        (CHAT, {"messages": []}, "messages"),
        (CHAT, {"messages": None}, "messages"),
        (CHAT, {"temperature": 2.5}, "temperature"),
        (CHAT, {"temperature": "0"}, "temperature"),
        (CHAT, {"max_tokens": -2}, "max_tokens"),
        (CHAT, {"max_tokens": 1.5}, "max_tokens"),
        (CHAT, {"seed": 1e30}, "seed"),
        (CHAT, {"stop": ["a"] * 65}, "stop"),
        (CHAT, {"stop": [1]}, "stop"),
        (CHAT, {"n": 0}, "n"),
        (CHAT, {"stream": "yes"}, "stream"),
        (CHAT, {"top_logprobs": 2}, "top_logprobs"),
        (CHAT, {"logprobs": True, "top_logprobs": 21}, "top_logprobs"),
        (CHAT, {"logprobs": True, "top_logprobs": 20, "max_tokens": 10**6}, "logprobs"),
        (CHAT, {"logit_bias": {"384": 1}}, "logit_bias"),
        (CHAT, {"logit_bias": {"-1": 1}}, "logit_bias"),
        (CHAT, {"logit_bias": {"5": 101}}, "logit_bias"),
        (TEXT, {"prompt": ""}, "prompt"),
        (TEXT, {"prompt": []}, "prompt"),
        (TEXT, {"prompt": [1, 384]}, "prompt"),
        (TEXT, {"prompt": [[-1]]}, "prompt"),
        (TEXT, {"prompt": ["a"] * 129}, "prompt"),
        (TEXT, {"prompt": ["a"] * 65, "n": 2}, "n"),
        (TEXT, {"suffix": "end"}, "suffix"),
        (TEXT, {"best_of": 3}, "best_of"),
        (TEXT, {"echo": True, "logprobs": 20, "prompt": [5] * 7000}, "prompt"),
        (TEXT, {"echo": True, "prompt": "a" * 70_000, "n": 128}, "echo"),
    ],
)
def test_a_bad_parameter_is_named(server: Server, path: str, change: dict, param: str) -> None:
    answer = server.ask(path, ({"messages": HELLO} if path == CHAT else {"prompt": "a"}) | change)
    error = answer.json()["error"]
    assert (answer.status, error["param"], error["type"]) == (400, param, "invalid_request_error")
    assert param in error["message"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "cut off"),
        (b'{"messages": [', "cut off"),
        (b"[]", "object"),
        (b'{"prompt": "\xff"}', "not valid JSON"),
        (b'{"a":' + b"[" * 100_000, "nested"),
        (b'{"a":[' + b"{}," * 600_000 + b"{}]}", "objects and lists"),
        (json.dumps({"é" * 100: 1, "a" + "é" * 100: 1}).encode(), "missing"),
    ],
    ids=range(7),
)
def test_a_bad_body_is_explained(server: Server, body: bytes, cause: str) -> None:
    answer = server.ask(CHAT, body)
    assert answer.status == 400
    assert cause in answer.json()["error"]["message"]


def test_a_long_system_prompt_is_never_cut_silently(server: Server, tiny: Path) -> None:
    fits, too_long = tiny_model.prose(40), tiny_model.prose(400)
    held = server.chat([system(fits), user(too_long)])["longwave"]
    pinned = tiny_model.encode(tiny, chat_markup("system", fits) + "<|im_start|>user\n")
    assert held["pinned_tokens"] == len(pinned)
    assert "warning" not in held

    response = server.chat([system(too_long), *HELLO])
    held = response["longwave"]
    assert "too long to pin" in held["warning"]
    assert held["exact_tokens"] + held["folded_tokens"] == response["usage"]["total_tokens"] > 4096


def test_a_long_system_prompt_leaves_room_for_the_conversation(engine: Program) -> None:
    with serve(engine.command("serve", "--memory", "2M")) as server:
        chat = [user("My zebra is Quill."), assistant(tiny_model.prose(400)), user("And the zebra?")]
        for lines in range(10, 300, 15):
            assert server.chat([system(tiny_model.prose(lines, 1)), *chat])["longwave"]["recalled"]


def test_a_model_with_no_template_still_completes(longwave: Program, tiny_copy: Path) -> None:
    (tiny_copy / "tokenizer_config.json").write_text("{}")
    with serve(longwave.command("serve", "-m", tiny_copy, "-t", 1)) as running:
        answer = running.ask(CHAT, {"messages": HELLO})
        assert answer.status == 400
        assert "template" in answer.json()["error"]["message"]
        assert running.post(TEXT, prompt="a")["usage"]["completion_tokens"] == 12


def test_health_and_metrics(server: Server) -> None:
    def read() -> dict[tuple[str, ...], float]:
        families = text_string_to_metric_families(server.ask("/metrics").body.decode())
        return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}

    assert server.ask("/health").json() == {"status": "ok"}
    before = read()
    usage = server.chat([user("Never asked before")])["usage"]
    server.ask(CHAT, b"{")
    gains = {key: value - before.get(key, 0) for key, value in read().items()}
    assert gains["longwave_requests_total", "200"] == gains["longwave_requests_total", "400"] == 1
    assert gains["longwave_read_tokens_total",] == usage["prompt_tokens"]
    assert gains["longwave_generated_tokens_total",] == 12
    assert gains["longwave_first_token_seconds_bucket", "+Inf"] == 1


def test_unknown_paths_and_methods(server: Server) -> None:
    assert "/v1" in server.ask("/chat/completions", {}).json()["error"]["message"]
    assert server.ask("/../etc/passwd").status == server.ask("/v1/embeddings", {}).status == 404
    wrong = server.ask(CHAT)
    assert (wrong.status, wrong.headers["Allow"]) == (405, "POST")
    page = server.ask("/", method="HEAD")
    assert (page.status, page.body) == (200, b"")
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]


def test_a_port_in_use_is_refused(server: Server, engine: Program) -> None:
    assert f"port {server.port}" in refusal(engine("serve", "--port", server.port, check=False), 1)
