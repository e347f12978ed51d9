"""Tensors cross into C by DLPack."""

import ctypes
import gc
import weakref

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from longwave._tensor import borrow

PRODUCERS = {
    "numpy": (np.array, lambda array: array.ctypes.data),
    "torch": (torch.tensor, lambda array: array.data_ptr()),
    "parameter": (lambda array: torch.nn.Parameter(torch.tensor(array)), lambda array: array.data_ptr()),
    "jax": (jnp.array, lambda array: array.unsafe_buffer_pointer()),
}
VALUES = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


class Producer:
    """One from before DLPack 1, that says where it is."""

    def __init__(self, array, device=1):
        self.array, self.device = array, device

    def __dlpack__(self):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.device, 0


@pytest.mark.parametrize("kind", PRODUCERS)
def test_memory_is_shared_and_outlives_its_source(kind):
    make, address_of = PRODUCERS[kind]
    source = make(VALUES)
    tensor = borrow("x", source, shape=(2, "rows", 4), layout="dense")
    assert (tensor.address, tensor.shape, tensor.strides) == (address_of(source), (2, 3, 4), (12, 4, 1))

    alive = weakref.ref(source)
    del source
    gc.collect()
    assert alive() is not None
    assert ctypes.string_at(tensor.address, VALUES.nbytes) == VALUES.tobytes()
    del tensor
    gc.collect()
    assert alive() is None


def test_views_keep_their_offset_and_strides():
    whole = torch.zeros(4, 6, 8, dtype=torch.bfloat16)
    tensor = borrow("x", whole.transpose(0, 1)[1:, ::2], dtypes=["bfloat16"], writable=True)
    assert (tensor.address, tensor.shape, tensor.strides) == (whole.data_ptr() + 16, (5, 2, 8), (8, 96, 1))


def test_old_producers_and_empty_tensors_are_taken():
    assert borrow("x", Producer(VALUES), writable=True).address == VALUES.ctypes.data
    assert borrow("x", torch.zeros(0, 3).T, layout="dense").shape == (3, 0)


def without_storage():
    tensor = torch.zeros(4)
    tensor.untyped_storage().resize_(0)
    return tensor


@pytest.mark.parametrize(
    ("value", "options", "error", "message"),
    [
        ([1.0], {}, TypeError, "supports DLPack, not list"),
        (VALUES.astype(np.float64), {}, TypeError, "must be float32, not float64"),
        (VALUES.astype(">f4"), {}, ValueError, "byte order"),
        (Producer(VALUES, device=2), {}, ValueError, "on a CUDA device"),
        (torch.zeros(2, device="meta"), {}, ValueError, "on the CPU"),
        (torch.eye(2).to_sparse(), {}, ValueError, "plain array"),
        (without_storage, {}, ValueError, "has no memory"),
        (VALUES, {"shape": (2, "n")}, ValueError, r"shape \(2, n\), not \(2, 3, 4\)"),
        (VALUES, {"shape": (2, 3, 5)}, ValueError, "shape"),
        (VALUES[..., ::2], {}, ValueError, "contiguous in its last axis"),
        (VALUES[:, ::2], {"layout": "dense"}, ValueError, "contiguous, but"),
        (np.zeros(17, np.uint8)[1:].view(np.float32), {}, ValueError, "aligned to 4"),
        (torch.zeros(9)[1:], {"alignment": 64}, ValueError, "aligned to 64"),
        (np.frombuffer(bytes(16), np.float32), {"writable": True}, ValueError, "writable"),
        (lambda: jnp.zeros(4), {"writable": True}, ValueError, "writable"),
        (torch.zeros(4).expand(2, 4), {"writable": True}, ValueError, "overlap"),
        (torch.zeros(8).unfold(0, 4, 2), {"writable": True}, ValueError, "overlap"),
    ],
)
def test_a_refusal_names_the_argument(value, options, error, message):
    with pytest.raises(error, match=f"^keys .*{message}"):
        borrow("keys", value() if callable(value) else value, **options)
