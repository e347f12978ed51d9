"""How arrays on a GPU are described and ordered, as far as that can be tested without one."""

import subprocess
import sys
from pathlib import Path

import longwave
import numpy as np
import pytest
from longwave import _cuda, field
from longwave._cuda import Queue
from longwave._tensor import borrow

ADDRESS = 1 << 40


class Array:
    """It says which device it is on, so the driver is not asked."""

    def __init__(self, device=0, **changes):
        self.device = device
        interface = {"version": 3, "shape": (2, 8), "typestr": "<f4", "data": (ADDRESS, False), "stream": 77}
        self.__cuda_array_interface__ = interface | changes

    def __dlpack_device__(self):
        return 2, self.device

    def __dlpack__(self, **options):
        self.asked = options
        return np.zeros(3, np.float32).__dlpack__()


def test_the_array_interface_gives_memory_and_a_stream():
    tensor = borrow("x", Array(3, strides=(64, 4)), cuda=True, writable=True)
    assert (tensor.address, tensor.shape, tensor.strides) == (ADDRESS, (2, 8), (16, 1))
    assert tensor.queue == Queue(3, 77, goes_on=True)
    assert borrow("x", Array(stream=None), cuda=True).queue == Queue(0, None, goes_on=False)


def test_dlpack_is_told_the_stream_where_the_interface_is_too_old():
    array = Array(1, version=2)
    assert borrow("x", array, cuda=True).queue == Queue(1, array.asked["stream"], goes_on=False)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"stream": 0}, "stream of 0"),
        ({"mask": Array()}, "a mask"),
        ({"strides": (33, 4)}, "whole items"),
        ({"typestr": ">f4"}, "byte order"),
        ({"data": (ADDRESS, True)}, "writable"),
        ({"data": (ADDRESS + 2, False)}, "aligned"),
        ({"data": (0, False)}, "no memory"),
    ],
)
def test_a_wrong_interface_is_refused(changes, message):
    with pytest.raises(ValueError, match=f"^field .*{message}"):
        field.flatten_skew(Array(**changes))


def test_mixed_devices_and_missing_outputs_are_refused():
    with pytest.raises(ValueError, match=r"^delta must be on cuda:0, as weights is, not on cuda:1"):
        field.update(Array(0), Array(1))
    with pytest.raises(ValueError, match=r"^delta must be on the CPU, as weights is, not on cuda:0"):
        field.update(np.zeros((2, 8), np.float32), Array())
    with pytest.raises(ValueError, match=r"^out must be given"):
        field.project(Array(), 4)


def test_a_missing_device_is_a_device_error():
    with pytest.raises(longwave.DeviceError, match="there is no device cuda:999"):
        field.flatten_skew(Array(999))


@pytest.mark.parametrize(
    ("queues", "events"),
    [
        ([Queue(0, 7, True), Queue(0, 7, True)], ["run 7"]),
        ([Queue(0, 7, True), Queue(0, 8, True)], ["wait 8", "run 7", "wait 7"]),
        ([Queue(0, None, False), Queue(0, 8, True)], ["run 8", "wait 8"]),
        ([Queue(0, None, False)], ["run 1", "wait 1"]),
    ],
)
def test_only_several_streams_or_unknown_ones_are_waited_for(monkeypatch, queues, events):
    seen = []
    monkeypatch.setattr(_cuda, "_wait", lambda place: seen.append(f"wait {place.stream}"))
    monkeypatch.setattr(_cuda._native, "checked", lambda *_: lambda place: seen.append(f"run {place.stream}"))
    _cuda.operator("any")({str(i): queue for i, queue in enumerate(queues)})
    assert seen == events


def test_work_on_the_cpu_loads_no_driver():
    script = (
        "import numpy, longwave.field; longwave.field.project(numpy.ones(64, 'f'));"
        "print(open('/proc/self/maps').read())"
    )
    folder = Path(longwave.__file__).parents[1]
    maps = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True).stdout
    assert "liblongwave_python" in maps
    assert "libcuda" not in maps
    assert "libOpenCL" not in maps
