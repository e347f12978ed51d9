"""Wave attention on any framework's arrays. src/operators/wave.h is the reference."""

import ctypes
import functools
from ctypes import POINTER, byref, c_bool, c_float, c_size_t, c_uint64
from typing import Any, NamedTuple

from longwave import _arguments, _cuda, _native
from longwave._view import ARRAY, Arguments, view

BLOCK = 128  # tokens between folds

_LONGEST = 2**30  # of a trained length or a horizon
_WINDOW, _CELLS = 1024, 3072  # of an operator, which has no model to go by


class Sizes(NamedTuple):
    head_size: int
    layers: int
    window: int
    cells: int
    horizon: int
    slides: bool


class Arrays(NamedTuple):
    out: Any
    next_state: Any
    q: Any
    k: Any
    v: Any
    mask: Any
    state: Any
    frequencies: Any


class _Sizes(ctypes.Structure):
    _fields_ = (*((name, c_size_t) for name in Sizes._fields[:-1]), ("slides", c_bool))


class _Call(Arguments):
    _fields_ = (
        *((name, ARRAY) for name in Arrays._fields),
        ("sizes", _Sizes),
        ("layer", c_size_t),
        ("scale", c_float),
        ("cap", c_float),
        ("threads", c_size_t),
    )


_plan = _native.checked("lw_python_wave_plan", POINTER(_Sizes), c_bool, c_size_t, c_size_t)
_head_bytes = _native.checked("lw_python_wave_head_bytes", POINTER(c_size_t), POINTER(_Sizes))
_count = _native.checked("lw_python_wave_count", POINTER(c_uint64), POINTER(_Sizes), c_uint64)
_attend = _cuda.operator("wave_attention", POINTER(_Call))


def check_sizes(window: Any, cells: Any, horizon: Any) -> tuple[int | None, int | None, int | None]:
    """Calls nothing in C, so a compiler can trace it."""
    return (
        None if window is None else _arguments.integer("window", window, 1, _LONGEST),
        None if cells is None else _arguments.integer("cells", cells, 0, _LONGEST),
        None if horizon is None else _arguments.integer("horizon", horizon, 1, _LONGEST),
    )


def plan(
    head_size: int,
    window: int | None = None,
    cells: int | None = None,
    horizon: int | None = None,
    *,
    sliding: bool = False,
    layers: int = 1,
    heads: int = 1,
    trained: int | None = None,
) -> Sizes:
    """Checks the sizes. None means an operator's default or, given a trained length, the engine's."""
    window, cells, horizon = check_sizes(window, cells, horizon)
    if sliding and (window is None or cells or horizon is not None):
        raise ValueError("sliding attention needs a window, and has no cells or horizon")
    if trained is None and not sliding:
        window = window or _WINDOW + (_CELLS if cells == 0 else 0)
        cells = _CELLS if cells is None else cells
    sizes = _Sizes(
        _arguments.integer("the head size", head_size), layers, window or 0, cells or 0, horizon or 0, sliding
    )
    if not sliding:
        length = (
            _LONGEST if trained is None else _arguments.integer("the trained length", trained, 1, _LONGEST)
        )
        _plan(byref(sizes), cells != 0, heads, length)
    planned = Sizes(*(getattr(sizes, name) for name in Sizes._fields))
    head_bytes(planned)  # refuses what is beyond the operator's own limits
    return planned


@functools.lru_cache
def head_bytes(sizes: Sizes) -> int:
    """The size of a state's last axis."""
    size = c_size_t()
    _head_bytes(byref(size), byref(_Sizes(*sizes)))
    return size.value


def count(sizes: Sizes, tokens: int) -> tuple[int, int, int]:
    """How many of so many tokens are exact, folded and dropped."""
    census = (c_uint64 * 3)()
    _count(census, byref(_Sizes(*sizes)), tokens)
    return census[0], census[1], census[2]


def attend(
    arrays: Arrays, sizes: Sizes, scale: float, cap: float | None, threads: int, layer: int = 0
) -> None:
    """Fills `out` and `next_state`, which are the caller's own. `next_state` may be `state`.

    The frequencies are on the CPU, wherever the rest is.
    """
    given = {name: getattr(arrays, name) for name in ("q", "k", "v", "mask", "state", "out", "next_state")}
    call = _Call(**given, sizes=_Sizes(*sizes), layer=layer, scale=scale, cap=cap or 0, threads=threads)
    call.frequencies = ctypes.pointer(view("frequencies", arrays.frequencies, cuda=False))
    _attend(call.queues, call)
