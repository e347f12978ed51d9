"""Wave attention, for inference."""

import math

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from longwave import _arguments, _wave
from longwave.jax import _checks
from longwave.jax._kernel import Kernel, Result

_MOST_SIZE = 512  # of a head


def wave_attention(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    frequencies: ArrayLike,
    *,
    state: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    window: int | None = None,
    cells: int | None = None,
    horizon: int | None = None,
    sliding: bool = False,
    scale: float | None = None,
    cap: float | None = None,
) -> tuple[jax.Array, jax.Array]:
    """Causal attention in a state of fixed size, with RoPE. Returns the output and the next state.

    The arguments and results are those of longwave.torch.wave_attention(). A state that is donated, or
    carried by a loop, is updated in place.
    """
    q, k, v, mask = _checks.attention(q, k, v, mask, _MOST_SIZE)
    v = _checks.array("v", v, like=k.shape)
    size = _checks.even_head_size("q", q)
    sizes = _wave.plan(size, window, cells, horizon, sliding=bool(sliding))
    head = (_wave.head_bytes(sizes),)

    arrays = {"q": q, "k": k, "v": v, "frequencies": _checks.frequencies(frequencies, size)}
    next_state = Result("k", head, jnp.uint8)
    if mask is not None:
        arrays["mask"] = mask
    if state is not None:
        arrays["state"] = _checks.array("state", state, ["uint8"], like=k.shape[:-2] + head)
        next_state = Result("state", head, jnp.uint8, reuses_input=True)

    kernel = Kernel(
        "wave",
        inner={"q": 2, "k": 2, "v": 2, "mask": 1, "state": 1, "frequencies": 1},
        results={"out": Result("q", q.shape[-2:], q.dtype), "next_state": next_state},
        settings={
            **sizes._asdict(),
            "scale": 1 / math.sqrt(size) if scale is None else _arguments.real("scale", scale),
            "cap": 0 if cap is None else _arguments.real("cap", cap, 0),
        },
        shared=("frequencies",),
        why_no_gradient="wave attention is for inference, and has no gradient; train with Taylor attention",
    )
    found = kernel.run(arrays)
    return found["out"], found["next_state"]
