"""Checks of arrays while a function is traced. C checks again, but only once the program runs."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from longwave import _tensor

FLOATS = ("float32", "bfloat16", "float16")
MOST_AXES = 8


def array(
    name: str,
    value: Any,
    dtypes: Sequence[str] = FLOATS,
    *,
    like: Sequence[int | str] | None = None,
    least_axes: int = 0,
) -> jax.Array:
    """In `like`, a string names an axis of any size."""
    if not isinstance(value, jax.Array | np.ndarray):
        raise TypeError(f"{name} must be a JAX or NumPy array, not {type(value).__name__}")
    dtype = jax.dtypes.canonicalize_dtype(value.dtype).name
    if dtype not in dtypes:
        raise TypeError(f"{name} must be {' or '.join(dtypes)}, not {dtype}")
    if not least_axes <= value.ndim <= MOST_AXES:
        raise ValueError(f"{name} must have {least_axes} to {MOST_AXES} axes, not shape {value.shape}")
    if like is not None:
        _tensor.check_shape(name, value.shape, like)
    if isinstance(value, jax.Array) and not isinstance(value, jax.core.Tracer):
        for device in value.devices():
            if device.platform != "cpu" and "cuda" not in device.client.platform_version.lower():
                raise ValueError(f"{name} must be on the CPU or a CUDA device, not on {device}")
    return jnp.asarray(value)


def attention(
    q: Any, k: Any, v: Any, mask: Any, most_size: int
) -> tuple[jax.Array, jax.Array, jax.Array, jax.Array | None]:
    q = array("q", q, least_axes=3)
    *batch, heads, tokens, size = q.shape
    k = array("k", k, like=(*batch, "kv_heads", tokens, size))
    if k.shape[-3] == 0 or heads % k.shape[-3] != 0:
        raise ValueError(f"k must have a number of heads that divides q's {heads}, not {k.shape[-3]}")
    v = array("v", v, like=(*k.shape[:-1], "value_size"))
    for name, each in (("q", q), ("v", v)):
        if not 1 <= each.shape[-1] <= most_size:
            raise ValueError(f"{name} must have a head size from 1 to {most_size}, not {each.shape[-1]}")
    return q, k, v, None if mask is None else array("mask", mask, ["bool"], like=(*batch, tokens))


def even_head_size(name: str, heads: jax.Array) -> int:
    if heads.shape[-1] % 2 != 0:
        raise ValueError(f"{name} must have an even head size, not {heads.shape[-1]}")
    return heads.shape[-1]


def frequencies(value: Any, size: int) -> jax.Array:
    """JAX has no float64 by default, so a NumPy array of those crosses as bytes."""
    if isinstance(value, np.ndarray) and value.dtype == np.float64:
        _tensor.check_shape("frequencies", value.shape, (size // 2,))
        return jnp.asarray(np.ascontiguousarray(value).view(np.uint8))
    return array("frequencies", value, (*FLOATS, "float64"), like=(size // 2,))


def int32s(name: str, value: Any) -> jax.Array:
    """JAX would wrap a NumPy array of int64 silently."""
    if isinstance(value, np.ndarray) and value.dtype == np.int64:
        if (value.astype(np.int32) != value).any():
            raise ValueError(f"{name} must fit in int32")
        value = value.astype(np.int32)
    return array(name, value, ["int32"])


def positions(value: Any, shape: tuple[int, ...]) -> jax.Array:
    given = array("positions", value, ["int32", "int64"], least_axes=1)
    if isinstance(value, np.ndarray) and (value.astype(given.dtype) != value).any():
        raise ValueError("positions must fit in int32, unless jax_enable_x64 is set")
    sizes = zip(given.shape[-2::-1], shape[-2::-1], strict=False)
    if (
        given.ndim > len(shape)
        or given.shape[-1] != shape[-1]
        or any(size not in (1, full) for size, full in sizes)
    ):
        raise ValueError(
            f"positions must have shape {shape}, or one that broadcasts to it, not {given.shape}"
        )
    return jnp.broadcast_to(given, shape)
