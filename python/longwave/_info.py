"""What models and streams say of themselves, and the structs of include/longwave/ that it comes from."""

import ctypes
import os
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass, fields
from typing import Any, Literal, TypeVar, get_args

from longwave import _native
from longwave._handle import Handle

Attention = Literal["wave", "exact", "window"]
RecallState = Literal["off", "on", "full", "failed"]
Lookup = Literal["none", "found", "empty", "whole"]

_Record = TypeVar("_Record", "ModelInfo", "StreamInfo", "Passage")


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    """A model's shape and size."""

    family: str  #: such as "llama" or "gemma3"
    weights: str  #: the type that holds the most parameters, such as "q8_0"
    kernels: str  #: the instruction set in use
    parameters: int
    weight_bytes: int
    scratch_bytes: int  #: working memory, shared by the model's streams
    layers: int
    hidden_size: int
    feed_forward_size: int
    heads: int
    kv_heads: int
    head_size: int
    vocab_size: int  #: the length of a row of logits
    trained_length: int
    threads: int
    device: str  #: as it was asked for
    widening_bytes: int  #: the part of `weight_bytes` that comes of widening IQ1, IQ2 and IQ3 tensors


@dataclass(frozen=True, kw_only=True)
class StreamInfo:
    """A stream's settings, as resolved, and what it holds. Each token is exact, folded or dropped."""

    attention: Attention
    window: int
    cells: int
    horizon: int
    pinned_tokens: int  #: the first tokens, which are never folded
    tokens: int  #: read or generated so far
    exact_tokens: int
    folded_tokens: int
    dropped_tokens: int
    skimmed_tokens: int  #: of the dropped: those that went to the tape unread
    state_bytes: int  #: everything that the stream keeps between calls
    guide_bytes: int  #: of those; 0 if it has no guide
    recall: RecallState
    recall_slots: int
    tape_tokens: int
    tape_bytes: int
    lookup: Lookup  #: what came of the latest question
    needs_whole: bool  #: it seems to ask for a summary, a list of every case or a count


@dataclass(frozen=True, kw_only=True)
class Passage:
    """Text that was brought back from the tape."""

    source: str  #: a file's name, a turn such as "turn 3 (user)", or ""
    first_line: int
    last_line: int
    first_token: int  #: its place in the stream, from 0
    tokens: int
    text: str
    heading: str  #: the line that it stands under, such as a title or a table's header; or ""


def _getter(function: str, *members: tuple[Any, str], indexed: bool = False) -> Callable[..., dict[str, Any]]:
    """Calls a function that fills a struct: its size, and then `members`, each a type and some names."""

    class Struct(ctypes.Structure):
        _fields_ = (("size", c_size_t), *((name, kind) for kind, names in members for name in names.split()))

    fill = _native.checked(function, ctypes.POINTER(Struct), c_void_p, *[c_size_t] * indexed)

    def get(*arguments: Any) -> dict[str, Any]:
        struct = Struct(ctypes.sizeof(Struct))
        fill(struct, *arguments)
        return {member[0]: getattr(struct, member[0]) for member in Struct._fields_}

    return get


_get_model_info = _getter(
    "lw_model_get_info",
    (c_char_p, "family weights kernels"),
    (c_uint64, "parameters weight_bytes scratch_bytes"),
    (
        c_uint32,
        "layers hidden_size feed_forward_size heads kv_heads head_size vocab_size trained_length threads",
    ),
    (c_char_p, "device"),
    (c_uint64, "widening_bytes"),
)
_get_stream_info = _getter(
    "lw_stream_get_info",
    (c_int, "attention"),
    (c_uint32, "window cells horizon"),
    (c_uint64, "tokens exact_tokens folded_tokens dropped_tokens state_bytes scratch_bytes"),
    (c_uint32, "pinned_tokens recall_slots"),
    (c_uint64, "guide_bytes skimmed_tokens"),
)
_get_recall_info = _getter(
    "lw_stream_get_recall_info",
    (c_int, "state"),
    (c_char_p, "message"),
    (c_uint64, "tape_tokens tape_bytes"),
    (c_size_t, "passages"),
    (ctypes.c_bool, "needs_whole"),
    (c_int, "lookup"),
)
_get_passage = _getter(
    "lw_stream_get_passage",
    (c_char_p, "source"),
    (c_uint64, "first_line last_line first_token tokens"),
    (c_void_p, "text"),
    (c_size_t, "length"),
    (c_char_p, "heading"),
    indexed=True,
)


def _record(kind: type[_Record], values: dict[str, Any]) -> _Record:
    chosen: dict[str, Any] = {field.name: values[field.name] for field in fields(kind)}
    chosen |= {name: os.fsdecode(value) for name, value in chosen.items() if isinstance(value, bytes)}
    return kind(**chosen)


def of_model(model: Handle) -> ModelInfo:
    return _record(ModelInfo, _get_model_info(model))


def of_stream(stream: int) -> StreamInfo:
    values = _get_stream_info(stream) | _get_recall_info(stream)
    values["attention"] = get_args(Attention)[values["attention"]]
    values["recall"] = get_args(RecallState)[values["state"]]
    values["lookup"] = get_args(Lookup)[values["lookup"]]
    return _record(StreamInfo, values)


def passages(stream: int) -> list[Passage]:
    found = []
    for index in range(_get_recall_info(stream)["passages"]):
        values = _get_passage(stream, index)
        values["text"] = ctypes.string_at(values["text"], values["length"]).decode(errors="replace")
        found.append(_record(Passage, values))
    return found
