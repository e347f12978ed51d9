#!/usr/bin/env python3
"""Compares Longwave with a native build of llama.cpp, on the same GGUF files and threads.

Tables go to standard output as Markdown, and the commands that are run to standard error.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from benchlib import experiments, models
from benchlib.engine import Longwave
from benchlib.peer import Peer
from benchlib.report import Report
from benchlib.shapes import SHAPES
from benchlib.system import BENCH, USER_CACHE, BenchError, note, python_with, read_into_page_cache, run
from benchlib.workload import Workload

ALL_MODELS = ",".join(models.SHORT_NAMES)
ALL_TYPES = "Q8_0,Q4_0,Q4_K_M"


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def depths(text: str) -> list[int]:
    if not all(item.isdecimal() for item in text.split(",")):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of whole numbers")
    return sorted({int(item) for item in text.split(",")})


def some_of(*choices: str) -> Callable[[str], list[str]]:
    """A parser of lists with commas. Without choices, any names will do."""
    known = {choice.lower(): choice for choice in choices}

    def names(text: str) -> list[str]:
        items = [known.get(item.lower(), item) for item in text.split(",")]
        for item in items:
            if choices and item not in choices:
                raise argparse.ArgumentTypeError(f"{item!r} is none of {', '.join(choices)}")
        return list(dict.fromkeys(items))

    return names


class Options:
    """Adds options to a command, each with its default in its help."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self.parser = parser

    def add(self, name: str, kind: Callable[[str], object], default: object, text: str) -> None:
        if default is not None:
            text += " (default: %(default)s)"
        self.parser.add_argument(name, type=kind, default=default, help=text)

    def files(self, names: str = "135M", types: str = "Q8_0") -> None:
        kinds = f"sizes of SmolLM2, hub names, folders, GGUF files, or for random weights {', '.join(SHAPES)}"
        self.add("--models", some_of(), names, kinds)
        self.add("--types", some_of(*models.TYPES), types, "what models other than GGUF files become")
        self.add("--peer", Path, USER_CACHE / "longwave-peer", "where llama.cpp is, or is to be built")

    def machine(self) -> None:
        self.add("--build", Path, None, "a finished build of Longwave (default: bring build/ up to date)")
        self.add("--threads", count, None, "threads (default: one for each usable core)")
        self.add("--json", Path, None, "save every measurement in this file")

    def timing(self, runs: int, repeats: int = 1, generate: int = 128) -> None:
        self.machine()
        self.add("--runs", count, runs, "runs of each engine, in turns")
        self.add("--repeats", count, repeats, "repeats of each test within a run")
        self.add("--prompt", count, 512, "tokens in a prompt")
        self.add("--generate", count, generate, "tokens to generate")
        self.add("--window", count, None, "Longwave's window (default: its own)")
        self.add("--cells", count, None, "Longwave's cells (default: its own)")

    def flash(self) -> None:
        self.add("--flash", some_of("0", "1"), "0,1", "the peer's flash-attention settings; its best counts")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.set_defaults(runs=1, repeats=1, prompt=512, generate=128, window=None, cells=None)
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> Options:
        return Options(commands.add_parser(name, help=summary, description=summary))

    options = command("speed", "prompts and generation at given depths, against the peer")
    options.files(ALL_MODELS, ALL_TYPES)
    options.timing(runs=3)
    options.flash()
    options.add("--other", Path, None, "another llama-bench, such as a fork's; ratios are over the better")
    options.add("--depths", depths, "0", "tokens read before the tests")
    options.add("--attention", some_of("wave", "exact", "window"), "wave", "all meet the same peer runs")

    options = command("flat", "Longwave's speed far into a text, over its speed at the first depth")
    options.files()
    options.timing(runs=1, repeats=5)
    options.add("--depths", depths, "4096,131072", "tokens read before the tests")

    options = command("jitter", "Longwave's slowest generated token over its median, folds included")
    options.files()
    options.timing(runs=5, generate=1000)

    options = command("threads", "Longwave's speed on twice the threads, over its speed on --threads")
    options.files()
    options.timing(runs=3)

    options = command("startup", "time to the first token after a prompt, and peak memory, against the peer")
    options.files("1.7B", "Q4_K_M")
    options.timing(runs=3)
    options.flash()
    options.add("--context", count, 8192, "the peer's context")

    options = command("load", "Longwave's time to load a cached file, over the time to read it")
    options.files("1.7B", "Q4_K_M")
    options.timing(runs=7)

    options = command("perplexity", "perplexity against the peer's, on the same tokens")
    options.files(types=ALL_TYPES)
    options.machine()
    options.parser.add_argument("text", type=Path, help="a UTF-8 text of at least twice --tokens tokens")
    options.add("--tokens", count, 2048, "tokens to read; the second half is scored")

    command("limits", "the machine's read bandwidth and int8 peak").machine()
    command("prepare", "only build the peer and make the GGUF files").files(ALL_MODELS, ALL_TYPES)

    options = command("chart", "draw speed and memory against depth")
    options.parser.add_argument("results", type=Path, nargs="+", help="JSON files from `speed` and `flat`")
    options.add("--model", str, None, "which model, as the tables name it (default: the first)")
    options.add("--output", Path, "depth.svg", "an .svg or .png file")
    return parser


def run_experiment(setup: experiments.Setup, given: argparse.Namespace) -> None:
    match given.command:
        case "speed":
            for depth in given.depths:
                experiments.speed(setup, depth, given.attention, given.flash, given.other)
        case "flat":
            experiments.flat(setup, given.depths)
        case "jitter":
            experiments.jitter(setup)
        case "threads":
            experiments.threads(setup)
        case "startup":
            experiments.startup(setup, given.context, given.flash)
        case "load":
            experiments.load(setup)
        case "perplexity":
            experiments.perplexity(setup, given.text, given.tokens)


def measure(given: argparse.Namespace) -> None:
    longwave = Longwave(given.build) if given.build else Longwave.built_from_source()
    threads = given.threads or longwave.cores()
    if given.command == "limits":
        experiments.limits(longwave, threads, Report(given.json, given.command, {"threads": threads}))
        return

    peer = Peer(given.peer)
    if given.command in ("speed", "startup", "perplexity"):
        peer.ensure_built()
    files = models.prepare(peer, given.models, given.types)
    work = Workload(threads, given.prompt, given.generate, given.repeats, given.window, given.cells)
    report = Report(given.json, given.command, vars(work))
    for weights in files:
        read_into_page_cache(weights.file)
        run_experiment(experiments.Setup(longwave, peer, weights, work, given.runs, report), given)


def main() -> int:
    given = make_parser().parse_args()
    try:
        if given.command == "chart":
            script = BENCH / "benchlib" / "chart.py"
            run([python_with("matplotlib"), script, given.output, given.model or "", *given.results])
            print(given.output)
        elif given.command == "prepare":
            peer = Peer(given.peer)
            peer.ensure_built()
            for weights in models.prepare(peer, given.models, given.types):
                print(weights.file)
        else:
            measure(given)
    except (BenchError, OSError) as error:
        note(f"compare.py: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
