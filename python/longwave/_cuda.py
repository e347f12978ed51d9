"""Where an operator runs: on the CPU, or on a CUDA stream. Only an array on a GPU loads the driver."""

import ctypes
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from longwave import _native
from longwave._errors import DeviceError

DEFAULT_STREAM = 1  # as the driver, DLPack and the array interface all number it

_DEVICE_ORDINAL = 9  # a CUpointer_attribute


class Queue(NamedTuple):
    """An array's device, and the stream on which it is ready."""

    device: int
    stream: int | None  # None if it is ready on any
    goes_on: bool  # whether its owner's later work comes on that stream too


class _Place(ctypes.Structure):
    _fields_ = (("device", ctypes.c_int), ("stream", ctypes.c_void_p))


_wait = _native.checked("lw_python_wait", ctypes.POINTER(_Place))


@functools.cache
def _driver() -> ctypes.CDLL:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise DeviceError(f"NVIDIA's driver is not installed ({error})") from None
    if status := driver.cuInit(0):
        raise DeviceError(f"starting NVIDIA's driver gave CUDA's error {status}")
    return driver


def device_of(address: int) -> int:
    """The array interface does not say."""
    device = ctypes.c_int()
    if _driver().cuPointerGetAttribute(ctypes.byref(device), _DEVICE_ORDINAL, ctypes.c_uint64(address)):
        raise BufferError("CUDA does not know its memory")
    return device.value


def _device_name(queue: Queue | None) -> str:
    return f"cuda:{queue.device}" if queue else "the CPU"


def check_together(queues: Mapping[str, Queue | None]) -> None:
    (first, wanted), *others = ((name, _device_name(queue)) for name, queue in queues.items())
    for name, device in others:
        if device != wanted:
            raise ValueError(f"{name} must be on {wanted}, as {first} is, not on {device}")


def operator(name: str, *arguments: Any) -> Callable[..., None]:
    """lw_python_<name> of python/native/place.h. It takes its arrays' queues by name, and then `arguments`.

    It runs on the first array's stream. If that is not the stream of them all, then only waiting, before and
    after, keeps the work in order.
    """
    function = _native.checked(f"lw_python_{name}", ctypes.POINTER(_Place), *arguments)

    def call(queues: Mapping[str, Queue | None], *values: Any) -> None:
        if not any(queues.values()):
            function(None, *values)
            return
        check_together(queues)
        given = [queue for queue in queues.values() if queue]
        ours, *others = dict.fromkeys(queue.stream for queue in given if queue.stream) or [DEFAULT_STREAM]
        place = _Place(given[0].device, ours)
        for stream in others:
            _wait(_Place(place.device, stream))
        function(place, *values)
        if others or not all(queue.goes_on for queue in given):
            _wait(place)

    return call
