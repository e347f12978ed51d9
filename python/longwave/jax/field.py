"""longwave.field for JAX. Every operator returns its result, which has no gradient.

Any axes before those that an operator names are a batch, and may be sharded.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from longwave import _field
from longwave._field import BASE, MODES, POINTS, SIGMA
from longwave.field import StepState
from longwave.jax import _checks
from longwave.jax._kernel import Kernel, Result

__all__ = [
    "StepState",
    "decode",
    "encode",
    "flatten_skew",
    "project",
    "reconstruct",
    "splat",
    "step",
    "update",
    "viscous_step",
    "vorticity",
]


def _floats(name: str, value: Any, like: Sequence[int | str] | None = None, least_axes: int = 1) -> jax.Array:
    array = _checks.array(name, value, ["float32"], like=like, least_axes=least_axes)
    _field.check_filled(name, array.shape)
    return array


def _run(
    name: str,
    inputs: Mapping[str, tuple[jax.Array, int]],
    results: Mapping[str, Result],
    settings: Mapping[str, float],
) -> dict[str, jax.Array]:
    """Each input comes with the number of its last axes that are not the batch."""
    kernel = Kernel(f"field_{name}", {key: inner for key, (_, inner) in inputs.items()}, results, settings)
    found: dict[str, jax.Array] = kernel.run(
        {key: jax.lax.stop_gradient(x) for key, (x, _) in inputs.items()}
    )
    return found


def _resized(name: str, array: jax.Array, size: int, settings: Mapping[str, float], dtype: Any) -> jax.Array:
    return _run(name, {"given": (array, 1)}, {"out": Result("given", (size,), dtype)}, settings)["out"]


def _changed(name: str, field: jax.Array, settings: Mapping[str, float], **others: jax.Array) -> jax.Array:
    inputs = {key: (x, 1) for key, x in {"given": field, **others}.items()}
    return _run(name, inputs, {"out": Result("given", field.shape[-1:], field.dtype, True)}, settings)["out"]


def splat(
    positions: ArrayLike, values: ArrayLike, *, points: int = POINTS, sigma: float = SIGMA
) -> tuple[jax.Array, jax.Array]:
    """From [..., count] and [..., count, channels], a field [..., channels, points] and its weights."""
    positions = _floats("positions", positions)
    values = _floats("values", values, (*positions.shape, "channels"))
    points = _field.size("points", points)
    results = {
        "out": Result("values", (values.shape[-1], points), jnp.float32),
        "weights": Result("values", (points,), jnp.float32),
    }
    found = _run(
        "splat", {"positions": (positions, 1), "values": (values, 2)}, results, {"sigma": _field.sigma(sigma)}
    )
    return found["out"], found["weights"]


def project(field: ArrayLike, modes: int = MODES) -> jax.Array:
    """The first coefficients of the orthonormal DST-II: [..., modes]."""
    return _resized("project", _floats("field", field), _field.size("modes", modes), {}, jnp.float32)


def reconstruct(coefficients: ArrayLike, points: int = POINTS) -> jax.Array:
    """The sum of the sine modes: [..., points]."""
    given = _floats("coefficients", coefficients)
    return _resized("reconstruct", given, _field.size("points", points), {}, jnp.float32)


def viscous_step(field: ArrayLike, viscosity: float, dt: float) -> jax.Array:
    """The field after a time `dt` of Burgers' equation."""
    return _changed("viscous_step", _floats("field", field), _field.flow(viscosity, dt))


def vorticity(plane: ArrayLike) -> jax.Array:
    """dv/dx - du/dy of [..., 2, rows, points], where x runs along a row: [..., rows, points]."""
    plane = _floats("plane", plane, least_axes=3)
    plane = _floats("plane", plane, (*plane.shape[:-3], 2, "rows", "points"))
    return _run(
        "vorticity", {"plane": (plane, 3)}, {"out": Result("plane", plane.shape[-2:], jnp.float32)}, {}
    )["out"]


def update(
    weights: ArrayLike, delta: ArrayLike, *, decay: float = 1.0, rate: float = 1.0, taper: float = 0.0
) -> jax.Array:
    """decay * weights + rate * tukey(taper) * delta"""
    weights = _floats("weights", weights)
    delta = _floats("delta", delta, weights.shape)
    return _changed("update", weights, _field.rule(decay, rate, taper), delta=delta)


def step(
    state: StepState,
    positions: ArrayLike,
    values: ArrayLike,
    *,
    sigma: float = SIGMA,
    viscosity: float = 0.01,
    dt: float = 0.01,
    decay: float = 1.0,
    rate: float = 1.0,
    taper: float = 0.0,
) -> StepState:
    """The state after one step of learning to cancel the swirl of `values` [..., count, 2, rows]."""
    weights = _floats("state.weights", state.weights, least_axes=2)
    *batch, rows, points = weights.shape
    positions = _floats("positions", positions, (*batch, "count"))
    values = _floats("values", values, (*positions.shape, 2, rows))
    results = {
        "out": Result("weights", (rows, points), jnp.float32, reuses_input=True),
        "plane": Result("weights", (2, rows, points), jnp.float32),
        "swirl": Result("weights", (rows, points), jnp.float32),
    }
    settings = {"sigma": _field.sigma(sigma), **_field.flow(viscosity, dt), **_field.rule(decay, rate, taper)}
    found = _run(
        "step",
        {"weights": (weights, 2), "positions": (positions, 1), "values": (values, 3)},
        results,
        settings,
    )
    return StepState(found["out"], found["plane"], found["swirl"])


def flatten_skew(field: ArrayLike) -> jax.Array:
    """The field with most of each channel's skewness taken out."""
    return _changed("flatten_skew", _floats("field", field), {})


def encode(ids: ArrayLike, vocabulary: int, *, points: int = POINTS, base: int = BASE) -> jax.Array:
    """Turns `ids` [..., tokens] of int32, each below `vocabulary`, into bumps: [..., points]."""
    given = _checks.int32s("ids", ids)
    _field.check_filled("ids", given.shape)
    return _resized(
        "encode", given, _field.size("points", points), _field.codec(vocabulary, base), jnp.float32
    )


def decode(field: ArrayLike, tokens: int, vocabulary: int, *, base: int = BASE) -> jax.Array:
    """The ids that are nearest to the bumps' centres of mass: [..., tokens] of int32."""
    codec = _field.codec(vocabulary, base)
    return _resized("decode", _floats("field", field), _field.size("tokens", tokens), codec, jnp.int32)
