"""The checks that must come before the dispatcher, and before outputs are made. C checks the rest.

torch.compile traces all of this.
"""

import numbers
from collections.abc import Sequence

import torch

FLOATS = (torch.float32, torch.float16, torch.bfloat16)
DEVICES = ("cpu", "cuda")


def tensor(name: str, value: object, dtypes: Sequence[torch.dtype] = FLOATS, least_axes: int = 0) -> None:
    if not isinstance(value, torch.Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(value).__name__}")
    if value.device.type not in DEVICES:
        raise ValueError(f"{name} must be on the CPU or a CUDA device, not on {value.device}")
    if value.layout != torch.strided or value.is_nested:
        raise ValueError(f"{name} must be a plain tensor, not a sparse or nested one")
    if value.dtype not in dtypes:
        raise TypeError(f"{name} must be {' or '.join(map(str, dtypes))}, not {value.dtype}")
    if value.dim() < least_axes:
        raise ValueError(f"{name} must have at least {least_axes} axes, not {value.dim()}")


def together(**tensors: torch.Tensor | None) -> None:
    (first, wanted), *others = [(name, x.device) for name, x in tensors.items() if x is not None]
    for name, device in others:
        if device != wanted:
            raise ValueError(f"{name} must be on {wanted}, as {first} is, not on {device}")


def number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, (float, int, numbers.Real)):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    return float(value)
