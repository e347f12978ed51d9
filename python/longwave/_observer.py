"""Hearing the library's notices and progress. python/native/observer.c has the callbacks."""

import ctypes
import logging
from collections.abc import Callable

from longwave import _native

Progress = Callable[[str, int, int], object]

_logger = logging.getLogger("longwave")


class Observer(ctypes.Structure):
    """lw_observer. Keep it for as long as the library may call a copy of it."""

    _fields_ = (("size", ctypes.c_size_t), ("callbacks", ctypes.c_void_p * 4), ("user", ctypes.py_object))


class Listener:
    def __init__(self, on_progress: Progress | None) -> None:
        self._on_progress = on_progress

    def warn(self, line: bytes, *_: int) -> None:
        _logger.warning("%s", line.decode(errors="replace"))

    def remark(self, line: bytes, *_: int) -> None:
        _logger.info("%s", line.decode(errors="replace"))

    def progress(self, task: bytes, done: int, total: int) -> None:
        if self._on_progress is not None:
            self._on_progress(task.decode(errors="replace"), done, total)


_make = _native.function("lw_python_observer", Observer)


def create(on_progress: Progress | None) -> Observer:
    observer: Observer = _make()
    observer.user = Listener(on_progress)
    return observer
