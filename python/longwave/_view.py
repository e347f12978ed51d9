"""Tensors as the operators take them: lw_view, of src/operators/view.h."""

import ctypes
from typing import Any

from longwave import _tensor

MAX_RANK = 8
_ITEMS = ("float32", "float16", "bfloat16", "float64", "bool", "uint8", "int32", "int64")  # by lw_item


class View(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("item", ctypes.c_int),
        ("rank", ctypes.c_size_t),
        ("shape", ctypes.c_size_t * MAX_RANK),
        ("strides", ctypes.c_ssize_t * MAX_RANK),
    )
    owner: _tensor.Tensor


def view(name: str, value: Any, writable: bool = False) -> "ctypes._Pointer[View] | None":
    """None stays None. The pointer keeps the memory alive, and so does a structure that is given it."""
    if value is None:
        return None
    tensor = _tensor.borrow(name, value, dtypes=_ITEMS, layout="any", writable=writable)
    rank = len(tensor.shape)
    if rank > MAX_RANK:
        raise ValueError(f"{name} must have at most {MAX_RANK} axes, not {rank}")
    made = View(tensor.address, _ITEMS.index(tensor.dtype), rank, tensor.shape, tensor.strides)
    made.owner = tensor
    return ctypes.pointer(made)
