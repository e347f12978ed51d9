#!/usr/bin/env python3
"""Measures the server's memory for large bodies: its peak, and what stays once their clients have left."""

import argparse
import http.client
import json
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import urlsplit

from benchlib import models
from benchlib.engine import Longwave, Record
from benchlib.processes import descendants
from benchlib.server import Server, serving
from benchlib.system import BENCH, BenchError, Command, note

# So that states do not pass for bodies.
SMALL_STATES: Command = ["--window", 128, "--cells", 128, "--pool-memory", 1]
PIECE = 4000


def chat(*contents: object) -> Record:
    roles = ("user", "assistant")
    return {"messages": [{"role": roles[i % 2], "content": text} for i, text in enumerate(contents)]}


def pieces(text: str) -> list[str]:
    return [text[start : start + PIECE] for start in range(0, len(text), PIECE)]


SHAPES: dict[str, Callable[[str], Record]] = {
    "message": chat,
    "parts": lambda text: chat([{"type": "text", "text": piece} for piece in pieces(text)]),
    "messages": lambda text: chat(*pieces(text)),
    "prompt": lambda text: {"prompt": text},
    "digits": lambda text: chat("0123456789" * (len(text) // 10)),  # a token for each byte
    "ids": lambda text: {"prompt": [12345] * min(len(text) // 7, 8_000_000)},
}


def resident(process: int, key: str) -> int:
    return 1024 * int(Path(f"/proc/{process}/status").read_text().partition(f"{key}:")[2].split()[0])


def await_metric(server: Server, name: str, is_reached: Callable[[float], bool]) -> None:
    while not is_reached(server.metric(name)):
        time.sleep(0.1)


def measure(server: Server, request: Record, clients: int) -> tuple[int, list[tuple[int, int]]]:
    """The body's size, and for each process how much it grew at its peak and in the end."""
    path = "/v1/chat/completions" if "messages" in request else "/v1/completions"
    body = json.dumps(request | {"stream": True}).encode()
    server.post("/v1/completions", {"prompt": "Warm up. " * 100, "max_tokens": 1})
    await_metric(server, "read_tokens_total", lambda count: count > 0)
    read = server.metric("read_tokens_total")
    processes = [server.process, *descendants(server.process)]
    before = [resident(process, "VmRSS") for process in processes]
    for process in processes:
        Path(f"/proc/{process}/clear_refs").write_text("5")  # forgets the peak of loading

    with ExitStack() as stack:
        address = urlsplit(server.url).netloc
        connections = [
            stack.enter_context(closing(http.client.HTTPConnection(address))) for _ in range(clients)
        ]
        for connection in connections:
            connection.request("POST", path, body)
        responses = [stack.enter_context(connection.getresponse()) for connection in connections]
        if any(response.status != 200 for response in responses):
            raise BenchError("a request was refused")
        await_metric(server, "requests_running", lambda count: count == clients)
        await_metric(server, "read_tokens_total", lambda count: count > read)
    await_metric(server, "requests_running", lambda count: count == 0)
    time.sleep(1)  # for a governor's worker to follow
    grown = [
        (resident(process, "VmHWM") - start, resident(process, "VmRSS") - start)
        for process, start in zip(processes, before, strict=True)
    ]
    return len(body), grown


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a novel, which is repeated")
    parser.add_argument("--build", type=Path, default=BENCH.parent / "build", help="a build of Longwave")
    parser.add_argument("--model", default="135M", help="a size of SmolLM2, or whatever -m takes")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--clients", type=int, default=1)
    parser.add_argument("--mebibytes", type=int, default=56, help="of text in each body")
    parser.add_argument("--governor", action="store_true", help="through a governor with one worker")
    arguments = parser.parse_args()

    options: Command = [
        "-m",
        models.SHORT_NAMES.get(arguments.model, arguments.model),
        "-t",
        1,
        *SMALL_STATES,
    ]
    options = [*options, "--workers", 1, "--standby", 0] if arguments.governor else options
    names = ["governor", "worker"] if arguments.governor else ["server"]
    print("| body | process | peak, MB | over the bodies | MB that stay |\n" + "| --- " * 5 + "|")
    try:
        novel = arguments.text.read_text(encoding="utf-8")
        length = arguments.mebibytes << 20
        text = (novel * (1 + length // len(novel)))[:length]
        for shape in arguments.shapes:
            with serving(Longwave(arguments.build), options) as server:
                size, grown = measure(server, SHAPES[shape](text), arguments.clients)
            for name, (peak, stays) in zip(names, grown, strict=True):
                ratio = peak / (size * arguments.clients)
                print(
                    f"| {shape} | {name} | {peak / 1e6:,.0f} | {ratio:.1f} | {stays / 1e6:,.0f} |", flush=True
                )
    except (BenchError, OSError) as error:
        note(f"bodies.py: {error}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
