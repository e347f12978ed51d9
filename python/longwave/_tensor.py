"""Other libraries' tensors, checked and lent to C without a copy."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from longwave import _dlpack

Layout = Literal["any", "rows", "dense"]


@dataclass(frozen=True, slots=True)
class Tensor:
    """Borrowed memory. It stays valid while this object lives, so keep it until C has returned."""

    address: int
    dtype: str  # as NumPy names it, or "bfloat16"
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    owner: object


def borrow(
    name: str,
    value: Any,
    *,
    dtypes: Collection[str] = ("float32",),
    shape: Sequence[int | str] | None = None,
    layout: Layout = "rows",
    alignment: int = 1,
    writable: bool = False,
) -> Tensor:
    """Checks any DLPack producer, and raises TypeError or ValueError with `name` in the message.

    A PyTorch tensor may require a gradient. In `shape`, a string names an axis of any size. The layout "rows"
    wants the last axis contiguous, and "dense" all of them, in C order. The address is always aligned for the
    type, and also to `alignment` bytes. What is `writable` may not overlap itself.
    """
    capsule, description, flags = _export(name, value)
    dtype = description.type_name()
    if dtype not in dtypes:
        raise TypeError(f"{name} must be {' or '.join(dtypes)}, not {dtype}")

    sizes = tuple(description.shape[: description.ndim])
    strides = tuple(description.strides[: description.ndim]) if description.strides else _dense(sizes)
    tensor = Tensor(
        (description.data or 0) + description.byte_offset, dtype, sizes, strides, (value, capsule)
    )
    if shape is not None:
        check_shape(name, sizes, shape)
    if math.prod(sizes) == 0:
        return tensor

    if not description.data:
        raise ValueError(f"{name} has no memory")
    alignment = max(alignment, description.type_bits // 8)
    if tensor.address % alignment != 0:
        raise ValueError(f"{name} must be aligned to {alignment} bytes")
    check_layout(name, tensor, layout)
    if writable:
        _check_writable(name, tensor, _seems_read_only(value) if flags is None else flags != 0)
    return tensor


def _export(name: str, value: Any) -> tuple[object, _dlpack.Description, int | None]:
    """The capsule, its contents, and those of its flags that forbid writing."""
    if not (hasattr(value, "__dlpack__") and hasattr(value, "__dlpack_device__")):
        raise TypeError(f"{name} must be an array that supports DLPack, not {type(value).__name__}")
    try:
        # Asked first, since exporting from a GPU may wait for it.
        device = int(value.__dlpack_device__()[0])
        if device not in _dlpack.HOST_DEVICES:
            raise BufferError(f"it is on {_dlpack.device_name(device)}")
        capsule = _dlpack.export(value.detach() if getattr(value, "requires_grad", False) else value)
        description, flags = _dlpack.read(capsule)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a plain array on the CPU: {error}") from error
    return capsule, description, flags and flags & (_dlpack.READ_ONLY | _dlpack.COPIED)


def _dense(sizes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(sizes[axis + 1 :]) for axis in range(len(sizes)))


def check_shape(name: str, sizes: tuple[int, ...], wanted: Sequence[int | str]) -> None:
    fits = len(sizes) == len(wanted) and all(
        isinstance(want, str) or want == size for size, want in zip(sizes, wanted, strict=True)
    )
    if not fits:
        raise ValueError(f"{name} must have shape ({', '.join(map(str, wanted))}), not {sizes}")


def check_layout(name: str, tensor: Tensor, layout: Layout) -> None:
    axes = list(zip(tensor.shape, tensor.strides, _dense(tensor.shape), strict=True))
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
