"""Other libraries' tensors, checked and lent to C without a copy."""

import math
from collections.abc import Collection, Sequence
from typing import Any, Literal

from longwave import _producers
from longwave._producers import Tensor as Tensor

Layout = Literal["any", "rows", "dense"]

_BYTES = {"16": 2, "32": 4, "64": 8}  # by the end of a type's name


def borrow(
    name: str,
    value: Any,
    *,
    dtypes: Collection[str] = ("float32",),
    shape: Sequence[int | str] | None = None,
    layout: Layout = "rows",
    alignment: int = 1,
    writable: bool = False,
    cuda: bool = False,
) -> Tensor:
    """Checks any DLPack producer, and raises TypeError or ValueError with `name` in the message.

    A PyTorch tensor may require a gradient. In `shape`, a string names an axis of any size. The layout "rows"
    wants the last axis contiguous, and "dense" all of them, in C order. The address is always aligned for the
    type, and also to `alignment` bytes. What is `writable` may not overlap itself. With `cuda`, it
    may be on a CUDA device.
    """
    tensor, read_only = _producers.describe(name, value, cuda)
    if tensor.dtype not in dtypes:
        raise TypeError(f"{name} must be {' or '.join(dtypes)}, not {tensor.dtype}")
    if shape is not None:
        check_shape(name, tensor.shape, shape)
    if math.prod(tensor.shape) == 0:
        return tensor

    if not tensor.address:
        raise ValueError(f"{name} has no memory")
    alignment = max(alignment, _BYTES.get(tensor.dtype[-2:], 1))
    if tensor.address % alignment != 0:
        raise ValueError(f"{name} must be aligned to {alignment} bytes")
    check_layout(name, tensor, layout)
    if writable:
        _check_writable(name, tensor, _seems_read_only(value) if read_only is None else read_only)
    return tensor


def check_shape(name: str, sizes: tuple[int, ...], wanted: Sequence[int | str]) -> None:
    fits = len(sizes) == len(wanted) and all(
        isinstance(want, str) or want == size for size, want in zip(sizes, wanted, strict=True)
    )
    if not fits:
        raise ValueError(f"{name} must have shape ({', '.join(map(str, wanted))}), not {sizes}")


def check_layout(name: str, tensor: Tensor, layout: Layout) -> None:
    axes = list(zip(tensor.shape, tensor.strides, _producers.dense(tensor.shape), strict=True))
    bound = {"any": [], "rows": axes[-1:], "dense": axes}[layout]
    if any(size > 1 and stride != wanted for size, stride, wanted in bound):
        where = " in its last axis" if layout == "rows" else ""
        raise ValueError(f"{name} must be contiguous{where}, but has strides {tensor.strides}")


def _seems_read_only(value: Any) -> bool:
    """Old capsules have no flags, but immutable arrays such as JAX's also offer a buffer, which has one."""
    try:
        return memoryview(value).readonly
    except TypeError:
        return False
    except BufferError:
        return True


def _check_writable(name: str, tensor: Tensor, read_only: bool) -> None:
    if read_only:
        raise ValueError(f"{name} must be writable")
    reach = 1
    for stride, size in sorted(zip(map(abs, tensor.strides), tensor.shape, strict=True)):
        if size > 1 and stride < reach:
            raise ValueError(f"{name} is written to, so it must not overlap itself: strides {tensor.strides}")
        reach += stride * (size - 1)
