"""Takes the place of a decoder's forward, and sends the input through that a block at a time.

Each row of a batch advances through its own real tokens, so padding takes no room in the state and does not
move the row's folds. That bookkeeping is on the CPU, wherever the model is.
"""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

import torch
from transformers.cache_utils import DynamicCache
from transformers.modeling_outputs import BaseModelOutputWithPast

from longwave._errors import UnsupportedError
from longwave._patch.cache import State, adopt
from longwave._patch.methods import Block, Method
from longwave.torch._wave import WithoutGradient

# `past_key_values` became `cache` during transformers 5.
_CACHE_NAMES = ("cache", "past_key_values")
_CACHE_FIELD = next(f.name for f in dataclasses.fields(BaseModelOutputWithPast) if f.name in _CACHE_NAMES)

KEEP = "longwave_keep"  # a keyword: only this many of the last hidden states will be used
PADDING = "longwave_padding"  # a key: the mask of padding, in a dict that other code takes for finished masks


def by_name(module: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a call of the module, all as keywords."""
    names = list(inspect.signature(type(module).forward).parameters)[1:] if args else []
    return dict(zip(names, args, strict=False), **kwargs)


class Reader:
    def __init__(self, decoder: Any, forward: Callable[..., Any], method: Method) -> None:
        self.decoder = decoder
        self.forward = forward
        self.method = method
        self.taken = torch.zeros(0, dtype=torch.long)  # by each row, after the latest call

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        options = {key: x for key, x in by_name(self.decoder, args, kwargs).items() if x is not None}
        if self._take(options, "output_attentions"):
            raise UnsupportedError("output_attentions is not supported: a patched model has no such matrix")
        if not options.get("is_causal", True):
            raise UnsupportedError("is_causal=False is not supported by a patched model")
        options.pop("cache_position", None)
        return_dict = self._take(options, "return_dict")

        name, tokens = _take_tokens(options)
        cache = self._take_cache(options)
        state = State(self.method) if cache is None else adopt(cache, self.method)
        real = _real_tokens(options.pop("attention_mask", None), tokens, state)
        _check_positions(options.pop("position_ids", None), real)

        with torch.set_grad_enabled(torch.is_grad_enabled() and self.method.trains):
            hidden = self._read(state, name, tokens, real, options, lasting=cache is not None)
        self.taken = state.taken
        if torch.is_grad_enabled() and not self.method.trains:
            source = next((x for x in (tokens, *self.decoder.parameters()) if x.requires_grad), tokens)
            hidden = [x if x is None else WithoutGradient.apply(x, source) for x in hidden]
        fields: dict[str, Any] = {_CACHE_FIELD: cache, "hidden_states": tuple(hidden[1:]) or None}
        outputs = BaseModelOutputWithPast(hidden[0], **fields)
        return outputs if return_dict else outputs.to_tuple()

    def _take(self, options: dict[str, Any], name: str) -> Any:
        return options.pop(name, getattr(self.decoder.config, name, None))

    def _take_cache(self, options: dict[str, Any]) -> Any:
        recomputes = self.decoder.gradient_checkpointing and self.decoder.training
        wanted = self._take(options, "use_cache") and not recomputes
        given = [options.pop(name) for name in _CACHE_NAMES if name in options]
        return given[0] if given else DynamicCache() if wanted else None

    def _read(
        self,
        state: State,
        name: str,
        tokens: torch.Tensor,
        real: torch.Tensor,
        options: dict[str, Any],
        lasting: bool,
    ) -> list[Any]:
        """The last hidden state, then any others that were asked for. They are zeros at padding."""
        batch, length = real.shape
        keep = options.pop(KEEP, length)
        every = options.get("output_hidden_states", self.decoder.config.output_hidden_states)
        first_kept = 0 if every else max(length - keep, 0)
        rows = torch.arange(batch)[:, None]
        order = torch.argsort(~real, dim=1, stable=True)  # the columns of each row's real tokens come first
        total = real.sum(dim=1)
        done = torch.zeros_like(total)
        results: list[Any] = []

        with state.reading(batch, length):
            while not results or (done < total).any():
                counts = torch.minimum(total - done, self.method.room(state.taken))
                offsets = torch.arange(max(int(counts.max()), 1))
                mask = offsets < counts[:, None]
                columns = order.gather(1, (done[:, None] + offsets).clamp(max=length - 1))
                done = done + counts
                carries = lasting or bool((done < total).any())
                block = Block(self.method, state.tensors, mask.to(tokens.device), carries)
                pieces = self._run(
                    block, state.taken[:, None] + offsets, {name: tokens[rows, columns], **options}
                )
                state.tensors, state.taken = block.after, state.taken + counts

                results = results or [
                    x if x is None else x.new_zeros(batch, length - first_kept, x.shape[2]) for x in pieces
                ]
                row, offset = (mask & (columns >= first_kept)).nonzero(as_tuple=True)
                for result, piece in zip(results, pieces, strict=True):
                    if piece is not None:
                        result[row, columns[row, offset] - first_kept] = piece[row, offset]
        return results

    def _run(self, block: Block, positions: torch.Tensor, options: dict[str, Any]) -> list[Any]:
        positions = positions.to(block.mask.device)
        outputs = self.forward(
            **options,
            # At position 0 the model's RoPE turns nothing, and still applies YaRN's factor.
            position_ids=torch.zeros_like(positions) if self.method.rotates else positions,
            # With four axes, the model takes it as finished and builds none.
            attention_mask=block.mask[:, None, None, :],
            use_cache=False,
            output_attentions=False,
            return_dict=True,
            longwave_block=block,
        )
        return [outputs.last_hidden_state, *(outputs.hidden_states or ())]


def _take_tokens(options: dict[str, Any]) -> tuple[str, torch.Tensor]:
    names = [name for name in ("input_ids", "inputs_embeds") if name in options]
    if len(names) != 1:
        raise ValueError("give exactly one of input_ids and inputs_embeds")
    tokens = options.pop(names[0])
    if tokens.ndim != (2 if names[0] == "input_ids" else 3) or tokens.numel() == 0:
        raise ValueError(
            f"{names[0]} must be a batch of one token or more, not of shape {tuple(tokens.shape)}"
        )
    return names[0], tokens


def _real_tokens(mask: Any, tokens: torch.Tensor, state: State) -> torch.Tensor:
    """Which of the new tokens are not padding. The mask may also cover those in the state."""
    batch, length = tokens.shape[:2]
    if state.is_initialized and len(state.taken) != batch:
        raise ValueError(f"the cache holds {len(state.taken)} sequences, but the input has {batch}")
    if isinstance(mask, dict) and PADDING in mask:
        mask = mask[PADDING]
    if mask is None:
        return torch.ones(batch, length, dtype=torch.bool)
    if not isinstance(mask, torch.Tensor) or mask.ndim != 2:
        raise UnsupportedError(
            "attention_mask can only mark padding in a patched model, so it needs two axes"
        )
    if mask.shape not in ((batch, length), (batch, state.length + length)):
        raise ValueError(
            f"attention_mask must have shape {(batch, state.length + length)}, not {tuple(mask.shape)}"
        )
    real: torch.Tensor = mask.cpu() != 0
    if mask.shape[1] > length and not torch.equal(real[:, :-length].sum(dim=1), state.taken):
        raise ValueError("attention_mask cannot hide or show tokens after they have been read")
    return real[:, -length:]


def _check_positions(positions: torch.Tensor | None, real: torch.Tensor) -> None:
    """Positions come from the state. Given ones may differ by a constant, which RoPE does not see."""
    if positions is None:
        return
    for shifts, chosen in zip(positions.cpu() - real.cumsum(dim=1), real, strict=True):
        if len(shifts[chosen].unique()) > 1:
            raise UnsupportedError(
                "position_ids must rise by one with each real token, so there can be no packed sequences"
            )
