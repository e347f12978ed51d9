"""Streams: of raw text, and of a chat."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable
from ctypes import c_char_p, c_size_t, c_void_p
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from longwave import _arguments, _conversation, _handle, _info, _native
from longwave._arguments import Path
from longwave._conversation import Conversation, Part
from longwave._handle import Handle
from longwave._info import Passage, StreamInfo
from longwave._options import ReplyOptions
from longwave._reply import Reply

if TYPE_CHECKING:
    from typing_extensions import Unpack

_recall = _native.checked("lw_conversation_recall", c_void_p, c_char_p, c_size_t)
_save = _native.checked("lw_conversation_save", c_void_p, c_char_p, ctypes.c_uint64)
_take = _native.checked("lw_conversation_snapshot_take", c_void_p, c_void_p)
_restore = _native.checked("lw_conversation_snapshot_restore", c_void_p, c_void_p)
_free_snapshot = _native.function("lw_conversation_snapshot_free", None, c_void_p)
_logits = _native.checked("lw_conversation_logits", c_void_p, c_void_p)


def _encoding(name: str | None) -> bytes | None:
    return None if name is None else _arguments.c_string("encoding", name)


def _text_part(name: str, text: str, special: bool = False) -> Part:
    encoded = _arguments.text(name, text)
    return Part(_conversation.MARKUP if special else _conversation.TEXT, text=encoded, length=len(encoded))


class Snapshot(_handle.Closing):
    """A stream at one moment, from its snapshot(). It takes about as much memory as the stream's state."""

    def __init__(self, handle: Handle) -> None:
        self._handle: Handle | None = handle

    def close(self) -> None:
        """Frees the memory."""
        self._handle = None


class _Sequence(_handle.Closing):
    """What streams and chats share."""

    def __init__(self, conversation: Conversation, vocab_size: int) -> None:
        self._conversation = conversation
        self._vocab_size = vocab_size

    def close(self) -> None:
        """Frees the state and deletes the tape, once any call that is under way has returned."""
        self._conversation.close()

    @property
    def info(self) -> StreamInfo:
        """The settings, and how many tokens are held exactly and how many are folded."""
        return self._conversation.use(lambda handle: _info.of_stream(_conversation.stream_of(handle)))

    @property
    def recalled(self) -> list[Passage]:
        """The passages that the latest question brought back, in the order in which they were first read."""
        return self._conversation.use(lambda handle: _info.passages(_conversation.stream_of(handle)))

    @property
    def logits(self) -> NDArray[np.float32] | None:
        """A copy of the logits for the next token. None at first, and after reading was interrupted."""

        def copy(handle: Handle) -> NDArray[np.float32] | None:
            row = ctypes.POINTER(ctypes.c_float)()
            _logits(ctypes.byref(row), handle)
            return np.ctypeslib.as_array(row, (self._vocab_size,)).copy() if row else None

        return self._conversation.use(copy)

    def snapshot(self) -> Snapshot:
        """A copy in memory, for restore()."""
        taken = Handle("snapshot", _free_snapshot, needs=_handle.require("stream", self._conversation.model))
        self._conversation.change(lambda handle: _take(taken.out, handle))
        return Snapshot(taken)

    def restore(self, snapshot: Snapshot) -> None:
        """Goes back to a snapshot of this stream, random numbers included, any number of times.

        That makes the later snapshots stale, and they then raise ValueError.
        """
        if not isinstance(snapshot, Snapshot):
            raise TypeError(f"snapshot must be a Snapshot, not {type(snapshot).__name__}")
        taken = _handle.require("snapshot", snapshot._handle)
        self._conversation.change(_restore, taken)

    def save(self, path: Path, *, without_tape: bool = False) -> None:
        """Writes a state file, which the model can load again, as can `longwave run --state`.

        Whatever happens, the file has its old content or the new. Only a state file is ever replaced. If the
        tape has failed, this raises OSError, unless `without_tape` allows a file that will never recall.
        """
        self._conversation.change(_save, _arguments.file("path", path), bool(without_tape))


class Stream(_Sequence):
    """Raw text of any length, which the model continues. It comes from Model.stream()."""

    def read(self, text: str, *, special: bool = False) -> None:
        """Reads text. The first gets a BOS if the model wants one, and no token spans two calls.

        What looks like a special token stays text, unless `special` is set.
        """
        self._conversation.change(_conversation.write, _text_part("text", text, special), 1)

    def read_file(self, path: Path, *, encoding: str | None = None) -> None:
        """Reads a text file, a pipe, a document (PDF, DOCX, ODT, EPUB or HTML) or a folder in fixed memory.

        Text with no byte-order mark is in `encoding`, as iconv names it, or else in UTF-8. Bytes that do
        not decode raise FormatError, unless "//IGNORE" follows the name.
        """
        self._conversation.write_file(_arguments.file("path", path), _encoding(encoding))

    def read_tokens(self, tokens: Iterable[int] | ArrayLike) -> None:
        """Reads ids, and adds no BOS."""
        ids = _arguments.tokens("tokens", tokens, self._vocab_size)
        part = Part(_conversation.TOKENS, tokens=ids.ctypes.data, length=len(ids))
        self._conversation.change(_conversation.write, part, 1)

    def recall(self, question: str) -> list[Passage]:
        """Brings back the passages that match a question, and returns them. Then read the question."""
        encoded = _arguments.text("question", question)
        self._conversation.change(_recall, encoded, len(encoded))
        return self.recalled

    def generate(self, **options: Unpack[ReplyOptions]) -> Reply:
        """Continues the text, as the result is iterated."""
        return Reply(self._conversation, options)


class Chat(_Sequence):
    """A conversation of any length, with the tokens of `longwave chat`. It comes from Model.chat()."""

    def read(self, text: str) -> None:
        """Reads text now, as a paragraph of the next message."""
        self._conversation.change(_conversation.write, _text_part("text", text), 1)

    def read_file(self, path: Path, *, encoding: str | None = None) -> None:
        """Reads a file or a folder now, as a part of the next message. See Stream.read_file()."""
        self._conversation.write_file(_arguments.file("path", path), _encoding(encoding))

    def send(
        self,
        message: str,
        *,
        whole: bool = False,
        tool_choice: str | None = None,
        **options: Unpack[ReplyOptions],
    ) -> Reply:
        """Recalls the passages that match the message, and reads it. The reply comes as it is iterated.

        With `whole`, the model first passes over all that it was given, with the message in hand. That is for
        a full summary, a list of every case or a count, and takes as long as reading it all.

        `tool_choice` is "auto", the default; "none"; "required"; or the name of the one tool to call.
        """
        part = _text_part("message", message)
        send = _conversation.send_whole if whole else _conversation.send
        return Reply(self._conversation, options, lambda handle: send(handle, part, 1), tool_choice)

    def send_results(
        self,
        results: Iterable[tuple[str, str]],
        *,
        tool_choice: str | None = None,
        **options: Unpack[ReplyOptions],
    ) -> Reply:
        """Reads a tool's name and its result for each of the last reply's calls, and gives the next reply."""
        parts = []
        for name, text in results:
            parts.append(_text_part("a result", text))
            parts[-1].source = _arguments.c_string("a tool's name", name)
        array = (Part * len(parts))(*parts)
        return Reply(
            self._conversation,
            options,
            lambda handle: _conversation.send_results(handle, array, len(parts)),
            tool_choice,
        )
