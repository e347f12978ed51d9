"""Runs `longwave serve` on a free port of loopback, and speaks HTTP to it."""

import contextlib
import http.client
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Only so that a hang fails: no test depends on how fast the machine is.
PATIENCE = 300

CHAT = "/v1/chat/completions"
TEXT = "/v1/completions"

# With the tiny model, it does not end before a test has finished with it.
ENDLESS_REPLY = {"prompt": "a", "max_tokens": 2**20, "temperature": 0}


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)

    def events(self) -> list[Any]:
        """The data of a stream of events: JSON values, and the string [DONE]."""
        blocks = self.body.decode().split("\n\n")
        assert blocks.pop() == ""
        assert all(block.startswith(("data: ", ": ")) and "\n" not in block for block in blocks)
        data = [block.removeprefix("data: ") for block in blocks if block.startswith("data: ")]
        return [item if item == "[DONE]" else json.loads(item) for item in data]


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    log_path: Path
    url: str = ""

    @property
    def port(self) -> int:
        return int(self.url.rpartition(":")[2])

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def send(
        self, path: str, body: object = None, headers: Mapping[str, str] | None = None, method: str = ""
    ) -> http.client.HTTPConnection:
        """Sends a request, and leaves its response to be read. A body that is not bytes goes as JSON."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        connection.request(method or ("GET" if body is None else "POST"), path, data, dict(headers or {}))
        return connection

    def ask(
        self, path: str, body: object = None, headers: Mapping[str, str] | None = None, method: str = ""
    ) -> Answer:
        return receive(self.send(path, body, headers, method))

    def post(self, path: str, **body: object) -> Any:
        """A request that must succeed; by default greedy and short."""
        answer = self.ask(path, {"temperature": 0, "max_tokens": 12} | body)
        assert answer.status == 200, answer.body
        return answer.events() if body.get("stream") else answer.json()

    def chat(self, messages: object, **more: object) -> Any:
        return self.post(CHAT, messages=messages, **more)

    def metric(self, name: str) -> float:
        lines = self.ask("/metrics").body.decode().splitlines()
        return sum(float(line.split()[1]) for line in lines if line.startswith(f"longwave_{name} "))

    def wait_for(self, name: str, value: float) -> None:
        wait_until(lambda: self.metric(name) == value, f"{name} to be {value}")

    def stop(self) -> None:
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.log()


def receive(connection: http.client.HTTPConnection) -> Answer:
    with contextlib.closing(connection):
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


@contextlib.contextmanager
def serve(command: Sequence[object], env: Mapping[str, str] | None = None) -> Iterator[Server]:
    """`command` is the program, `serve` and its options. The server must stop cleanly at the end."""
    with tempfile.NamedTemporaryFile() as log:
        words = [*map(str, command), "--port", "0"]
        process = subprocess.Popen(words, stderr=log, env={**os.environ, **(env or {})})
        server = Server(process, Path(log.name))
        try:
            wait_until(lambda: "serving" in server.log() or process.poll() is not None, "the server")
            address = re.search(r"^serving .* at (http://\S+)$", server.log(), re.MULTILINE)
            assert address, server.log()
            server.url = address[1]
            yield server
            if process.returncode is None:
                server.stop()
        finally:
            process.kill()
            process.wait()


def resident(process: int, key: str = "VmRSS") -> int:
    """In bytes. VmHWM is the peak."""
    return 1024 * int(Path(f"/proc/{process}/status").read_text().partition(f"{key}:")[2].split()[0])


def progress(response: http.client.HTTPResponse) -> Iterator[Any]:
    """The comments at the start of a stream."""
    while (line := response.readline()).startswith(b": progress "):
        assert response.readline() == b"\n"
        yield json.loads(line.removeprefix(b": progress "))


def user(content: object) -> dict[str, object]:
    return {"role": "user", "content": content}


def assistant(content: object) -> dict[str, object]:
    return {"role": "assistant", "content": content}


def system(content: object) -> dict[str, object]:
    return {"role": "system", "content": content}


def said(response: Any) -> Any:
    return response["choices"][0]["message"]["content"]
