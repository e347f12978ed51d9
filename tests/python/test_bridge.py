"""PyTorch and JAX share memory and gradients."""

import gc

import jax
import jax.numpy as jnp
import longwave.jax
import pytest
import torch
from longwave.bridge import call_jax, to_jax, to_torch


def churn():
    """Takes over any memory that has been freed."""
    gc.collect()
    return [torch.full((1024,), -1.0) for _ in range(20)], [jnp.full(1024, -1.0) for _ in range(20)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int32])
def test_the_address_is_the_same_and_outlives_the_source(dtype):
    source = torch.arange(1024).to(dtype)
    address = source.data_ptr()
    array = to_jax(source)
    del source
    churn()
    assert array.unsafe_buffer_pointer() == address

    tensor = to_torch(array)
    del array
    churn()
    assert tensor.data_ptr() == address
    assert torch.equal(tensor, torch.arange(1024).to(dtype))


def test_a_tensor_keeps_a_computed_array_alive():
    array = jnp.arange(1024.0) * 2
    address, tensor = array.unsafe_buffer_pointer(), to_torch(array)
    del array
    churn()
    assert tensor.data_ptr() == address
    assert torch.equal(tensor, torch.arange(1024.0) * 2)


@pytest.mark.parametrize(
    ("tensor", "error", "message"),
    [
        (torch.zeros(65)[1:], ValueError, "aligned"),
        (torch.zeros(4, 4)[:, :2], ValueError, "contiguous"),
        (torch.zeros(4, dtype=torch.float64), TypeError, "not float64"),
        (torch.zeros(4, device="meta"), ValueError, "CPU"),
        ([1.0], TypeError, "torch.Tensor"),
    ],
)
def test_what_would_need_a_copy_is_refused(tensor, error, message):
    with pytest.raises(error, match=f"^tensor .*{message}"):
        to_jax(tensor)


def test_a_weight_feeds_jax_and_gets_its_gradient():
    torch.manual_seed(0)
    weight, gain = torch.nn.Parameter(torch.randn(16, 32)), torch.nn.Parameter(torch.randn(32))
    x = torch.randn(16, 5).T
    addresses = []

    @jax.custom_vjp
    def watched(w):
        return w

    watched.defvjp(
        lambda w: (addresses.append(w.unsafe_buffer_pointer()) or w, None), lambda _, given: (given,)
    )

    def layer(w, g, x):
        y = longwave.jax.rectify(x @ watched(w), g, eps=1e-6)
        return {"y": jnp.tanh(y), "best": y.argmax(-1)}

    result = call_jax(layer, weight, gain, x)
    result["y"].sum().backward()
    assert addresses == [weight.data_ptr()]

    y = torch.nn.functional.rms_norm(x.double() @ weight.double(), [32], gain.double(), 1e-6)
    expected = torch.autograd.grad(y.tanh().sum(), [weight, gain])
    torch.testing.assert_close([weight.grad, gain.grad], expected, atol=1e-5, rtol=1e-4)
    assert result["best"].tolist() == y.argmax(-1).tolist()


def test_gradients_that_jax_shares_accumulate_apart():
    a, b = (torch.zeros(16, requires_grad=True) for _ in range(2))
    for _ in range(3):
        call_jax(jnp.add, a, b).sum().backward()
    assert a.grad.tolist() == b.grad.tolist() == [3] * 16


def test_a_change_before_the_backward_pass_is_noticed():
    weight = torch.ones(16, requires_grad=True)
    result = call_jax(jnp.exp, weight)
    with torch.no_grad():
        weight += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()
