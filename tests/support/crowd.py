"""A seeded crowd of clients: some chat, some leave half-way, and some send nonsense."""

import collections
import http.client
import json
import random
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from serving import CHAT, TEXT, Server, assistant, receive, resident, said, system, user
from tiny_model import prose


@dataclass
class Tally:
    first_resident: float
    most_resident: float = 0
    most_pool_bytes: float = 0
    state_bytes: int = 0
    outcomes: collections.Counter[str] = field(default_factory=collections.Counter)


def damage(draw: random.Random, body: bytes) -> bytes:
    at = draw.randrange(len(body))
    return draw.choice([body[:at], body[:at] + b"\xff" + body[at:], b"[" * 1000, b'{"messages": 7}'])


class Client:
    def __init__(self, server: Server, tally: Tally, seed: int, lines: int, tokens: int) -> None:
        self.server, self.tally, self.lines, self.tokens = server, tally, lines, tokens
        self.draw = random.Random(seed)
        self.messages: list[dict[str, object]] = []

    def compose(self) -> dict[str, object]:
        draw = self.draw
        if len(self.messages) > 6 or draw.random() < 0.2:
            self.messages = [system(prose(1, draw.randrange(2)))] * draw.randrange(2)
        text = prose(draw.choice([1, 1, 1, self.lines]), draw.randrange(20))
        settings = {"max_tokens": draw.choice([0, 2, 2, self.tokens]), "seed": draw.randrange(9)}
        return settings | {"messages": [*self.messages, user(text)], "logprobs": draw.random() < 0.2}

    def leave(self, request: dict[str, object]) -> None:
        if self.draw.random() < 0.3:
            with socket.create_connection(("127.0.0.1", self.server.port)) as half:
                half.sendall(f"POST {TEXT} HTTP/1.1\r\nContent-Length: 99\r\n\r\n{{".encode())
            return
        endless = request | {"max_tokens": 10_000, "stream": self.draw.random() < 0.5}
        connection: http.client.HTTPConnection = self.server.send(CHAT, endless)
        time.sleep(self.draw.random() / 50)
        connection.close()

    def act(self) -> str:
        request = self.compose()
        kind = self.draw.choice(["whole", "whole", "streamed", "left", "malformed"])
        if kind == "left":
            self.leave(request)
            return kind
        body = json.dumps(request | {"stream": kind == "streamed"}).encode()
        answer = receive(self.server.send(CHAT, damage(self.draw, body) if kind == "malformed" else body))
        if answer.status == 429:
            time.sleep(0.02)
            return "refused"
        assert answer.status == (400 if kind == "malformed" else 200), answer.body
        if kind == "streamed":
            assert answer.events()[-1] == "[DONE]"
        elif kind == "whole":
            self.messages = [*request["messages"], assistant(said(answer.json()))]
            self.tally.state_bytes = max(self.tally.state_bytes, answer.json()["longwave"]["state_bytes"])
        return kind if kind == "malformed" else "answered"


def visit(server: Server, requests: int, clients: int, lines: int, tokens: int = 100) -> Tally:
    """`lines` and `tokens` are the lengths of the longest message and reply."""
    tally = Tally(server.metric("resident_bytes"))
    lock = threading.Lock()

    def run(seed: int) -> None:
        client = Client(server, tally, seed, lines, tokens)
        for turn in range(requests // clients):
            outcome = client.act()
            pool_bytes = server.metric("pool_memory_bytes") if turn % 8 == 0 else 0
            with lock:
                tally.outcomes[outcome] += 1
                tally.most_pool_bytes = max(tally.most_pool_bytes, pool_bytes)

    with ThreadPoolExecutor(clients) as threads:
        list(threads.map(run, range(clients)))
    tally.most_resident = resident(server.process.pid, "VmHWM")
    return tally
