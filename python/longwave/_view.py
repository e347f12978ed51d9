"""Tensors as the operators take them: lw_view, of src/operators/view.h."""

import ctypes
from typing import Any

from longwave import _tensor

MAX_RANK = 8
_ITEMS = ("float32", "float16", "bfloat16", "float64", "bool", "uint8", "int32", "int64")  # by lw_item
_TORCH_ITEMS = {f"torch.{name}": item for item, name in enumerate(_ITEMS)}


class View(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("item", ctypes.c_int),
        ("rank", ctypes.c_size_t),
        ("shape", ctypes.c_size_t * MAX_RANK),
        ("strides", ctypes.c_ssize_t * MAX_RANK),
    )
    owner: object


_POINTER = ctypes.POINTER(View)


def view(name: str, value: Any, writable: bool = False) -> "ctypes._Pointer[View] | None":
    """None and a view stay so. The pointer keeps the memory alive, as does a structure that holds it."""
    if value is None or isinstance(value, _POINTER):
        return value
    tensor = _tensor.borrow(name, value, dtypes=_ITEMS, layout="any", writable=writable)
    rank = len(tensor.shape)
    if rank > MAX_RANK:
        raise ValueError(f"{name} must have at most {MAX_RANK} axes, not {rank}")
    made = View(tensor.address, _ITEMS.index(tensor.dtype), rank, tensor.shape, tensor.strides)
    made.owner = tensor
    return ctypes.pointer(made)


def quick_view(name: str, tensor: Any) -> "ctypes._Pointer[View] | None":
    """The same for an ordinary PyTorch tensor that a model has just made, without the cost of DLPack."""
    item = _TORCH_ITEMS.get(str(tensor.dtype))
    if item is None or not tensor.is_cpu or type(tensor).__name__ != "Tensor":
        return view(name, tensor)
    made = View(tensor.data_ptr(), item, tensor.ndim, tuple(tensor.shape), tensor.stride())
    made.owner = tensor
    return ctypes.pointer(made)
