"""Puts a patch on one model's modules, and takes it off. No class, and no config that others hold, changes.

All that it installs can be pickled and deep-copied with the model.
"""

import copy
from functools import partial
from typing import Any

import torch

from longwave._errors import UnsupportedError
from longwave._patch import families, methods, swaps
from longwave._patch.reader import KEEP, PADDING, Reader, by_name

_RECORD = "_longwave_changes"


class _Changes:
    def __init__(self) -> None:
        self.attributes: list[tuple[torch.nn.Module, str, Any]] = []  # with the value before, or None
        self.hooks: list[torch.utils.hooks.RemovableHandle] = []

    def set(self, module: torch.nn.Module, name: str, value: Any) -> None:
        self.attributes.append((module, name, vars(module).get(name)))
        vars(module)[name] = value

    def undo(self) -> None:
        for module, name, value in reversed(self.attributes):
            del vars(module)[name]
            if value is not None:
                vars(module)[name] = value
        for hook in self.hooks:
            hook.remove()


def install(
    model: torch.nn.Module,
    decoder: Any,
    method: methods.Method | None,
    *,
    rectify: bool,
    glu: bool,
    torus_rope: bool,
) -> None:
    # What can be refused comes first, so that a refusal leaves the model as it was.
    forwards = [*(swaps.rectifiers(decoder) if rectify else ()), *(swaps.gates(decoder) if glu else ())]
    uninstall(model)

    changes = _Changes()
    changes.set(decoder, _RECORD, changes)
    for module, forward in forwards:
        changes.set(module, "forward", forward)
    if torus_rope and not (method and method.rotates):
        changes.set(decoder.rotary_emb, "forward", partial(swaps.exact_angles, decoder.rotary_emb))
    if method:
        _install_attention(changes, model, decoder, method)


def _install_attention(
    changes: _Changes, model: torch.nn.Module, decoder: Any, method: methods.Method
) -> None:
    # A layer finds its attention function by a name in its config, which other models may share.
    config = copy.copy(decoder.config)
    config._attn_implementation = methods.NAME
    for layer in decoder.layers:
        changes.set(layer.self_attn, "config", config)
    forward = vars(decoder).get("forward") or partial(type(decoder).forward, decoder)
    changes.set(decoder, "forward", Reader(decoder, forward, method))

    for module in families.modules_named(model, ("ForCausalLM", "ForConditionalGeneration")):
        changes.hooks.append(module.register_forward_pre_hook(_keep_little, with_kwargs=True))
    for module in families.modules_named(model, "Gemma3Model"):
        changes.hooks.append(module.register_forward_pre_hook(_pass_text_only, with_kwargs=True))


def _keep_little(_: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Without this, the decoder would return a hidden state for every token of a prompt."""
    keep = kwargs.get("logits_to_keep")
    return (args, kwargs | {KEEP: keep}) if isinstance(keep, int) and keep > 0 else None


def _pass_text_only(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Gemma 3's outer model would build masks as large as the square of the prompt."""
    kwargs = by_name(module, args, kwargs)
    if kwargs.get("pixel_values") is not None or kwargs.get("mm_encoder_outputs"):
        raise UnsupportedError("a patched model takes no images, whose tokens attend to later ones")
    return (), kwargs | {"attention_mask": {PADDING: kwargs.get("attention_mask")}}


def uninstall(model: torch.nn.Module) -> None:
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"model must be a transformers model, not {type(model).__name__}")
    for module in model.modules():
        if _RECORD in vars(module):
            vars(module)[_RECORD].undo()


def reader_of(model: object) -> Reader | None:
    modules = model.modules() if isinstance(model, torch.nn.Module) else ()
    return next((module.forward for module in modules if isinstance(module.forward, Reader)), None)
