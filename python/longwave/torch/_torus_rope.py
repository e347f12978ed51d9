"""RoPE with angles that stay exact at any position. Its gradient is the inverse turn."""

from typing import Any

import torch
from torch import Tensor

from longwave import _operators
from longwave.torch import _checks


def torus_rope(x: Tensor, positions: Tensor, frequencies: Tensor, *, scale: float = 1.0) -> Tensor:
    """Turns each pair (x[i], x[i + size / 2]) by position * frequencies[i] radians, times `scale`.

    x is [..., heads, tokens, size]. `positions` is [..., tokens] of integers; its batch axes broadcast.
    `frequencies` is [size / 2], from 0 to pi, and may be float64.
    """
    _checks.tensor("x", x)
    _checks.tensor("positions", positions, [torch.int32, torch.int64])
    _checks.tensor("frequencies", frequencies, [*_checks.FLOATS, torch.float64])
    _checks.together(x=x, positions=positions, frequencies=frequencies)
    if frequencies.requires_grad and torch.is_grad_enabled():
        raise ValueError("frequencies get no gradient, so they must not require one")
    out: Tensor = _turn(x, positions, frequencies, _checks.number("scale", scale), False)
    return out


@torch.library.custom_op("longwave::torus_rope", mutates_args=(), device_types=_checks.DEVICES)
def _turn(x: Tensor, positions: Tensor, frequencies: Tensor, scale: float, inverse: bool) -> Tensor:
    out = x.new_empty(x.shape)
    tensors = {"x": x, "positions": positions, "frequencies": frequencies, "out": out}
    _operators.torus_rope_apply(
        _operators.TorusRope(scale=scale, inverse=inverse, threads=torch.get_num_threads(), **tensors)
    )
    return out


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _, positions, frequencies, ctx.scale, ctx.inverse = inputs
    ctx.save_for_backward(positions, frequencies)


def _differentiate(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
    return _turn(d_out, *ctx.saved_tensors, ctx.scale, not ctx.inverse), None, None, None, None


_turn.register_fake(lambda x, *_: x.new_empty(x.shape))
_turn.register_autograd(_differentiate, setup_context=_save)
