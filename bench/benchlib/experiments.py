"""The measurements. Each adds its rows to a report."""

import itertools
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from .engine import Longwave, Record
from .models import Weights
from .peer import Peer, Rival, Rounds, rivals, scored_tokens
from .report import Figure, Report
from .system import BenchError, Outcome, run
from .workload import Speed, Workload

# How the peer can load a file. Mapping may start sooner; reading keeps no second copy of repacked weights.
LOAD_MODES = ("mmap", "none")
RATES = ("prompt_tps", "generate_tps")
CHARACTERS_PER_TOKEN = 16  # more than any text has


@dataclass(frozen=True)
class Setup:
    longwave: Longwave
    peer: Peer
    weights: Weights
    work: Workload
    runs: int
    report: Report

    def add(self, record: Mapping[str, object], cells: Mapping[str, str]) -> None:
        label = self.weights.label
        self.report.add({"model": label, "file": self.weights.file.name, **record}, {"model": label, **cells})


def _figure(runs: Sequence[Record], key: str) -> Figure:
    return Figure.of([run[key] for run in runs])


def _summary(runs: Sequence[Record]) -> Record:
    """Of several runs of `longwave bench` at one depth."""
    figures = {key: _figure(runs, key) for key in ("prompt_tps", "generate_tps")}
    sizes = ("rss_bytes", "peak_rss_bytes", "state_bytes", "weight_bytes")
    return {**figures, **{key: max(run[key] for run in runs) for key in sizes}, "kernels": runs[0]["kernels"]}


def limits(longwave: Longwave, threads: int, report: Report) -> None:
    found = longwave.limits(threads)
    peak = found["int8_ops_per_second"]
    cells = {
        "read, GB/s": f"{found['read_bytes_per_second'] / 1e9:.1f}",
        "by": "{read_set}, {read_streams} streams a thread, prefetch {read_prefetch_bytes}".format_map(found),
        "int8, GOP/s": f"{peak / 1e9:.0f} ({found['int8_set']})" if peak else "no int8 instructions",
    }
    report.add(found, cells)


def _best_settings(setup: Setup, depth: int, rivals: Sequence[Rival]) -> list[Rival]:
    """Each peer's best for prompts and for generation, by a trial at depth 0.

    That says nothing of flash attention far into a text, so there both of its settings go on.
    """
    groups: dict[object, dict[Rival, Speed]] = {}
    for rival in rivals:
        if depth > 0 and not rival.takes_depth:
            raise BenchError(f"{rival.program} has no --n-depth, so it can be measured only at depth 0")
        trial = rival.once(setup.weights.file, setup.work)
        groups.setdefault((rival.name, depth and rival.flash), {})[rival] = trial
    best = [
        max(trials, key={rival: getattr(trial, key) for rival, trial in trials.items()}.__getitem__)
        for trials in groups.values()
        for key in RATES
    ]
    return list(dict.fromkeys(best))


def _take_turns(
    setup: Setup, depth: int, attentions: Sequence[str], rivals: Sequence[Rival]
) -> tuple[dict[str, list[Record]], dict[Rival, list[Speed]]]:
    """Longwave's runs by kind of attention, and the peers' by setting."""
    file = setup.weights.file
    ours: dict[str, list[Record]] = {attention: [] for attention in attentions}
    theirs: dict[Rival, list[Speed]] = {rival: [] for rival in rivals}
    with ExitStack() as stack:
        held: dict[Rival, Rounds] = {}
        for _ in range(setup.runs):
            for attention in attentions:
                ours[attention] += setup.longwave.bench(file, setup.work, [depth], attention)
            for rival in rivals:
                if depth > 0 and rival not in held:
                    held[rival] = stack.enter_context(rival.rounds(file, setup.work, depth, setup.runs))
                theirs[rival].append(held[rival].next() if depth > 0 else rival.once(file, setup.work))
    return ours, theirs


def _at_its_best(name: str, runs: Mapping[Rival, Sequence[Speed]]) -> Record:
    best: Record = {}
    for key in RATES:
        figures = [
            (Figure.of([getattr(speed, key) for speed in speeds]), str(rival))
            for rival, speeds in runs.items()
            if rival.name == name
        ]
        best[key], best[f"{key}_setting"] = max(figures, key=lambda pair: pair[0].median)
    return best


def speed(
    setup: Setup, depth: int, attentions: Sequence[str], flashes: Sequence[str], other: Path | None
) -> None:
    programs = {"peer": setup.peer.program("llama-bench")} | ({"other": other} if other else {})
    settings = [rival for name, program in programs.items() for rival in rivals(name, program, flashes)]
    chosen = _best_settings(setup, depth, settings)
    # Anew for each row, since a shared machine's bandwidth drifts.
    machine = setup.longwave.limits(setup.work.threads)
    our_runs, their_runs = _take_turns(setup, depth, attentions, chosen)
    peers = {name: _at_its_best(name, their_runs) for name in programs}
    sizes = [setup.peer.resident_bytes(setup.weights.file, setup.work, depth, flash) for flash in flashes]
    peers["peer"]["peak_rss_bytes"] = min(sizes)
    bandwidth = machine["read_bytes_per_second"]

    for attention, runs in our_runs.items():
        ours = _summary(runs)
        record: Record = {"depth": depth, "attention": attention, "longwave": ours, **peers}
        cells = {"depth": f"{depth:,}", "attention": attention, "kernels": ours["kernels"]}
        for test in ("prompt", "generate"):
            key = f"{test}_tps"
            record[f"{test}_ratio"] = ours[key].median / max(peer[key].median for peer in peers.values())
            cells[f"{test}, tok/s"] = f"{ours[key]:.1f}"
            for name, peer in peers.items():
                cells[f"{name}'s {test}"] = f"{peer[key]:.1f}, {peer[f'{key}_setting']}"
            cells[f"{test} ratio"] = f"{record[f'{test}_ratio']:.2f}"
        # A token reads all the file's weights once, if the embedding is tied to the head.
        # `weight_bytes` would add the coarse head, which `bench` does not read.
        share = ours["generate_tps"].median * setup.weights.file.stat().st_size / bandwidth
        cells["of bandwidth"] = f"{share:.0%} of {bandwidth / 1e9:.1f} GB/s"
        setup.add(record | {"limits": machine, "bandwidth_share": share}, cells)


def flat(setup: Setup, depths: Sequence[int]) -> None:
    runs = [setup.longwave.bench(setup.weights.file, setup.work, depths) for _ in range(setup.runs)]
    summaries = [_summary(at_depth) for at_depth in zip(*runs, strict=True)]
    for depth, ours in zip(depths, summaries, strict=True):
        record: Record = {"depth": depth, "attention": "wave", "longwave": ours}
        cells = {"depth": f"{depth:,}"}
        for test in ("prompt", "generate"):
            key = f"{test}_tps"
            record[f"{test}_ratio"] = ours[key].median / summaries[0][key].median
            cells[f"{test}, tok/s"] = f"{ours[key]:.1f}"
            cells[f"{test} over first"] = f"{record[f'{test}_ratio']:.2f}"
        setup.add(record, cells | {"resident, MB": f"{ours['rss_bytes'] / 1e6:.1f}"})


def jitter(setup: Setup) -> None:
    # Deep enough that the state is full, so that every fold has cells to merge.
    state = setup.longwave.describe(setup.weights.file, setup.work)
    depth = 2 * (state["window"] + state["cells"])
    work = replace(setup.work, prompt=0)
    runs = [setup.longwave.bench(setup.weights.file, work, [depth])[0] for _ in range(setup.runs)]
    ratios = [run["slowest_token_ms"] / run["median_token_ms"] for run in runs]
    best = runs[ratios.index(min(ratios))]
    cells = {
        "depth": f"{depth:,}",
        "tokens": f"{work.generate:,}",
        "median, ms": f"{best['median_token_ms']:.2f}",
        "slowest, ms": f"{best['slowest_token_ms']:.2f}",
        "best ratio": f"{min(ratios):.2f}",
        "every run": ", ".join(f"{ratio:.2f}" for ratio in ratios),
    }
    setup.add({"depth": depth, "ratio": min(ratios), "runs": runs}, cells)


def threads(setup: Setup) -> None:
    few, many = setup.work.threads, 2 * setup.work.threads
    runs: dict[int, list[Record]] = {few: [], many: []}
    for _, count in itertools.product(range(setup.runs), runs):
        runs[count] += setup.longwave.bench(setup.weights.file, replace(setup.work, threads=count), [0])

    for test in ("prompt", "generate"):
        plain, crowded = (_figure(runs[count], f"{test}_tps") for count in (few, many))
        ratio = crowded.median / plain.median
        cells = {
            f"-t {few}, tok/s": f"{plain:.1f}",
            f"-t {many}, tok/s": f"{crowded:.1f}",
            "ratio": f"{ratio:.2f}",
        }
        setup.add(
            {"test": test, "plain_tps": plain, "crowded_tps": crowded, "ratio": ratio}, {"test": test} | cells
        )


def _costs(outcomes: Sequence[Outcome]) -> dict[str, Figure]:
    return {
        "seconds": Figure.of([outcome.seconds for outcome in outcomes]),
        "peak MB": Figure.of([outcome.peak_rss_bytes / 1e6 for outcome in outcomes]),
    }


def startup(setup: Setup, context: int, flashes: Sequence[str]) -> None:
    file = setup.weights.file
    our_runs = []
    their_runs: dict[tuple[str, str], list[Outcome]] = {
        way: [] for way in itertools.product(flashes, LOAD_MODES)
    }
    for _ in range(setup.runs):
        our_runs.append(setup.longwave.first_token(file, setup.work))
        for (flash, mode), outcomes in their_runs.items():
            outcomes.append(setup.peer.first_token(file, setup.work, context, flash, mode))

    ways = {f"fa {flash}, load {mode}": _costs(outcomes) for (flash, mode), outcomes in their_runs.items()}
    for cost, ours in _costs(our_runs).items():
        least, way = min((costs[cost].median, way) for way, costs in ways.items())
        ratio = ours.median / least
        theirs = {way: costs[cost] for way, costs in ways.items()}
        setup.add(
            {"cost": cost, "context": context, "longwave": ours, "peer": theirs, "ratio": ratio},
            {
                "cost": cost,
                "Longwave": f"{ours:,.2f}",
                "peer": f"{theirs[way]:,.2f}, {way}",
                "ratio": f"{ratio:.2f}",
            },
        )


def _seconds_to_read(file: Path, block: str) -> float:
    return run(["dd", f"if={file}", "of=/dev/null", f"bs={block}", "iflag=fullblock"]).seconds


def load(setup: Setup) -> None:
    """A whole process that loads the model and takes one step, beside one that reads its file.

    That reads into memory, as a loader must, or else through a small buffer that stays in the CPU's cache.
    """
    file = setup.weights.file
    runs: dict[str, list[float]] = {"load": [], "read into memory": [], "read and dropped": []}
    for _ in range(setup.runs):
        runs["load"].append(setup.longwave.first_token(file, replace(setup.work, prompt=1)).seconds)
        runs["read into memory"].append(_seconds_to_read(file, str(file.stat().st_size)))
        runs["read and dropped"].append(_seconds_to_read(file, "1M"))
    figures = {name: Figure.of(seconds) for name, seconds in runs.items()}
    ratio = figures["load"].median / figures["read into memory"].median
    cells = {f"{name}, s": f"{figure:.2f}" for name, figure in figures.items()}
    setup.add({**figures, "ratio": ratio}, cells | {"ratio": f"{ratio:.2f}"})


def _copy_opening(text: Path, copy: Path, tokens: int) -> None:
    """Without a byte-order mark or CRLF, which the engines read differently."""
    try:
        with text.open(encoding="utf-8-sig") as file:
            copy.write_text(file.read(2 * tokens * CHARACTERS_PER_TOKEN), encoding="utf-8")
    except UnicodeDecodeError:
        raise BenchError(f"{text}: not UTF-8") from None


def perplexity(setup: Setup, text: Path, tokens: int) -> None:
    file, threads, last = setup.weights.file, setup.work.threads, scored_tokens(tokens)
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "text.txt")
        _copy_opening(text, copy, tokens)
        our_ids = setup.longwave.token_ids(file, copy)
        if len(our_ids) < 2 * tokens:
            raise BenchError(f"{text}: {len(our_ids):,} tokens, but the peer needs {2 * tokens:,}")
        theirs, their_ids = setup.peer.perplexity(file, copy, tokens, threads)
        # `tokenize` adds no BOS. Both engines add one when they score, if the model wants it.
        if their_ids != our_ids[:tokens] and their_ids[1:] != our_ids[: tokens - 1]:
            raise BenchError(f"{file}: the engines cut {text} into different tokens")
        ours = setup.longwave.perplexity(file, copy, tokens, last, threads)

    cells = {
        "scored": f"last {last:,} of {tokens:,}",
        "Longwave": f"{ours:.4f}",
        "peer": f"{theirs:.4f}",
        "difference": f"{ours / theirs - 1:+.2%}",
    }
    setup.add({"text": text.name, "tokens": tokens, "scored": last, "longwave": ours, "peer": theirs}, cells)
