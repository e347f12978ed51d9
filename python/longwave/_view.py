"""Tensors as the operators take them: lw_view, of src/operators/view.h."""

import ctypes
from typing import Any

from longwave import _cuda, _tensor

MAX_RANK = 8
_ITEMS = ("float32", "float16", "bfloat16", "float64", "bool", "uint8", "int32", "int64")  # by lw_item
_TORCH_ITEMS = {f"torch.{name}": name for name in _ITEMS}


class View(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("item", ctypes.c_int),
        ("rank", ctypes.c_size_t),
        ("shape", ctypes.c_size_t * MAX_RANK),
        ("strides", ctypes.c_ssize_t * MAX_RANK),
    )
    owner: _tensor.Tensor


def _view_of(tensor: _tensor.Tensor) -> View:
    made = View(tensor.address, _ITEMS.index(tensor.dtype), len(tensor.shape), tensor.shape, tensor.strides)
    made.owner = tensor
    return made


def view(name: str, value: Any, cuda: bool = True) -> View:
    """A view stays as it is. It keeps the memory alive."""
    if isinstance(value, View):
        return value
    tensor = _tensor.borrow(name, value, dtypes=_ITEMS, layout="any", cuda=cuda)
    if len(tensor.shape) > MAX_RANK:
        raise ValueError(f"{name} must have at most {MAX_RANK} axes, not {len(tensor.shape)}")
    return _view_of(tensor)


def quick_view(name: str, tensor: Any) -> View:
    """The same for an ordinary PyTorch tensor that a model has just made, without the cost of DLPack."""
    dtype = _TORCH_ITEMS.get(str(tensor.dtype))
    if dtype is None or not tensor.is_cpu or type(tensor).__name__ != "Tensor":
        return view(name, tensor)
    return _view_of(_tensor.Tensor(tensor.data_ptr(), dtype, tuple(tensor.shape), tensor.stride(), tensor))


class Arguments(ctypes.Structure):
    """Takes tensors for its views. One that is left out is NULL. Give inputs first: they take the blame."""

    def __init__(self, **values: Any) -> None:
        kinds = {field[0]: field[1] for field in self._fields_}
        self.queues: dict[str, _cuda.Queue | None] = {}
        for name, value in values.items():
            if kinds[name] is ARRAY and value is not None:
                made = view(name, value)
                self.queues[name] = made.owner.queue
                value = ctypes.pointer(made)
            setattr(self, name, value)


ARRAY = ctypes.POINTER(View)
