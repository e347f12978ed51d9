"""Runs a LLaMA-style model of transformers with another attention, and compares its predictions."""

from collections.abc import Callable
from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]

Tensor = Any
# Takes scaled queries (sequences, KV heads, group, tokens, size), then keys and values, which have no group.
Attend = Callable[[Tensor, Tensor, Tensor], Tensor]


def exact(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    keys, values = (x[:, :, None].expand_as(queries).flatten(1, 2) for x in (keys, values))
    attend = torch.nn.functional.scaled_dot_product_attention
    return attend(queries.flatten(1, 2), keys, values, is_causal=True, scale=1).view_as(queries)


def rotate(x: Tensor, angles: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    cos, sin = angles.cos().float(), angles.sin().float()
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def hidden_states(model: Any, ids: Tensor, attend: Attend) -> Tensor:
    """What the output head sees. Queries and keys reach `attend` after RoPE."""
    body = model.model
    sequences, tokens = ids.shape
    angles = torch.arange(tokens, device=ids.device)[:, None] * body.rotary_emb.inv_freq.double()
    size = 2 * angles.shape[1]
    x = body.embed_tokens(ids)
    for layer in body.layers:
        block, normed = layer.self_attn, layer.input_layernorm(x)
        queries, keys, values = (
            project(normed).view(sequences, tokens, -1, size).transpose(1, 2)
            for project in (block.q_proj, block.k_proj, block.v_proj)
        )
        queries = rotate(queries, angles).unflatten(1, (keys.shape[1], -1)) * size**-0.5
        attended = attend(queries, rotate(keys, angles), values)
        x = x + block.o_proj(attended.permute(0, 3, 1, 2, 4).flatten(2))
        for row in x:  # one at a time, to save memory
            row += layer.mlp(layer.post_attention_layernorm(row))
    return body.norm(x)


def divergence(model: Any, truth: Tensor, tested: Tensor, last: int) -> float:
    """The mean KL(truth || tested) of the predictions of one sequence's last tokens, in nats."""
    total = 0.0
    for pair in zip(truth[-last - 1 : -1].split(1024), tested[-last - 1 : -1].split(1024), strict=True):
        p, q = (model.lm_head(hidden).log_softmax(-1) for hidden in pair)
        total += float((p.exp() * (p - q)).sum())
    return total / last
