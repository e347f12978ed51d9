"""The structs of DLPack 1, and the capsules that carry them."""

import ctypes
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any

VERSION = (1, 0)
CPU = 1
HOST_DEVICES = (CPU, 3, 11)  # the others are memory that CUDA or ROCm has pinned
CUDA_DEVICES = (2, 13)  # the second is managed memory
READ_ONLY = 1 << 0
COPIED = 1 << 1

_DEVICE_NAMES = {2: "a CUDA device", 4: "an OpenCL device", 8: "a Metal device", 10: "a ROCm device"}
_TYPE_NAMES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}


class Description(ctypes.Structure):
    """DLTensor."""

    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("type_code", c_uint8),
        ("type_bits", c_uint8),
        ("type_lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )

    def type_name(self) -> str:
        """As NumPy would call it."""
        kind = _TYPE_NAMES.get(self.type_code)
        if kind is None or self.type_lanes != 1:
            return f"DLPack type {self.type_code} of {self.type_lanes} x {self.type_bits} bits"
        return kind if kind == "bool" else f"{kind}{self.type_bits}"


class _Versioned(ctypes.Structure):
    """DLManagedTensorVersioned."""

    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager_ctx", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", Description),
    )


# Prototypes of our own: those of ctypes.pythonapi are shared with every other package.
_is_capsule = ctypes.PYFUNCTYPE(c_int, ctypes.py_object, c_char_p)(("PyCapsule_IsValid", ctypes.pythonapi))
_contents = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def device_name(device_type: int) -> str:
    return _DEVICE_NAMES.get(device_type, f"DLPack device type {device_type}")


def export(producer: Any, **options: Any) -> object:
    """A capsule. As long as nobody renames it, it keeps the memory alive, and releases it when collected."""
    try:
        return producer.__dlpack__(max_version=VERSION, **options)
    except TypeError:
        return producer.__dlpack__(**options)  # a producer from before DLPack 1


def read(capsule: object) -> tuple[Description, int | None]:
    """What a capsule describes, valid while it lives, and its flags if it is new enough to have any."""
    if _is_capsule(capsule, b"dltensor"):
        return Description.from_address(_contents(capsule, b"dltensor")), None
    if not _is_capsule(capsule, b"dltensor_versioned"):
        raise BufferError("its __dlpack__ gave no unused DLPack capsule")
    managed = _Versioned.from_address(_contents(capsule, b"dltensor_versioned"))
    if managed.major != VERSION[0]:
        raise BufferError(f"it has DLPack version {managed.major}, not {VERSION[0]}")
    return managed.tensor, managed.flags
