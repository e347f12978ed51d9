"""How other libraries describe their memory: DLPack, CUDA's array interface, and PyTorch's own."""

import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from longwave import _cuda, _dlpack


@dataclass(frozen=True, slots=True)
class Tensor:
    """Borrowed memory. It stays valid while this object lives, so keep it until C has returned."""

    address: int
    dtype: str  # as NumPy names it, or "bfloat16"
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    owner: object
    queue: _cuda.Queue | None = None  # None on the CPU


def dense(sizes: tuple[int, ...]) -> tuple[int, ...]:
    """The strides of C order."""
    return tuple(math.prod(sizes[axis + 1 :]) for axis in range(len(sizes)))


def describe(name: str, value: Any, cuda: bool) -> tuple[Tensor, bool | None]:
    """Also whether it is read-only, if its producer says. Without `cuda`, it must be on the CPU."""
    try:
        torch = sys.modules.get("torch")
        if cuda and torch and isinstance(value, torch.Tensor) and value.is_cuda:
            return _from_torch(torch, value), False
        has_dlpack = hasattr(value, "__dlpack__") and hasattr(value, "__dlpack_device__")
        # Asked first, since exporting from a GPU may wait for it.
        kind, device = map(int, value.__dlpack_device__()) if has_dlpack else (None, None)
        if kind in _dlpack.HOST_DEVICES:
            return _from_dlpack(value, None)
        interface = getattr(value, "__cuda_array_interface__", None) if cuda else None
        # It comes before DLPack, since it names the producer's stream.
        if interface and (interface.get("version", 0) >= 3 or not has_dlpack):
            return _from_interface(value, interface, device)
        if cuda and kind in _dlpack.CUDA_DEVICES:
            return _from_dlpack(value, _cuda.Queue(device or 0, _cuda.DEFAULT_STREAM, goes_on=False))
        if kind is not None:
            raise BufferError(f"it is on {_dlpack.device_name(kind)}")
    except (BufferError, KeyError, RuntimeError, TypeError, ValueError) as error:
        where = "the CPU or a CUDA device" if cuda else "the CPU"
        raise ValueError(f"{name} must be a plain array on {where}: {error}") from error
    raise TypeError(f"{name} must be an array that supports DLPack, not {type(value).__name__}")


def _from_dlpack(value: Any, queue: _cuda.Queue | None) -> tuple[Tensor, bool | None]:
    producer = value.detach() if getattr(value, "requires_grad", False) else value
    capsule = _dlpack.export(producer, **({"stream": queue.stream} if queue else {}))
    found, flags = _dlpack.read(capsule)
    sizes = tuple(found.shape[: found.ndim])
    strides = tuple(found.strides[: found.ndim]) if found.strides else dense(sizes)
    address = found.data + found.byte_offset if found.data else 0
    read_only = None if flags is None else flags & (_dlpack.READ_ONLY | _dlpack.COPIED) != 0
    return Tensor(address, found.type_name(), sizes, strides, (value, capsule), queue), read_only


def _from_torch(torch: Any, value: Any) -> Tensor:
    """Its DLPack names no stream, and serves only the current device."""
    if value.layout != torch.strided or value.is_nested or value.is_neg():
        raise BufferError("it is sparse, nested or lazily negated")
    device = value.get_device()
    queue = _cuda.Queue(device, torch.cuda.current_stream(device).cuda_stream or _cuda.DEFAULT_STREAM, True)
    dtype = str(value.dtype).removeprefix("torch.")
    return Tensor(value.data_ptr(), dtype, tuple(value.shape), value.stride(), value, queue)


def _from_interface(value: Any, interface: dict[str, Any], device: int | None) -> tuple[Tensor, bool]:
    if interface["version"] < 3:
        raise BufferError(f"its __cuda_array_interface__ has version {interface['version']}, and 3 is needed")
    stream = interface.get("stream")
    if stream == 0 or interface.get("mask") is not None:
        raise BufferError("its __cuda_array_interface__ has a mask, or a stream of 0")
    dtype = np.dtype(interface["typestr"])
    sizes = tuple(interface["shape"])
    steps = interface.get("strides") or [stride * dtype.itemsize for stride in dense(sizes)]
    if not dtype.isnative or any(step % dtype.itemsize for step in steps):
        raise BufferError("it has a foreign byte order, or strides that are not whole items")
    address, read_only = interface["data"]
    if device is None:
        device = _cuda.device_of(address) if address else 0
    queue = _cuda.Queue(device, stream, goes_on=stream is not None)
    strides = tuple(step // dtype.itemsize for step in steps)
    return Tensor(address or 0, dtype.name, sizes, strides, value, queue), bool(read_only)
