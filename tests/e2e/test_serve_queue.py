"""Who runs, who waits and who is refused: a short request is served beside any number of long ones."""

import contextlib
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPResponse

import pytest
from failover import reply
from limits import limit, table
from program import SMALL_STATE, Program
from serving import CHAT, ENDLESS_REPLY, TEXT, Server, assistant, receive, said, serve, user, wait_until
from tiny_model import NO_END, prose

SHORT = limit("tokens of a short request")
GOVERNED = pytest.mark.parametrize(
    "governor", [[], ["--workers", 1, "--standby", 0]], ids=["alone", "governed"]
)


@pytest.fixture
def held() -> Iterator[contextlib.ExitStack]:
    with contextlib.ExitStack() as stack:
        yield stack


def start(held: contextlib.ExitStack, server: Server, body: dict[str, object]) -> HTTPResponse:
    """A stream that stays open. Without keep-alive, closing the response closes its connection."""
    connection = server.send(TEXT, body | {"stream": True}, {"Connection": "close"})
    return held.enter_context(connection.getresponse())


def long_prompt(seed: int, tokens: int = 2 * SHORT) -> dict[str, object]:
    return ENDLESS_REPLY | {"prompt": [5 + seed] * tokens}


def await_tokens(response: HTTPResponse, count: int) -> None:
    while count > 0:
        line = response.readline()
        assert line
        count -= line.startswith(b'data: {"id"')


def options(parallel: int, queue: int, *more: object) -> list[object]:
    return ["serve", "--parallel", parallel, "--queue", queue, "--grace", 0, *SMALL_STATE, *more]


@GOVERNED
@pytest.mark.parametrize("tokens", [2 * SHORT, 500_000], ids=["small bodies", "large bodies"])
def test_long_prompts_leave_room_for_short_requests(
    engine: Program, held: contextlib.ExitStack, governor: list, tokens: int
) -> None:
    assert table()["requests under way"].startswith("`--parallel` plus `--queue`")
    with serve(engine.command(*options(2, 3, *governor))) as server:
        statuses = [start(held, server, long_prompt(i, tokens)).status for i in range(8)]
        assert statuses == [200] * 5 + [429] * 3
        for i in range(3):
            assert server.chat([user(f"Short {i}")], max_tokens=100)["usage"]["completion_tokens"] == 100
        server.wait_for("requests_running", 2)
        server.wait_for("requests_waiting", 3)
        held.close()


@GOVERNED
def test_long_replies_leave_room_for_short_requests(
    engine: Program, held: contextlib.ExitStack, governor: list
) -> None:
    """Each looks short at first. Those that found the queue full, and turned out long, make way."""
    with serve(engine.command(*options(1, 1, *governor))) as server:
        hog = start(held, server, ENDLESS_REPLY)
        await_tokens(hog, 1)
        responses = []
        for _ in range(6):
            responses.append(start(held, server, ENDLESS_REPLY | {"max_tokens": 3 * SHORT}))
            await_tokens(responses[-1], 300)
            assert server.chat([user("Short")])["usage"]["completion_tokens"] == 12
        hog.close()
        endings = [response.read().split(b"data: ")[-1] for response in responses]
        assert endings[0] == b"[DONE]\n\n"  # it had a place like any other
        assert {json.loads(last)["error"]["code"] for last in endings if last != endings[0]} == {"queue_full"}


def test_a_follow_up_in_a_long_chat_is_short(engine: Program, held: contextlib.ExitStack) -> None:
    with serve(engine.command(*options(1, 0))) as server:
        messages = [user(prose(600))]
        first = server.chat(messages)
        assert first["usage"]["prompt_tokens"] > SHORT
        start(held, server, ENDLESS_REPLY)
        assert server.chat([*messages, assistant(said(first)), user("And?")])["choices"]
        assert server.ask(CHAT, {"messages": [user(prose(600, 1))]}).status == 429
        held.close()


def test_the_limit_of_a_short_prompt(engine: Program, held: contextlib.ExitStack) -> None:
    with serve(engine.command(*options(1, 0))) as server:
        start(held, server, ENDLESS_REPLY)
        asked = [long_prompt(0, tokens) | {"max_tokens": 0} for tokens in (SHORT + 1, SHORT)]
        assert [server.ask(TEXT, body).status for body in asked] == [429, 200]
        held.close()


def test_long_requests_run_in_their_order_among_short_ones(
    engine: Program, held: contextlib.ExitStack
) -> None:
    with serve(engine.command(*options(1, 8))) as server, ThreadPoolExecutor(4) as threads:
        first = start(held, server, ENDLESS_REPLY)
        second, third = (start(held, server, long_prompt(i) | {"max_tokens": 200}) for i in range(2))
        ending = threads.submit(lambda: [second.read(), third.read()])

        def chatter(seed: int) -> None:
            while not ending.done():
                server.chat([user(f"Short {seed}")])

        chatters = [threads.submit(chatter, seed) for seed in range(3)]
        first.close()
        assert all(body.endswith(b"data: [DONE]\n\n") for body in ending.result())
        assert [each.result() for each in chatters] == [None] * 3
        names = [json.loads(body.split(b"data: ")[1])["id"] for body in ending.result()]
        assert server.log().index(names[0]) < server.log().index(names[1])


@pytest.mark.parametrize(
    ("more", "asked"),
    [
        ([], {"frequency_penalty": 0.01, "stop": ["never said"], "top_k": 5}),
        (["--pool-memory", 1], {"logprobs": True}),
        (["--guide", "on"], {"n": 2, "max_tokens": 4000}),
    ],
    ids=["penalties", "logprobs and no pool", "guide and choices"],
)
def test_a_preempted_reply_is_the_same(
    engine: Program, held: contextlib.ExitStack, more: list, asked: dict
) -> None:
    body = {
        "messages": [user(prose(60))],
        "max_tokens": 8000,
        "temperature": 1,
        "seed": 5,
        "logit_bias": NO_END,
    } | asked
    with serve(engine.command(*options(1, 4, *more))) as server:
        wanted = reply(server, CHAT, body)
        wait_until(lambda: server.metric("requests_running") == 0, "the sequel")
        hog = start(held, server, ENDLESS_REPLY)

        def interrupt() -> None:
            for i in range(3):
                server.chat([user(f"Short {i}")], max_tokens=300 * i)
            hog.close()

        assert reply(server, CHAT, body, at=100, mishap=interrupt) == wanted
        assert server.metric("preemptions_total") > 0


def test_a_preempted_prefill_is_the_same_and_counts_once(engine: Program, held: contextlib.ExitStack) -> None:
    asked = {"messages": [user(prose(250))], "logprobs": True, "temperature": 0, "max_tokens": 4}
    with serve(engine.command(*options(1, 4, "--pool-memory", 1))) as server:
        wanted = server.chat(**asked)
        assert SHORT / 2 < wanted["usage"]["prompt_tokens"] < SHORT
        start(held, server, ENDLESS_REPLY)
        while server.metric("preemptions_total") == 0:
            read = server.metric("read_tokens_total")
            connection = server.send(CHAT, asked)
            wait_until(lambda read=read: server.metric("read_tokens_total") > read + 1, "the prefill")
            server.chat([user("Short")])
            got = receive(connection).json()
            assert (got["choices"], got["usage"]) == (wanted["choices"], wanted["usage"])
        held.close()
