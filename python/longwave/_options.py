"""The keyword arguments that several methods share, and their form in C."""

import ctypes
import json
from collections.abc import Iterable, Mapping
from ctypes import (
    POINTER,
    c_bool,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_int32,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
    sizeof,
)
from typing import Any, Literal, Protocol, TypedDict, get_args

from longwave import _arguments, _native
from longwave._handle import Handle
from longwave._info import Attention

Reading = Literal["skim", "all"]


class HasSchema(Protocol):
    """Such as a class of pydantic."""

    def model_json_schema(self) -> Mapping[str, Any]: ...


Schema = Mapping[str, Any] | HasSchema
Tools = Iterable[Mapping[str, Any]]

ANY_SEED = _arguments.UINT64_MAX

_MOST_SAVED = 2**53  # a state file holds seeds and sizes in JSON
_LEAST_BYTES = {"memory": 1, "tape_limit": 2**16}


class StreamOptions(TypedDict, total=False):
    """The program's options of the same names. None means the default."""

    attention: Attention | None
    window: int | None
    cells: int | None
    memory: int | str | None  #: instead of window and cells: bytes, or a size such as "200M"
    horizon: int | None
    guide: bool | None
    recall: bool | None
    recall_slots: int | None
    read: Reading | None  #: of a text beyond the state's reach, "skim" reads only the opening and the end
    tape_limit: int | str | None
    tape_folder: _arguments.Path | None
    seed: int | None  #: of the stream's random numbers; random by default


class ReplyOptions(TypedDict, total=False):
    """How a reply is sampled, and when it ends. None means the default: the model's own settings."""

    max_tokens: int | None  #: by default a reply runs to its end, and is stopped if it falls into a loop
    temperature: float | None  #: 0 always takes the likeliest token, and serves if the model gives none
    top_k: int | None
    top_p: float | None
    min_p: float | None
    presence_penalty: float | None
    frequency_penalty: float | None
    repetition_penalty: float | None
    logit_bias: Mapping[int, float] | None  #: by token, from -100 to 100
    stop: str | Iterable[str] | None  #: the reply ends before the first of these
    seed: int | None  #: restarts the stream's random numbers for this reply
    draft: bool | None  #: False gives each token a step of its own, which changes only the speed
    schema: Schema | None  #: the reply is JSON that fits it


def _given(options: Mapping[str, Any], known: type) -> dict[str, Any]:
    for name in options:
        if name not in known.__annotations__:
            raise TypeError(f"unexpected keyword argument {name!r}")
    return {name: value for name, value in options.items() if value is not None}


class Settings(ctypes.Structure):
    """lw_conversation_options. It keeps its strings alive."""

    _fields_ = (
        ("size", c_size_t),
        *((name, c_char_p) for name in ("system", "chat_template")),
        *((name, c_bool) for name in ("raw", "guide", "recall")),
        ("attention", c_int),
        *(
            (name, c_uint64)
            for name in ("window", "cells", "horizon", "memory", "recall_slots", "tape_limit")
        ),
        ("tape_folder", c_char_p),
        ("seed", c_uint64),
        ("state", c_char_p),
        *((name, c_bool) for name in ("read_only", "undoes", "one_turn")),
        ("snapshots", c_int32),
        ("checkpoint_seconds", c_double),
        ("observer", c_void_p),
        ("reads_all", c_bool),
        ("unused", c_uint32),
        ("think", c_int),
        ("tools", c_char_p),
    )


_parse_size = _native.checked(
    "lw_python_parse_size", POINTER(c_uint64), c_char_p, c_char_p, c_uint64, c_uint64
)


def _size(name: str, value: Any) -> int:
    if not isinstance(value, str):
        return _arguments.integer(name, value, _LEAST_BYTES[name], _MOST_SAVED)
    size = c_uint64()
    _parse_size(size, name.encode(), _arguments.c_string(name, value), _LEAST_BYTES[name], _MOST_SAVED)
    return size.value


def _setting(name: str, value: Any) -> bytes | int:
    match name:
        case "attention":
            return _arguments.choice(name, value, get_args(Attention))
        case "read":
            return _arguments.choice(name, value, get_args(Reading))
        case "memory" | "tape_limit":
            return _size(name, value)
        case "guide" | "recall":
            if not isinstance(value, bool):
                raise TypeError(f"{name} must be True or False, not {value!r}")
            return value
        case "tape_folder":
            return _arguments.filled(name, _arguments.path(name, value))
        case "seed":
            return _arguments.integer(name, value, 0, _MOST_SAVED)
        case _:  # the library would take 0 for the default
            return _arguments.integer(name, value, 1)


def _json(name: str, value: object) -> bytes:
    try:
        return json.dumps(value, allow_nan=False).encode()
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold only what JSON can: {error}") from None


def tools(given: Tools | None) -> bytes | None:
    if given is not None and (not _is_collection(given) or isinstance(given, Mapping)):
        raise TypeError(f"tools must be a list of definitions, not {type(given).__name__}")
    return None if given is None else _json("tools", list(given))


def thinking(think: bool | None) -> int:
    """As lw_thinking."""
    if think is not None and not isinstance(think, bool):
        raise TypeError(f"think must be True, False or None, not {think!r}")
    return 0 if think is None else 1 + think


def for_stream(options: StreamOptions, **others: bytes | int | None) -> Settings:
    given = {name: _setting(name, value) for name, value in _given(options, StreamOptions).items()}
    for name in ("window", "cells"):
        if name in given and "memory" in given:
            raise ValueError(f"memory cannot be used with {name}")
    given["reads_all"] = given.pop("read", 0)
    return Settings(sizeof(Settings), **{"recall": True, "seed": ANY_SEED, **given, **others})


class _Bias(ctypes.Structure):
    _fields_ = (("token", c_int32), ("bias", c_float))


class _Sampling(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("temperature", c_float),
        ("top_k", c_uint32),
        ("top_p", c_float),
        ("min_p", c_float),
        ("presence_penalty", c_float),
        ("frequency_penalty", c_float),
        ("biases", POINTER(_Bias)),
        ("bias_count", c_size_t),
        ("repetition_penalty", c_double),
    )


_REALS = {"temperature", "top_p", "min_p", "presence_penalty", "frequency_penalty", "repetition_penalty"}
_TO_THE_END = _arguments.UINT64_MAX

_get_sampling = _native.checked("lw_model_get_sampling", POINTER(_Sampling), c_void_p)


class Generation(ctypes.Structure):
    """lw_generate_options. It keeps alive what it points to."""

    _fields_ = (
        ("size", c_size_t),
        ("max_tokens", c_uint64),
        ("sampling", POINTER(_Sampling)),
        ("stop", POINTER(c_char_p)),
        ("stop_count", c_size_t),
        ("starts_text", c_bool),
        *((name, c_void_p) for name in ("on_reply", "user", "schema", "on_reasoning")),
        ("calls_once", c_bool),
        ("skips_drafts", c_bool),
        ("tool_choice", c_char_p),
    )
    compiled_schema: Handle


_create_schema = _native.checked("lw_schema_create", c_void_p, c_char_p, c_size_t)
_free_schema = _native.function("lw_schema_free", None, c_void_p)


def _compile(schema: Any) -> Handle:
    source = schema.model_json_schema() if hasattr(schema, "model_json_schema") else schema
    if not isinstance(source, Mapping):
        raise TypeError(f"schema must be a mapping or a class of pydantic, not {type(schema).__name__}")
    text = _json("schema", dict(source))
    handle = Handle("schema", _free_schema)
    _create_schema(handle.out, text, len(text))
    return handle


def _sampling(given: Mapping[str, Any], model: Handle) -> _Sampling:
    """The library checks the ranges."""
    sampling = _Sampling(sizeof(_Sampling), top_p=1, repetition_penalty=1)
    _get_sampling(sampling, model)
    sampling.top_k = _arguments.integer("top_k", given.get("top_k", sampling.top_k))
    for name in given.keys() & _REALS:
        setattr(sampling, name, _arguments.real(name, given[name]))

    logit_bias = given.get("logit_bias", {})
    if not isinstance(logit_bias, Mapping):
        raise TypeError(f"logit_bias must be a mapping, not {type(logit_bias).__name__}")
    biases = [
        _Bias(
            _arguments.integer("a key of logit_bias", token, 0, 2**31 - 1),
            _arguments.real("logit_bias", bias),
        )
        for token, bias in logit_bias.items()
    ]
    sampling.biases = (_Bias * len(biases))(*biases)
    sampling.bias_count = len(biases)
    return sampling


def for_reply(options: ReplyOptions, model: Handle) -> tuple[Generation, int | None]:
    """The options, and the seed."""
    given = _given(options, ReplyOptions)
    stop = given.get("stop", ())
    stops = [_arguments.c_string("stop", text) for text in (stop if _is_collection(stop) else [stop])]
    generation = Generation(
        sizeof(Generation),
        _arguments.integer("max_tokens", given.get("max_tokens", _TO_THE_END), 0, _arguments.UINT64_MAX),
        ctypes.pointer(_sampling(given, model)),
        (c_char_p * len(stops))(*stops),
        len(stops),
    )
    if not isinstance(given.get("draft", True), bool):
        raise TypeError(f"draft must be True or False, not {given['draft']!r}")
    generation.skips_drafts = not given.get("draft", True)
    if "schema" in given:
        generation.compiled_schema = _compile(given["schema"])
        generation.schema = generation.compiled_schema._as_parameter_
    return generation, _arguments.integer("seed", given["seed"], 0, _MOST_SAVED) if "seed" in given else None


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)
