#!/usr/bin/env python3
"""Measures the governor: what its clients notice when workers fail, and what it costs when none does."""

import argparse
import itertools
import json
import math
import random
import statistics
import struct
import sys
import threading
import time
from pathlib import Path

from benchlib import models
from benchlib.engine import Longwave, Record
from benchlib.processes import KINDS, afflict
from benchlib.server import NO_END, Server, serving
from benchlib.system import BENCH, BenchError, Command, note, run

CHAT = "/v1/chat/completions"
PROMPT_BYTES = 6000  # more than SmolLM2's state holds exactly
REPLY_TOKENS = 200
LATEST_MISHAP = 150  # in events; corrupting a weight takes a while
REQUESTS = 5
ROUNDS_FOR_START = 10


def request(text: str, seed: int, tokens: int) -> Record:
    messages = [{"role": "user", "content": f"{text}\n\nGo on with the story."}]
    return {"messages": messages, "max_tokens": tokens, "seed": seed, "logit_bias": NO_END}


def gain_of(folder: Path) -> bytes:
    """Of a norm that is stored as bfloat16, as the engine holds it."""
    with (folder / "model.safetensors").open("rb") as file:
        header = json.loads(file.read(struct.unpack("<Q", file.read(8))[0]))
        start, end = header["model.layers.0.post_attention_layernorm.weight"]["data_offsets"]
        file.seek(start, 1)
        return b"".join(b"\0\0" + file.read(2) for _ in range(start, end, 2))


def disturbed(
    server: Server, body: Record, kind: str, gain: bytes, draw: random.Random
) -> tuple[list[Record], float]:
    """The choices of a reply whose worker fails, and the longest wait for one."""
    victim = int(server.metric("worker_pid"))
    mishap = threading.Timer(draw.uniform(0, 0.02), afflict, (kind, victim, gain))
    moment = draw.randrange(LATEST_MISHAP)
    choices, times = [], []
    for index, event in enumerate(server.stream(CHAT, body)):
        choices.append(event["choices"])
        times.append(time.perf_counter())
        if index == moment:
            mishap.start()
    mishap.join()
    return choices, max(later - earlier for earlier, later in itertools.pairwise(times))


def failures(engine: Longwave, model: Command, arguments: argparse.Namespace) -> None:
    gain = gain_of(Path(json.loads(run([engine.program, "pull", *model, "--json"]).output)["path"]))
    text = arguments.text.read_text(encoding="utf-8")
    bodies = [request(text[i * PROMPT_BYTES :][:PROMPT_BYTES], i, REPLY_TOKENS) for i in range(REQUESTS)]
    with serving(engine, model) as server:
        wanted = [[event["choices"] for event in server.stream(CHAT, body)] for body in bodies]

    draw = random.Random(0)
    pauses: dict[str, list[float]] = {kind: [] for kind in KINDS}
    equal = dict.fromkeys(KINDS, 0)
    with serving(engine, [*model, "--workers", 1, "--peer-timeout", arguments.peer_timeout]) as server:
        for trial in range(arguments.count):
            kind, index = KINDS[trial % len(KINDS)], trial % REQUESTS
            choices, pause = disturbed(server, bodies[index], kind, gain, draw)
            if server.metric("failovers_total") != trial + 1:
                raise BenchError(f"mishap {trial + 1}, a {kind}, did not cause just one failover")
            pauses[kind].append(pause)
            equal[kind] += choices == wanted[index]

    print("| mishap | replies | equal | median pause, s | longest, s |\n" + "| --- " * 5 + "|")
    for kind, waits in pauses.items():
        print(
            f"| {kind} | {len(waits)} | {equal[kind]} | {statistics.median(waits):.2f} | {max(waits):.2f} |"
        )
    if sum(equal.values()) < arguments.count:
        raise BenchError("some replies differ")


def seconds_for(server: Server, body: Record) -> float:
    began = time.perf_counter()
    for _ in server.stream(CHAT, body):
        pass
    return time.perf_counter() - began


def processor_seconds(process: int) -> float:
    return time.clock_gettime(~process << 3 | 2)  # the clock of clock_getcpuclockid()


def cost(engine: Longwave, model: Command, arguments: argparse.Namespace) -> None:
    """A process is a little faster or slower for its whole life, so both servers are started many times."""
    extras = []
    own = workers = 0.0
    for start in range(arguments.starts):
        with serving(engine, model) as plain, serving(engine, [*model, "--workers", 1]) as governed:
            sides = [plain, governed]
            for server in sides:
                seconds_for(server, request("Once", 0, arguments.generate))
            processes = governed.process, int(governed.metric("worker_pid"))
            before = [processor_seconds(process) for process in processes]
            ratios = []
            for turn in range(ROUNDS_FOR_START):
                body = request("Once", start * ROUNDS_FOR_START + turn, arguments.generate)
                times = {server: seconds_for(server, body) for server in sides[:: 1 - turn % 2 * 2]}
                ratios.append(times[governed] / times[plain])
            extras.append(statistics.median(ratios) - 1)
            own += processor_seconds(processes[0]) - before[0]
            workers += processor_seconds(processes[1]) - before[1]
    error = statistics.stdev(extras) / math.sqrt(len(extras))
    print(f"A streamed reply takes {statistics.mean(extras):+.2%} more time (standard error {error:.2%}).")
    print(f"The governor uses {own / workers:.2%} as much processor time as its worker.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=BENCH.parent / "build", help="a build of Longwave")
    parser.add_argument("--model", default="135M", choices=models.SHORT_NAMES, help="a size of SmolLM2")
    commands = parser.add_subparsers(required=True)

    failing = commands.add_parser("failures", help="kill, freeze and corrupt workers during streamed replies")
    failing.set_defaults(run=failures)
    failing.add_argument("text", type=Path, help="a novel, which the prompts are taken from")
    failing.add_argument("--count", type=int, default=100)
    failing.add_argument("--peer-timeout", type=float, default=2)

    calm = commands.add_parser("cost", help="a governed server and a plain one, taking turns")
    calm.set_defaults(run=cost)
    calm.add_argument("--starts", type=int, default=16)
    calm.add_argument("--generate", type=int, default=64, help="tokens in each reply")

    arguments = parser.parse_args()
    try:
        arguments.run(Longwave(arguments.build), ["-m", models.SHORT_NAMES[arguments.model]], arguments)
    except (BenchError, OSError) as error:
        note(f"failover.py: {error}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
