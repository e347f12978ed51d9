"""The packet rectifier of include/longwave/rectifier.h, for NumPy arrays and PyTorch tensors."""

import ctypes
import math
from collections.abc import Callable
from ctypes import POINTER, c_bool, c_float, c_int, c_size_t, c_ssize_t, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from longwave import _arguments, _cuda, _field, _hosts, _native, _tensor

FAULT_MARKER = -99.0
TYPES = ("float32", "float16", "bfloat16")  # by lw_float_type
MOST_SIZE = 32768  # of a row, and of a grid

_FILLS = ("zeros", "splat")  # by lw_fill

Array = TypeVar("Array")
Fill = Literal["zeros", "splat"]


class Repairs(NamedTuple):
    rows: int = 0  # that had damage
    values: int = 0  # that were replaced
    matched: int = 0  # rows that took values from the vocabulary


class Packets(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("type", c_int),
        *((name, c_size_t) for name in ("batch", "length", "width")),
        ("batch_stride", c_ssize_t),
        ("row_stride", c_ssize_t),
    )
    owner: _tensor.Tensor


class _Rectifier(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("ranges", c_void_p),
        ("margin", c_float),
        ("vocabulary", POINTER(Packets)),
        ("vocabulary_scale", c_float),
        ("fill", c_int),
        ("sigma", c_float),
        ("viscosity", c_float),
        ("dt", c_float),
        ("flatten_skew", c_bool),
        ("grid_points", c_size_t),
        ("threads", c_size_t),
    )
    owner: object


_scan = _cuda.operator("rectifier_scan", POINTER(c_size_t), POINTER(Packets), POINTER(_Rectifier))
_apply = _cuda.operator(
    "rectifier_apply", POINTER(Packets), POINTER(c_uint64), c_void_p, c_void_p, POINTER(_Rectifier)
)
_are_healthy: Callable[..., bool] = _native.function(
    "lw_python_packets_are_healthy", c_bool, POINTER(_Rectifier), c_void_p, c_int, c_size_t, c_size_t
)
_history_rows = _native.checked("lw_rectifier_history_rows", POINTER(c_size_t), POINTER(_Rectifier))
_calibrate = _native.checked("lw_rectifier_calibrate", c_void_p, POINTER(Packets))


@dataclass(frozen=True)
class Settings:
    """The numbers of lw_rectifier."""

    grid_points: int
    vocabulary_scale: float
    margin: float
    fill: int
    sigma: float
    viscosity: float
    dt: float
    flatten_skew: bool

    @classmethod
    def of(
        cls,
        points: Any,
        scale: Any,
        margin: Any,
        fill: Any,
        sigma: Any,
        viscosity: Any,
        dt: Any,
        flatten: Any,
    ) -> "Settings":
        return cls(
            _arguments.integer("num_grid_points", points, 1, MOST_SIZE),
            _arguments.real("vocabulary_scale", scale),
            _arguments.real("margin", margin, 0),
            _arguments.choice("fill", fill, _FILLS),
            _arguments.real("sigma", sigma, 1e-6, 64),
            **_field.flow(viscosity, dt),
            flatten_skew=bool(flatten),
        )

    @property
    def smooths(self) -> bool:
        return self.viscosity > 0 or self.flatten_skew

    def native(self) -> _Rectifier:
        return _Rectifier(ctypes.sizeof(_Rectifier), **vars(self))

    def history_shape(self, batch: int, width: int) -> tuple[int, int, int]:
        rows = c_size_t()
        _history_rows(rows, self.native())
        return batch, rows.value, width + 1


def packets(name: str, value: Any, shape: tuple[int | str, ...] = ("batch", "length", "hidden")) -> Packets:
    """With two axes, they are one sequence. Only PyTorch's may be on a GPU, since a repair makes a copy."""
    tensor = _tensor.borrow(name, value, dtypes=TYPES, shape=shape, cuda=bool(_hosts.torch_of(value)))
    _field.check_filled(name, tensor.shape)
    made = Packets(
        tensor.address, TYPES.index(tensor.dtype), *(1, *tensor.shape)[-3:], *(0, *tensor.strides)[-3:-1]
    )
    made.owner = tensor
    return made


def widened(ranges: Any, x: Any) -> NDArray[np.float32]:
    """A copy of the ranges, which may be None, that takes in these packets."""
    given = packets("x", x.cpu() if _hosts.torch_of(x) and x.is_cuda else x)
    if ranges is None:
        ranges = np.repeat([[math.inf], [-math.inf]], given.width, axis=1)
    result = np.array(ranges, np.float32, order="C")
    _tensor.check_shape("x", (given.batch, given.length, given.width), ("batch", "length", result.shape[1]))
    _calibrate(result.ctypes.data, given)
    return result


class PacketRectifier:
    """Repairs rows of [batch, length, hidden]: `x = rectifier(x)`. Healthy input comes back as it is.

    Damage is a value that is not finite, a row of FAULT_MARKER, or a value beyond its channel's calibrated
    `ranges` by `margin` times that range. A partly damaged row takes what it lacks from the nearest row of
    `vocabulary` times `vocabulary_scale`. Other damage gets the `fill`: zeros, or the Gaussian mean of the
    rows before, with `sigma` in tokens. `viscosity` and `flatten_skew` smooth every row, on a grid of
    `num_grid_points`.
    """

    __module__ = "longwave.field"

    def __init__(
        self,
        num_grid_points: int = _field.POINTS,
        *,
        vocabulary: Any = None,
        vocabulary_scale: float = 1.0,
        ranges: Any = None,
        margin: float = 4.0,
        fill: Fill = "zeros",
        sigma: float = 1.0,
        viscosity: float = 0.0,
        dt: float = 0.001,
        flatten_skew: bool = False,
    ) -> None:
        self._settings = Settings.of(
            num_grid_points, vocabulary_scale, margin, fill, sigma, viscosity, dt, flatten_skew
        )
        self._vocabulary = vocabulary
        self._width = (
            None if vocabulary is None else packets("vocabulary", vocabulary, ("tokens", "hidden")).width
        )
        self._ranges: NDArray[np.float32] | None = None
        self._scanner: tuple[Any, Any] = None, None
        self._device_ranges: dict[int, Any] = {}
        self._only_repairs = not self._settings.smooths and fill == "zeros"
        if ranges is not None:
            self._adopt(np.array(ranges, np.float32, order="C"))
        self.reset()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_scanner": (None, None), "_device_ranges": {}}

    def _adopt(self, ranges: NDArray[np.float32]) -> None:
        _tensor.check_shape("ranges", ranges.shape, (2, self._width or "hidden"))
        _field.check_filled("ranges", ranges.shape)
        self._ranges, self._width, self._scanner = ranges, ranges.shape[1], (None, None)
        self._device_ranges = {}

    @property
    def ranges(self) -> NDArray[np.float32] | None:
        """[2, hidden]: the least and the greatest value that calibration has seen in each channel."""
        return None if self._ranges is None else self._ranges.copy()

    def calibrate(self, x: Any) -> None:
        """Takes these packets to be healthy."""
        self._adopt(widened(self._ranges, x))

    def reset(self) -> None:
        """Forgets the splat's last rows, as before new sequences, and starts the count of repairs again."""
        self._history: Any = None
        self.repairs = Repairs()

    def __call__(self, x: Array) -> Array:
        result: Array = self._run(x, packets("x", x), wants_mask=False)[0]
        return result

    def _native(self, width: int, threads: int) -> _Rectifier:
        if self._width not in (None, width):
            raise ValueError(
                f"x must have rows of {self._width}, as the vocabulary or ranges do, not {width}"
            )
        native = self._settings.native()
        native.owner = ranges = self._ranges
        native.ranges = None if ranges is None else ranges.ctypes.data
        native.threads = threads
        return native

    def _native_for(self, x: Any, given: Packets) -> _Rectifier:
        native = self._native(given.width, _hosts.threads(x, None))
        queue = given.owner.queue
        if queue and self._ranges is not None:
            if queue.device not in self._device_ranges:
                self._device_ranges[queue.device] = _hosts.torch_of(x).tensor(self._ranges, device=x.device)
            native.owner = ranges = self._device_ranges[queue.device]
            native.ranges = ranges.data_ptr()
        return native

    def _leaves_alone(self, address: int, kind: int, rows: int, width: int, threads: int) -> bool:
        """Whether a call would do nothing to these dense packets. It is quick, and may err to False."""
        made_for, native = self._scanner
        if made_for != (width, threads):
            native = self._native(width, threads)
            self._scanner = (width, threads), native
        return self._only_repairs and _are_healthy(native, address, kind, rows, width)

    def _history_for(self, x: Any, given: Packets) -> _tensor.Tensor | None:
        shape = self._settings.history_shape(given.batch, given.width)
        if shape[1] == 0:
            return None
        if self._history is None:
            self._history = _hosts.zeros(x if given.owner.queue else None, shape)
        history = _tensor.borrow("the splat's history", self._history, cuda=True)
        if history.shape != shape:
            raise ValueError(
                "x must keep its batch and hidden size while a splat goes on; reset() to start anew"
            )
        return history

    def _run(self, x: Any, given: Packets, wants_mask: bool) -> tuple[Any, Any]:
        """The result, which is `x` itself if nothing changes. If not, where values were replaced."""
        native = self._native_for(x, given)
        queues = {"x": given.owner.queue}
        if self._vocabulary is not None:
            vocabulary = packets("vocabulary", self._vocabulary, ("tokens", "hidden"))
            native.vocabulary = ctypes.pointer(vocabulary)
            queues["vocabulary"] = vocabulary.owner.queue
        damaged = c_size_t()
        if not self._settings.smooths:
            _scan(queues, damaged, given, native)
        changes = self._settings.smooths or damaged.value > 0
        if not changes and self._only_repairs:
            return x, None

        mask = repaired = None
        if changes:
            x = x.detach().clone() if _hosts.torch_of(x) else np.array(x, order="C")
            given = packets("x", x)
        if changes and wants_mask:
            mask = _hosts.empty(x, x.shape, "bool")
            repaired = _tensor.borrow("the mask", mask, dtypes=["bool"], cuda=True).address
        if history := self._history_for(x, given):
            queues["the splat's history"] = history.queue
        counts = (c_uint64 * 3)(*self.repairs)
        _apply(queues, given, counts, repaired, history and history.address, native)
        self.repairs = Repairs(*counts)
        return x, mask
