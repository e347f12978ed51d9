"""Wave attention, for inference."""

from typing import Any, NoReturn

import torch
from torch import Tensor

from longwave import _wave
from longwave._errors import UnsupportedError
from longwave.torch import _checks


def wave_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    frequencies: Tensor,
    *,
    state: Tensor | None = None,
    mask: Tensor | None = None,
    window: int | None = None,
    cells: int | None = None,
    horizon: int | None = None,
    sliding: bool = False,
    scale: float | None = None,
    cap: float | None = None,
) -> tuple[Tensor, Tensor]:
    """Causal attention in a state of fixed size, with RoPE. Returns the output and the next state.

    q is [..., heads, tokens, size], and k and v are [..., kv_heads, tokens, size], none of them rotated.
    `frequencies` is as for torus_rope(), but may stay on the CPU. `mask` is [..., tokens], and true for the
    tokens that count; the others take no position, and get an output of 0. A state is [..., kv_heads, bytes]
    of uint8, and a call that is given one, with the same settings, goes on from there.

    `window`, `cells` and `horizon` default to 1,024, 3,072 and 8,192. With `sliding`, a query sees just the
    last `window` tokens. A score is scale * q·k, and then cap * tanh(score / cap). `scale` is 1 / sqrt(size)
    by default.
    """
    for name, heads in (("q", q), ("k", k), ("v", v)):
        _checks.tensor(name, heads, least_axes=3)
    _checks.tensor("frequencies", frequencies, [*_checks.FLOATS, torch.float64])
    if state is not None:
        _checks.tensor("state", state, [torch.uint8])
    if mask is not None:
        _checks.tensor("mask", mask, [torch.bool])
    _checks.together(
        q=q, k=k, v=v, mask=mask, state=state, frequencies=None if frequencies.is_cpu else frequencies
    )
    window, cells, horizon = _wave.check_sizes(window, cells, horizon)
    scale = None if scale is None else _checks.number("scale", scale)
    cap = None if cap is None else _checks.number("cap", cap)
    results: tuple[Tensor, Tensor] = _attend(
        q, k, v, frequencies, state, mask, scale, cap, window, cells, horizon, bool(sliding)
    )
    return results


def _new_outputs(q: Tensor, k: Tensor, sizes: _wave.Sizes) -> tuple[Tensor, Tensor]:
    return q.new_empty(q.shape), k.new_empty((*k.shape[:-2], _wave.head_bytes(sizes)), dtype=torch.uint8)


@torch.library.custom_op("longwave::wave_attention", mutates_args=(), device_types=_checks.DEVICES)
def _attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    frequencies: Tensor,
    state: Tensor | None,
    mask: Tensor | None,
    scale: float | None,
    cap: float | None,
    window: int | None,
    cells: int | None,
    horizon: int | None,
    sliding: bool,
) -> tuple[Tensor, Tensor]:
    sizes = _wave.plan(q.shape[-1], window, cells, horizon, sliding=sliding)
    out, next_state = _new_outputs(q, k, sizes)
    arrays = _wave.Arrays(out, next_state, q, k, v, mask, state, frequencies.cpu())
    _wave.attend(arrays, sizes, q.shape[-1] ** -0.5 if scale is None else scale, cap, torch.get_num_threads())
    return out, next_state


@_attend.register_fake
def _(q: Tensor, k: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    *_, window, cells, horizon, sliding = rest
    return _new_outputs(q, k, _wave.plan(q.shape[-1], window, cells, horizon, sliding=sliding))


# torch.compile traces the backward pass whether or not it will run, so the refusal has to be an op.
@torch.library.custom_op("longwave::wave_attention_backward", mutates_args=(), device_types=_checks.DEVICES)
def _backward(d_out: Tensor, shape: list[int]) -> Tensor:
    _refuse()


_backward.register_fake(lambda d_out, shape: d_out.new_empty(shape))


def _refuse() -> NoReturn:
    raise UnsupportedError(
        "wave attention is for inference, and has no gradient; train with Taylor attention"
    )


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.shapes = [x.shape for x in inputs[:4]]


def _differentiate(ctx: Any, d_out: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    return *(_backward(d_out, shape) for shape in ctx.shapes), *[None] * 8


_attend.register_autograd(_differentiate, setup_context=_save)


class WithoutGradient(torch.autograd.Function):
    """Marks `x`, which was computed under no_grad, as coming from `source` by way of wave attention."""

    @staticmethod
    def forward(_: Any, x: Tensor, source: Tensor) -> Tensor:
        return x.detach()

    @staticmethod
    def backward(*_: Any) -> NoReturn:
        _refuse()
