"""Logits from liblongwave.so, which lies beside the program."""

import ctypes
import os
from contextlib import ExitStack
from ctypes import byref, c_bool, c_char_p, c_int, c_size_t, c_uint32, c_void_p, sizeof
from pathlib import Path

import numpy as np
from sanitizers import is_sanitized

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("LONGWAVE", ROOT / "build" / "longwave")).resolve()
# Python cannot load one that has sanitizers.
LIBRARY = (ROOT / "build" if is_sanitized(PROGRAM) else PROGRAM.parent) / "liblongwave.so"
WEIGHTS = ["q8_0", "f32", "bf16", "q4_0"]
ATTENTION = ["wave", "exact", "window"]


# Both stop after the fields that are needed, as in a program built against older headers.
class ModelOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("weights", c_int),
        ("threads", c_uint32),
        ("describe_only", c_bool),
        ("on_progress", c_void_p),
        ("user", c_void_p),
        ("device", c_char_p),
    )


class StreamOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("attention", c_int),
        ("window", c_uint32),
        ("cells", c_uint32),
        ("horizon", c_uint32),
    )


class Feed(ctypes.Structure):
    _fields_ = (("stream", c_void_p), ("tokens", c_void_p), ("count", c_size_t), ("logits", c_void_p))


def logits(
    path,
    ids,
    vocabulary,
    weights="f32",
    attention="exact",
    threads=0,
    block=None,
    window=0,
    cells=0,
    horizon=0,
    device=None,
):
    """One row for each token, which are fed `block` at a time."""
    library = ctypes.CDLL(str(LIBRARY))
    library.lw_last_error.restype = c_char_p

    def check(status):
        assert status == 0, library.lw_last_error().decode()

    tokens = np.array(ids, dtype=np.int32)
    out = np.empty((len(tokens), vocabulary), dtype=np.float32)
    model, stream = c_void_p(), c_void_p()
    with ExitStack() as cleanup:
        size = sizeof(ModelOptions) if device else ModelOptions.describe_only.offset
        options = ModelOptions(size, WEIGHTS.index(weights), threads, device=device and device.encode())
        check(library.lw_model_load(byref(model), os.fsencode(path), byref(options)))
        cleanup.callback(library.lw_model_free, model)
        options = StreamOptions(
            sizeof(StreamOptions), ATTENTION.index(attention), window, cells, horizon=horizon
        )
        check(library.lw_stream_create(byref(stream), model, byref(options)))
        cleanup.callback(library.lw_stream_free, stream)
        step = block or len(tokens)
        for at in range(0, len(tokens), step):
            some = tokens[at : at + step]
            feed = Feed(stream, some.ctypes.data, len(some), out[at:].ctypes.data)
            check(library.lw_stream_feed_batch(byref(feed), c_size_t(1), None, None))
    return out


def own_prose():
    """Real English that needs no download."""
    return "\n".join(
        page.read_text(encoding="utf-8") for page in [ROOT / "LICENSE", *sorted(ROOT.glob("docs/*.md"))]
    )


def perplexity(rows, ids):
    rows = rows[:-1].astype(np.float64)
    rows -= rows.max(axis=1, keepdims=True)
    chosen = rows[np.arange(len(rows)), ids[1:]]
    return float(np.exp(np.mean(np.log(np.exp(rows).sum(axis=1)) - chosen)))
