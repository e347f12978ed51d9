"""The state of a batch, as the only layer of a transformers cache.

It cannot be one for each of the model's layers, since those share their cells. The cache that the caller or
`generate` passes is filled in place, as transformers' own models do.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import torch
from transformers.cache_utils import Cache, CacheLayerMixin, DynamicCache

from longwave._errors import UnsupportedError
from longwave._patch.methods import Method


class State(CacheLayerMixin):  # type: ignore[no-untyped-call]
    is_sliding = False

    def __init__(self, method: Method) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.method = method
        self.reset()

    def reset(self) -> None:
        self.tensors: dict[int, torch.Tensor] = {}  # the method's, each with the batch first
        self.taken = torch.zeros(0, dtype=torch.long)  # tokens in each row, without padding; on the CPU
        self.length = 0  # with padding
        self.spoiled = False
        self.is_initialized = False

    @contextmanager
    def reading(self, batch: int, length: int) -> Iterator[None]:
        if self.spoiled:
            raise ValueError("the cache was spoiled by a call that failed or was interrupted; reset() it")
        if not self.is_initialized:
            self.taken = torch.zeros(batch, dtype=torch.long)
            self.is_initialized = True
        self.spoiled = True
        yield
        self.spoiled = False
        self.length += length

    def get_seq_length(self) -> int:
        """Tokens seen, not tokens kept: `generate` takes it for the part of its input that has been read."""
        return self.length

    def get_max_length(self) -> int:
        return -1

    get_max_cache_shape = get_max_length  # its name in early releases of transformers 5

    def batch_select_indices(self, indices: torch.Tensor) -> None:
        if self.is_initialized:
            self.taken = self.taken[torch.as_tensor(indices, device="cpu")]
            self.tensors = {key: tensor[indices] for key, tensor in self.tensors.items()}

    def reorder_cache(self, beam_idx: torch.Tensor) -> None:
        self.batch_select_indices(beam_idx)

    def batch_repeat_interleave(self, repeats: int) -> None:
        self.batch_select_indices(torch.arange(len(self.taken)).repeat_interleave(repeats))

    def crop(self, *_: Any, **__: Any) -> NoReturn:
        raise UnsupportedError(
            "a patched model's cache cannot be cropped, since tokens cannot be taken out of its state. That "
            "rules out assisted decoding and prompt lookup. To go back, keep a copy.deepcopy() of the cache"
        )

    def update(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError("the cache was filled by a patched model, and cannot be used without that patch")

    lazy_initialization = get_mask_sizes = update


def state_in(cache: object) -> State | None:
    first = cache.layers[0] if isinstance(cache, Cache) and cache.layers else None
    return first if isinstance(first, State) else None


def adopt(cache: Any, method: Method) -> State:
    """The cache's state. An empty cache is given one."""
    if not isinstance(cache, DynamicCache):
        raise UnsupportedError(
            f"a patched model has a state of its own, and cannot use a {type(cache).__name__}; "
            "pass a DynamicCache or none, and leave cache_implementation unset"
        )
    state = state_in(cache)
    if state and state.method == method:
        return state
    if cache.get_seq_length() > 0:
        raise ValueError("the cache was filled by a model that was not patched, or with other options")
    state = State(method)
    cache.layers = [state]
    cache.layer_class_to_replicate = None
    return state
