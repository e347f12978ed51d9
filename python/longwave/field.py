"""The wave field, for NumPy arrays and PyTorch tensors of float32. JAX has longwave.jax.field.

A field is [..., points], on a periodic grid over [-π, π). Results are of the first argument's kind, and have
no gradient. With `out`, and in the operators that work in place, no field is allocated. `threads` is by
default PyTorch's number for its tensors, and otherwise one for each core.

The arrays of a call may all be on one CUDA device. Those of other libraries than PyTorch then need `out`.
"""

import ctypes
from typing import Any, NamedTuple, TypeVar

import numpy as np

from longwave import _arguments, _field, _hosts, _tensor
from longwave._field import BASE, MODES, POINTS, SIGMA
from longwave._rectifier import FAULT_MARKER, PacketRectifier, Repairs

__all__ = [
    "FAULT_MARKER",
    "PacketRectifier",
    "Repairs",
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

Array = TypeVar("Array")


class StepState(NamedTuple):
    """What step() works on."""

    weights: Any  # [rows, points]; all that is carried from step to step
    plane: Any  # [2, rows, points]: the corrected flow
    swirl: Any  # [rows, points]: its vorticity, before the weights were updated

    @classmethod
    def zeros(cls, rows: int, points: int = POINTS, *, like: object = None) -> "StepState":
        """NumPy arrays, or tensors if `like` is one."""
        shape = _field.size("rows", rows), _field.size("points", points)
        return cls(_hosts.zeros(like, shape), _hosts.zeros(like, (2, *shape)), _hosts.zeros(like, shape))


def _written(name: str, value: Any, shape: Any = None) -> _field.Field:
    field = _field.field(name, value, shape, writable=True)
    _hosts.will_write(value)
    return field


def _output(out: Any, like: Any, shape: tuple[int, ...]) -> tuple[Any, _field.Field]:
    result = _hosts.empty(like, shape) if out is None else out
    return result, _written("out", result, shape)


def splat(
    positions: Array,
    values: Array,
    *,
    points: int = POINTS,
    sigma: float = SIGMA,
    out: tuple[Array, Array] | None = None,
    threads: int | None = None,
) -> tuple[Array, Array]:
    """Puts a Gaussian at each of `positions` [count], times its `values` [count, channels].

    Returns the field [channels, points] and the weights [points], whose quotient fills the gaps between
    samples. With `out`, it adds to that pair.
    """
    samples, (channels,) = _field.samples(positions, values, ["channels"])
    if out is None:
        points = _field.size("points", points)
        out = _hosts.zeros(positions, (channels, points)), _hosts.zeros(positions, (points,))
    field = _written("out[0]", out[0], (channels, "points"))
    weights = _written("out[1]", out[1], (field.points,))
    queues = samples.queues | field.queues | weights.queues
    _field.splat(
        queues, field, weights.data, samples, _field.sigma(sigma), _hosts.threads(positions, threads)
    )
    return out[0], out[1]


def project(
    field: Array, modes: int = MODES, *, out: Array | None = None, threads: int | None = None
) -> Array:
    """The first coefficients of the orthonormal DST-II: [..., modes]."""
    given = _field.field("field", field)
    result: Array
    result, coefficients = _output(out, field, (*given.owner.shape[:-1], _field.size("modes", modes)))
    _field.project(given.queues | coefficients.queues, coefficients, given, _hosts.threads(field, threads))
    return result


def reconstruct(
    coefficients: Array, points: int = POINTS, *, out: Array | None = None, threads: int | None = None
) -> Array:
    """The sum of the sine modes: [..., points]."""
    given = _field.field("coefficients", coefficients)
    result: Array
    result, field = _output(out, coefficients, (*given.owner.shape[:-1], _field.size("points", points)))
    _field.reconstruct(given.queues | field.queues, field, given, _hosts.threads(coefficients, threads))
    return result


def viscous_step(field: Array, viscosity: float, dt: float, *, threads: int | None = None) -> Array:
    """Advances Burgers' equation by `dt`, in place, and returns the field."""
    flow = _field.flow(viscosity, dt)
    changed = _written("field", field)
    _field.viscous_step(changed.queues, changed, *flow.values(), _hosts.threads(field, threads))
    return field


def vorticity(plane: Array, *, out: Array | None = None, threads: int | None = None) -> Array:
    """dv/dx - du/dy of [2, rows, points], where x runs along a row: [rows, points]."""
    given = _field.field("plane", plane, (2, "rows", "points"))
    result: Array
    result, swirl = _output(out, plane, given.owner.shape[1:])
    _field.vorticity(given.queues | swirl.queues, swirl, given, _hosts.threads(plane, threads))
    return result


def update(
    weights: Array,
    delta: Array,
    *,
    decay: float = 1.0,
    rate: float = 1.0,
    taper: float = 0.0,
    threads: int | None = None,
) -> Array:
    """weights = decay * weights + rate * tukey(taper) * delta, in place. Returns the weights."""
    rule = _field.Rule(**_field.rule(decay, rate, taper))
    changed = _written("weights", weights)
    given = _field.field("delta", delta, changed.owner.shape)
    _field.update(changed.queues | given.queues, changed, given, rule, _hosts.threads(weights, threads))
    return weights


def step(
    state: StepState,
    positions: Any,
    values: Any,
    *,
    sigma: float = SIGMA,
    viscosity: float = 0.01,
    dt: float = 0.01,
    decay: float = 1.0,
    rate: float = 1.0,
    taper: float = 0.0,
    threads: int | None = None,
) -> StepState:
    """One step of learning to cancel the swirl of `values` [count, 2, rows], in place. Returns the state."""
    weights = _written("state.weights", state.weights, ("rows", "points"))
    plane = _written("state.plane", state.plane, (2, *weights.owner.shape))
    swirl = _written("state.swirl", state.swirl, weights.owner.shape)
    options = _field.StepOptions(
        ctypes.sizeof(_field.StepOptions),
        _field.sigma(sigma),
        **_field.flow(viscosity, dt),
        rule=_field.Rule(**_field.rule(decay, rate, taper)),
        threads=_hosts.threads(state.weights, threads),
    )
    samples, _ = _field.samples(positions, values, (2, weights.channels))
    queues = weights.queues | plane.queues | swirl.queues | samples.queues
    _field.step(queues, weights, plane, swirl, samples, options)
    return state


def flatten_skew(field: Array, *, threads: int | None = None) -> Array:
    """Takes most of each channel's skewness out, in place, and returns the field."""
    changed = _written("field", field)
    _field.flatten_skew(changed.queues, changed, _hosts.threads(field, threads))
    return field


def encode(
    ids: Array,
    vocabulary: int,
    *,
    points: int = POINTS,
    base: int = BASE,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Turns `ids` [..., tokens], each below `vocabulary`, into bumps: [..., points]."""
    codec = _field.codec(vocabulary, base)
    given = _tensor.borrow("ids", ids, dtypes=("int32", "int64"), layout="any", cuda=True)
    _field.check_filled("ids", given.shape)
    if given.queue:
        dense = ids.contiguous() if _hosts.torch_of(ids) else ids  # type: ignore[attr-defined]
    else:
        dense = _arguments.tokens("ids", np.asarray(ids).ravel(), codec["vocabulary"])
    tokens = _tensor.borrow("ids", dense, dtypes=("int32", "int64"), layout="dense", cuda=True)
    result: Array
    result, field = _output(out, ids, (*given.shape[:-1], _field.size("points", points)))
    _field.encode(
        {"ids": tokens.queue} | field.queues,
        field,
        tokens.address,
        tokens.dtype == "int64",
        _field.Codec(given.shape[-1], **codec),
        _hosts.threads(ids, threads),
    )
    return result


def decode(
    field: Array,
    tokens: int,
    vocabulary: int,
    *,
    base: int = BASE,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """The ids that are nearest to the bumps' centres of mass: [..., tokens] of int32."""
    codec = _field.Codec(_field.size("tokens", tokens), **_field.codec(vocabulary, base))
    given = _field.field("field", field)
    shape = (*given.owner.shape[:-1], codec.tokens)
    result: Array = _hosts.empty(field, shape, "int32") if out is None else out
    ids = _tensor.borrow(
        "out", result, dtypes=("int32",), shape=shape, layout="dense", writable=True, cuda=True
    )
    _hosts.will_write(result)
    _field.decode(
        given.queues | {"out": ids.queue}, ids.address, given, codec, _hosts.threads(field, threads)
    )
    return result
