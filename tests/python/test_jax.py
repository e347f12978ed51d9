"""The operators in JAX, against formulas in NumPy's float64 and their finite differences."""

import functools
import re

import jax
import jax.numpy as jnp
import longwave
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from longwave.jax import glu, rectify, taylor_attention, torus_rope, wave_attention

FREQUENCIES = 10_000.0 ** -np.linspace(0, 1, 4, endpoint=False)
TOKENS = 70
POSITIONS = np.arange(TOKENS) + 2**30  # too far for angles or frequencies in float32
MASK = np.arange(TOKENS) % 5 != 1


def taylor_formula(q, k, v, mask=True):
    k, v = (x.repeat(q.shape[-3] // k.shape[-3], -3) for x in (k, v))
    scores = q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])
    weights = np.tril(1 + scores + scores**2 / 2) * mask
    return weights @ v / weights.sum(-1, keepdims=True)


def taylor_in_two_calls(q, k, v):
    mask = jnp.broadcast_to(MASK, (*q.shape[:-3], TOKENS))
    first, state = taylor_attention(
        *[x[..., :23, :] for x in (q, k, v)], mask=mask[..., :23], return_state=True
    )
    second = taylor_attention(*[x[..., 23:, :] for x in (q, k, v)], mask=mask[..., 23:], state=state)
    return jnp.concatenate([first, second], -2)


def rectify_formula(x, gain):
    return np.clip(x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.01), -1.5, 1.5) * (1 + gain)


def gelu_formula(gate, up):
    return gate * (1 + np.tanh(np.sqrt(2 / np.pi) * (gate + 0.044715 * gate**3))) / 2 * up


def rope_formula(x):
    turned = (x[..., :4] + 1j * x[..., 4:]) * 1.5 * np.exp(1j * np.outer(POSITIONS, FREQUENCIES))
    return np.concatenate([turned.real, turned.imag], -1)


X = (2, 4, TOKENS, 8)
QKV = [X, (2, 2, TOKENS, 8), (2, 2, TOKENS, 6)]
# The operator, its formula, and the shapes of its inputs.
CASES = {
    "taylor": (taylor_attention, taylor_formula, QKV),
    "taylor with a state": (taylor_in_two_calls, functools.partial(taylor_formula, mask=MASK), QKV),
    "rectify": (functools.partial(rectify, eps=0.01, offset=1, clip=1.5), rectify_formula, [X, (8,)]),
    "silu": (glu, lambda gate, up: gate / (1 + np.exp(-gate)) * up, [X, X]),
    "gelu": (functools.partial(glu, activation="gelu"), gelu_formula, [X, X]),
    "rope": (lambda x: torus_rope(x, POSITIONS, FREQUENCIES, scale=1.5), rope_formula, [X]),
}
each_kernel = pytest.mark.parametrize("case", ["taylor with a state", "rectify", "silu", "rope"])


def draw(shapes, seed=0):
    random = np.random.default_rng(seed)
    return [random.normal(size=shape).astype(np.float32) for shape in shapes]


def with_gradients(function):
    """The result, and the gradients of half its squared length."""

    def run(*inputs):
        out, pull_back = jax.vjp(function, *inputs)
        return out, pull_back(out)

    return run


def check(found, formula, inputs):
    out, gradients = found
    inputs = [x.astype(np.float64) for x in inputs]
    np.testing.assert_allclose(out, formula(*inputs), atol=2e-5, rtol=2e-5)
    for index, gradient in enumerate(map(np.asarray, gradients)):
        assert gradient.shape == inputs[index].shape
        for direction in draw([gradient.shape] * 3, seed=1):
            steps = [inputs[index] + sign * 1e-7 * direction.astype(np.float64) for sign in (1, -1)]
            ahead, behind = (formula(*inputs[:index], step, *inputs[index + 1 :]) for step in steps)
            slope = ((ahead**2 - behind**2) / 2).sum() / 2e-7
            assert np.sum(gradient * direction, dtype=float) == pytest.approx(
                slope, abs=5e-5 * float(np.linalg.norm(gradient))
            )


@pytest.mark.parametrize("case", CASES)
def test_values_and_gradients(case):
    operator, formula, shapes = CASES[case]
    inputs = draw(shapes)
    check(jax.jit(with_gradients(operator))(*inputs), formula, inputs)


@each_kernel
def test_bfloat16_without_jit(case):
    operator, _, shapes = CASES[case]
    inputs = [jnp.asarray(x, jnp.bfloat16) for x in draw(shapes)]
    found = jax.tree.leaves(with_gradients(operator)(*inputs))
    expected = jax.tree.leaves(with_gradients(operator)(*[x.astype(jnp.float32) for x in inputs]))
    for low, high in zip(found, expected, strict=True):
        assert low.dtype == jnp.bfloat16
        assert np.linalg.norm(np.float32(low) - high) < 0.02 * np.linalg.norm(high)


@each_kernel
def test_nested_maps_with_shared_inputs(case):
    """The inner map takes the first input's second axis, and the outer one the last input's first."""
    operator, formula, shapes = CASES[case]
    shapes = [[shapes[0][0], 3, *shapes[0][1:]], *shapes[1:]]
    shapes[-1] = [2, *shapes[-1]]
    rest = [None] * (len(shapes) - 1)
    mapped = jax.vmap(jax.vmap(operator, (1, *rest)), (*rest, 0))

    def looped(*inputs):
        calls = [(*inputs[:-1], last) for last in inputs[-1]]
        return np.array([[formula(first[:, i], *others) for i in range(3)] for first, *others in calls])

    inputs = draw(shapes)
    check(jax.jit(with_gradients(mapped))(*inputs), looped, inputs)


def test_each_example_has_its_own_gradient_of_a_gain():
    operator, formula, shapes = CASES["rectify"]
    x, gain = draw(shapes)
    found = jax.vmap(with_gradients(operator), (0, None))(x, gain)
    for i in range(len(x)):
        check(jax.tree.map(lambda leaf, i=i: leaf[i], found), formula, [x[i], gain])


def test_positions_and_frequencies_can_be_mapped():
    (x,) = draw([(2, 4, 5, 8)])
    positions, frequencies = jnp.arange(15).reshape(3, 5), jnp.outer(jnp.arange(3.0), FREQUENCIES)
    expected = [torus_rope(x, *pair) for pair in zip(positions, frequencies, strict=True)]
    np.testing.assert_array_equal(jax.vmap(torus_rope, (None, 0, 0))(x, positions, frequencies), expected)


def collectives(compiled):
    return set(
        re.findall(
            r"\b(all-gather|all-reduce|all-to-all|collective-permute|reduce-scatter)", compiled.as_text()
        )
    )


each_way = pytest.mark.parametrize("way", ["automatic", "explicit", "shard_map", "mapped"])


def shard(operator, inputs, way):
    """Splits the data and the heads of every input that has them."""
    kind = AxisType.Explicit if way == "explicit" else AxisType.Auto
    mesh = jax.make_mesh((2, 2), ("data", "heads"), axis_types=(kind, kind))
    specs = tuple(P("data", "heads") if x.ndim > 1 else P() for x in inputs)
    if way == "shard_map":
        operator = jax.shard_map(operator, mesh=mesh, in_specs=specs, out_specs=specs[0])
    if way == "mapped":
        operator = jax.vmap(operator, [0 if x.ndim > 1 else None for x in inputs])
    return operator, jax.device_put(inputs, [NamedSharding(mesh, spec) for spec in specs])


@each_kernel
@each_way
def test_data_and_heads_are_sharded_without_gathering(case, way):
    operator, formula, shapes = CASES[case]
    inputs = draw(shapes)
    operator, sharded = shard(operator, inputs, way)
    compiled = jax.jit(with_gradients(operator)).lower(*sharded).compile()
    to_sum_the_gains_gradient = {"all-reduce"} if case == "rectify" else set()
    assert collectives(compiled) == to_sum_the_gains_gradient
    found = compiled(*sharded)
    assert found[0].addressable_shards[0].data.shape[:2] == (1, 2)
    check(found, formula, inputs)


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
@pytest.mark.parametrize("spec", [P(None, "all"), P(None, None, "all")], ids=["heads", "tokens"])
def test_a_split_that_attention_cannot_use_is_undone(kind, spec):
    mesh = jax.make_mesh((4,), ("all",), axis_types=(kind,))
    q, k, v = draw([(1, 4, 16, 8), (1, 2, 16, 8), (1, 2, 16, 8)])
    inputs = jax.device_put([q, k, v], [NamedSharding(mesh, each) for each in (spec, P(), P())])
    check(jax.jit(with_gradients(taylor_attention))(*inputs), taylor_formula, [q, k, v])


def test_a_shard_map_may_leave_axes_to_the_compiler():
    mesh = jax.make_mesh((2, 2), ("data", "heads"), axis_types=(AxisType.Auto,) * 2)
    operator = jax.shard_map(
        taylor_attention, mesh=mesh, in_specs=P("data"), out_specs=P("data"), axis_names={"data"}
    )
    inputs = draw(QKV)
    sharded = jax.device_put(inputs, NamedSharding(mesh, P("data", "heads")))
    check(jax.jit(with_gradients(operator))(*sharded), taylor_formula, inputs)


WAVE = functools.partial(wave_attention, frequencies=FREQUENCIES, window=20, cells=50, horizon=200)


def long_qkv(tokens=300):
    return draw([(2, heads, tokens, 8) for heads in (4, 2, 2)])


def test_wave_attention_is_softmax_attention_until_its_state_is_full():
    q, k, v = long_qkv(TOKENS)
    mask = np.broadcast_to(MASK, (2, TOKENS))
    out, _ = WAVE(q, k, v, mask=mask, window=TOKENS, scale=0.5, cap=3)

    q, k, v = (x[..., MASK, :].repeat(4 // x.shape[1], 1).astype(np.float64) for x in (q, k, v))
    turns = np.exp(1j * np.outer(np.arange(MASK.sum()), FREQUENCIES))
    q, k = ((x[..., :4] + 1j * x[..., 4:]) * turns for x in (q, k))
    weights = np.tril(np.exp(3 * np.tanh(0.5 * (q @ k.conj().swapaxes(-1, -2)).real / 3)))
    np.testing.assert_allclose(out[..., MASK, :], weights @ v / weights.sum(-1, keepdims=True), atol=4e-3)
    assert not out[..., ~MASK, :].any()


def test_a_loop_carries_the_wave_state_and_leaves_the_first_alone():
    def step(state, qkv):
        out, state = WAVE(*qkv, state=state)
        return state, out

    inputs = long_qkv()
    expected, last = WAVE(*inputs)
    empty = jnp.zeros_like(last)
    state, pieces = jax.lax.scan(step, empty, [np.stack(np.split(x, 4, axis=2)) for x in inputs])
    np.testing.assert_array_equal(np.concatenate(pieces, axis=2), expected)
    np.testing.assert_array_equal(state, last)
    np.testing.assert_array_equal(WAVE(*inputs, state=empty)[1], last)
    assert not empty.any()


@each_way
def test_wave_attention_is_sharded_without_gathering(way):
    def attend(q, k, v, state):
        return WAVE(q, k, v, state=state)

    inputs = [*long_qkv(), WAVE(*long_qkv())[1]]
    operator, sharded = shard(attend, inputs, way)
    compiled = jax.jit(operator).lower(*sharded).compile()
    assert not collectives(compiled)
    for found, expected in zip(compiled(*sharded), attend(*inputs), strict=True):
        assert found.addressable_shards[0].data.shape[:2] == (1, expected.shape[1] // 2)
        np.testing.assert_array_equal(found, expected)


def test_wave_attention_has_no_gradient_but_may_stand_beside_one():
    q, k, v = long_qkv()
    with pytest.raises(longwave.UnsupportedError, match="for inference, and has no gradient"):
        jax.jit(jax.grad(lambda k: WAVE(q, k, v)[0].sum()))(k)
    gradient = jax.grad(lambda weight: (weight * WAVE(q, k, v)[0]).sum())(np.ones_like(q))
    np.testing.assert_array_equal(gradient, WAVE(q, k, v)[0])


def test_a_second_derivative_is_a_clear_error():
    with pytest.raises(longwave.UnsupportedError, match="only once"):
        jax.grad(jax.grad(glu))(jnp.float32(1), jnp.float32(1))


def test_empty_arrays_and_scalars():
    assert taylor_attention(*draw([(0, 2, 5, 4)] * 3)).shape == (0, 2, 5, 4)
    gradient = jax.grad(lambda gain: rectify(jnp.zeros((0, 4)), gain).sum())(jnp.ones(4))
    assert gradient.tolist() == [0] * 4
    assert jax.grad(glu)(jnp.float32(0), jnp.float32(3)) == pytest.approx(1.5)


ONES = np.ones((2, 5, 8), np.float32)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: taylor_attention(ONES[0], ONES, ONES), ValueError, "q must have 3 to 8 axes"),
        (lambda: taylor_attention(ONES, ONES[:, :4], ONES), ValueError, "k must have shape"),
        (lambda: taylor_attention(ONES[:1], ONES, ONES), ValueError, "k must have a number of heads"),
        (lambda: taylor_attention(ONES, ONES, ONES.astype(int)), TypeError, "v must be float32"),
        (
            lambda: taylor_attention(ONES, ONES, ONES, mask=np.ones(4, bool)),
            ValueError,
            "mask must have shape",
        ),
        (lambda: taylor_attention(ONES, ONES, ONES, state=ONES), ValueError, "state must have shape"),
        (lambda: WAVE(ONES, ONES, ONES[..., :4]), ValueError, "v must have shape"),
        (lambda: WAVE(*[ONES[..., :7]] * 3), ValueError, "q must have an even head size"),
        (lambda: WAVE(ONES, ONES, ONES, state=ONES), TypeError, "state must be uint8"),
        (lambda: WAVE(ONES, ONES, ONES, window=0), ValueError, "window must be"),
        (lambda: rectify(ONES, [1.0] * 8), TypeError, "gain must be a JAX or NumPy array"),
        (lambda: rectify(ONES, ONES[0, 0], eps=-1), ValueError, "eps must be"),
        (lambda: glu(ONES, ONES[0]), ValueError, "up must have shape"),
        (lambda: glu(ONES, ONES, activation="relu"), ValueError, "activation must be"),
        (
            lambda: jax.grad(lambda f: torus_rope(ONES, np.arange(5), f).sum())(jnp.ones(4)),
            ValueError,
            "frequencies get no",
        ),
        (lambda: torus_rope(ONES, np.arange(4), FREQUENCIES), ValueError, "positions must have shape"),
        (lambda: torus_rope(ONES, np.arange(5) + 2**40, FREQUENCIES), ValueError, "positions must fit"),
        (lambda: torus_rope(ONES, np.arange(5), FREQUENCIES[1:]), ValueError, "frequencies must have shape"),
    ],
)
def test_a_refusal_names_the_argument(call, error, message):
    with pytest.raises(error, match=f"^{message}"):
        call()


def test_a_refusal_by_c_reaches_python():
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="frequencies must be from 0 to pi"):
        torus_rope(ONES, np.arange(5), -FREQUENCIES).block_until_ready()
