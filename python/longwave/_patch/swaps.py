"""Forwards that use Longwave's operators in place of a model's own norms, gates and RoPE angles."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor

from longwave._errors import UnsupportedError
from longwave._patch import families
from longwave.torch import glu, rectify, torus_rope

Swaps = list[tuple[torch.nn.Module, Callable[..., Any]]]

_ACTIVATIONS: dict[str, Literal["silu", "gelu"]] = {
    "SiLU": "silu",
    "SiLUActivation": "silu",
    "GELUTanh": "gelu",
    "NewGELUActivation": "gelu",
}


def _norm(module: Any, hidden_states: Tensor) -> Tensor:
    if type(module).__name__.startswith("Gemma"):
        return rectify(hidden_states, module.weight, eps=module.eps, offset=1.0)
    return rectify(hidden_states, module.weight, eps=module.variance_epsilon)


def rectifiers(decoder: Any) -> Swaps:
    return [(module, partial(_norm, module)) for module in families.modules_named(decoder, "RMSNorm")]


def _feed_forward(module: Any, activation: Literal["silu", "gelu"], x: Tensor) -> Any:
    return module.down_proj(glu(module.gate_proj(x), module.up_proj(x), activation=activation))


def gates(decoder: Any) -> Swaps:
    swaps: Swaps = []
    for layer in decoder.layers:
        name = type(layer.mlp.act_fn).__name__
        if name not in _ACTIVATIONS:
            raise UnsupportedError(f"glu=True needs a gate of SiLU or tanh GELU, but the model has {name}")
        swaps.append((layer.mlp, partial(_feed_forward, layer.mlp, _ACTIVATIONS[name])))
    return swaps


def exact_angles(
    rotary: Any, x: Tensor, position_ids: Tensor, layer_type: str | None = None
) -> tuple[Tensor, Tensor]:
    """The cosines and sines are what (1, 0) turns into."""
    frequencies, factor = families.rope_of(rotary, layer_type)
    unit = torch.tensor([1.0, 0.0], dtype=torch.float32, device=x.device).repeat_interleave(len(frequencies))
    units = unit.expand(position_ids.shape[0], 1, position_ids.shape[1], -1)
    cos, sin = torus_rope(units, position_ids, frequencies, scale=factor)[:, 0].to(x.dtype).chunk(2, dim=-1)
    return cos.tile(2), sin.tile(2)
