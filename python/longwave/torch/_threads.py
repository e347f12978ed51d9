"""Runs the operators on PyTorch's OpenMP threads, which spin between its operations and would slow others."""

import ctypes

import torch

from longwave import _native


def lend() -> None:
    """Does nothing in a build of PyTorch without OpenMP; the operators then start threads of their own."""
    # Looking the name up through PyTorch's own library finds the OpenMP that it uses.
    launch = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    _native.function("lw_python_lend_threads", None, ctypes.c_void_p)(launch)
