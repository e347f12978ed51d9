"""The limits on the arrays of the operators, the field and the rectifier, at each one and just past it."""

from collections.abc import Callable

import numpy as np
import pytest
import torch
from limits import check
from longwave import _wave, field
from longwave.torch import taylor_attention, torus_rope, wave_attention


def heads(size: int, axes: int = 3) -> torch.Tensor:
    return torch.ones([1] * (axes - 1) + [size])


def wave(size: int = 2, **sizes: int) -> object:
    return wave_attention(
        *[heads(size)] * 3, torch.zeros(size // 2), **({"window": 128, "cells": 32} | sizes)
    )


def zeros(size: int) -> np.ndarray:
    return np.zeros((1, 1, size), np.float32)


# A state at the limit of its window or cells takes gigabytes, so those are only planned.
CASES: list[tuple[str, Callable[[int], object]]] = [
    ("axes of an array", lambda n: taylor_attention(*[heads(2, n)] * 3)),
    (
        "the size of a key or a value in `taylor_attention`",
        lambda n: taylor_attention(*[heads(n)] * 2, heads(1)),
    ),
    (
        "the size of a key or a value in `taylor_attention`",
        lambda n: taylor_attention(*[heads(1)] * 2, heads(n)),
    ),
    ("the head size", wave),
    ("the head size", lambda n: torus_rope(heads(n), torch.zeros(1, dtype=torch.int64), torch.zeros(n // 2))),
    ("the window, and the cells, of `wave_attention`", lambda n: _wave.plan(2, window=n)),
    ("the window, and the cells, of `wave_attention`", lambda n: _wave.plan(2, cells=n)),
    ("the horizon of `wave_attention`", lambda n: wave(horizon=n)),
    ("points of a field", lambda n: field.flatten_skew(zeros(n))),
    ("the base of a field's digits", lambda n: field.encode(np.zeros(1, np.int64), 2, points=4096, base=n)),
    ("a rectifier's row, and its grid", lambda n: field.PacketRectifier()(zeros(n))),
    ("a rectifier's row, and its grid", lambda n: field.PacketRectifier(n)(zeros(1))),
    ("a rectifier's `sigma`", lambda n: field.PacketRectifier(fill="splat", sigma=n)(zeros(1))),
]


@pytest.mark.parametrize(("row", "call"), CASES, ids=[row for row, _ in CASES])
def test_an_array(row: str, call: Callable[[int], object]) -> None:
    def attempt(size: int) -> str:
        try:
            call(size)
        except ValueError as error:
            return str(error)
        return ""

    check(row, attempt, " {}", step=2 if row == "the head size" else 1)
