"""One conversation in C, and the rules that keep calls to it safe."""

import threading
from collections.abc import Callable
from ctypes import c_bool, c_uint64, c_void_p
from typing import TypeVar

from longwave import _handle, _host, _native
from longwave._handle import Handle

_Result = TypeVar("_Result")

_open = _host.hosted("lw_python_open", c_void_p, c_void_p, c_void_p, c_uint64)
_close = _native.function("lw_python_close", None, c_void_p)
is_raw = _native.function("lw_python_is_raw", c_bool, c_void_p)
model_of = _native.function("lw_python_session_model", c_void_p, c_void_p)
stream_of = _native.function("lw_python_stream", c_void_p, c_void_p)


class Session:
    def __init__(self, model: Handle, listener: _host.Listener, words: object, seed: int) -> None:
        self.model: Handle | None = model
        self.listener = listener
        self.changes = 0  # a reply goes on only as long as nothing else has changed the stream
        self._lock = threading.RLock()
        self._is_busy = False
        self._handle: Handle | None = Handle("stream", _close, needs=(model, words))
        _open(listener, self._handle.out, model, words, seed)

    def close(self) -> None:
        self._handle = self.model = None

    def use(self, work: Callable[[Handle], _Result]) -> _Result:
        """Threads take turns. This is no context manager, since Ctrl-C could leave one of those entered."""
        handle = _handle.require("stream", self._handle)
        with self._lock:
            if self._is_busy:
                raise RuntimeError("the stream is busy: a signal handler or on_progress may not use it")
            try:
                self._is_busy = True
                return work(handle)
            finally:
                self._is_busy = False

    def change(self, function: Callable[..., None], *arguments: object) -> None:
        """Calls a hosted function that takes the session first, and ends any reply."""

        def work(handle: Handle) -> None:
            self.changes += 1
            function(self.listener, handle, *arguments)

        self.use(work)
