#!/usr/bin/env python3
"""Tabulates and draws what `longwave eval recall --json` printed. Needs matplotlib."""

import argparse
import json
from pathlib import Path

from benchlib.chart import Record, depth_label, save
from matplotlib.axes import Axes  # type: ignore[import-not-found, unused-ignore]
from matplotlib.figure import Figure  # type: ignore[import-not-found, unused-ignore]


def print_table(lengths: list[Record]) -> None:
    header = ["task", *(f"{depth_label(length['tokens'])} tokens" for length in lengths)]
    print(f"| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for task in lengths[0]["by_task"]:
        scores = [length["by_task"][task] for length in lengths]
        cells = [f"{s['accuracy']:.2f} / {s['short_accuracy']:.2f} ({s['retrieved']:.0%})" for s in scores]
        print(f"| `{task}` | {' | '.join(cells)} |")


def draw_panel(axes: Axes, lengths: list[Record], task: str) -> None:
    """A column for each length, and one for the same questions on a short context."""
    columns = [length["by_task"][task]["by_depth"] for length in lengths]
    grid = [
        [sum(band["short_accuracy"] for band in row) / len(row), *(band["accuracy"] for band in row)]
        for row in zip(*columns, strict=True)
    ]
    axes.pcolormesh(grid, cmap="Blues", vmin=0, vmax=1.25, edgecolors="white")
    for y, row in enumerate(grid):
        for x, score in enumerate(row):
            colour = "white" if score > 0.7 else "black"
            axes.text(x + 0.5, y + 0.5, f"{score:.0%}", ha="center", va="center", color=colour, fontsize=9)
    labels = ["short", *(depth_label(length["tokens"]) for length in lengths)]
    axes.set_xticks([x + 0.5 for x in range(len(labels))], labels)
    axes.set_yticks([y + 0.5 for y in range(len(grid))], [f"{band['depth']:.0%}" for band in columns[0]])
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_title(task, loc="left", fontsize=11)


def draw(lengths: list[Record], output: Path) -> None:
    tasks = list(lengths[0]["by_task"])
    rows = (len(tasks) + 2) // 3
    figure = Figure(figsize=(10, 0.6 + 2.3 * rows), layout="constrained")
    for index, task in enumerate(tasks):
        draw_panel(figure.add_subplot(rows, 3, index + 1), lengths, task)
    figure.supxlabel("tokens read before the question", fontsize=11)
    figure.supylabel("place of the fact in the text", fontsize=11)
    save(figure, str(output))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--chart", type=Path, help="an .svg or .png file")
    args = parser.parse_args()

    lengths = json.loads(args.results.read_text())["by_length"]
    print_table(lengths)
    if args.chart:
        draw(lengths, args.chart)


if __name__ == "__main__":
    main()
