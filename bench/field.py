"""Times the wave field's operators beside plain NumPy and PyTorch, on 1,024 points and the same threads.

PYTHONPATH=python .venv/bin/python bench/field.py
"""

import argparse
import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy  # type: ignore[import-untyped]
import torch
from longwave import field

POINTS = 1024
SAMPLES = 1024
MODES = 64
SIGMA = 0.35
VISCOSITY = 0.01
DT = 0.01

Runs = dict[str, Callable[[], Any]]


def noise(*shape: int) -> Any:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def plain_splat(xp: Any, positions: Any, values: Any, grid: Any) -> Any:
    """Only the nearer way round the circle, which is less than Longwave sums."""
    bells = positions[:, None] - grid
    xp.abs(bells, out=bells)
    bells -= math.pi
    xp.abs(bells, out=bells)
    bells -= math.pi
    bells *= bells
    bells *= -0.5 / SIGMA**2
    xp.exp(bells, out=bells)
    return values.T @ bells, bells.sum(0)


def splat(channels: int) -> Runs:
    positions = np.random.default_rng(1).uniform(-math.pi, math.pi, SAMPLES).astype(np.float32)
    arrays = (
        positions,
        noise(SAMPLES, channels),
        np.linspace(-math.pi, math.pi, POINTS, False, dtype=np.float32),
    )
    tensors = [torch.from_numpy(each) for each in arrays]
    return {
        "Longwave": lambda: field.splat(*arrays[:2])[0],
        "NumPy": lambda: plain_splat(np, *arrays)[0],
        "PyTorch": lambda: plain_splat(torch, *tensors)[0],
    }


def projection(channels: int) -> Runs:
    """The plain versions multiply by a basis that was made beforehand."""
    x = noise(channels, POINTS)
    basis = np.ascontiguousarray(scipy.fft.dst(np.eye(POINTS, dtype=np.float32), norm="ortho")[:, :MODES])
    tensors = torch.from_numpy(x), torch.from_numpy(basis)
    return {
        "Longwave": lambda: field.project(x, MODES),
        "NumPy": lambda: x @ basis,
        "PyTorch": lambda: tensors[0] @ tensors[1],
        "SciPy": lambda: scipy.fft.dst(x, norm="ortho", workers=torch.get_num_threads())[:, :MODES],
    }


def plain_viscous_step(xp: Any, u: Any) -> Any:
    dx = 2 * math.pi / POINTS
    speed = 2 * VISCOSITY / dx
    steps = math.ceil(DT * (1.5 * speed + 3 * float(abs(u).max())) / dx)
    for _ in range(steps):
        right = xp.roll(u, -1, 1)
        flux = xp.maximum(abs(u), abs(right)).clip(min=speed)
        flux *= u - right
        right *= right
        right += u * u
        right *= 0.5
        flux += right
        flux -= xp.roll(flux, 1, 1)
        flux *= 0.5 * DT / steps / dx
        u = u - flux
    return u


def viscous_step(channels: int) -> Runs:
    """Each channel has the same greatest speed, so that all versions take the same steps."""
    x = noise(channels, POINTS).clip(-1, 1)
    return {
        "Longwave": lambda: field.viscous_step(x.copy(), VISCOSITY, DT),
        "NumPy": lambda: plain_viscous_step(np, x),
        "PyTorch": lambda: plain_viscous_step(torch, torch.from_numpy(x)),
    }


def seconds(run: Callable[[], Any]) -> float:
    """The median over a fifth of a second, once the last library's threads have stopped spinning."""
    time.sleep(0.3)
    times: list[float] = []
    while sum(times) < 0.2 or len(times) < 5:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--channels", type=int, nargs="+", default=[1, 16, 576, 4096])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("| operator | channels | Longwave, µs | NumPy | PyTorch | SciPy |\n" + "| --- " * 6 + "|")
    for operator in splat, projection, viscous_step:
        for channels in options.channels:
            runs = operator(channels)
            ours = runs["Longwave"]()
            for run in runs.values():
                np.testing.assert_allclose(run(), ours, atol=1e-3)
            rounds = [[seconds(run) for run in runs.values()] for _ in range(options.rounds)]
            own, *others = np.median(rounds, axis=0)
            ratios = [f"{other / own:.1f}" for other in others] + [""] * (3 - len(others))
            print(
                f"| {operator.__name__} | {channels} | {own * 1e6:,.0f} | {' | '.join(ratios)} |", flush=True
            )


if __name__ == "__main__":
    main()
