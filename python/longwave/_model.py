"""A pretrained model."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterable
from ctypes import POINTER, byref, c_char_p, c_int, c_int32, c_size_t, c_uint32, c_void_p
from typing import TYPE_CHECKING, Literal, get_args

from numpy.typing import ArrayLike

from longwave import _arguments, _handle, _info, _native, _observer, _options
from longwave._arguments import Path
from longwave._conversation import Conversation
from longwave._handle import Handle
from longwave._info import ModelInfo
from longwave._observer import Observer
from longwave._options import StreamOptions
from longwave._stream import Chat, Stream

if TYPE_CHECKING:
    from typing_extensions import Unpack

Weights = Literal["q8_0", "f32", "bf16", "q4_0"]

_MOST_THREADS = 1024

_load = _native.checked(
    "lw_python_open_model", c_void_p, c_char_p, c_char_p, c_int, c_uint32, c_char_p, POINTER(Observer)
)
_free = _native.function("lw_model_free", None, c_void_p)
_tokenizer_of = _native.function("lw_model_tokenizer", c_void_p, c_void_p)
_bos = _native.function("lw_tokenizer_bos", c_int32, c_void_p)
_tokenizer_size = _native.function("lw_tokenizer_size", c_size_t, c_void_p)
_encode = _native.checked(
    "lw_python_encode", c_void_p, c_void_p, c_void_p, c_char_p, c_size_t, c_int, POINTER(Observer)
)
_free_tokens = _native.function("lw_python_tokens_free", None, c_void_p)
_create_decoder = _native.checked("lw_decoder_create", c_void_p, c_void_p)
_free_decoder = _native.function("lw_decoder_free", None, c_void_p)
_push = _native.checked("lw_decoder_push", c_void_p, c_void_p, c_void_p, c_int32)
_finish = _native.function("lw_decoder_finish", None, c_void_p, c_void_p, c_void_p)


def _word(name: str, value: str | None) -> bytes | None:
    return None if value is None else _arguments.filled(name, _arguments.c_string(name, value))


def _path(name: str, value: Path) -> bytes:
    return _arguments.filled(name, _arguments.path(name, value))


class Model(_handle.Closing):
    """Weights, a tokenizer and the threads that run them. Any number of streams and threads may share it.

    Args:
        name: a folder, a .gguf file, or a model to download: a short name such as "granite", or a hub name
            (org/name, or org/name:Q4_K_M).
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
        on_progress: _observer.Progress | None = None,
    ) -> None:
        if on_progress is not None and not callable(on_progress):
            raise TypeError(f"on_progress must be callable, not {type(on_progress).__name__}")
        self._observer = _observer.create(on_progress)
        handle = Handle("model", _free)
        _load(
            handle.out,
            _path("name", name),
            _word("revision", revision),
            -1 if weights is None else _arguments.choice("weights", weights, get_args(Weights)),
            0 if threads is None else _arguments.integer("threads", threads, 1, _MOST_THREADS),
            _word("device", device),
            self._observer,
        )
        self._info = _info.of_model(handle)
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
        return Stream(self._open(_options.for_stream(options, raw=True)), self.info.vocab_size)

    def chat(
        self,
        system: str | None = None,
        *,
        chat_template: Path | None = None,
        tools: _options.Tools | None = None,
        think: bool | None = None,
        **options: Unpack[StreamOptions],
    ) -> Chat:
        """A new conversation. Its system message and its tools are pinned.

        `chat_template` is a Jinja file. `tools` are as OpenAI's, Anthropic's or MCP's API has them.
        `think` says whether a model that can reason first does so; by default its template decides.
        """
        settings = _options.for_stream(
            options,
            system=None if system is None else _arguments.c_string("system", system),
            chat_template=None if chat_template is None else _path("chat_template", chat_template),
            tools=_options.tools(tools),
            think=_options.thinking(think),
        )
        return Chat(self._open(settings), self.info.vocab_size)

    def load_stream(
        self,
        path: Path,
        *,
        tape_folder: Path | None = None,
        recall_slots: int | None = None,
        read: _options.Reading | None = None,
    ) -> Stream:
        """Goes on from a file of Stream.save() or `longwave run --raw --state`, with that file's settings."""
        return Stream(
            self._resume(path, True, tape_folder=tape_folder, recall_slots=recall_slots, read=read),
            self.info.vocab_size,
        )

    def load_chat(
        self,
        path: Path,
        *,
        tape_folder: Path | None = None,
        recall_slots: int | None = None,
        read: _options.Reading | None = None,
    ) -> Chat:
        """Goes on from a file of Chat.save() or `longwave chat --state`, with that file's settings."""
        return Chat(
            self._resume(path, False, tape_folder=tape_folder, recall_slots=recall_slots, read=read),
            self.info.vocab_size,
        )

    def _open(self, settings: _options.Settings) -> Conversation:
        return Conversation(_handle.require("model", self._handle), self._observer, settings)

    def _resume(self, path: Path, raw: bool, **options: Unpack[StreamOptions]) -> Conversation:
        state = _arguments.filled("path", _arguments.file("path", path))
        conversation = self._open(_options.for_stream(options, state=state, read_only=True))
        if conversation.is_raw != raw:
            conversation.close()
            holds = "a chat: use load_chat()" if raw else "raw text: use load_stream()"
            raise ValueError(f"{os.fsdecode(path)} holds {holds}")
        return conversation

    def encode(self, text: str, *, special: bool = False, bos: bool = False) -> list[int]:
        """The ids of a text. `special` matches special tokens; `bos` adds a BOS if the model wants one."""
        encoded = _arguments.text("text", text)
        model = _handle.require("model", self._handle)
        tokenizer = _tokenizer_of(model)
        tokens, count = POINTER(c_int32)(), c_size_t()
        try:
            _encode(
                byref(tokens), byref(count), tokenizer, encoded, len(encoded), bool(special), self._observer
            )
            ids: list[int] = tokens[: count.value]
        finally:
            _free_tokens(tokens)
        first = _bos(tokenizer)
        return [first, *ids] if bos and first >= 0 and ids[:1] != [first] else ids

    def decode(self, tokens: Iterable[int] | ArrayLike) -> str:
        """The text of ids. Special tokens have none."""
        model = _handle.require("model", self._handle)
        tokenizer = _tokenizer_of(model)
        decoder = Handle("decoder", _free_decoder, needs=model)
        _create_decoder(decoder.out, tokenizer)
        piece, length, text = c_void_p(), c_size_t(), bytearray()
        for token in _arguments.tokens("tokens", tokens, _tokenizer_size(tokenizer)).tolist():
            _push(byref(piece), byref(length), decoder, token)
            text += ctypes.string_at(piece, length.value)
        _finish(byref(piece), byref(length), decoder)
        return (text + ctypes.string_at(piece, length.value)).decode()
