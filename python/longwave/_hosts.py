"""What differs between NumPy arrays and PyTorch tensors, for code that takes either."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from longwave import _arguments, _dlpack


def torch_of(value: object) -> Any:
    """The module `torch` if this is one of its tensors, or else None."""
    torch = sys.modules.get("torch")
    return torch if torch and isinstance(value, torch.Tensor) else None


def empty(like: Any, shape: Sequence[int], dtype: str = "float32") -> Any:
    """On the same device."""
    torch = torch_of(like)
    if torch:
        return torch.empty(shape, dtype=getattr(torch, dtype), device=like.device if like.is_cuda else "cpu")
    if not isinstance(like, np.ndarray) and _is_on_cuda(like):
        raise ValueError(f"out must be given: Longwave cannot make a {type(like).__name__} on a CUDA device")
    return np.empty(shape, dtype)


def _is_on_cuda(value: Any) -> bool:
    if hasattr(value, "__dlpack_device__"):
        return int(value.__dlpack_device__()[0]) in _dlpack.CUDA_DEVICES
    return hasattr(value, "__cuda_array_interface__")


def zeros(like: object, shape: Sequence[int]) -> Any:
    made = empty(like, shape)
    made[...] = 0
    return made


def will_write(*arrays: object) -> None:
    """Lets autograd notice that a tensor which it has saved is no longer the same."""
    for array in arrays:
        torch = torch_of(array)
        if torch and not torch.is_inference(array):
            torch.autograd.graph.increment_version(array)


def threads(like: object, given: int | None) -> int:
    """By default PyTorch's own for its tensors, and otherwise one for each core."""
    torch = torch_of(like)
    if torch:
        import longwave.torch  # noqa: F401  (it lends PyTorch's threads to the library)
    if given is not None:
        return _arguments.integer("threads", given, 1, 1024)
    return int(torch.get_num_threads()) if torch else 0
