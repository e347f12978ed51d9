"""Changes to the tiny model's weights that a few samples of each tensor do not show."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

Tensors = dict[str, NDArray[np.float32]]
Change = Callable[[Tensors], None]


def name_of(part: str) -> str:
    return f"model.layers.1.{part}_proj.weight"


def exchange_gate_and_up(tensors: Tensors) -> None:
    gate, up = name_of("mlp.gate"), name_of("mlp.up")
    tensors[gate], tensors[up] = tensors[up], tensors[gate]


def zero_a_fifth(tensors: Tensors) -> None:
    weights = tensors[name_of("mlp.down")].reshape(-1)
    weights[len(weights) * 2 // 5 : len(weights) * 3 // 5] = 0


def exchange_two_rows(tensors: Tensors) -> None:
    tensors["lm_head.weight"][[50, 51]] = tensors["lm_head.weight"][[51, 50]]


def flip_a_bit(name: str, share: float = 0.8) -> Change:
    """The lowest bit of the last weight of the row that lies this far down."""

    def flip(tensors: Tensors) -> None:
        tensors[name].view(np.uint32)[int(len(tensors[name]) * share), -1] ^= 1

    return flip


def alter(folder: Path, change: Change) -> None:
    tensors = load_file(folder / "model.safetensors")
    change(tensors)
    save_file(tensors, folder / "model.safetensors")
