"""Taylor attention. The ops give an empty tensor in place of a state that was not asked for."""

from typing import Any, Literal, overload

import torch
from torch import Tensor

from longwave import _operators
from longwave.torch import _checks


@overload
def taylor_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    scale: float | None = None,
    mask: Tensor | None = None,
    state: Tensor | None = None,
    return_state: Literal[False] = False,
) -> Tensor: ...
@overload
def taylor_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    scale: float | None = None,
    mask: Tensor | None = None,
    state: Tensor | None = None,
    return_state: Literal[True],
) -> tuple[Tensor, Tensor]: ...
def taylor_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    scale: float | None = None,
    mask: Tensor | None = None,
    state: Tensor | None = None,
    return_state: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Causal attention with weights 1 + s + s²/2, where s = scale * q·k, in time linear in the tokens.

    q is [..., heads, tokens, size], k is [..., kv_heads, tokens, size], and v is like k with a size of its
    own. `scale` is 1/sqrt(size) by default. `mask` is [..., tokens], and true for the keys that count.
    With `return_state`, the result is (out, state). A call that is given that state goes on from there.
    """
    for name, heads in (("q", q), ("k", k), ("v", v)):
        _checks.tensor(name, heads, least_axes=3)
        if not 1 <= heads.shape[-1] <= _operators.TAYLOR_MAX_SIZE:
            raise ValueError(
                f"{name} must have a head size from 1 to {_operators.TAYLOR_MAX_SIZE}, not {heads.shape[-1]}"
            )
    if mask is not None:
        _checks.tensor("mask", mask, [torch.bool])
    if state is not None:
        _checks.tensor("state", state, [torch.float32])
    _checks.together(q=q, k=k, v=v, mask=mask, state=state)
    scale = None if scale is None else _checks.number("scale", scale)
    out: Tensor
    out, _, next_state = _forward(q, k, v, mask, state, scale, bool(return_state))
    return (out, next_state) if return_state else out


def _call(scale: float | None, q: Tensor, **others: Tensor | None) -> _operators.Taylor:
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    return _operators.Taylor(q=q, scale=scale, threads=torch.get_num_threads(), **others)


def _new_state(k: Tensor, v: Tensor, wanted: bool) -> Tensor:
    features = (k.shape[-1] + 1) * (k.shape[-1] + 2) // 2
    return k.new_empty((*k.shape[:-2], features, 1 + v.shape[-1]) if wanted else 0, dtype=torch.float32)


def _new_outputs(q: Tensor, k: Tensor, v: Tensor, *rest: Any) -> tuple[Tensor, Tensor, Tensor]:
    *_, return_state = rest
    out = q.new_empty((*q.shape[:-1], v.shape[-1]))
    return out, q.new_empty(q.shape[:-1], dtype=torch.float32), _new_state(k, v, return_state)


@torch.library.custom_op("longwave::taylor_attention", mutates_args=(), device_types=_checks.DEVICES)
def _forward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    state: Tensor | None,
    scale: float | None,
    return_state: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    out, totals, next_state = _new_outputs(q, k, v, return_state)
    wanted = next_state if return_state else None
    _operators.taylor_forward(
        _call(scale, q, k=k, v=v, mask=mask, state=state, out=out, totals=totals, next_state=wanted)
    )
    return out, totals, next_state


def _new_gradients(
    q: Tensor, k: Tensor, v: Tensor, state: Tensor | None, *_: Any
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    d_q, d_k, d_v = (x.new_empty(x.shape) for x in (q, k, v))
    return d_q, d_k, d_v, _new_state(k, v, state is not None)


@torch.library.custom_op("longwave::taylor_attention_backward", mutates_args=(), device_types=_checks.DEVICES)
def _backward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    state: Tensor | None,
    mask: Tensor | None,
    out: Tensor,
    totals: Tensor,
    d_out: Tensor,
    d_next_state: Tensor | None,
    scale: float | None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    d_q, d_k, d_v, d_state = _new_gradients(q, k, v, state)
    wanted = None if state is None else d_state
    _operators.taylor_backward(
        _operators.TaylorGradients(q=d_q, k=d_k, v=d_v, state=wanted, out=d_out, next_state=d_next_state),
        _call(scale, q, k=k, v=v, mask=mask, state=state, out=out, totals=totals),
    )
    return d_q, d_k, d_v, d_state


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor, Tensor]) -> None:
    q, k, v, mask, state, ctx.scale, ctx.return_state = inputs
    out, totals, _ = output
    ctx.has_state = state is not None
    ctx.mark_non_differentiable(totals)
    ctx.save_for_backward(q, k, v, state, mask, out, totals)


def _differentiate(ctx: Any, d_out: Tensor, _: Tensor, d_next_state: Tensor) -> tuple[Tensor | None, ...]:
    given = d_next_state if ctx.return_state else None
    d_q, d_k, d_v, d_state = _backward(*ctx.saved_tensors, d_out, given, ctx.scale)
    return d_q, d_k, d_v, None, d_state if ctx.has_state else None, None, None


_forward.register_fake(_new_outputs)
_backward.register_fake(_new_gradients)
_forward.register_autograd(_differentiate, setup_context=_save)
