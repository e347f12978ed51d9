"""A reverse proxy that puts the server under a prefix, notes what is asked, and can spoil an answer."""

import contextlib
import http.client
import json
import threading
import uuid
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

HOP_HEADERS = {"connection", "transfer-encoding", "date", "server"}

# After so many pieces of text: these last bytes, or with None, silence until the browser leaves.
Cut = tuple[int, bytes | None]


class Proxy(ThreadingHTTPServer):
    request_queue_size = 64  # a connection that finds no room waits for a second

    def __init__(self, target_port: int) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.target_port = target_port
        # The page names its database after its path, so each proxy also gives it an empty one.
        self.prefix = f"/{uuid.uuid4().hex}"
        self.url = f"http://127.0.0.1:{self.server_port}{self.prefix}/"
        self.bodies: list[Any] = []
        self.paths: list[str] = []
        self.left = threading.Event()  # the browser has closed a connection that was held
        # Each of these applies to the next completion alone.
        self.refusal: tuple[int, dict[str, str], bytes] | None = None
        self.cut: Cut | None = None

    def say(self, text: str) -> None:
        """Answers the next completion in the model's place."""
        choice = {"delta": {"content": text}, "finish_reason": "stop"}
        self.refusal = (200, {}, f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode())


class Handler(BaseHTTPRequestHandler):
    server: Proxy

    def do_GET(self) -> None:
        self.forward(None, None)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.path.endswith("/completions"):
            self.forward(body, None)
            return
        self.server.bodies.append(json.loads(body))
        refusal, cut = self.server.refusal, self.server.cut
        self.server.refusal = self.server.cut = None
        if refusal:
            self.begin(*refusal[:2])
            self.wfile.write(refusal[2])
        else:
            self.forward(body, cut)

    def begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            if name.lower() not in HOP_HEADERS:
                self.send_header(name, value)
        self.end_headers()

    def forward(self, body: bytes | None, cut: Cut | None) -> None:
        self.server.paths.append(self.path)
        if not self.path.startswith(f"{self.server.prefix}/"):
            self.send_error(404)
            return
        target = http.client.HTTPConnection("127.0.0.1", self.server.target_port)
        with contextlib.closing(target), contextlib.suppress(ConnectionError):
            target.request(self.command, self.path.removeprefix(self.server.prefix), body, dict(self.headers))
            with target.getresponse() as response:
                self.begin(response.status, dict(response.headers))
                pieces = 0
                for line in response:
                    if cut and pieces == cut[0]:
                        self.break_off(cut[1])
                        return
                    pieces += is_text(line)
                    self.wfile.write(line)

    def break_off(self, last: bytes | None) -> None:
        self.wfile.write(b"\n" + (last or b""))
        if last is None:
            with contextlib.suppress(ConnectionError):
                self.rfile.read(1)
            self.server.left.set()

    def log_message(self, *_: object) -> None:
        pass


def is_text(line: bytes) -> bool:
    choices = json.loads(line[6:]).get("choices") if line.startswith(b"data: {") else None
    return bool(choices and choices[0]["delta"].get("content"))


@contextlib.contextmanager
def running_proxy(target_port: int) -> Iterator[Proxy]:
    with Proxy(target_port) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
