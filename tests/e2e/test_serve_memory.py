"""Large bodies: the memory that they take, and that the work on them can be ended."""

import contextlib
import json
import signal
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from benchlib.processes import descendants
from limits import limit
from program import SMALL_STATE, Program
from serving import (
    CHAT,
    ENDLESS_REPLY,
    PATIENCE,
    TEXT,
    Server,
    assistant,
    progress,
    resident,
    serve,
    system,
    user,
    wait_until,
)
from tiny_model import prose

MEASURED = pytest.mark.unsanitized("their own memory swamps the measurement")
SIZE = 12_000_000
BOOK = (prose(1000) * 1000)[:SIZE]
PAGES = [BOOK[start : start + 20_000] for start in range(0, SIZE, 20_000)]

# What the templates of real models do with a message, all at once.
RESTLESS = """
{%- macro content_of(message) %}{{ message.content }}{% endmacro %}
{%- for message in messages %}
{%- set content = '<|im_start|>' + message.role + '\n' + content_of(message) | trim + '<|im_end|>' %}
{%- set content = ' ' ~ content if loop.first else content %}
{{- content + '\n' }}
{%- endfor %}"""

TEXTS: dict[str, Callable[[], dict[str, object]]] = {
    "message": lambda: {"messages": [user(BOOK)]},
    "system": lambda: {"messages": [system(BOOK), user("Who?")]},
    "parts": lambda: {"messages": [user([{"type": "text", "text": page, "source": "a"} for page in PAGES])]},
    "messages": lambda: {"messages": [(user, assistant)[i % 2](page) for i, page in enumerate(PAGES)]},
    "prompt": lambda: {"prompt": BOOK},
}
SWELLING: dict[str, Callable[[], dict[str, object]]] = {
    "ids": lambda: {"prompt": [7] * 1_000_000},
    "a token for each byte": lambda: {"messages": [user("~" * 8_000_000)]},
    "short messages": lambda: {"messages": [user("a"), assistant("b")] * 20_000},
    "members": lambda: {"prompt": "a" * 1_000_000, "metadata": dict.fromkeys(map(str, range(300_000)), "")},
}


def route(body: dict[str, object]) -> str:
    return CHAT if "messages" in body else TEXT


@contextlib.contextmanager
def warm(engine: Program, *options: object, read: str = "all") -> Iterator[Server]:
    """Reading everything, it is still at work on a large body while that is measured."""
    with serve(engine.command("serve", "--pool-memory", 1, "--read", read, *SMALL_STATE, *options)) as server:
        server.chat([user(prose(50))])
        yield server


def growth_of_a_read(server: Server, body: dict[str, object]) -> tuple[float, list[int]]:
    """What is charged while the body is read, and how much each process has grown at its peak."""
    processes = [server.process.pid, *descendants(server.process.pid)]
    before = {process: resident(process) for process in processes}
    read = server.metric("read_tokens_total")
    connection = server.send(route(body), body | {"stream": True})
    with contextlib.closing(connection), connection.getresponse() as response:
        assert any(counts["phase"] == "reading" for counts in progress(response))
        charged = server.metric("request_memory_bytes")
        assert resident(processes[0]) - before[processes[0]] < charged + SIZE / 2  # and a state
    server.wait_for("request_memory_bytes", 0)
    wait_until(lambda: server.metric("read_tokens_total") > read, "the figures")
    wait_until(
        lambda: all(resident(one) - before[one] < SIZE / 3 for one in processes), "the memory's return"
    )
    return charged, [resident(process, "VmHWM") - before[process] for process in processes]


@MEASURED
@pytest.mark.parametrize("shape", TEXTS)
def test_text_takes_four_times_its_size_and_gives_it_back(engine: Program, shape: str) -> None:
    with warm(engine, "--request-memory", 5 * SIZE) as server:
        charged, (peak,) = growth_of_a_read(server, TEXTS[shape]())
    assert SIZE < charged < peak < 4 * SIZE


@MEASURED
def test_skimming_takes_no_more(engine: Program) -> None:
    with warm(engine, "--request-memory", 5 * SIZE, read="skim") as server:
        before = resident(server.process.pid)
        assert server.chat([user(BOOK)])["longwave"]["skimmed_tokens"] > SIZE / 10
        assert resident(server.process.pid, "VmHWM") - before < 4 * SIZE
        wait_until(lambda: resident(server.process.pid) - before < SIZE / 3, "the memory's return")


@MEASURED
def test_a_template_makes_no_copies(longwave: Program, tiny_with_bos: Path, tmp_path: Path) -> None:
    (tmp_path / "restless.jinja").write_text(RESTLESS)
    engine = Program(longwave.path, "-m", tiny_with_bos, "-t", 1)
    with warm(engine, "--chat-template", tmp_path / "restless.jinja") as server:
        assert growth_of_a_read(server, TEXTS["message"]())[1][0] < 4 * SIZE


@MEASURED
def test_a_governor_holds_only_the_body(engine: Program) -> None:
    with warm(engine, "--workers", 1, "--standby", 0, "--peer-timeout", 2) as server:
        _, (governor, worker) = growth_of_a_read(server, TEXTS["message"]())
    assert (governor < 1.5 * SIZE, worker < 4 * SIZE) == (True, True)


@MEASURED
@pytest.mark.parametrize("shape", SWELLING)
def test_what_swells_is_charged_in_full(engine: Program, shape: str) -> None:
    """A limit of what it really took does not let it in, and is kept."""
    body = SWELLING[shape]()
    with warm(engine) as server:
        _, (peak,) = growth_of_a_read(server, body)
    assert peak > 5 * len(json.dumps(body))
    with warm(engine, "--request-memory", peak) as server:
        before = resident(server.process.pid)
        answer = server.ask(route(body), body)
        assert (answer.status, "--request-memory" in answer.json()["error"]["message"]) == (413, True)
        assert resident(server.process.pid, "VmHWM") - before < peak
        assert server.metric("request_memory_bytes") == 0


def test_large_bodies_leave_room_for_small_ones(engine: Program) -> None:
    def fill(size: int) -> None:
        while True:
            connection = server.send(TEXT, ENDLESS_REPLY | {"user": "a" * size, "stream": True})
            response = held.enter_context(held.enter_context(contextlib.closing(connection)).getresponse())
            if response.status != 200:
                assert (response.status, json.load(response)["error"]["code"]) == (429, "queue_full")
                assert server.metric("requests_waiting") < 50
                return

    def status_of(size: int) -> int:
        return server.ask(TEXT, {"prompt": "b", "max_tokens": 1, "user": "a" * size}).status

    options = ["--request-memory", "40M", "--parallel", 1, "--queue", 64]
    with serve(engine.command("serve", *options, *SMALL_STATE)) as server:
        with contextlib.ExitStack() as held:
            fill(1_100_000)
            assert status_of(1_000_000) == 200
            fill(1_000_000)
            fill(200_000)
            assert status_of(60_000) == 200
            assert (
                30 << 20
                < server.metric("request_memory_bytes")
                <= server.metric("request_memory_limit_bytes")
            )
        server.wait_for("request_memory_bytes", 0)
        assert status_of(8_000_000) == 200


def test_a_body_that_is_only_announced_takes_nothing(engine: Program) -> None:
    with serve(engine.command("serve", "--request-memory", "10M")) as server:
        with contextlib.closing(server.send(TEXT, b"{", {"Content-Length": "2000000"})):
            wait_until(lambda: server.metric("request_memory_bytes") > 0, "the first byte")
            assert server.ask(TEXT, b'{"prompt":"a","max_tokens":1}'.ljust(2_000_000)).status == 200
        server.wait_for("request_memory_bytes", 0)
        assert server.ask(TEXT, b"", {"Content-Length": "3000000", "Expect": "100-continue"}).status == 413


def test_the_default_grows_with_the_largest_body(engine: Program) -> None:
    usual = limit("memory for the text and tokens of all requests")
    for options, wanted in ([], usual), (["--body-limit", "1G"], 20 << 30), (["--body-limit", "1M"], 1 << 30):
        with serve(engine.command("serve", *options)) as server:
            assert server.metric("request_memory_limit_bytes") == wanted


@pytest.mark.parametrize("ending", ["client", "signal"])
def test_encoding_tells_of_progress_and_can_be_ended(engine: Program, ending: str) -> None:
    with serve(engine.command("serve", "--grace", PATIENCE)) as server:
        connection = server.send(TEXT, {"prompt": BOOK * 5, "stream": True})
        with contextlib.closing(connection), connection.getresponse() as response:
            first = next(progress(response))
            assert (first["phase"], first["prompt_tokens"] > 0) == ("queued", True)
            if ending == "signal":
                server.process.send_signal(signal.SIGINT)
                assert b'"shutting_down"' in response.read()
                assert server.process.wait(PATIENCE) == 0
        wait_until(lambda: f"refused {503 if ending == 'signal' else 499}" in server.log(), "its end")


@pytest.mark.parametrize("ending", ["client", "signal"])
def test_rendering_can_be_ended(engine: Program, tmp_path: Path, ending: str) -> None:
    """Left alone, it would run out of steps and be refused with 400."""
    loops = "{% set all = range(99999) %}{% for _ in all %}{% for _ in all %}{% endfor %}{% endfor %}"
    (tmp_path / "slow.jinja").write_text(
        "{% if messages[0].content | length > 9999 %}" + loops + "{% endif %}a"
    )
    with serve(
        engine.command("serve", "--chat-template", tmp_path / "slow.jinja", "--grace", PATIENCE)
    ) as server:
        with contextlib.closing(server.send(CHAT, {"messages": [user(BOOK * 2)]})) as connection:
            wait_until(lambda: server.metric("request_memory_bytes") > 8 * SIZE, "the body")
            if ending == "signal":
                server.stop()
                assert connection.getresponse().status == 503
        wait_until(lambda: f"refused {503 if ending == 'signal' else 499}" in server.log(), "its end")


@pytest.mark.parametrize("governor", [[], ["--workers", 1, "--standby", 0]], ids=["alone", "governed"])
def test_a_large_stream_that_is_invalid_gets_its_status(
    engine: Program, tmp_path: Path, governor: list
) -> None:
    (tmp_path / "picky.jinja").write_text("{{ messages[0].content }}{{ raise_exception('no') }}")
    text = BOOK[:2_000_000]
    bodies = [{"prompt": text, "n": 0}, {"prompt": [text, ""]}, {"messages": [user(text)]}]
    with serve(engine.command("serve", "--chat-template", tmp_path / "picky.jinja", *governor)) as server:
        assert [server.ask(route(body), body | {"stream": True}).status for body in bodies] == [400] * 3
