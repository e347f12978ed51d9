"""The wave field in JAX has the bits that it has in NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from longwave import field
from longwave.jax import PacketRectifier
from longwave.jax import field as jax_field


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def sharded(x):
    return jax.device_put(x, NamedSharding(Mesh(jax.devices(), ["data"]), PartitionSpec("data")))


def assert_same(got, wanted):
    for ours, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(wanted), strict=True):
        np.testing.assert_array_equal(ours, theirs)


# Each takes the module, and arrays of these shapes.
OPERATORS = {
    "splat": (lambda f, p, v: f.splat(p, v, points=50, sigma=0.2), [(9,), (9, 3)]),
    "project": (lambda f, x: f.project(x, 7), [(3, 1024)]),
    "reconstruct": (lambda f, x: f.reconstruct(x, 50), [(3, 7)]),
    "viscous_step": (lambda f, x: f.viscous_step(x, 0.1, 0.2), [(3, 50)]),
    "vorticity": (lambda f, x: f.vorticity(x), [(2, 5, 50)]),
    "update": (lambda f, w, d: f.update(w, d, decay=0.5, rate=2, taper=0.3), [(3, 50), (3, 50)]),
    "flatten_skew": (lambda f, x: f.flatten_skew(x), [(3, 50)]),
    "codec": (lambda f, x: f.encode(f.decode(x, 2, 50, base=4), 50, points=99, base=3), [(3, 50)]),
    "step": (
        lambda f, w, plane, p, v: f.step(f.StepState(w, plane, w + 0), p, v, rate=0.5, sigma=0.4, dt=0.1),
        [(5, 50), (2, 5, 50), (9,), (9, 2, 5)],
    ),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_each_operator_alone_mapped_and_sharded(name):
    operator, shapes = OPERATORS[name]
    batch = [noise(4, *shape, seed=seed) for seed, shape in enumerate(shapes)]
    each = [operator(field, *[x[i].copy() for x in batch]) for i in range(4)]
    wanted = jax.tree.map(lambda *parts: np.stack(parts), *each)

    given = [jnp.asarray(x[0]) for x in batch]
    assert_same(operator(jax_field, *given), each[0])
    assert_same(given, [x[0] for x in batch])
    assert_same(jax.vmap(lambda *x: operator(jax_field, *x))(*batch), wanted)
    compiled = jax.jit(lambda *x: operator(jax_field, *x)).lower(*map(sharded, batch)).compile()
    assert_same(compiled(*map(sharded, batch)), wanted)
    assert "all-gather" not in compiled.as_text()


def test_the_steps_state_is_carried_by_a_loop_and_has_no_gradient():
    positions, values = noise(9), noise(9, 2, 5)

    def learn(values):
        start = jax.tree.map(jnp.asarray, jax_field.StepState.zeros(5, 20))
        return jax.lax.fori_loop(0, 3, lambda _, state: jax_field.step(state, positions, values), start)

    state = field.StepState.zeros(5, 20)
    for _ in range(3):
        field.step(state, positions, values)
    assert_same(jax.jit(learn)(values), state)
    assert not jax.grad(lambda v: learn(v).weights.sum())(values).any()


def damaged():
    x = noise(4, 12, 8)
    x[0, 3], x[1, 5, 2], x[3, 7, 1] = field.FAULT_MARKER, np.nan, 1e6
    return x


@pytest.mark.parametrize("options", [{}, {"fill": "splat", "vocabulary": noise(20, 8)}, {"viscosity": 0.1}])
def test_the_rectifier_whole_in_pieces_mapped_and_sharded(options):
    x, reference = damaged(), field.PacketRectifier(**options)
    reference.calibrate(noise(1, 99, 8))
    wanted = reference(x)
    rectifier = PacketRectifier(**options).calibrated(jnp.asarray(noise(1, 99, 8)))
    assert_same(rectifier(x), wanted)
    assert_same(jax.vmap(rectifier)(x.reshape(2, 2, 12, 8)).reshape(x.shape), wanted)
    assert_same(jax.jit(lambda each, x: each(x))(rectifier, sharded(x)), wanted)

    def piece(state, rows):
        return rectifier.apply(rows, state)[::-1]

    state, pieces = jax.lax.scan(piece, rectifier.init(4, 8), np.stack(np.split(x, 4, axis=1)))
    assert_same(np.hstack(list(pieces)), wanted)
    assert tuple(state.repairs.sum(0)) == reference.repairs


def test_the_rectifier_works_in_place_and_stops_gradients_at_repairs():
    x = jnp.asarray(noise(4, 12, 8), jnp.bfloat16)
    address = x.unsafe_buffer_pointer()
    assert jax.jit(PacketRectifier(), donate_argnums=0)(x).unsafe_buffer_pointer() == address
    gradient = jax.jit(jax.grad(lambda x: 3 * PacketRectifier(fill="splat")(x).sum()))(damaged())
    assert_same(gradient, np.where(damaged() > field.FAULT_MARKER, 3, 0))


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: jax_field.project(noise(0, 9)), ValueError, "field .* empty"),
        (lambda: jax_field.viscous_step(noise(9), np.nan, 1), ValueError, "viscosity"),
        (lambda: jax_field.encode(np.array([2**32]), 9), ValueError, "ids must fit"),
        (lambda: jax_field.encode(np.array([1, 9]), 9), Exception, "ids has 9 at index 1"),
        (lambda: jax_field.encode(np.arange(99), 999), Exception, "too small for 99 tokens"),
        (lambda: PacketRectifier(ranges=noise(2, 4))(damaged()), ValueError, "x must have rows of 4"),
    ],
)
def test_bad_input_is_explained(call, kind, words):
    with pytest.raises(kind, match=words):
        jax.block_until_ready(call())
