"""The structures and functions of src/operators/operators.h."""

import ctypes
from ctypes import POINTER, c_bool, c_float, c_int, c_size_t
from typing import Any

from longwave import _native
from longwave._view import View, view

TAYLOR_MAX_SIZE = 512
ACTIVATIONS = ("silu", "gelu")  # by lw_gate

_ARRAY = POINTER(View)


class _Arguments(ctypes.Structure):
    """Takes tensors for its views. One that is left out is NULL. Give inputs first: they take the blame."""

    def __init__(self, **values: Any) -> None:
        kinds = {field[0]: field[1] for field in self._fields_}
        for name, value in values.items():
            setattr(self, name, view(name, value) if kinds[name] is _ARRAY else value)


def _arrays(names: str) -> list[tuple[str, Any]]:
    return [(name, _ARRAY) for name in names.split()]


class Taylor(_Arguments):
    _fields_ = (*_arrays("out totals next_state q k v mask state"), ("scale", c_float), ("threads", c_size_t))


class TaylorGradients(_Arguments):
    _fields_ = _arrays("q k v state out next_state")


class Rectify(_Arguments):
    _fields_ = (
        *_arrays("out x gain"),
        ("epsilon", c_float),
        ("offset", c_float),
        ("clip", c_float),
        ("threads", c_size_t),
    )


class RectifyGradients(_Arguments):
    _fields_ = _arrays("x gain out")


class Glu(_Arguments):
    _fields_ = (*_arrays("out gate up"), ("activation", c_int), ("threads", c_size_t))


class GluGradients(_Arguments):
    _fields_ = _arrays("gate up out")


class TorusRope(_Arguments):
    _fields_ = (
        *_arrays("out x positions frequencies"),
        ("scale", c_float),
        ("inverse", c_bool),
        ("threads", c_size_t),
    )


taylor_forward = _native.checked("lw_python_taylor_forward", POINTER(Taylor))
taylor_backward = _native.checked("lw_python_taylor_backward", POINTER(TaylorGradients), POINTER(Taylor))
rectify_forward = _native.checked("lw_python_rectify_forward", POINTER(Rectify))
rectify_backward = _native.checked("lw_python_rectify_backward", POINTER(RectifyGradients), POINTER(Rectify))
glu_forward = _native.checked("lw_python_glu_forward", POINTER(Glu))
glu_backward = _native.checked("lw_python_glu_backward", POINTER(GluGradients), POINTER(Glu))
torus_rope_apply = _native.checked("lw_python_torus_rope_apply", POINTER(TorusRope))
