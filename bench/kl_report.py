#!/usr/bin/env python3
"""Tabulates and draws the results of kl_wave.py and kl_rivals.py. Needs matplotlib."""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import mean

from benchlib.chart import COLOURS, lighten, save
from benchlib.kl import WAVE
from matplotlib.axes import Axes  # type: ignore[import-not-found, unused-ignore]
from matplotlib.figure import Figure  # type: ignore[import-not-found, unused-ignore]

Case = tuple[str, int, str]  # model, memory, text
Scores = dict[tuple[str, int], float]  # by rule and bits

OURS = (WAVE, 8)
RIVAL_COLOURS = {"H2O": "#e0a030", "H2O, decaying": "#d9641e", "TOVA": "#3f9b6e", "KeyDiff": "#8a8a8a"}


def load(paths: list[Path]) -> dict[Case, Scores]:
    """A rival counts with its best share of window. Cases that wave attention did not run are left out."""
    cases: dict[Case, Scores] = defaultdict(dict)
    for path in paths:
        for row in map(json.loads, path.read_text().splitlines()):
            scores = cases[row["model"], row["memory"], row["text"]]
            key = OURS if row["rule"] == WAVE else (row["rule"], row["bits"])
            scores[key] = min(row["kl"], scores.get(key, row["kl"]))
    return {case: scores for case, scores in sorted(cases.items()) if OURS in scores}


def best_rival(scores: Scores, bits: int) -> float:
    return min(scores[rule, bits] for rule in RIVAL_COLOURS if (rule, bits) in scores)


def print_table(cases: dict[Case, Scores]) -> None:
    header = ["model", "state", "text", WAVE, *RIVAL_COLOURS, "ratio", "best in 8 bits", "ratio"]
    print(f"| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for (model, memory, text), scores in cases.items():
        ours = scores[OURS]
        cells = [model, f"{memory / 1e6:g} MB", text, f"{ours:.4f}"]
        cells += [f"{scores[rule, 16]:.4f}" for rule in RIVAL_COLOURS]
        cells += [f"{ours / best_rival(scores, 16):.2f}", f"{best_rival(scores, 8):.4f}"]
        print(f"| {' | '.join(cells)} | {ours / best_rival(scores, 8):.2f} |")
    for bits in (16, 8):
        ratios = [scores[OURS] / best_rival(scores, bits) for scores in cases.values()]
        print(f"\nOver the best rival in {bits} bits: mean {mean(ratios):.2f}, worst {max(ratios):.2f}")


def draw_panel(axes: Axes, by_memory: dict[int, Scores]) -> None:
    sizes = [memory / 1e6 for memory in by_memory]
    for rule, colour in RIVAL_COLOURS.items():
        axes.plot(sizes, [scores[rule, 16] for scores in by_memory.values()], ".-", color=colour, label=rule)
    in_bytes = [best_rival(scores, 8) for scores in by_memory.values()]
    axes.plot(sizes, in_bytes, ".--", color="black", label="their best, in 8 bits")
    ours = [scores[OURS] for scores in by_memory.values()]
    axes.plot(sizes, ours, "o-", color=COLOURS["Longwave"], linewidth=2.5, label="Longwave")
    axes.set_xscale("log", base=2)
    axes.set_xticks(sizes, [f"{size:g}" for size in sizes])
    axes.set_ylim(bottom=0)
    axes.set_xlabel("state, MB")
    lighten(axes)


def draw(cases: dict[Case, Scores], model: str, output: Path) -> None:
    texts: dict[str, dict[int, Scores]] = defaultdict(dict)
    for (name, memory, text), scores in cases.items():
        if name == model:
            texts[text][memory] = scores
    texts = {text: by_memory for text, by_memory in texts.items() if len(by_memory) > 1}
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    for index, (text, by_memory) in enumerate(texts.items()):
        axes = figure.add_subplot(1, len(texts), index + 1)
        axes.set_title(text, loc="left", fontsize=11)
        draw_panel(axes, by_memory)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), frameon=False, loc="outside right center")
    figure.suptitle(f"KL divergence from exact attention, in nats (lower is better); {model}", fontsize=11)
    save(figure, str(output))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+")
    parser.add_argument("--chart", type=Path, help="an .svg or .png file")
    parser.add_argument("--model", default="135M", help="the one to draw")
    args = parser.parse_args()

    cases = load(args.results)
    print_table(cases)
    if args.chart:
        draw(cases, args.model, args.chart)


if __name__ == "__main__":
    main()
