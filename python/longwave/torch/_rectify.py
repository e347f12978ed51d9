"""The rectifier: RMSNorm, with an optional clip."""

import math
from typing import Any

import torch
from torch import Tensor

from longwave import _operators
from longwave.torch import _checks


def rectify(
    x: Tensor, gain: Tensor, *, eps: float = 1e-6, offset: float = 0.0, clip: float | None = None
) -> Tensor:
    """clamp(x / sqrt(mean(x²) + eps), -clip, clip) * (offset + gain), over the last axis.

    LLaMA has an offset of 0, and Gemma of 1.
    """
    _checks.tensor("x", x)
    _checks.tensor("gain", gain)
    _checks.together(x=x, gain=gain)
    clip = None if clip is None else _checks.number("clip", clip)
    out: Tensor = _forward(x, gain, _checks.number("eps", eps), _checks.number("offset", offset), clip)
    return out


def _call(eps: float, offset: float, clip: float | None, **tensors: Tensor) -> _operators.Rectify:
    limit = math.inf if clip is None else clip
    return _operators.Rectify(
        epsilon=eps, offset=offset, clip=limit, threads=torch.get_num_threads(), **tensors
    )


@torch.library.custom_op("longwave::rectify", mutates_args=(), device_types=_checks.DEVICES)
def _forward(x: Tensor, gain: Tensor, eps: float, offset: float, clip: float | None) -> Tensor:
    out = x.new_empty(x.shape)
    _operators.rectify_forward(_call(eps, offset, clip, x=x, gain=gain, out=out))
    return out


@torch.library.custom_op("longwave::rectify_backward", mutates_args=(), device_types=_checks.DEVICES)
def _backward(
    x: Tensor, gain: Tensor, d_out: Tensor, eps: float, offset: float, clip: float | None
) -> tuple[Tensor, Tensor]:
    d_x, d_gain = x.new_empty(x.shape), gain.new_empty(gain.shape)
    gradients = _operators.RectifyGradients(x=d_x, gain=d_gain, out=d_out)
    _operators.rectify_backward(gradients, _call(eps, offset, clip, x=x, gain=gain))
    return d_x, d_gain


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, gain, *ctx.settings = inputs
    ctx.save_for_backward(x, gain)


def _differentiate(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
    return *_backward(*ctx.saved_tensors, d_out, *ctx.settings), None, None, None


_forward.register_fake(lambda x, *_: x.new_empty(x.shape))
_backward.register_fake(lambda x, gain, *_: (x.new_empty(x.shape), gain.new_empty(gain.shape)))
_forward.register_autograd(_differentiate, setup_context=_save)
