"""The gate of a feed-forward block."""

from typing import Any, Literal

import torch
from torch import Tensor

from longwave import _arguments, _operators
from longwave.torch import _checks


def glu(gate: Tensor, up: Tensor, *, activation: Literal["silu", "gelu"] = "silu") -> Tensor:
    """activation(gate) * up, for tensors of one shape. "gelu" is the tanh form."""
    _checks.tensor("gate", gate)
    _checks.tensor("up", up)
    _checks.together(gate=gate, up=up)
    out: Tensor = _forward(gate, up, _arguments.choice("activation", activation, _operators.ACTIVATIONS))
    return out


@torch.library.custom_op("longwave::glu", mutates_args=(), device_types=_checks.DEVICES)
def _forward(gate: Tensor, up: Tensor, activation: int) -> Tensor:
    out = gate.new_empty(gate.shape)
    threads = torch.get_num_threads()
    _operators.glu_forward(_operators.Glu(gate=gate, up=up, out=out, activation=activation, threads=threads))
    return out


@torch.library.custom_op("longwave::glu_backward", mutates_args=(), device_types=_checks.DEVICES)
def _backward(gate: Tensor, up: Tensor, d_out: Tensor, activation: int) -> tuple[Tensor, Tensor]:
    d_gate, d_up = gate.new_empty(gate.shape), up.new_empty(up.shape)
    _operators.glu_backward(
        _operators.GluGradients(gate=d_gate, up=d_up, out=d_out),
        _operators.Glu(gate=gate, up=up, activation=activation, threads=torch.get_num_threads()),
    )
    return d_gate, d_up


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    gate, up, ctx.activation = inputs
    ctx.save_for_backward(gate, up)


def _differentiate(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
    return *_backward(*ctx.saved_tensors, d_out, ctx.activation), None


_forward.register_fake(lambda gate, *_: gate.new_empty(gate.shape))
_backward.register_fake(lambda gate, up, *_: (gate.new_empty(gate.shape), up.new_empty(up.shape)))
_forward.register_autograd(_differentiate, setup_context=_save)
