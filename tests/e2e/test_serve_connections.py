"""Connections that are idle, and connections that are closed on one side."""

import contextlib
import json
import select
import socket
from collections.abc import Iterator
from http.client import HTTPResponse

import pytest
from limits import limit
from program import SMALL_STATE, Program
from serving import ENDLESS_REPLY, PATIENCE, TEXT, Answer, Server, serve, wait_until

ASK = {"prompt": "a", "max_tokens": 2000, "temperature": 0}


@pytest.fixture(scope="module", params=[[], ["--workers", 1, "--standby", 0]], ids=["alone", "governed"])
def server(engine: Program, request: pytest.FixtureRequest) -> Iterator[Server]:
    with serve(engine.command("serve", *SMALL_STATE, *request.param)) as running:
        yield running


def connect(server: Server, sent: bytes = b"") -> socket.socket:
    client = socket.create_connection(("127.0.0.1", server.port), PATIENCE)
    client.sendall(sent)
    return client


def send_and_half_close(server: Server, body: object, version: str = "1.1") -> socket.socket:
    data = json.dumps(body).encode()
    head = f"POST {TEXT} HTTP/{version}\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n\r\n"
    client = connect(server, head.encode() + data)
    client.shutdown(socket.SHUT_WR)
    return client


def answer_to(client: socket.socket) -> Answer:
    with client, HTTPResponse(client) as response:
        response.begin()
        return Answer(response.status, response.headers, response.read())


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_a_client_that_half_closes_gets_its_response(server: Server, version: str) -> None:
    wanted = server.ask(TEXT, ASK)
    whole = answer_to(send_and_half_close(server, ASK, version))
    assert (whole.status, whole.json()["choices"]) == (200, wanted.json()["choices"])
    assert set(whole.headers) - {"Connection"} == set(wanted.headers)

    *events, last = answer_to(send_and_half_close(server, ASK | {"stream": True}, version)).events()
    text = "".join(event["choices"][0]["text"] for event in events)
    assert (text, last) == (wanted.json()["choices"][0]["text"], "[DONE]")

    refused = answer_to(send_and_half_close(server, {"prompt": "a " * 500_000, "n": 0}, version))
    assert (refused.status, refused.json()["error"]["param"]) == (400, "n")


@pytest.mark.parametrize("stream", [False, True])
def test_one_that_half_closes_and_leaves_later_frees_its_slot(server: Server, stream: bool) -> None:
    server.wait_for("requests_running", 0)
    with send_and_half_close(server, ENDLESS_REPLY | {"stream": stream}) as client:
        assert client.recv(1) == b"H"  # with nothing left unread, closing sends no reset
        server.wait_for("requests_running", 1)
    server.wait_for("requests_running", 0)


@pytest.mark.parametrize(
    "sent",
    [b"", b"GET /health HTTP/1.1\r\n", f"POST {TEXT} HTTP/1.1\r\nContent-Length: 9\r\n\r\n{{".encode()],
    ids=["nothing", "half the headers", "half the body"],
)
def test_silent_connections_shut_nobody_out(engine: Program, sent: bytes) -> None:
    most = 2 + limit("connections")
    command = engine.command(
        "serve", "--parallel", 1, "--queue", 0, "--idle-timeout", PATIENCE, "--grace", 0, "-q"
    )
    with serve(command) as running, contextlib.ExitStack() as held:
        waiting = held.enter_context(contextlib.closing(running.send(TEXT, ENDLESS_REPLY)))
        running.wait_for("requests_running", 1)
        silent = select.poll()
        for _ in range(2 * most):
            silent.register(held.enter_context(connect(running, sent)), select.POLLIN)
        assert running.post(TEXT, prompt="b")["choices"]
        wait_until(lambda: len(silent.poll(0)) > most, "the oldest to be closed")
        assert len(silent.poll(0)) < most + 10
        assert running.log().count(f"at the limit of {most} connections") == 1
        running.stop()
        assert waiting.getresponse().status == 503
        assert running.log().count("at the limit") == 2
