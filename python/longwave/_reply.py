"""A reply, generated as it is iterated."""

import ctypes
from collections.abc import Callable
from ctypes import POINTER, c_bool, c_int, c_int32, c_size_t, c_uint64, c_void_p
from typing import Literal, get_args

from longwave import _host, _native, _options, _session
from longwave._handle import Handle

Finish = Literal["end", "stop", "length", "cancelled", "loop"]


class _Piece(ctypes.Structure):
    """lw_python_piece."""

    _fields_ = (
        ("is_new", c_bool),
        ("is_last", c_bool),
        ("finish", c_int),
        ("token", c_int32),
        ("text", c_void_p),
        ("length", c_size_t),
    )


_begin = _native.checked("lw_python_reply_begin", c_void_p, POINTER(_options.Generation))
_step = _host.hosted("lw_python_reply_step", POINTER(_Piece), c_void_p)
_seed = _native.function("lw_stream_seed", None, c_void_p, c_uint64)


class Reply:
    """An iterator over the pieces of a reply, from Stream.generate() or Chat.send().

    Each token is generated when it is asked for, and the stream has then read it. So a reply may be abandoned
    at any point, and the stream goes on from there.
    """

    def __init__(
        self,
        session: _session.Session,
        options: _options.ReplyOptions,
        read_prompt: Callable[[Handle], None] | None = None,
    ) -> None:
        self._session = session
        self._generation, seed = session.use(
            lambda handle: _options.for_reply(options, _session.model_of(handle), not _session.is_raw(handle))
        )
        self._piece = _Piece()
        self._texts: list[str] = []
        self._tokens: list[int] = []
        self._finish: Finish | None = None

        def begin(handle: Handle) -> int:
            session.changes += 1
            _begin(handle, self._generation)
            if read_prompt is not None:
                read_prompt(handle)
            if seed is not None:
                _seed(_session.stream_of(handle), seed)
            return session.changes

        self._changes = session.use(begin)

    def __iter__(self) -> "Reply":
        return self

    def __next__(self) -> str:
        while self._finish is None:
            if text := self._session.use(self._advance):
                return text
        raise StopIteration

    def _advance(self, handle: Handle) -> str:
        piece = self._piece
        if self._finish is not None:  # another thread got there first
            return ""
        if self._changes != self._session.changes:
            raise RuntimeError(
                "the stream has gone on without the rest of this reply: close() it to keep its start"
            )
        if not piece.is_new:  # or else Ctrl-C came during the last step, and its token is still to be taken
            _step(self._session.listener, piece, handle)
        text = ctypes.string_at(piece.text, piece.length).decode() if piece.length else ""
        piece.is_new = False
        self._texts.append(text)
        if piece.token >= 0:
            self._tokens.append(piece.token)
        if piece.is_last:
            self._finish = get_args(Finish)[piece.finish]
        return text

    def close(self) -> None:
        """Ends the reply where it is."""
        self._finish = self._finish or "cancelled"

    @property
    def text(self) -> str:
        """The whole reply. This generates whatever is left of it."""
        for _ in self:
            pass
        return "".join(self._texts)

    @property
    def tokens(self) -> list[int]:
        """The tokens so far, without the one that ends a reply."""
        return list(self._tokens)

    @property
    def finish(self) -> Finish | None:
        """Why the reply ended, or None while it goes on."""
        return self._finish
