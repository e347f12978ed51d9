"""The kinds of attention that a patch can give, and the function that transformers calls for them."""

import contextlib
import math
import mmap
from dataclasses import dataclass, field
from typing import Any, ClassVar

import torch
from transformers import AttentionInterface

from longwave import _wave
from longwave._errors import NumericError, UnsupportedError
from longwave._patch import StateInfo, families
from longwave._view import quick_view, view
from longwave.torch import taylor_attention

NAME = "longwave"


@dataclass
class Block:
    """One pass through the layers. transformers gives attention no cache, but does pass keywords on."""

    method: "Method"
    before: dict[int, torch.Tensor]
    mask: torch.Tensor  # [batch, tokens]: those that are not padding
    carries: bool  # whether the state will be used again

    def __post_init__(self) -> None:
        # A second dict, since gradient checkpointing runs the layers again from the first.
        self.after = dict(self.before)
        self.views: dict[int, dict[str, Any]] = {}  # of what the layers of a kind share


@dataclass(frozen=True)
class _Kind:
    """Layers that attend alike, and share a state."""

    layers: tuple[int, ...]
    sizes: _wave.Sizes
    frequencies: torch.Tensor = field(compare=False)  # on the CPU, wherever the model is


def _empty_state(shape: tuple[int, ...], device: torch.device) -> torch.Tensor:
    """Zeros. On the CPU their pages become resident only as they fill, so that short prompts stay small."""
    if device.type != "cpu" or 0 in shape:
        return torch.zeros(shape, dtype=torch.uint8, device=device)
    pages = mmap.mmap(-1, math.prod(shape), flags=mmap.MAP_PRIVATE)
    with contextlib.suppress(OSError):  # the kernel has no huge pages
        pages.madvise(mmap.MADV_NOHUGEPAGE)
    return torch.frombuffer(pages, dtype=torch.uint8).view(shape)


@dataclass(frozen=True)
class Wave:
    kinds: tuple[_Kind, ...]  # the one that sees furthest comes first
    kv_heads: int

    rotates: ClassVar = True
    trains: ClassVar = False

    @classmethod
    def of(cls, decoder: Any, window: int | None, cells: int | None, horizon: int | None) -> "Wave":
        alike: dict[tuple[int | None, str | None, bool], list[int]] = {}
        for index in range(decoder.config.num_hidden_layers):
            rope = families.rope_name(decoder, index)
            key = families.sliding_window(decoder, index), rope, families.is_rotated(decoder, index)
            alike.setdefault(key, []).append(index)

        head_size = decoder.layers[0].self_attn.head_dim
        trained = families.trained_length(decoder)
        heads = decoder.config.num_key_value_heads
        full = sum(len(layers) for (sliding, *_), layers in alike.items() if not sliding)
        kinds = []
        for (sliding, rope, rotated), layers in alike.items():
            if sliding:
                sizes = _wave.plan(head_size, sliding, sliding=True)
            else:
                sizes = _wave.plan(
                    head_size, window, cells, horizon, layers=full, heads=heads, trained=trained
                )
            frequencies = families.rope_of(decoder.rotary_emb, rope)[0].cpu() * rotated
            kinds.append(_Kind(tuple(layers), sizes._replace(layers=len(layers)), frequencies))
        kinds.sort(key=lambda kind: kind.sizes.slides)
        return cls(tuple(kinds), heads)

    def room(self, taken: torch.Tensor) -> torch.Tensor:
        """The layers fold together, so all must have read a block before any reads on."""
        return _wave.BLOCK - taken % _wave.BLOCK

    def attend(
        self, block: Block, layer: int, qkv: tuple[torch.Tensor, ...], scale: float, cap: float | None
    ) -> torch.Tensor:
        index, kind = next((i, kind) for i, kind in enumerate(self.kinds) if layer in kind.layers)
        q, k, v = qkv
        out = torch.empty_like(q)
        if index not in block.after:
            block.after[index] = _empty_state((*k.shape[:2], _wave.head_bytes(kind.sizes)), k.device)
        if index not in block.views:
            lasting = {"state": block.after[index], "mask": block.mask, "frequencies": kind.frequencies}
            block.views[index] = {name: view(name, tensor) for name, tensor in lasting.items()}
        fresh = {name: quick_view(name, x) for name, x in (("q", q), ("k", k), ("v", v), ("out", out))}
        arrays = _wave.Arrays(next_state=block.views[index]["state"], **block.views[index], **fresh)
        try:
            _wave.attend(arrays, kind.sizes, scale, cap, torch.get_num_threads(), kind.layers.index(layer))
        except NumericError as error:
            raise NumericError(f"layer {layer}: {error}") from None
        return out

    def describe(self, tokens: int) -> StateInfo:
        sizes = self.kinds[0].sizes
        size = self.kv_heads * sum(_wave.head_bytes(kind.sizes) for kind in self.kinds)
        exact, folded, dropped = _wave.count(sizes, tokens)
        return StateInfo(
            tokens=tokens,
            exact_tokens=exact,
            folded_tokens=folded,
            dropped_tokens=dropped,
            state_bytes=size,
            window=sizes.window,
            cells=sizes.cells,
            horizon=sizes.horizon,
        )


@dataclass(frozen=True)
class Taylor:
    layers: int
    shape: tuple[int, ...]  # of one layer's state, for one sequence

    rotates: ClassVar = False
    trains: ClassVar = True
    _BLOCK: ClassVar = 512

    @classmethod
    def of(cls, decoder: Any) -> "Taylor":
        size = decoder.layers[0].self_attn.head_dim
        shape = decoder.config.num_key_value_heads, (size + 1) * (size + 2) // 2, 1 + size
        return cls(decoder.config.num_hidden_layers, shape)

    def room(self, taken: torch.Tensor) -> torch.Tensor:
        """Training keeps every block's activations, so blocks would save it nothing."""
        return torch.full_like(
            taken, torch.iinfo(taken.dtype).max if torch.is_grad_enabled() else self._BLOCK
        )

    def attend(
        self, block: Block, layer: int, qkv: tuple[torch.Tensor, ...], scale: float, cap: float | None
    ) -> torch.Tensor:
        given: dict[str, Any] = {"scale": scale, "mask": block.mask, "state": block.before.get(layer)}
        q, k, v = qkv
        out: torch.Tensor
        if block.carries:
            out, block.after[layer] = taylor_attention(q, k, v, **given, return_state=True)
        else:
            out = taylor_attention(q, k, v, **given)
        return out

    def describe(self, tokens: int) -> StateInfo:
        size = self.layers * math.prod(self.shape) * torch.float32.itemsize
        return StateInfo(
            tokens=tokens,
            exact_tokens=0,
            folded_tokens=tokens,
            dropped_tokens=0,
            state_bytes=size,
            window=0,
            cells=0,
            horizon=0,
        )


Method = Wave | Taylor


def _attend(
    module: Any,
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    _mask: object,
    *,
    scaling: float,
    softcap: float | None = None,
    dropout: float = 0.0,
    longwave_block: Block | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    if longwave_block is None:
        raise UnsupportedError("a patched layer can only be run through its model")
    if dropout:
        raise UnsupportedError("a patched model has no attention_dropout; load it with that set to 0")
    out = longwave_block.method.attend(longwave_block, module.layer_idx, (q, k, v), scaling, softcap)
    return out.transpose(1, 2), None


AttentionInterface.register(NAME, _attend)
