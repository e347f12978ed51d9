#!/usr/bin/env python3
"""Measures a model that is split over MPI ranks. Tables go to standard output as Markdown."""

import argparse
import json
import statistics
import sys
from pathlib import Path
from typing import Any

from benchlib import models
from benchlib.engine import Longwave, Record
from benchlib.network import two_hosts
from benchlib.system import BENCH, BenchError, Command, note, run

MPIRUN: Command = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
BLOCK = 128
MOST_IN_ONE_ROUND = 1 << 15  # as in src/cluster/sum.c


def ranks(count: int) -> Command:
    return [*MPIRUN, "-n", count] if count > 1 else []


def result(launcher: Command, arguments: argparse.Namespace, *words: str | int | Path) -> Any:
    model = models.SHORT_NAMES.get(arguments.model, arguments.model)
    program = Longwave(arguments.build).program
    return json.loads(run([*launcher, program, *words, "-m", model, "-t", 1, "--json"]).output)


def bench(launcher: Command, arguments: argparse.Namespace, prompt: int, generate: int) -> Record:
    return dict(result(launcher, arguments, "bench", "-p", prompt, "-n", generate, "-r", 1)[0])


def table(*headings: str) -> None:
    row(*headings)
    row(*["---"] * len(headings))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def agreement(arguments: argparse.Namespace) -> None:
    def perplexities(launcher: Command) -> list[float]:
        words: Command = ["eval", "ppl", "-f", arguments.text, "--weights", "f32"]
        words = [*words, "--tokens", arguments.tokens, "--last", arguments.last, "--attention"]
        return [result(launcher, arguments, *words, kind)["perplexity"] for kind in ("exact", "wave")]

    def compare(label: str, launcher: Command) -> None:
        pairs = zip(perplexities(launcher), alone, strict=True)
        row(label, *(f"{got:.4f} ({got / wanted - 1:+.4%})" for got, wanted in pairs))

    table("ranks", "exact", "wave")
    alone = perplexities([])
    row(1, *(f"{value:.4f}" for value in alone))
    for count in (2, 3, 4):
        compare(str(count), ranks(count))
    with two_hosts(0) as hosts:
        compare("2, over TCP", hosts.launcher(MPIRUN))


def scaling(arguments: argparse.Namespace) -> None:
    """The first rank also has the embedding and the head, so it is the largest."""
    rounds = [
        [bench(ranks(count), arguments, arguments.prompt, arguments.generate) for count in (1, 2)]
        for _ in range(arguments.runs)
    ]
    table("", "1 process", "2 ranks", "ratio", "least and greatest")
    for label, key, unit in [
        ("prompt tokens/s", "prompt_tps", 1),
        ("generated tokens/s", "generate_tps", 1),
        ("peak MB of the largest", "peak_rss_bytes", 1e6),
    ]:
        sides = [f"{statistics.median(pair[side][key] for pair in rounds) / unit:,.1f}" for side in (0, 1)]
        ratios = [two[key] / one[key] for one, two in rounds]
        row(label, *sides, f"{statistics.median(ratios):.2f}", f"{min(ratios):.2f}, {max(ratios):.2f}")


def traffic(layers: int, hidden: int, count: int, rows: int) -> tuple[int, float]:
    """The cost model: a step's waits for the network, each one way; and the bytes that a rank sends.

    Open MPI gathers among 2^k ranks in k waits. The order and its tokens, and the refusals, add as many each.
    """
    hops = (count - 1).bit_length()
    values = rows * hidden
    if count == 2 or (count - 1) * values <= MOST_IN_ONE_ROUND:
        return (2 * layers + 2) * hops, 2 * layers * 4 * values * (count - 1)
    return 2 * layers * (hops + 1) + 2 * hops, 2 * layers * 8 * values * (count - 1) / count


def network(arguments: argparse.Namespace) -> None:
    shape = result([], arguments, "info")
    waits, sent = traffic(shape["layers"], shape["hidden_size"], 2, 1)
    links: dict[float | None, list[Record]] = {delay: [] for delay in [None, 0, *arguments.delays]}
    for _ in range(arguments.runs):
        links[None].append(bench(ranks(2), arguments, 4 * BLOCK, BLOCK))
        for delay in [0, *arguments.delays]:
            with two_hosts(delay / 1e3) as hosts:
                links[delay].append(bench(hosts.launcher(MPIRUN), arguments, 4 * BLOCK, BLOCK))

    table("link", "prompt tokens/s", "generated tokens/s", "ms a token", "predicted")
    times = {
        delay: statistics.median(run["median_token_ms"] for run in runs) for delay, runs in links.items()
    }
    for link, runs in links.items():
        rates = [
            f"{statistics.median(run[key] for run in runs):.1f}" for key in ("prompt_tps", "generate_tps")
        ]
        label = "shared memory" if link is None else f"TCP, {link:g} ms added each way"
        row(label, *rates, f"{times[link]:.1f}", f"{times[0] + waits * link:.1f}" if link else "")

    totals = []
    for generate in (BLOCK, 2 * BLOCK):
        with two_hosts(0) as hosts:
            bench(hosts.launcher(MPIRUN), arguments, 0, generate)
            totals.append(hosts.bytes_sent())
    print(f"\nA rank sends {(totals[1] - totals[0]) // BLOCK:,} bytes a token; predicted: {sent:,.0f}.")


def prediction(arguments: argparse.Namespace) -> None:
    """LLaMA 3.1 70B in Q4_K_M, with a full state of the default size. Sizes are in GB."""
    layers, hidden, heads = 80, 8192, 8
    attention, feed_forward, embedding, head, state = 7.0, 34.1, 0.6, 0.9, 0.9
    links = {"1 Gb/s, 100 µs": (1e9, 100e-6), "10 Gb/s, 30 µs": (1e10, 30e-6), "100 Gb/s, 2 µs": (1e11, 2e-6)}
    table("machines", "GB on the first", *links)
    for count in (1, 2, 4, 8, 16):
        share = (attention + state) / min(count, heads) + feed_forward / count + head
        waits, sent = traffic(layers, hidden, count, 1)
        seconds = [
            share / arguments.bandwidth + waits * delay + 8 * sent / rate for rate, delay in links.values()
        ]
        row(count, f"{share + embedding:.1f}", *(f"{1 / each:.1f}" for each in seconds))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=BENCH.parent / "build", help="a build of Longwave")
    parser.add_argument("--model", default="135M", help="a size of SmolLM2, or whatever -m takes")
    parser.add_argument("--runs", type=int, default=5)
    commands = parser.add_subparsers(required=True)

    same = commands.add_parser(
        "agreement", help="perplexity on several ranks, and in one process; needs root"
    )
    same.set_defaults(run=agreement)
    same.add_argument("text", type=Path)
    same.add_argument("--tokens", type=int, default=5120)
    same.add_argument("--last", type=int, default=4096)

    two = commands.add_parser("scaling", help="two ranks of one thread, and one process of one thread")
    two.set_defaults(run=scaling)
    two.add_argument("--prompt", type=int, default=256)
    two.add_argument("--generate", type=int, default=32)

    apart = commands.add_parser("network", help="two ranks over TCP, against the cost model; needs root")
    apart.set_defaults(run=network)
    apart.add_argument("--delays", type=float, nargs="+", default=[0.25, 1, 2], help="in ms, each way")

    large = commands.add_parser("prediction", help="generated tokens/s of a 70B model, by the cost model")
    large.set_defaults(run=prediction)
    large.add_argument("--bandwidth", type=float, default=50, help="GB/s at which a machine reads weights")

    arguments = parser.parse_args()
    try:
        arguments.run(arguments)
    except (BenchError, OSError) as error:
        note(f"cluster.py: {error}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
