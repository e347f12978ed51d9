"""Checks of callers' values. ctypes wraps an integer that does not fit and cuts a string at NUL, silently."""

import math
import numbers
import operator
import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]

UINT32_MAX = 2**32 - 1
UINT64_MAX = 2**64 - 1
FLOAT32_MAX = 3.4028234663852886e38


def _wrong_type(name: str, wanted: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {wanted}, not {type(value).__name__}")


def integer(name: str, value: Any, least: int = 0, most: int = UINT32_MAX) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise _wrong_type(name, "an integer", value)
    number = operator.index(value)
    if not least <= number <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {number}")
    return number


def real(name: str, value: Any, least: float = -FLOAT32_MAX, most: float = FLOAT32_MAX) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise _wrong_type(name, "a number", value)
    number: Any = value
    if not least <= number <= most or math.isnan(number):
        raise ValueError(f"{name} must be from {least:g} to {most:g}, not {value}")
    return float(value)


def choice(name: str, value: Any, choices: Sequence[str]) -> int:
    """The place of the value among the choices, which are in the order of a C enum."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return choices.index(value)


def text(name: str, value: Any) -> bytes:
    """UTF-8 for a function that takes a length. A lone surrogate is refused."""
    if not isinstance(value, str):
        raise _wrong_type(name, "a str", value)
    try:
        return value.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"{name} has a lone surrogate at index {error.start}") from None


def _terminated(name: str, encoded: bytes) -> bytes:
    if b"\0" in encoded:
        raise ValueError(f"{name} must not contain a NUL")
    return encoded


def c_string(name: str, value: Any) -> bytes:
    """UTF-8 for a function that reads up to a NUL."""
    return _terminated(name, text(name, value))


def path(name: str, value: Any) -> bytes:
    if not isinstance(value, str | bytes | os.PathLike):
        raise _wrong_type(name, "a path", value)
    try:
        return _terminated(name, os.fsencode(value))
    except UnicodeEncodeError:
        raise ValueError(f"{name} has a character that no file name can have") from None


def filled(name: str, encoded: bytes) -> bytes:
    if not encoded:
        raise ValueError(f"{name} cannot be empty")
    return encoded


def file(name: str, value: Any) -> bytes:
    """A path, in which "-" is a file as it is to open(), and not standard input as it is to the library."""
    encoded = path(name, value)
    return b"./-" if encoded == b"-" else encoded


def tokens(name: str, value: Any, count: int) -> NDArray[np.int32]:
    """A copy, which no other thread can change once it has been checked, of ids below `count`."""
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise _wrong_type(name, "a sequence of integers", value)
    ids = np.array(value if hasattr(value, "__len__") else list(value))
    if ids.ndim != 1:
        raise ValueError(f"{name} must have one axis, not shape {ids.shape}")
    if ids.dtype.kind not in "iu" or (ids.size > 0 and not 0 <= ids.min() <= ids.max() < count):
        for index, item in enumerate(ids.tolist()):
            integer(f"{name}[{index}]", item, 0, count - 1)
    return ids.astype(np.int32)
