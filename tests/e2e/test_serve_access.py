"""Who may use the server, and how much of it."""

import socket
from collections.abc import Iterator

import pytest
from program import Program
from serving import CHAT, PATIENCE, TEXT, Server, receive, serve, user

ASK = {"messages": [user("a")], "max_tokens": 1}
SITE = "https://chat.example.org"


@pytest.fixture(scope="module")
def plain(engine: Program) -> Iterator[Server]:
    with serve(engine.command("serve", "--body-limit", "100KB")) as running:
        yield running


@pytest.fixture(scope="module")
def opened(engine: Program) -> Iterator[Server]:
    options = ["--allow-origin", f"{SITE}/", "--allow-host", "box.example.org"]
    with serve(engine.command("serve", *options), env={"LONGWAVE_API_KEY": "secret"}) as running:
        yield running


def test_it_listens_on_loopback_only(plain: Server) -> None:
    assert plain.url.startswith("http://127.0.0.1:")


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:1", 200),
        ("LOCALHOST", 200),
        ("[::1]:80", 200),
        ("host.docker.internal:8080", 200),
        ("internal.example.org", 403),
        ("example.org", 403),
        ("localhost.example.org", 403),
        ("127.0.0.1.example.org", 403),
        ("192.0.2.1", 403),
        ("", 403),
    ],
)
def test_the_host_header_is_checked(plain: Server, host: str, status: int) -> None:
    assert [plain.ask(path, headers={"Host": host}).status for path in ("/", "/health")] == [status] * 2
    assert plain.ask(CHAT, ASK, {"Host": host}).status == status


@pytest.mark.parametrize(
    "origin", ["app://obsidian.md", "tauri://localhost", "vscode-webview://1a", "http://localhost:3000"]
)
def test_apps_and_this_machines_pages_get_in(plain: Server, origin: str) -> None:
    for method, status in ("POST", 200), ("OPTIONS", 204):
        answer = plain.ask(CHAT, ASK, {"Origin": origin}, method)
        assert (answer.status, answer.headers["Access-Control-Allow-Origin"]) == (status, origin)


@pytest.mark.parametrize(
    "origin",
    [SITE, "null", "http://localhost.example.org", "http://127.0.0.1.example.org:1", "http://a.internal"],
)
def test_other_origins_are_refused(plain: Server, origin: str) -> None:
    for method in "POST", "OPTIONS":
        answer = plain.ask(CHAT, ASK, {"Origin": origin}, method)
        assert answer.status == 403
        assert "Access-Control-Allow-Origin" not in answer.headers
    assert plain.ask(CHAT, ASK, {"Origin": plain.url}).status == 200


def test_a_host_and_an_origin_can_be_allowed(opened: Server) -> None:
    assert opened.ask("/health", headers={"Host": "box.example.org:80"}).status == 200
    assert opened.ask("/health", headers={"Host": "box.example"}).status == 403
    assert opened.ask("/health", headers={"Origin": f"{SITE}.example.com"}).status == 403

    asked = {"Origin": SITE, "Access-Control-Request-Headers": "authorization"}
    preflight = opened.ask(CHAT, headers=asked, method="OPTIONS")
    assert (preflight.status, preflight.headers["Access-Control-Allow-Headers"]) == (204, "authorization")
    for key in "secret", "wrong":
        answer = opened.ask(CHAT, ASK | {"stream": True}, {"Origin": SITE, "Authorization": f"Bearer {key}"})
        assert answer.headers["Access-Control-Allow-Origin"] == SITE


def test_the_key_is_needed_for_all_but_the_page_and_health(opened: Server) -> None:
    assert opened.ask("/").status == opened.ask("/health").status == 200
    for path, body in (CHAT, ASK), (TEXT, {"prompt": "a"}), ("/v1/models", None), ("/metrics", None):
        for wrong in "", "secret", "Bearer", "Bearer secre", "Bearer secrets", "Bearer SECRET":
            answer = opened.ask(path, body, {"Authorization": wrong} if wrong else {})
            assert (answer.status, answer.json()["error"]["code"]) == (401, "invalid_api_key")
        assert opened.ask(path, body, {"Authorization": "bearer secret"}).status == 200
    assert "secret" not in opened.log()


def test_a_large_body_is_refused(plain: Server) -> None:
    assert plain.ask(TEXT, b'{"prompt":"a"}'.ljust(100_000)).status == 200
    answer = plain.ask(TEXT, b'{"prompt":"a"}'.ljust(100_001))
    assert answer.status == 413
    assert "--body-limit" in answer.json()["error"]["message"]
    assert plain.ask(TEXT, b"", {"Content-Length": str(10**12)}).status == 413


@pytest.mark.parametrize(("spaces", "status"), [(1000, 200), (200_000, 413)])
def test_a_body_may_come_in_chunks(plain: Server, spaces: int, status: int) -> None:
    body = b'{"prompt":"a"}' + b" " * spaces
    chunked = b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in (body[:5], body[5:], b""))
    assert receive(plain.send(TEXT, chunked, {"Transfer-Encoding": "chunked"})).status == status


def test_a_silent_client_is_dropped_but_one_that_waits_is_not(engine: Program) -> None:
    with serve(engine.command("serve", "--idle-timeout", 1, "--grace", 0)) as server:
        waiting = server.send(TEXT, {"prompt": "a", "max_tokens": 2**20, "temperature": 0})
        server.wait_for("requests_running", 1)
        for _ in range(2):
            with socket.create_connection(("127.0.0.1", server.port), PATIENCE) as silent:
                silent.sendall(f"POST {TEXT} HTTP/1.1\r\nContent-Length: 10\r\n\r\n{{".encode())
                assert silent.recv(1) == b""
        server.stop()
        assert receive(waiting).json()["error"]["code"] == "shutting_down"
