"""The structures and functions of include/longwave/field.h."""

import ctypes
import math
from collections.abc import Sequence
from ctypes import POINTER, c_bool, c_float, c_size_t, c_uint32, c_void_p
from typing import Any

import numpy as np

from longwave import _arguments, _cuda, _tensor

POINTS = 1024
MOST_POINTS = 2**22
SIGMA = 0.35
MODES = 64
BASE = 8


class Field(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("channels", c_size_t), ("points", c_size_t), ("stride", c_size_t))
    owner: _tensor.Tensor
    queues: dict[str, _cuda.Queue | None]


class Samples(ctypes.Structure):
    _fields_ = (("positions", c_void_p), ("values", c_void_p), ("count", c_size_t), ("stride", c_size_t))
    owner: object
    queues: dict[str, _cuda.Queue | None]


class Rule(ctypes.Structure):
    _fields_ = (("decay", c_float), ("rate", c_float), ("taper", c_float))


class StepOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("sigma", c_float),
        ("viscosity", c_float),
        ("dt", c_float),
        ("rule", Rule),
        ("threads", c_size_t),
    )


class Codec(ctypes.Structure):
    _fields_ = (("tokens", c_size_t), ("vocabulary", c_uint32), ("base", c_uint32))


_FIELD = POINTER(Field)
splat = _cuda.operator("field_splat", _FIELD, c_void_p, POINTER(Samples), c_float, c_size_t)
project = _cuda.operator("field_project", _FIELD, _FIELD, c_size_t)
reconstruct = _cuda.operator("field_reconstruct", _FIELD, _FIELD, c_size_t)
viscous_step = _cuda.operator("field_viscous_step", _FIELD, c_float, c_float, c_size_t)
vorticity = _cuda.operator("field_vorticity", _FIELD, _FIELD, c_size_t)
update = _cuda.operator("field_update", _FIELD, _FIELD, POINTER(Rule), c_size_t)
step = _cuda.operator("field_step", _FIELD, _FIELD, _FIELD, POINTER(Samples), POINTER(StepOptions))
flatten_skew = _cuda.operator("field_flatten_skew", _FIELD, c_size_t)
encode = _cuda.operator("field_encode", _FIELD, c_void_p, c_bool, POINTER(Codec), c_size_t)
decode = _cuda.operator("field_decode", c_void_p, _FIELD, POINTER(Codec), c_size_t)


def check_filled(name: str, shape: Sequence[int]) -> None:
    if not shape or math.prod(shape) == 0:
        raise ValueError(f"{name} must have an axis and not be empty, but has shape {tuple(shape)}")


def _borrow(name: str, value: Any, shape: Sequence[int | str] | None, writable: bool) -> _tensor.Tensor:
    """A plain NumPy array is spared DLPack, which takes longer than a small operator."""
    if type(value) is not np.ndarray or value.dtype != np.float32 or not value.flags.carray:
        return _tensor.borrow(name, value, shape=shape, writable=writable, cuda=True)
    if shape is not None:
        _tensor.check_shape(name, value.shape, shape)
    strides = tuple(stride // value.itemsize for stride in value.strides)
    return _tensor.Tensor(value.ctypes.data, "float32", value.shape, strides, value)


def field(name: str, value: Any, shape: Sequence[int | str] | None = None, writable: bool = False) -> Field:
    """All axes but the last are channels. With two axes, the rows may be padded."""
    tensor = _borrow(name, value, shape, writable)
    check_filled(name, tensor.shape)
    channels, points = math.prod(tensor.shape[:-1]), tensor.shape[-1]
    if len(tensor.shape) > 2:
        _tensor.check_layout(name, tensor, "dense")
    stride = tensor.strides[0] if len(tensor.shape) == 2 and channels > 1 else points
    if stride < points:
        raise ValueError(f"{name} must have its rows in order and apart, but has strides {tensor.strides}")
    made = Field(tensor.address, channels, points, stride)
    made.owner = tensor
    made.queues = {name: tensor.queue}
    return made


def samples(positions: Any, values: Any, channels: Sequence[int | str]) -> tuple[Samples, tuple[int, ...]]:
    """Also gives the shape of one sample's values."""
    places = _tensor.borrow("positions", positions, shape=["count"], cuda=True)
    check_filled("positions", places.shape)
    given = _tensor.borrow("values", values, shape=[*places.shape, *channels], layout="dense", cuda=True)
    check_filled("values", given.shape)
    made = Samples(places.address, given.address, places.shape[0], math.prod(given.shape[1:]))
    made.owner = places, given
    made.queues = {"positions": places.queue, "values": given.queue}
    return made, given.shape[1:]


def size(name: str, value: Any) -> int:
    return _arguments.integer(name, value, 1, MOST_POINTS)


def sigma(value: Any) -> float:
    return _arguments.real("sigma", value, 1e-6, 2 * math.pi)


def flow(viscosity: Any, dt: Any) -> dict[str, float]:
    return {"viscosity": _arguments.real("viscosity", viscosity, 0), "dt": _arguments.real("dt", dt, 0)}


def rule(decay: Any, rate: Any, taper: Any) -> dict[str, float]:
    return {
        "decay": _arguments.real("decay", decay),
        "rate": _arguments.real("rate", rate),
        "taper": _arguments.real("taper", taper, 0, 1),
    }


def codec(vocabulary: Any, base: Any) -> dict[str, int]:
    return {
        "vocabulary": _arguments.integer("vocabulary", vocabulary, 1, 2**31 - 1),
        "base": _arguments.integer("base", base, 2, 1024),
    }
