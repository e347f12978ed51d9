"""Calls into the program's own conversation code: its options, its messages and its progress."""

import ctypes
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from longwave import _native

Progress = Callable[[str, int, int], object]

_logger = logging.getLogger("longwave")

# Each has the name of the program's option, with underscores.
_KEYWORDS = (
    "attention|cells|chat-template|horizon|memory|model|recall|recall-slots|revision|system|tape-folder"
    "|tape-limit|threads|weights|window"
)
_OPTION = re.compile(rf"(?<!\S)--({_KEYWORDS})(?![\w-])")


def _reword(message: str) -> str:
    message = message.replace("raw text with run --raw", "raw text with Model.stream()")
    message = re.sub(r"(?<!\S)--encoding (\S+)", r'encoding="\1"', message)
    return _OPTION.sub(lambda found: found[1].replace("-", "_"), message)


def strings(items: Sequence[bytes]) -> "ctypes.Array[ctypes.c_char_p]":
    """An array that ends with NULL, and keeps its strings alive."""
    return (ctypes.c_char_p * (len(items) + 1))(*items)


def words(options: Mapping[str, bytes | int | None]) -> "ctypes.Array[ctypes.c_char_p]":
    """The options as the program takes them. True is a flag, and None is left out."""

    def word(name: str, value: bytes | int) -> bytes:
        flag = b"--" + name.replace("_", "-").encode()
        return flag if value is True else flag + b"=" + (value if isinstance(value, bytes) else b"%d" % value)

    return strings([word(name, value) for name, value in options.items() if value is not None])


class Listener:
    """Hears what the program would print. python/native/host.c calls its methods."""

    def __init__(self, on_progress: Progress | None) -> None:
        self._on_progress = on_progress

    def warn(self, line: bytes, *_: int) -> None:
        _logger.warning("%s", _reword(line.decode(errors="replace")))

    def tell(self, line: bytes, *_: int) -> None:
        _logger.info("%s", _reword(line.decode(errors="replace").removeprefix("note: ")))

    def progress(self, task: bytes, done: int, total: int) -> None:
        if self._on_progress is not None:
            self._on_progress(task.decode(errors="replace"), done, total)


def hosted(name: str, *arguments: Any) -> Callable[..., None]:
    """A function that takes a Listener and then these arguments. It releases the GIL by itself."""
    unchecked = _native.function(name, ctypes.c_int, ctypes.py_object, *arguments, holds_gil=True)

    def call(listener: Listener, *values: Any) -> None:
        _native.check(unchecked(listener, *values), _reword)

    return call
