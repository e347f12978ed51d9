"""The packet rectifier, with its state as a pytree."""

import copy
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from longwave import _field, _rectifier
from longwave.jax import _checks
from longwave.jax._kernel import Kernel, Result
from longwave.jax._sharding import Arrays


class RectifierState(NamedTuple):
    history: jax.Array  # [batch, rows, hidden + 1]: the splat's last rows
    repairs: jax.Array  # [batch, 3] of int32: the damaged rows, replaced values and matched rows so far


def _call(settings: _rectifier.Settings, arrays: Arrays, wants_mask: bool) -> Arrays:
    x = arrays["x"]
    results = {"out": Result("x", x.shape[-2:], x.dtype, True), "counts": Result("x", (3,), jnp.int32)}
    if "history" in arrays:
        results["next_history"] = Result("history", arrays["history"].shape[-2:], jnp.float32, True)
    if wants_mask:
        results["mask"] = Result("x", x.shape[-2:], jnp.bool_)
    inner = {"x": 2, "history": 2, "vocabulary": 2, "ranges": 2}
    kernel = Kernel("packet_rectifier", inner, results, asdict(settings), shared=("vocabulary", "ranges"))
    found: Arrays = kernel.run(arrays)
    return found


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _rectify(settings: _rectifier.Settings, x: jax.Array, others: Arrays) -> Arrays:
    return _call(settings, {"x": x, **others}, wants_mask=False)


@_rectify.defjvp
def _tangents(settings: _rectifier.Settings, primals: Any, tangents: Any) -> tuple[Arrays, Any]:
    found = _call(settings, jax.lax.stop_gradient({"x": primals[0], **primals[1]}), wants_mask=True)
    mask = found.pop("mask")
    still = {
        name: jnp.zeros_like(x, jax.dtypes.float0 if name == "counts" else None) for name, x in found.items()
    }
    return found, still | {"out": jnp.where(mask, 0, tangents[0])}


@jax.tree_util.register_pytree_node_class
class PacketRectifier:
    """Repairs rows of [batch, length, hidden]: `x = rectifier(x)`. It is a pytree, and never changes.

    The options are those of longwave.field.PacketRectifier. Gradients pass through healthy values, and
    stop at repaired ones.
    """

    __module__ = "longwave.jax"

    def __init__(
        self,
        num_grid_points: int = _field.POINTS,
        *,
        vocabulary: ArrayLike | None = None,
        vocabulary_scale: float = 1.0,
        ranges: ArrayLike | None = None,
        margin: float = 4.0,
        fill: _rectifier.Fill = "zeros",
        sigma: float = 1.0,
        viscosity: float = 0.0,
        dt: float = 0.001,
        flatten_skew: bool = False,
    ) -> None:
        self._settings = _rectifier.Settings.of(
            num_grid_points, vocabulary_scale, margin, fill, sigma, viscosity, dt, flatten_skew
        )
        self._arrays: Arrays = {}
        if vocabulary is not None:
            self._arrays["vocabulary"] = _checks.array("vocabulary", vocabulary, like=("tokens", "hidden"))
        if ranges is not None:
            self._arrays["ranges"] = _checks.array("ranges", ranges, ["float32"], like=(2, "hidden"))

    def tree_flatten(self) -> tuple[tuple[Arrays], _rectifier.Settings]:
        return (self._arrays,), self._settings

    @classmethod
    def tree_unflatten(cls, settings: _rectifier.Settings, children: tuple[Arrays]) -> "PacketRectifier":
        made = object.__new__(cls)
        made._settings, made._arrays = settings, children[0]
        return made

    @property
    def ranges(self) -> jax.Array | None:
        """[2, hidden]: the least and the greatest value that calibration has seen in each channel."""
        return self._arrays.get("ranges")

    def calibrated(self, x: ArrayLike) -> "PacketRectifier":
        """A rectifier that takes these packets to be healthy too. Call it outside jit."""
        if isinstance(x, jax.Array) and any(device.platform != "cpu" for device in x.devices()):
            x = np.asarray(self._checked(x), np.float32)
        made = copy.copy(self)
        made._arrays = self._arrays | {"ranges": jnp.asarray(_rectifier.widened(self.ranges, x))}
        return made

    def init(self, batch: int, hidden: int) -> RectifierState:
        """The state before any row."""
        shape = self._settings.history_shape(_field.size("batch", batch), _field.size("hidden", hidden))
        return RectifierState(jnp.zeros(shape, jnp.float32), jnp.zeros((batch, 3), jnp.int32))

    def __call__(self, x: ArrayLike) -> jax.Array:
        """For whole sequences, with no count."""
        return _rectify(self._settings, self._checked(x), self._arrays)["out"]

    def apply(self, x: ArrayLike, state: RectifierState) -> tuple[jax.Array, RectifierState]:
        """For the next rows of sequences."""
        x = self._checked(x)
        shape = self._settings.history_shape(x.shape[0], x.shape[2])
        history = _checks.array("state.history", state.history, ["float32"], like=shape)
        found = _rectify(self._settings, x, self._arrays | ({"history": history} if history.size else {}))
        return found["out"], RectifierState(
            found.get("next_history", history), state.repairs + found["counts"]
        )

    def _checked(self, x: ArrayLike) -> jax.Array:
        array = _checks.array("x", x, like=("batch", "length", "hidden"))
        _field.check_filled("x", array.shape)
        for name, other in self._arrays.items():
            if other.shape[-1] != array.shape[-1]:
                raise ValueError(f"x must have rows of {other.shape[-1]}, like {name}, not {array.shape[-1]}")
        return array
