"""The eviction rules that wave attention is measured against. In a full cache, each new token evicts one.

H2O (Zhang et al., 2023) evicts the token that has had the least attention; its decaying form forgets a tenth
of that every 128 tokens. TOVA (Oren et al., 2024) goes by the last query alone, over all the heads of a
layer. KeyDiff (Park et al., 2025) evicts the key that points most nearly along the mean key. All spare 4
sinks and a window.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch  # type: ignore[import-not-found, unused-ignore]

from .decoder import Tensor

SINKS = 4
BLOCK = 128
# How much of its score a token keeps from one query to the next.
RULES = {"H2O": 1.0, "H2O, decaying": 0.9 ** (1 / BLOCK), "TOVA": 0.0, "KeyDiff": 0.0}


@dataclass(frozen=True)
class Cache:
    rule: str
    slots: int
    window: int
    bits: int  # 16, or 8 with a scale for each key and each value


def slot_bytes(head_size: int, bits: int) -> int:
    """Scores and positions are free."""
    return 2 * (head_size * bits // 8 + (2 if bits == 8 else 0))


def stored(x: Tensor, in_bytes: Tensor) -> Tensor:
    step = x.abs().amax(-1, keepdim=True).clamp(min=1e-20) / 127
    return torch.where(in_bytes, (x / step).round() * step, x.half().float())


class Evicting:
    """Attention for a batch in which each sequence has a cache of its own kind."""

    def __init__(self, caches: Sequence[Cache], device: str) -> None:
        def column(values: Sequence[float]) -> Tensor:
            return torch.tensor(values, device=device)[:, None, None]

        self.most = max(cache.slots for cache in caches)
        self.slots = column([cache.slots for cache in caches])
        self.window = column([cache.window for cache in caches])
        self.in_bytes = column([cache.bits == 8 for cache in caches])[..., None]
        self.kept = column([RULES[cache.rule] for cache in caches])
        self.by_layer = column([cache.rule == "TOVA" for cache in caches])
        self.by_keys = column([cache.rule == "KeyDiff" for cache in caches])

    def __call__(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        keys, values = stored(keys, self.in_bytes), stored(values, self.in_bytes)
        held = keys.new_zeros(*keys.shape[:2], 0, dtype=torch.long)  # positions
        live, score = held.bool(), held.float()
        outputs = []
        for start in range(0, keys.shape[2], BLOCK):
            block = queries[:, :, :, start : start + BLOCK]
            count = block.shape[3]
            arriving = torch.arange(start, start + count, device=keys.device).expand(*held.shape[:2], -1)
            held = torch.cat([held, arriving], -1)
            live, score = (torch.nn.functional.pad(x, (0, count)) for x in (live, score))
            block_keys, block_values = (x.take_along_dim(held[..., None], 2) for x in (keys, values))

            logits = (block.flatten(2, 3) @ block_keys.mT).unflatten(2, (-1, count))
            weights, score = self._read_block(logits, self._distinctness(block_keys, live), held, live, score)
            outputs.append((weights.flatten(2, 3) @ block_values).view_as(block))

            order = live.byte().argsort(dim=-1, descending=True, stable=True)[..., : self.most]
            held, live, score = (x.gather(-1, order) for x in (held, live, score))
        return torch.cat(outputs, 3)

    @staticmethod
    def _distinctness(keys: Tensor, live: Tensor) -> Tensor:
        directions = torch.nn.functional.normalize(keys, dim=-1)
        return -(directions @ (directions * live[..., None]).sum(2)[..., None])[..., 0]

    def _read_block(
        self, logits: Tensor, distinctness: Tensor, held: Tensor, live: Tensor, score: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Turns logits into weights, token by token, and updates `live`. Returns them and the scores."""
        count = logits.shape[3]
        positions = held[:1, :1, -count:].permute(2, 0, 1)[..., None]
        spared = (held < SINKS) | (held > positions - self.window)
        has_room = positions < self.slots
        for token in range(count):
            worth = torch.where(self.by_keys, distinctness, score)
            victim = torch.where(live > spared[token], worth, math.inf).argmin(-1, keepdim=True)
            live.scatter_(-1, victim, live.gather(-1, victim) & has_room[token])
            live[..., token - count] = True

            weights = torch.where(live[:, :, None], logits[:, :, :, token], -math.inf).softmax(-1)
            logits[:, :, :, token] = weights
            gained = weights.sum(2)
            gained = torch.where(self.by_layer, gained.sum(1, keepdim=True), gained)
            score = torch.addcmul(gained, score, self.kept)
        return logits, score
