"""PyTorch and JAX on the same memory, with gradients passing from one to the other."""

from collections.abc import Callable, Iterable
from typing import Any

from longwave import _extras, _tensor

with _extras.needed("torch", "jax"):
    import jax
    import numpy as np
    import torch

__all__ = ["call_jax", "to_jax", "to_torch"]

_ALIGNMENT = 64  # JAX copies what has less
_TYPES = ("float32", "bfloat16", "float16", "int32", "int16", "int8", "uint8", "bool")
_WIDE_TYPES = ("float64", "int64")


def _types() -> tuple[str, ...]:
    return _TYPES + (_WIDE_TYPES if jax.dtypes.canonicalize_dtype(np.float64) == np.float64 else ())


def _share(name: str, tensor: torch.Tensor) -> jax.Array:
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"{name} must be a torch.Tensor, not {type(tensor).__name__}")
    if tensor.is_neg():
        raise ValueError(f"{name} is negated lazily, which DLPack cannot say: call resolve_neg()")
    _tensor.borrow(name, tensor, dtypes=_types(), layout="dense", alignment=_ALIGNMENT)
    return jax.numpy.from_dlpack(tensor.detach())


def to_jax(tensor: torch.Tensor) -> jax.Array:
    """A JAX array on the tensor's memory, which it keeps alive. A tensor that would need a copy is refused.

    JAX takes its arrays to be constant, so do not change the tensor while JAX may still be reading it.
    """
    return _share("tensor", tensor)


def to_torch(array: jax.Array) -> torch.Tensor:
    """A tensor on the array's memory, which it keeps alive. It waits until the array is computed."""
    if not isinstance(array, jax.Array) or isinstance(array, jax.core.Tracer):
        raise TypeError(f"array must be a concrete jax.Array, not {type(array).__name__}")
    _tensor.borrow("array", array, dtypes=_TYPES + _WIDE_TYPES, layout="any")
    return torch.utils.dlpack.from_dlpack(array)


def _share_or_copy(name: str, tensor: torch.Tensor) -> jax.Array:
    try:
        return _share(name, tensor)
    except ValueError:
        return _share(name, tensor.clone(memory_format=torch.contiguous_format))


def _unshared(arrays: Iterable[jax.Array | None], others: Iterable[torch.Tensor]) -> tuple[Any, ...]:
    """JAX may give one array twice, or give back an input. PyTorch would not know, and writes in place."""
    taken = {tensor.data_ptr() for tensor in others}

    def own(array: jax.Array) -> torch.Tensor:
        tensor = to_torch(array)
        if tensor.data_ptr() in taken:
            return tensor.clone()
        taken.add(tensor.data_ptr())
        return tensor

    return tuple(None if array is None else own(array) for array in arrays)


class _Call(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, function: Callable[..., list[jax.Array]], *tensors: torch.Tensor) -> Any:
        arrays = [_share_or_copy(f"tensors[{i}]", tensor) for i, tensor in enumerate(tensors)]
        ctx.wanted = [i for i, is_wanted in enumerate(ctx.needs_input_grad[1:]) if is_wanted]

        def of_wanted(chosen: dict[int, jax.Array]) -> list[jax.Array]:
            return function(*[chosen.get(i, array) for i, array in enumerate(arrays)])

        # Once this returns, PyTorch may write to the inputs, so JAX must have finished with them.
        results, ctx.pull_back = jax.block_until_ready(jax.vjp(of_wanted, {i: arrays[i] for i in ctx.wanted}))
        outputs = _unshared(results, tensors)
        ctx.mark_non_differentiable(*[output for output in outputs if not output.is_floating_point()])
        ctx.save_for_backward(*tensors, *outputs)  # so that PyTorch notices a change to what JAX has kept
        return outputs

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        saved = ctx.saved_tensors
        cotangents = [
            _share_or_copy("a gradient", gradient)
            if output.is_floating_point()
            else np.zeros(output.shape, jax.dtypes.float0)
            for gradient, output in zip(gradients, saved[-len(gradients) :], strict=True)
        ]
        (found,) = ctx.pull_back(cotangents)
        return None, *_unshared(map(found.get, range(len(saved) - len(gradients))), [*saved, *gradients])


def call_jax(function: Callable[..., Any], *tensors: torch.Tensor) -> Any:
    """Calls a JAX function on tensors, as a step that PyTorch can differentiate once.

    It may return an array, or tuples, lists and dicts of them, which come back as tensors. A tensor is copied
    only if it is not contiguous or not aligned to 64 bytes.
    """
    structures = []

    def flat(*arrays: jax.Array) -> list[jax.Array]:
        leaves, structure = jax.tree.flatten(function(*arrays))
        structures.append(structure)
        return [jax.numpy.asarray(leaf) for leaf in leaves]

    outputs = _Call.apply(flat, *tensors)
    return jax.tree.unflatten(structures[0], outputs)
