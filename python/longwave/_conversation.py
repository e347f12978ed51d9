"""An lw_conversation, and the rules that keep calls to it safe."""

import ctypes
import threading
from collections.abc import Callable
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import TypeVar

from longwave import _handle, _native, _options
from longwave._handle import Handle
from longwave._observer import Observer

_Result = TypeVar("_Result")

# Of lw_chat_part_kind.
TEXT, MARKUP, FILE, TOKENS = range(4)


class Part(ctypes.Structure):
    """lw_chat_part."""

    _fields_ = (
        ("kind", c_int),
        ("source", c_char_p),
        ("text", c_char_p),
        ("length", c_size_t),
        ("tokens", c_void_p),
        ("file", c_void_p),
    )


class _Info(ctypes.Structure):
    """lw_conversation_info, as far as it is used."""

    _fields_ = (("size", c_size_t), ("options", POINTER(_options.Settings)))


_create = _native.checked("lw_conversation_create", c_void_p, c_void_p, POINTER(_options.Settings))
_free = _native.function("lw_conversation_free", None, c_void_p)
_seed = _native.checked("lw_conversation_seed", c_void_p, c_uint64)
_get_info = _native.checked("lw_conversation_get_info", POINTER(_Info), c_void_p)
_open_file = _native.checked(
    "lw_python_open_document", c_void_p, c_char_p, c_char_p, c_char_p, POINTER(Observer)
)
_free_file = _native.function("lw_text_file_free", None, c_void_p)
write = _native.checked("lw_conversation_write", c_void_p, POINTER(Part), c_size_t)
send = _native.checked("lw_conversation_send", c_void_p, POINTER(Part), c_size_t)
send_whole = _native.checked("lw_conversation_send_whole", c_void_p, POINTER(Part), c_size_t)
send_results = _native.checked("lw_conversation_send_results", c_void_p, POINTER(Part), c_size_t)
stream_of = _native.function("lw_conversation_stream", c_void_p, c_void_p)


class Conversation:
    def __init__(self, model: Handle, observer: Observer, settings: _options.Settings) -> None:
        self.model: Handle | None = model
        self.changes = 0  # a reply goes on only as long as nothing else has changed the stream
        self._observer = observer
        self._lock = threading.RLock()
        self._is_busy = False
        self._handle: Handle | None = Handle("stream", _free, needs=model)
        settings.observer = ctypes.addressof(observer)
        _create(self._handle.out, model, settings)
        _seed(self._handle, _options.ANY_SEED)  # now, so that every snapshot and file has it
        info = _Info(ctypes.sizeof(_Info))
        _get_info(info, self._handle)
        self._tape_folder: bytes | None = info.options.contents.tape_folder
        self.is_raw: bool = info.options.contents.raw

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
        """Calls a function that takes the handle first, and ends any reply."""

        def work(handle: Handle) -> None:
            self.changes += 1
            function(handle, *arguments)

        self.use(work)

    def write_file(self, path: bytes, encoding: bytes | None) -> None:
        def work(handle: Handle) -> None:
            file = c_void_p()
            try:
                _open_file(byref(file), path, encoding, self._tape_folder, self._observer)
                write(handle, Part(FILE, file=file), 1)
            finally:
                _free_file(file)

        self.change(work)
