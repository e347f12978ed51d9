#!/usr/bin/env python3
"""Draws tokens on their way to a field, through noise and smoothing, and back. It needs matplotlib."""

import argparse
from typing import Any

import matplotlib
import numpy as np
from longwave import field
from matplotlib.figure import Figure

VOCABULARY = 49_152
IDS = np.array([504, 3763, 28, 40_961])
NOISE = 0.35
BLUE, ORANGE = "#0b6bcb", "#d9641e"


def add_noise(bumps: Any, level: float) -> Any:
    return bumps + level * np.random.default_rng(0).standard_normal(bumps.shape, np.float32)


def smooth(noisy: Any) -> Any:
    """Strong viscosity for a short time blurs over a few points, and carries nothing far."""
    return field.viscous_step(noisy.copy(), viscosity=1, dt=2e-4)


def draw_stage(axes: Any, name: str, row: Any) -> None:
    found = field.decode(row, len(IDS), VOCABULARY)
    axes.plot(row, color=BLUE, linewidth=0.8)
    axes.set(yticks=[0, 1], xticks=(np.arange(len(IDS)) + 0.5) * 252, xticklabels=found, xlim=(0, 1023))
    axes.set_title(name, loc="left")
    for label, is_right in zip(axes.get_xticklabels(), found == IDS, strict=True):
        label.set_color("black" if is_right else ORANGE)
    print(f"{name}: {found.tolist()}")


def draw_errors(axes: Any) -> None:
    ids = np.random.default_rng(1).integers(0, VOCABULARY, (1000, len(IDS)))
    levels = np.linspace(0, 0.6, 13).tolist()
    noisy = [add_noise(field.encode(ids, VOCABULARY), level) for level in levels]
    for name, colour, fields in ("as it is", ORANGE, noisy), ("smoothed", BLUE, [smooth(x) for x in noisy]):
        wrong = [100 * (field.decode(x, len(IDS), VOCABULARY) != ids).mean() for x in fields]
        axes.plot(levels, wrong, color=colour, label=name)
    axes.set_title("Wrong tokens, %", loc="left")
    axes.set_xlabel("the noise's deviation")
    axes.legend(frameon=False)


def draw_splat(axes: Any) -> None:
    positions = np.random.default_rng(3).uniform(-np.pi, np.pi, 30).astype(np.float32)
    values = add_noise(np.sin(positions) + np.cos(2 * positions) / 2, 0.15)
    sums, weights = field.splat(positions, values[:, None])
    axes.plot(np.linspace(-np.pi, np.pi, len(weights), endpoint=False), sums[0] / weights, color=BLUE)
    axes.plot(positions, values, ".", color=ORANGE)
    axes.set_title("A splat fills the gaps", loc="left")


def draw_swirl(axes: Any) -> None:
    chance = np.random.default_rng(4)
    positions, values = (
        chance.standard_normal(50, np.float32),
        chance.standard_normal((50, 2, 16), np.float32),
    )
    state = field.StepState.zeros(16, 32)
    axes.semilogy([(field.step(state, positions, values).swirl ** 2).mean() for _ in range(60)], color=BLUE)
    axes.set_title("Mean square of the swirl", loc="left")
    axes.set_xlabel("forward-only steps")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", help="an .svg or .png file to write")
    picture = parser.parse_args().picture

    style: Any = {
        "axes.spines.top": False,
        "axes.spines.right": False,
        "svg.hashsalt": "field",
        "svg.fonttype": "none",
    }
    matplotlib.rcParams.update(style)
    figure = Figure(figsize=(9, 7), layout="constrained")
    axes = figure.subplot_mosaic("aaa;bbb;ccc;def", height_ratios=[1, 1, 1, 1.8])
    bumps = field.encode(IDS, VOCABULARY)
    noisy = add_noise(bumps, NOISE)
    draw_stage(axes["a"], "Four tokens, as six digits each", bumps)
    draw_stage(axes["b"], "With noise", noisy)
    draw_stage(axes["c"], "After a viscous step", smooth(noisy))
    draw_errors(axes["d"])
    draw_splat(axes["e"])
    draw_swirl(axes["f"])
    figure.savefig(picture, metadata={"Date": None} if picture.endswith(".svg") else None)


if __name__ == "__main__":
    main()
