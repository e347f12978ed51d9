"""What the drop-in needs to know of transformers' models."""

from collections.abc import Iterator
from typing import Any

import torch

from longwave._errors import UnsupportedError

# By model type, the class that holds the layers.
_DECODERS = {
    "llama": "LlamaModel",
    "mistral": "MistralModel",
    "gemma": "GemmaModel",
    "gemma2": "Gemma2Model",
    "gemma3": "Gemma3TextModel",
    "gemma3_text": "Gemma3TextModel",
    "qwen2": "Qwen2Model",
    "qwen3": "Qwen3Model",
    "smollm3": "SmolLM3Model",
    "granite": "GraniteModel",
}

# The other types change their frequencies as the input grows, and a state cannot turn its keys again.
_ROPE_TYPES = ("default", "linear", "llama3", "yarn")


def modules_named(model: torch.nn.Module, ending: str | tuple[str, ...]) -> Iterator[Any]:
    """Those of transformers' own classes whose names end so. Other code may compute something else."""
    for module in model.modules():
        kind = type(module)
        if kind.__module__.startswith("transformers.models.") and kind.__name__.endswith(ending):
            yield module


def find_decoder(model: torch.nn.Module) -> Any:
    """The module that holds the layers, if Longwave can run them."""
    name = type(model).__name__
    model_type = getattr(getattr(model, "config", None), "model_type", None)
    if not isinstance(model, torch.nn.Module) or model_type is None:
        raise TypeError(f"model must be a transformers model, not {name}")
    decoders = list(modules_named(model, _DECODERS[model_type])) if model_type in _DECODERS else []
    if len(decoders) != 1:
        raise UnsupportedError(
            f"{name}, of type {model_type!r}, is not supported; use transformers' own {', '.join(_DECODERS)}"
        )

    decoder = decoders[0]
    config = decoder.config
    devices = {parameter.device for parameter in decoder.parameters()}
    if len(devices) > 1 or any(device.type not in ("cpu", "cuda") for device in devices):
        found = " and ".join(sorted(map(str, devices)))
        raise ValueError(f"model must be on the CPU or on one CUDA device, not on {found}")
    if getattr(config, "use_bidirectional_attention", False) or not getattr(config, "is_causal", True):
        raise UnsupportedError(f"{name} has bidirectional attention, which is not supported")
    for index in range(config.num_hidden_layers):
        rope_type = _rope_rule(config, rope_name(decoder, index)).get("rope_type", "default")
        if rope_type not in _ROPE_TYPES:
            raise UnsupportedError(
                f"RoPE of type {rope_type!r} is not supported; use a model with {', '.join(_ROPE_TYPES)}"
            )
    return decoder


def rope_name(decoder: Any, index: int) -> str | None:
    """Gemma 3 has a RoPE for each type of layer. The others have one, which has no name."""
    return None if hasattr(decoder.rotary_emb, "inv_freq") else str(decoder.config.layer_types[index])


def is_rotated(decoder: Any, index: int) -> bool:
    """Some layers of SmolLM3 have no RoPE."""
    return bool(getattr(decoder.layers[index].self_attn, "use_rope", True))


def _rope_rule(config: Any, name: str | None) -> Any:
    return config.rope_parameters[name] if name else config.rope_parameters


def rope_of(rotary: Any, name: str | None) -> tuple[torch.Tensor, float]:
    """The frequencies, and the factor on both queries and keys."""
    prefix = f"{name}_" if name else ""
    return getattr(rotary, f"{prefix}inv_freq").double(), getattr(rotary, f"{prefix}attention_scaling")


def trained_length(decoder: Any) -> int:
    """Qwen's users turn YaRN on, and leave the stated length as it was."""
    config = decoder.config
    length = config.max_position_embeddings
    for index in range(config.num_hidden_layers):
        rule = _rope_rule(config, rope_name(decoder, index))
        if rule.get("rope_type") == "yarn" and rule.get("factor"):
            length = max(length, rule["original_max_position_embeddings"] * rule["factor"])
    return int(length)


def sliding_window(decoder: Any, index: int) -> int | None:
    """How many tokens a layer sees, if it slides. A window over all the trained length hides nothing."""
    config = decoder.config
    # Mistral's layers all slide or none does, so only its config has the window.
    owner = config if config.model_type == "mistral" else decoder.layers[index].self_attn
    window = getattr(owner, "sliding_window", None)
    trained = trained_length(decoder)
    if not window or (window >= trained and not rope_name(decoder, index)):
        return None
    return int(min(window, trained))
