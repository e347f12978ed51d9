"""A pretrained model."""

from __future__ import annotations

import ctypes
import os
import secrets
from collections.abc import Iterable, Mapping
from ctypes import byref, c_char_p, c_int, c_int32, c_size_t, c_void_p
from typing import TYPE_CHECKING, Literal, get_args

from numpy.typing import ArrayLike

from longwave import _arguments, _handle, _host, _info, _native, _options, _session
from longwave._arguments import Path
from longwave._handle import Handle
from longwave._info import ModelInfo
from longwave._options import StreamOptions
from longwave._stream import Chat, Stream

if TYPE_CHECKING:
    from typing_extensions import Unpack

Weights = Literal["q8_0", "f32", "bf16", "q4_0"]

_load = _host.hosted("lw_python_model_load", c_void_p, c_void_p)
_free = _native.function("lw_python_model_free", None, c_void_p)
_model_of = _native.function("lw_python_model_get", c_void_p, c_void_p)
_tokenizer_of = _native.function("lw_model_tokenizer", c_void_p, c_void_p)
_bos = _native.function("lw_tokenizer_bos", c_int32, c_void_p)
_tokenizer_size = _native.function("lw_tokenizer_size", c_size_t, c_void_p)
_encode = _host.hosted("lw_python_encode", c_void_p, c_void_p, c_void_p, c_char_p, c_size_t, c_int)
_free_tokens = _native.function("lw_python_tokens_free", None, c_void_p)
_create_decoder = _native.checked("lw_decoder_create", c_void_p, c_void_p)
_free_decoder = _native.function("lw_decoder_free", None, c_void_p)
_push = _native.checked("lw_decoder_push", c_void_p, c_void_p, c_void_p, c_int32)
_finish = _native.function("lw_decoder_finish", None, c_void_p, c_void_p, c_void_p)


class Model(_handle.Closing):
    """Weights, a tokenizer and the threads that run them. Any number of streams and threads may share it.

    Args:
        name: a folder, a .gguf file, or a hub name (org/name, or org/name:Q4_K_M), which is downloaded.
        weights: what safetensors weights become, by default "q8_0". A GGUF file runs as stored.
        device: "cpu", the default; or "cuda" or "opencl", with or without a number: "cuda:1".
        threads: by default, one for each usable core.
        revision: a branch, tag or commit of a model on the hub.
        on_progress: called as (task, done, total) during long calls of the model and its streams. The total
            is 0 if it is unknown. An exception that it raises ends the call, as Ctrl-C does.
    """

    def __init__(
        self,
        name: Path,
        *,
        weights: Weights | None = None,
        device: str | None = None,
        threads: int | None = None,
        revision: str | None = None,
        on_progress: _host.Progress | None = None,
    ) -> None:
        if weights is not None:
            _arguments.choice("weights", weights, get_args(Weights))
        if on_progress is not None and not callable(on_progress):
            raise TypeError(f"on_progress must be callable, not {type(on_progress).__name__}")
        self._weights = None if weights is None else weights.encode()
        self._listener = _host.Listener(on_progress)
        options = {
            "model": _arguments.path("name", name),
            "weights": self._weights,
            "device": None if device is None else _arguments.c_string("device", device),
            "threads": None if threads is None else _arguments.integer("threads", threads),
            "revision": None if revision is None else _arguments.c_string("revision", revision),
        }
        handle = Handle("model", _free)
        _load(self._listener, handle.out, _host.words(options))
        self._info = _info.of_model(_model_of(handle))
        self._handle: Handle | None = handle

    def close(self) -> None:
        """Frees the weights once its streams and snapshots are gone too. Until then those still work."""
        self._handle = None

    @property
    def info(self) -> ModelInfo:
        """The model's shape and size."""
        return self._info

    def stream(self, **options: Unpack[StreamOptions]) -> Stream:
        """A new stream of raw text. Its memory is fixed, unless its attention is exact."""
        values, seed = _options.for_stream(options)
        return Stream(
            self._open(values | {"raw": True, "weights": self._weights}, seed), self.info.vocab_size
        )

    def chat(
        self,
        system: str | None = None,
        *,
        chat_template: Path | None = None,
        **options: Unpack[StreamOptions],
    ) -> Chat:
        """A new conversation. Its system message is pinned, and `chat_template` is a Jinja file."""
        values, seed = _options.for_stream(options)
        values |= {
            "system": None if system is None else _arguments.c_string("system", system),
            "chat_template": None
            if chat_template is None
            else _arguments.path("chat_template", chat_template),
            "weights": self._weights,
        }
        return Chat(self._open(values, seed), self.info.vocab_size)

    def load_stream(self, path: Path, *, tape_folder: Path | None = None) -> Stream:
        """Goes on from a file of Stream.save() or `longwave run --raw --state`, with that file's settings."""
        return Stream(self._resume(path, tape_folder, raw=True), self.info.vocab_size)

    def load_chat(self, path: Path, *, tape_folder: Path | None = None) -> Chat:
        """Goes on from a file of Chat.save() or `longwave chat --state`, with that file's settings."""
        return Chat(self._resume(path, tape_folder, raw=False), self.info.vocab_size)

    def _open(self, values: Mapping[str, bytes | int | None], seed: int | None) -> _session.Session:
        model = _handle.require("model", self._handle)
        seed = secrets.randbits(32) if seed is None else seed
        return _session.Session(model, self._listener, _host.words(values), seed)

    def _resume(self, path: Path, tape_folder: Path | None, raw: bool) -> _session.Session:
        values, _ = _options.for_stream({"tape_folder": tape_folder})
        session = self._open(values | {"state": _arguments.file("path", path), "read_only": True}, None)
        if session.use(_session.is_raw) != raw:
            session.close()
            holds = "a chat: use load_chat()" if raw else "raw text: use load_stream()"
            raise ValueError(f"{os.fsdecode(path)} holds {holds}")
        return session

    def encode(self, text: str, *, special: bool = False, bos: bool = False) -> list[int]:
        """The ids of a text. `special` matches special tokens; `bos` adds a BOS if the model wants one."""
        encoded = _arguments.text("text", text)
        model = _handle.require("model", self._handle)
        tokenizer = _tokenizer_of(_model_of(model))
        tokens, count = ctypes.POINTER(c_int32)(), c_size_t()
        try:
            _encode(
                self._listener, byref(tokens), byref(count), tokenizer, encoded, len(encoded), bool(special)
            )
            ids: list[int] = tokens[: count.value]
        finally:
            _free_tokens(tokens)
        first = _bos(tokenizer)
        return [first, *ids] if bos and first >= 0 and ids[:1] != [first] else ids

    def decode(self, tokens: Iterable[int] | ArrayLike) -> str:
        """The text of ids. Special tokens have none."""
        model = _handle.require("model", self._handle)
        tokenizer = _tokenizer_of(_model_of(model))
        decoder = Handle("decoder", _free_decoder, needs=model)
        _create_decoder(decoder.out, tokenizer)
        piece, length, text = c_void_p(), c_size_t(), bytearray()
        for token in _arguments.tokens("tokens", tokens, _tokenizer_size(tokenizer)).tolist():
            _push(byref(piece), byref(length), decoder, token)
            text += ctypes.string_at(piece, length.value)
        _finish(byref(piece), byref(length), decoder)
        return (text + ctypes.string_at(piece, length.value)).decode()
