"""The structures and functions of src/operators/operators.h."""

from collections.abc import Callable
from ctypes import POINTER, c_bool, c_float, c_int, c_size_t
from typing import Any

from longwave import _cuda
from longwave._view import ARRAY, Arguments

TAYLOR_MAX_SIZE = 512
ACTIVATIONS = ("silu", "gelu")  # by lw_gate


def _arrays(names: str) -> list[tuple[str, Any]]:
    return [(name, ARRAY) for name in names.split()]


class Taylor(Arguments):
    _fields_ = (*_arrays("out totals next_state q k v mask state"), ("scale", c_float), ("threads", c_size_t))


class TaylorGradients(Arguments):
    _fields_ = _arrays("q k v state out next_state")


class Rectify(Arguments):
    _fields_ = (
        *_arrays("out x gain"),
        ("epsilon", c_float),
        ("offset", c_float),
        ("clip", c_float),
        ("threads", c_size_t),
    )


class RectifyGradients(Arguments):
    _fields_ = _arrays("x gain out")


class Glu(Arguments):
    _fields_ = (*_arrays("out gate up"), ("activation", c_int), ("threads", c_size_t))


class GluGradients(Arguments):
    _fields_ = _arrays("gate up out")


class TorusRope(Arguments):
    _fields_ = (
        *_arrays("out x positions frequencies"),
        ("scale", c_float),
        ("inverse", c_bool),
        ("threads", c_size_t),
    )


def _forward(name: str, kind: Any) -> Callable[[Arguments], None]:
    function = _cuda.operator(name, POINTER(kind))
    return lambda call: function(call.queues, call)


def _backward(name: str, gradients_kind: Any, kind: Any) -> Callable[[Arguments, Arguments], None]:
    function = _cuda.operator(name, POINTER(gradients_kind), POINTER(kind))

    def run(gradients: Arguments, call: Arguments) -> None:
        more = {f"{array}'s gradient": queue for array, queue in gradients.queues.items()}
        function(call.queues | more, gradients, call)

    return run


taylor_forward = _forward("taylor_forward", Taylor)
taylor_backward = _backward("taylor_backward", TaylorGradients, Taylor)
rectify_forward = _forward("rectify_forward", Rectify)
rectify_backward = _backward("rectify_backward", RectifyGradients, Rectify)
glu_forward = _forward("glu_forward", Glu)
glu_backward = _backward("glu_backward", GluGradients, Glu)
torus_rope_apply = _forward("torus_rope_apply", TorusRope)
