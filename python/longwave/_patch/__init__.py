"""The drop-in for transformers. PyTorch and transformers are imported only when it is used."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from longwave import _arguments, _extras

if TYPE_CHECKING:
    import torch

Model = TypeVar("Model", bound="torch.nn.Module")


@dataclass(frozen=True, kw_only=True)
class StateInfo:
    """What a patched model holds of one sequence. Padding does not count."""

    __module__ = "longwave"

    tokens: int
    exact_tokens: int
    folded_tokens: int
    dropped_tokens: int
    state_bytes: int
    window: int
    cells: int
    horizon: int


def patch(
    model: Model,
    *,
    attention: Literal["wave", "window", "taylor", "exact"] = "wave",
    window: int | None = None,
    cells: int | None = None,
    horizon: int | None = None,
    rectify: bool = False,
    glu: bool = False,
    torus_rope: bool = False,
) -> Model:
    """Makes a transformers model of a family that Longwave knows run in fixed memory, and returns it.

    `attention` is "wave"; "window", which drops what leaves the window; "taylor", for fine-tuning; or
    "exact", the model's own. `window`, `cells` and `horizon` have the engine's meanings and defaults.
    `rectify`, `glu` and `torus_rope` swap in those operators for the norms, the gates and RoPE's angles.

    A patch replaces any earlier one. The weights and the config are not changed.
    """
    _arguments.choice("attention", attention, ["wave", "window", "taylor", "exact"])
    sizes = {"window": window, "cells": cells, "horizon": horizon}
    for name, size in sizes.items():
        if size is not None and attention != "wave" and (attention != "window" or name == "cells"):
            raise ValueError(f"{name} has no meaning with attention={attention!r}")
    if cells is not None:
        _arguments.integer("cells", cells, least=1)

    with _extras.needed("torch", "transformers"):
        from longwave._patch import families, install, methods

    decoder = families.find_decoder(model)
    method: methods.Method | None = None
    if attention == "taylor":
        method = methods.Taylor.of(decoder)
    elif attention != "exact":
        method = methods.Wave.of(decoder, window, cells if attention == "wave" else 0, horizon)
    install.install(model, decoder, method, rectify=rectify, glu=glu, torus_rope=torus_rope)
    return model


def unpatch(model: Model) -> Model:
    """Undoes patch(), if it was called, and returns the model."""
    from longwave._patch import install

    install.uninstall(model)
    return model


def state_info(source: Any, row: int = 0) -> StateInfo:
    """Describes one row of a batch: in a cache that a patched model filled, or in its latest call."""
    from longwave._patch import cache, install

    holder = cache.state_in(source) or install.reader_of(source)
    if holder is None:
        raise ValueError("source must be a model with patched attention, or a cache that one has filled")
    taken = holder.taken.tolist() or [0]
    return holder.method.describe(taken[_arguments.integer("row", row, most=len(taken) - 1)])
