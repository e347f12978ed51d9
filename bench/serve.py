#!/usr/bin/env python3
"""Measures the server as its clients see it. Tables go to standard output as Markdown."""

import argparse
import itertools
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchlib import models
from benchlib.engine import Longwave, Record
from benchlib.peer import Peer
from benchlib.server import NO_END, Server, serving
from benchlib.system import BENCH, USER_CACHE, BenchError, Command, note

PROMPT_TOKENS = 8
TURN_BYTES = 4000
FRESH_IDS = itertools.count(1000)  # so that no prompt is in the pool


def total_rate(server: Server, clients: int, generate: int) -> float:
    """Tokens generated a second, from the first request to the last response."""
    prompts = [list(itertools.islice(FRESH_IDS, PROMPT_TOKENS)) for _ in range(clients)]
    settings = {"max_tokens": generate, "logit_bias": NO_END, "seed": 1}
    began = time.perf_counter()
    with ThreadPoolExecutor(clients) as threads:
        responses = list(
            threads.map(lambda p: server.post("/v1/completions", {"prompt": p, **settings}), prompts)
        )
    tokens = sum(int(response["usage"]["completion_tokens"]) for response in responses)
    return tokens / (time.perf_counter() - began)


def summary(rates: list[float]) -> str:
    median = statistics.median(rates)
    return f"{median:.1f} ({(max(rates) - min(rates)) / median:.0%})"


def batch(engine: Longwave, arguments: argparse.Namespace) -> None:
    peer = Peer(arguments.peer)
    peer.ensure_built()
    file = models.prepare(peer, [arguments.model], [arguments.type])[0].file
    threads = arguments.threads or engine.cores()
    ours: dict[int, list[float]] = {1: [], arguments.clients: []}
    theirs: dict[tuple[int, str], list[float]] = {(n, flash): [] for n in ours for flash in ("on", "off")}
    with serving(engine, ["-m", file, "-t", threads, "--parallel", arguments.clients]) as server:
        for _, clients in itertools.product(range(arguments.runs), ours):
            ours[clients].append(total_rate(server, clients, arguments.generate))
            for flash in "on", "off":
                rate = peer.batched(file, threads, clients, PROMPT_TOKENS, arguments.generate, flash)
                theirs[clients, flash].append(rate)

    print("| clients | tokens/s in all | over one client | llama.cpp | ratio |\n" + "| --- " * 5 + "|")
    for clients, rates in ours.items():
        best = max(theirs[clients, "on"], theirs[clients, "off"], key=statistics.median)
        rate, alone, other = (statistics.median(each) for each in (rates, ours[1], best))
        print(f"| {clients} | {summary(rates)} | {rate / alone:.2f} | {summary(best)} | {rate / other:.2f} |")


def say(server: Server, messages: list[Record], text: str) -> Record:
    asked = {"messages": [*messages, {"role": "user", "content": text}], "temperature": 0, "max_tokens": 24}
    return server.post("/v1/chat/completions", asked | {"logprobs": True})


def keep(messages: list[Record], text: str, response: Record) -> None:
    messages += [{"role": "user", "content": text}, response["choices"][0]["message"]]


def row(label: str, response: Record) -> Record:
    prompt, held = response["usage"]["prompt_tokens"], response["longwave"]
    cells = [label, f"{prompt:,}", f"{prompt - held['reused_tokens']:,}", f"{held['recalled_tokens']:,}"]
    print("| " + " | ".join([*cells, f"{response['seconds']:.1f}"]) + " |", flush=True)
    return response


def chat(engine: Longwave, arguments: argparse.Namespace) -> None:
    text = arguments.text.read_text(encoding="utf-8")
    messages: list[Record] = []
    model: Command = ["-m", models.SHORT_NAMES.get(arguments.model, arguments.model)]
    model = [*model, "-t", arguments.threads or engine.cores(), "--window", 256, "--cells", 768]
    first, second, edited = (
        "Who is the story about?",
        "Where does the family live?",
        "Who is the eldest sister?",
    )

    print("| request | prompt tokens | read | recalled | seconds |\n" + "| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        with serving(engine, [*model, "--pool-folder", folder]) as server:
            for start in range(0, len(text), TURN_BYTES):
                part = f"{text[start : start + TURN_BYTES]}\n\nSum that up in one line."
                response = say(server, messages, part)
                keep(messages, part, response)
                if response["usage"]["total_tokens"] >= arguments.tokens:
                    break
            row("a follow-up", say(server, messages, first))
            keep(messages, first, row("a retry", say(server, messages, first)))
            say(server, messages, second)
            keep(messages, edited, row("an edit of the last message", say(server, messages, edited)))
        with serving(engine, [*model, "--pool-folder", folder]) as server:
            reused = row("a follow-up after a restart", say(server, messages, second))
    with serving(engine, model) as server:
        afresh = row("the same with an empty pool", say(server, messages, second))
    if reused["choices"] != afresh["choices"]:
        raise BenchError("the last two replies differ")
    print("\nThe last two replies have the same tokens and log probabilities.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=BENCH.parent / "build", help="a build of Longwave")
    parser.add_argument("--threads", type=int, help="default: one for each usable core")
    commands = parser.add_subparsers(required=True)

    several = commands.add_parser(
        "batch", help="the speed of several clients together, and of llama.cpp's batch"
    )
    several.set_defaults(run=batch)
    several.add_argument("--model", default="360M", choices=models.SHORT_NAMES, help="a size of SmolLM2")
    several.add_argument("--type", default="Q8_0", choices=models.TYPES)
    several.add_argument("--clients", type=int, default=8)
    several.add_argument("--generate", type=int, default=128, help="tokens in each reply")
    several.add_argument("--runs", type=int, default=3)
    several.add_argument("--peer", type=Path, default=USER_CACHE / "longwave-peer", help="where llama.cpp is")

    long = commands.add_parser("chat", help="what each kind of request reads, far into a chat")
    long.set_defaults(run=chat)
    long.add_argument("text", type=Path, help="a novel, which is sent in parts")
    long.add_argument("--model", default="135M", help="a size of SmolLM2, or whatever -m takes")
    long.add_argument("--tokens", type=int, default=50_000)

    arguments = parser.parse_args()
    try:
        arguments.run(Longwave(arguments.build), arguments)
    except (BenchError, OSError) as error:
        note(f"serve.py: {error}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
