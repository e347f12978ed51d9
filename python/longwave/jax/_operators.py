"""The operators that have gradients."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Literal, NoReturn, overload

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from longwave import _arguments, _operators
from longwave.jax import _checks
from longwave.jax._kernel import Kernel, Result
from longwave.jax._sharding import Arrays


def _differentiable(forward: Kernel, backward: Kernel, arrays: Arrays) -> Arrays:
    """`backward` picks its inputs by name, from the forward inputs, the results and their gradients."""

    def remember(inputs: Arrays) -> tuple[Arrays, tuple[Arrays, Arrays]]:
        results = forward(inputs)
        return results, (inputs, {name: results[name] for name in results if name in backward.inner})

    def pull_back(kept: tuple[Arrays, Arrays], given: Arrays) -> tuple[dict[str, jax.Array | None]]:
        inputs, results = kept
        found = backward(inputs | results | {f"d_{name}": gradient for name, gradient in given.items()})
        gradients: dict[str, jax.Array | None] = dict.fromkeys(inputs)
        gradients |= {
            name: found[f"d_{name}"].astype(x.dtype) for name, x in inputs.items() if f"d_{name}" in found
        }
        return (gradients,)

    function = jax.custom_vjp(forward.__call__)
    function.defvjp(remember, pull_back)
    return function(forward.align(arrays))


# Outside jit, the kernel would be traced at every call, and its arrays gathered.
_run: Callable[[Kernel, Kernel, Arrays], Arrays] = jax.jit(_differentiable, static_argnums=(0, 1))


def _like(name: str, array: jax.Array, inner: int) -> Result:
    return Result(name, array.shape[array.ndim - inner :], array.dtype)


def _backward(forward: Kernel, name: str, inputs: Mapping[str, int], results: Mapping[str, Result]) -> Kernel:
    return replace(forward, name=name, inner={**forward.inner, **inputs}, results=results)


@overload
def taylor_attention(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    *,
    scale: float | None = None,
    mask: ArrayLike | None = None,
    state: ArrayLike | None = None,
    return_state: Literal[False] = False,
) -> jax.Array: ...
@overload
def taylor_attention(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    *,
    scale: float | None = None,
    mask: ArrayLike | None = None,
    state: ArrayLike | None = None,
    return_state: Literal[True],
) -> tuple[jax.Array, jax.Array]: ...
def taylor_attention(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    *,
    scale: float | None = None,
    mask: ArrayLike | None = None,
    state: ArrayLike | None = None,
    return_state: bool = False,
) -> jax.Array | tuple[jax.Array, jax.Array]:
    """Causal attention with weights 1 + s + s²/2, where s = scale * q·k, in time linear in the tokens.

    The arguments and results are those of longwave.torch.taylor_attention().
    """
    q, k, v, mask = _checks.attention(q, k, v, mask, _operators.TAYLOR_MAX_SIZE)
    tokens, size = q.shape[-2:]
    inner_state = ((size + 1) * (size + 2) // 2, 1 + v.shape[-1])
    arrays = {"q": q, "k": k, "v": v} | ({} if mask is None else {"mask": mask})
    results = {"out": Result("q", v.shape[-2:], q.dtype), "totals": Result("q", (tokens,), jnp.float32)}
    gradients = {f"d_{name}": _like(name, arrays[name], 2) for name in "qkv"}
    if state is not None:
        arrays["state"] = _checks.array("state", state, ["float32"], like=(*k.shape[:-2], *inner_state))
        gradients["d_state"] = Result("k", inner_state, jnp.float32)
    if return_state:
        results["next_state"] = Result("k", inner_state, jnp.float32)

    scale = 1 / math.sqrt(size) if scale is None else _arguments.real("scale", scale)
    forward = Kernel(
        "taylor_forward", {"q": 2, "k": 2, "v": 2, "mask": 1, "state": 2}, results, {"scale": scale}
    )
    kept = {"out": 2, "totals": 1, "d_out": 2, "d_next_state": 2}
    found = _run(forward, _backward(forward, "taylor_backward", kept, gradients), arrays)
    return (found["out"], found["next_state"]) if return_state else found["out"]


def rectify(
    x: ArrayLike, gain: ArrayLike, *, eps: float = 1e-6, offset: float = 0.0, clip: float | None = None
) -> jax.Array:
    """clamp(x / sqrt(mean(x²) + eps), -clip, clip) * (offset + gain), over the last axis."""
    x = _checks.array("x", x, least_axes=1)
    gain = _checks.array("gain", gain, like=x.shape[-1:])
    settings = {
        "epsilon": _arguments.real("eps", eps, 0),
        "offset": _arguments.real("offset", offset),
        "clip": math.inf if clip is None else _arguments.real("clip", clip, 0, math.inf),
    }
    forward = Kernel(
        "rectify_forward", {"x": 1, "gain": 1}, {"out": _like("x", x, 1)}, settings, shared=("gain",)
    )
    # The gain's is a sum over devices, so it is rounded only afterwards.
    gradients = {"d_x": _like("x", x, 1), "d_gain": Result("gain", gain.shape, jnp.float32)}
    backward = _backward(forward, "rectify_backward", {"d_out": 1}, gradients)
    return _run(forward, backward, {"x": x, "gain": gain})["out"]


def glu(gate: ArrayLike, up: ArrayLike, *, activation: Literal["silu", "gelu"] = "silu") -> jax.Array:
    """activation(gate) * up. "gelu" is the tanh form."""
    gate = _checks.array("gate", gate)
    up = _checks.array("up", up, like=gate.shape)
    settings = {"activation": _arguments.choice("activation", activation, _operators.ACTIVATIONS)}
    forward = Kernel("glu_forward", {"gate": 0, "up": 0}, {"out": _like("gate", gate, 0)}, settings)
    gradients = {"d_gate": _like("gate", gate, 0), "d_up": _like("up", up, 0)}
    backward = _backward(forward, "glu_backward", {"d_out": 0}, gradients)
    return _run(forward, backward, {"gate": gate, "up": up})["out"]


@jax.custom_jvp
def _constant(frequencies: jax.Array) -> jax.Array:
    return frequencies


@_constant.defjvp
def _(*_: object) -> NoReturn:
    raise ValueError("frequencies get no gradient, so pass them through jax.lax.stop_gradient")


def torus_rope(
    x: ArrayLike, positions: ArrayLike, frequencies: ArrayLike, *, scale: float = 1.0
) -> jax.Array:
    """Turns each pair (x[i], x[i + size / 2]) by position * frequencies[i], and multiplies it by `scale`.

    x is [..., heads, tokens, size]. `positions` is [..., tokens] of integers; its batch axes broadcast.
    `frequencies` is [size / 2], from 0 to pi. A NumPy array of float64 keeps its precision.
    """
    x = _checks.array("x", x, least_axes=3)
    *batch, _, tokens, _ = x.shape
    size = _checks.even_head_size("x", x)
    arrays = {
        "x": x,
        "positions": _checks.positions(positions, (*batch, tokens)),
        "frequencies": _constant(_checks.frequencies(frequencies, size)),
    }
    settings = {"scale": _arguments.real("scale", scale)}
    shared = {"positions": 1, "frequencies": 1}
    forward = Kernel(
        "rope_forward", {"x": 2, **shared}, {"out": _like("x", x, 2)}, settings, ("frequencies",)
    )
    backward = replace(
        forward, name="rope_backward", inner={"d_out": 2, **shared}, results={"d_x": _like("d_out", x, 2)}
    )
    return _run(forward, backward, arrays)["out"]
