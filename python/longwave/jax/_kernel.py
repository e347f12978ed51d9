"""A C operator as a JAX function, which can be compiled, mapped and sharded."""

import ctypes
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np

from longwave import _native
from longwave._errors import UnsupportedError
from longwave.jax import _sharding
from longwave.jax._sharding import Arrays, Layout


@dataclass(frozen=True)
class Result:
    """An output, which has the leading axes of the input `like`, and then `shape`."""

    like: str
    shape: tuple[int, ...]
    dtype: Any
    reuses_input: bool = False


@dataclass(frozen=True)
class Kernel:
    """The handlers lw_xla_<name>_<platform> of python/native/.

    `inner` counts each input's last axes, which the operator needs whole. Its other, leading axes are
    independent: they are those of the first input, or the first few of them. A result with fewer is a sum.
    """

    name: str
    inner: Mapping[str, int]
    results: Mapping[str, Result]
    settings: Mapping[str, float] = field(default_factory=dict)
    shared: tuple[str, ...] = ()  # inputs of which the operator takes just one, such as a gain
    loops: int = 0  # leading axes that `shared` have all the same, and that the handler therefore loops over
    why_no_gradient: str = "Longwave's operators can be differentiated only once"

    def __hash__(self) -> int:
        return hash((self.name, *self.results.items(), *self.settings.items()))

    def __call__(self, arrays: Arrays) -> Arrays:
        """Takes the arrays that `inner` names, if they are there."""
        mappable: Any = jax.custom_batching.custom_vmap(self._sharded)
        mappable.def_vmap(self._mapped)
        function: Any = jax.custom_jvp(mappable)
        function.defjvp(self._refuse)
        results: Arrays = function({name: arrays[name] for name in self.inner if name in arrays})
        return results

    @functools.partial(jax.jit, static_argnums=0)
    def run(self, arrays: Arrays) -> Arrays:
        """The whole call of an operator that has no gradient."""
        return self(self.align(arrays))

    def align(self, arrays: Arrays) -> Arrays:
        """Shards the arrays alike. Call it first, and outside any custom_vjp."""
        return _sharding.align(arrays, self._layout(arrays))

    def _refuse(self, *_: object) -> NoReturn:
        raise UnsupportedError(self.why_no_gradient)

    def _layout(self, arrays: Arrays) -> Layout:
        leading = {
            name: arrays[name].shape[: arrays[name].ndim - n]
            for name, n in self.inner.items()
            if name in arrays
        }
        return Layout(
            inputs={name: (shape, self.inner[name]) for name, shape in leading.items()},
            outputs={name: (leading[out.like], len(out.shape)) for name, out in self.results.items()},
        )

    def _sharded(self, arrays: Arrays) -> Arrays:
        return _sharding.run(self._local, arrays, self._layout(arrays))

    def _local(self, arrays: Arrays) -> Arrays:
        outputs = self._layout(arrays).outputs
        shapes = [
            jax.ShapeDtypeStruct(outputs[name][0] + out.shape, out.dtype)
            for name, out in self.results.items()
        ]
        places = {name: place for place, name in enumerate([*arrays, *self.results])}
        aliases = {places[out.like]: i for i, out in enumerate(self.results.values()) if out.reuses_input}
        settings = {**places, **self.settings, "loops": self.loops}
        call = jax.ffi.ffi_call(_register(self.name), shapes, input_output_aliases=aliases)
        results = call(*arrays.values(), **{name: np.float64(value) for name, value in settings.items()})
        return dict(zip(self.results, results, strict=True))

    def _mapped(
        self, size: int, batched: list[dict[str, bool]], arrays: Arrays
    ) -> tuple[Arrays, dict[str, bool]]:
        """The mapped axis becomes one more leading axis, which the operator sees unless `shared` need it."""
        is_mapped = batched[0]
        must_loop = any(is_mapped.get(name) for name in self.shared) or any(
            out.like in self.shared for out in self.results.values()
        )
        place = 0 if must_loop else self.loops

        def widen(name: str, array: jax.Array) -> jax.Array:
            if name in self.shared and not must_loop:
                return array
            return jnp.moveaxis(array if is_mapped[name] else jax.lax.broadcast(array, (size,)), 0, place)

        kernel = replace(self, loops=self.loops + must_loop)
        results = kernel(kernel.align({name: widen(name, array) for name, array in arrays.items()}))
        moved = {name: jnp.moveaxis(out, place, 0) for name, out in results.items()}
        return moved, dict.fromkeys(moved, True)


@functools.cache
def _register(name: str) -> str:
    target = f"longwave_{name}"
    for platform in ("cpu", "CUDA"):
        handler = _native.function(f"lw_xla_{name}_{platform.lower()}", ctypes.c_void_p, ctypes.c_void_p)
        jax.ffi.register_ffi_target(target, jax.ffi.pycapsule(handler), platform=platform)
    return target
