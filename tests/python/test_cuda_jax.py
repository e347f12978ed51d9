"""longwave.jax on a CUDA device, against the CPU."""

import os

import jax
import jax.numpy as jnp
import longwave.jax as lw
import numpy as np
import pytest
from longwave.jax import field

pytestmark = pytest.mark.skipif("cuda" not in os.environ["JAX_PLATFORMS"], reason="JAX has no CUDA device")

FREQUENCIES = 1e4 ** -(np.arange(6) / 6)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def assert_same_on_both(function, *inputs, tolerance=2e-5):
    gpu = jax.devices("cuda")[0]
    found, wanted = (
        jax.tree.leaves(function(*jax.device_put(inputs, device))) for device in (gpu, jax.devices("cpu")[0])
    )
    for got, want in zip(found, wanted, strict=True):
        assert got.devices() == {gpu}
        got, want = (np.asarray(x).astype(np.float64) for x in (got, want))
        assert np.linalg.norm(got - want) <= tolerance * np.linalg.norm(want)


def block(x, gain):
    q = lw.torus_rope(lw.rectify(x, gain, offset=1), 2**24 + np.arange(x.shape[-2]), FREQUENCIES)
    out, state = lw.taylor_attention(q, q[..., :2, :, :], x[..., :2, :, :], return_state=True)
    again = lw.taylor_attention(q, q[..., 2:, :, :], x[..., 2:, :, :], state=state)
    return lw.glu(out, again, activation="gelu")


def loss(x, gain):
    return jnp.square(block(x, gain).astype(jnp.float32)).sum()


@pytest.mark.parametrize("transform", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_both_passes(transform):
    inputs = normal(2, 4, 300, 12), normal(12)
    assert_same_on_both(transform(block), *inputs)
    assert_same_on_both(transform(jax.grad(loss, (0, 1))), *inputs, tolerance=1e-4)


def test_vmap_and_halves():
    x = normal(3, 4, 50, 12).astype(jnp.bfloat16)
    assert_same_on_both(jax.jit(jax.vmap(jax.grad(loss, (0, 1)))), x, normal(3, 12), tolerance=2e-2)


def test_the_field():
    def everything(positions, values, plane, ids):
        bumps = field.encode(ids, 49152)
        state = field.StepState(plane[:, 0], plane, plane[:, 0])
        return (
            field.splat(positions, values[..., 0, :]),
            field.reconstruct(field.project(plane)),
            field.viscous_step(plane, 0.01, 0.01),
            field.update(plane[:, 0], field.vorticity(plane), taper=0.3),
            field.step(state, positions, values),
            field.flatten_skew(plane * plane),
            bumps,
            field.decode(bumps, 3, 49152) - ids,
        )

    ids = np.array([[5, 49151, 300]], np.int32)
    assert_same_on_both(
        jax.jit(everything), 3 * normal(2, 90), normal(2, 90, 2, 5), normal(2, 2, 5, 300), ids
    )


def test_the_packet_rectifier():
    def repair(vocabulary, x):
        rectifier = lw.PacketRectifier(vocabulary=vocabulary, fill="splat").calibrated(vocabulary[None])
        return jax.jit(lw.PacketRectifier.apply)(rectifier, x, rectifier.init(2, 16))

    vocabulary = normal(40, 16)
    x = vocabulary.reshape(2, 20, 16).copy()
    x[0, 3, :9], x[1, 5] = np.nan, -99
    assert_same_on_both(repair, vocabulary, x)


@pytest.mark.parametrize("frequencies", [FREQUENCIES, FREQUENCIES.astype(np.float32)], ids=["f64", "f32"])
def test_wave_attention(frequencies):
    def twice(q, k):
        first, state = lw.wave_attention(q, k, k, frequencies, window=40, cells=600)
        return first, lw.wave_attention(q, k, k, frequencies, window=40, cells=600, state=state)[0]

    assert_same_on_both(jax.jit(twice), normal(2, 4, 150, 12), normal(2, 2, 150, 12), tolerance=5e-3)


def test_failures():
    x = jax.device_put(np.full((2, 64), np.nan, np.float32), jax.devices("cuda")[0])
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="channel 0 is not finite"):
        field.viscous_step(x, 0.1, 0.1).block_until_ready()
    with pytest.raises(ValueError, match="incompatible devices"):
        lw.glu(x, jax.device_put(x, jax.devices("cpu")[0]))
