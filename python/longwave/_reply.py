"""A reply, generated as it is iterated."""

import ctypes
import json
from collections.abc import Callable
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int32, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any, Literal, get_args

from longwave import _arguments, _handle, _native, _options
from longwave._conversation import Conversation
from longwave._handle import Handle

Finish = Literal["end", "stop", "length", "cancelled", "loop"]


class _Step(ctypes.Structure):
    """lw_reply_step."""

    _fields_ = (
        ("size", c_size_t),
        ("token", c_int32),
        ("finish", c_int),
        ("is_last", c_bool),
        ("text", c_void_p),
        ("length", c_size_t),
        ("reasoning", c_void_p),
        ("reasoning_length", c_size_t),
    )


@dataclass(frozen=True)
class ToolCall:
    """A call that the model asks for. Chat.send_results() takes what it gives."""

    name: str
    arguments: dict[str, Any]  #: they fit the tool's schema


_begin = _native.checked("lw_conversation_begin_reply", c_void_p, POINTER(_options.Generation))
_step = _native.checked("lw_conversation_step", POINTER(_Step), c_void_p)
_get_call = _native.function(
    "lw_conversation_get_call", c_bool, POINTER(c_char_p), POINTER(c_char_p), c_void_p, c_size_t
)
_seed = _native.checked("lw_conversation_seed_reply", c_void_p, c_uint64)


def _list_calls(handle: Handle) -> list[ToolCall]:
    calls: list[ToolCall] = []
    name, arguments = c_char_p(), c_char_p()
    while _get_call(name, arguments, handle, len(calls)):
        calls.append(ToolCall((name.value or b"").decode(), json.loads(arguments.value or b"{}")))
    return calls


class Reply:
    """An iterator over the pieces of a reply's text, from Stream.generate() or Chat.send().

    Each token is generated when it is asked for, and the stream has then read it. So a reply may be abandoned
    at any point, and the stream goes on from there.
    """

    def __init__(
        self,
        conversation: Conversation,
        options: _options.ReplyOptions,
        read_prompt: Callable[[Handle], None] | None = None,
        tool_choice: str | None = None,
    ) -> None:
        self._conversation = conversation
        self._generation, seed = _options.for_reply(options, _handle.require("stream", conversation.model))
        if tool_choice is not None:
            self._generation.tool_choice = _arguments.c_string("tool_choice", tool_choice)
        self._step = _Step(ctypes.sizeof(_Step), token=-1)
        self._texts: list[str] = []
        self._thoughts: list[str] = []
        self._calls: list[ToolCall] = []
        self._tokens: list[int] = []
        self._finish: Finish | None = None

        def begin(handle: Handle) -> int:
            conversation.changes += 1
            _begin(handle, self._generation)
            if read_prompt is not None:
                read_prompt(handle)
            if seed is not None:
                _seed(handle, seed)
            return conversation.changes

        self._changes = conversation.use(begin)

    def __iter__(self) -> "Reply":
        return self

    def __next__(self) -> str:
        while self._finish is None:
            if text := self._conversation.use(self._advance):
                return text
        raise StopIteration

    def _advance(self, handle: Handle) -> str:
        step = self._step
        if self._finish is not None:  # another thread got there first
            return ""
        if self._changes != self._conversation.changes:
            raise RuntimeError(
                "the stream has gone on without the rest of this reply: close() it to keep its start"
            )
        # The step is blank, unless Ctrl-C came during the last one and it is still to be taken.
        if step.token < 0 and not step.length and not step.is_last:
            _step(step, handle)
        text = ctypes.string_at(step.text, step.length).decode() if step.length else ""
        thought = (
            ctypes.string_at(step.reasoning, step.reasoning_length).decode() if step.reasoning_length else ""
        )
        calls = _list_calls(handle) if step.is_last else []
        finish = get_args(Finish)[step.finish] if step.is_last else None
        # No call is made from here on, so no signal handler runs.
        self._texts += [text]
        self._thoughts += [thought]
        self._calls = calls
        self._tokens += [step.token] if step.token >= 0 else []
        self._finish = self._finish or finish
        step.token, step.length = -1, 0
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
    def reasoning(self) -> str:
        """What the model has thought so far. It is all there once the text has begun."""
        return "".join(self._thoughts)

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The calls that the reply makes. This generates whatever is left of it."""
        for _ in self:
            pass
        return list(self._calls)

    @property
    def tokens(self) -> list[int]:
        """The tokens so far, without the one that ends a reply."""
        return list(self._tokens)

    @property
    def finish(self) -> Finish | None:
        """Why the reply ended, or None while it goes on."""
        return self._finish
