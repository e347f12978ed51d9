"""Draws speed and memory against depth: chart.py OUTPUT MODEL RESULTS...

compare.py runs this as a script, in a Python that has matplotlib. An empty MODEL means the first one.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

# Type checking must also pass where matplotlib is not installed.
import matplotlib  # type: ignore[import-not-found, unused-ignore]
from matplotlib.axes import Axes  # type: ignore[import-not-found, unused-ignore]
from matplotlib.figure import Figure  # type: ignore[import-not-found, unused-ignore]

Record = dict[str, Any]
Series = dict[str, dict[int, Record]]  # by engine, then by depth

PEER = "llama.cpp"
COLOURS = {
    "Longwave": "#0b6bcb",
    "Longwave, exact": "#7fb2e5",
    "Longwave, window": "#3f9b6e",
    PEER: "#d9641e",
}
PANELS = {
    "prompt_tps": "Prompt, tokens/s",
    "generate_tps": "Generation, tokens/s",
    "peak_rss_bytes": "Peak resident memory, MB",
}


def load(path: str) -> Record:
    try:
        document = json.loads(Path(path).read_text())
    except (OSError, ValueError) as error:
        sys.exit(f"{path}: {error}")
    if not isinstance(document, dict) or document.get("experiment") not in ("speed", "flat"):
        sys.exit(f"{path}: not the results of `speed` or `flat`")
    return document


def collect(rows: Sequence[Record]) -> Series:
    """Where a depth was measured twice, the first row counts."""
    series: Series = defaultdict(dict)
    for row in rows:
        name = "Longwave" if row["attention"] == "wave" else f"Longwave, {row['attention']}"
        series[name].setdefault(row["depth"], row["longwave"])
        if "peer" in row:
            series[PEER].setdefault(row["depth"], row["peer"])
    return series


def depth_label(depth: int) -> str:
    return f"{depth // 1024}K" if depth and depth % 1024 == 0 else str(depth)


def lighten(axes: Axes) -> None:
    axes.grid(axis="y", color="#e4e4e4")
    axes.spines[["top", "right"]].set_visible(False)


def save(figure: Figure, output: str) -> None:
    # The same results give the same bytes, so that redrawing makes no diff.
    matplotlib.rcParams["svg.hashsalt"] = "longwave"
    figure.savefig(output, dpi=150, metadata={"Date": None} if output.endswith(".svg") else None)


def draw_panel(axes: Axes, series: Series, key: str) -> None:
    for name, points in series.items():
        depths = sorted(points)
        values = [points[depth][key] for depth in depths]
        heights = [value / 1e6 if key.endswith("bytes") else value["median"] for value in values]
        axes.plot(depths, heights, marker="o", markersize=4, label=name, color=COLOURS[name])

    depths = sorted({depth for points in series.values() for depth in points})
    # Logarithmic, but with a place for 0.
    axes.set_xscale(
        "symlog", base=2, linthresh=min((depth for depth in depths if depth), default=1), linscale=0.5
    )
    axes.set_xticks(depths, [depth_label(depth) for depth in depths])
    axes.set_ylim(0, 1.1 * axes.dataLim.ymax)
    axes.set_title(PANELS[key], loc="left", fontsize=11)
    axes.set_xlabel("tokens read before")
    lighten(axes)


def main(output: str, model: str, *results: str) -> None:
    if Path(output).suffix not in (".svg", ".png"):
        sys.exit(f"{output}: the chart must be an .svg or .png file")
    documents = [load(path) for path in results]
    rows = [row for document in documents for row in document["rows"]]
    models = list(dict.fromkeys(row["model"] for row in rows))
    model = model or models[0]
    if model not in models:
        sys.exit(f"no results for {model}, only for: {', '.join(models)}")

    series = collect([row for row in rows if row["model"] == model])
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    for index, key in enumerate(PANELS):
        draw_panel(figure.add_subplot(1, len(PANELS), index + 1), series, key)
    figure.axes[-1].legend(frameon=False, loc="lower right")
    first = documents[0]
    figure.suptitle(f"{model} on {first['processor']}, threads: {first['settings']['threads']}", fontsize=11)
    save(figure, output)


if __name__ == "__main__":
    main(*sys.argv[1:])
