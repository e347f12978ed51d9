"""longwave.torch against plain float64 formulas."""

import ctypes
import gc
import math
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from longwave._view import view
from longwave.torch import glu, rectify, taylor_attention, torus_rope
from torch.nn import functional

TOLERANCES = {torch.float32: 1e-5, torch.float16: 3e-3, torch.bfloat16: 2e-2}
FREQUENCIES = 1e4 ** -(torch.arange(6, dtype=torch.float64) / 6)
POSITIONS = torch.stack([torch.arange(70), 2**24 + torch.arange(70)])
MASK = torch.arange(70) >= torch.tensor([[0], [37]])


def plain_taylor(q, k, v, scale=None, mask=None):
    k, v = (x.repeat_interleave(q.shape[-3] // k.shape[-3], -3) for x in (k, v))
    s = q @ k.mT * (scale or q.shape[-1] ** -0.5)
    weights = (1 + s + s * s / 2).tril()
    if mask is not None:
        weights = weights * mask[..., None, None, :]
    return weights @ v / weights.sum(-1, keepdim=True).clamp(min=0.25)


def plain_rectify(x, gain, eps=1e-6, offset=0, clip=math.inf):
    return (x / (x.square().mean(-1, keepdim=True) + eps).sqrt()).clamp(-clip, clip) * (offset + gain)


def plain_glu(gate, up, activation="silu"):
    return (functional.silu(gate) if activation == "silu" else functional.gelu(gate, approximate="tanh")) * up


def plain_rope(x, positions, frequencies, scale=1):
    angles = positions[..., None, :, None] * frequencies
    a, b = x.chunk(2, -1)
    return scale * torch.cat([a * angles.cos() - b * angles.sin(), b * angles.cos() + a * angles.sin()], -1)


Q, K, V = (2, 4, 70, 8), (2, 2, 70, 8), (2, 2, 70, 5)
CASES = {
    "taylor": (taylor_attention, plain_taylor, [Q, K, V], {}),
    "taylor-padded": (taylor_attention, plain_taylor, [Q, K, V], {"mask": MASK, "scale": 0.7}),
    "taylor-64": (taylor_attention, plain_taylor, [(1, 600, 64)] * 3, {}),
    "llama": (rectify, plain_rectify, [(3, 7, 50), (50,)], {}),
    "gemma": (rectify, plain_rectify, [(3, 7, 50), (50,)], {"eps": 0.1, "offset": 1, "clip": 1.5}),
    "silu": (glu, plain_glu, [(3, 7, 50)] * 2, {}),
    "gelu": (glu, plain_glu, [(3, 7, 50)] * 2, {"activation": "gelu"}),
    "rope": (
        torus_rope,
        plain_rope,
        [(2, 3, 70, 12)],
        {"positions": POSITIONS, "frequencies": FREQUENCIES, "scale": 1.2},
    ),
}
LAYOUTS = {
    "dense": torch.randn,
    "reversed": lambda shape: torch.randn(shape[::-1]).permute(*reversed(range(len(shape)))),
    "gaps": lambda shape: torch.randn(*shape[:-1], 3 * shape[-1])[..., 1::3],
    "expanded": lambda shape: torch.randn(shape[1:]).expand(shape),
}


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def leaves(*shapes):
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


def assert_agree(ours, plain, inputs, tolerance=1e-5):
    exact = [x.detach().double().requires_grad_() for x in inputs]
    out, wanted = ours(*inputs), plain(*exact)
    given = torch.randn_like(out)
    found = [out, *torch.autograd.grad(out, inputs, given)]
    expected = [wanted, *torch.autograd.grad(wanted, exact, given.double())]
    for got, want, like in zip(found, expected, [inputs[0], *inputs], strict=True):
        assert (got.dtype, got.shape) == (like.dtype, want.shape)
        assert (got - want).abs().max() <= tolerance * want.abs().max().clamp(min=1)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    ("layout", "dtype"),
    [
        *((layout, torch.float32) for layout in LAYOUTS),
        ("dense", torch.float16),
        ("reversed", torch.bfloat16),
    ],
)
def test_values_and_gradients(case, layout, dtype):
    ours, plain, shapes, options = CASES[case]
    inputs = [LAYOUTS[layout](shape).to(dtype).requires_grad_() for shape in shapes]
    assert_agree(lambda *x: ours(*x, **options), lambda *x: plain(*x, **options), inputs, TOLERANCES[dtype])


def in_pieces(q, k, v):
    state, outs = None, []
    for piece in map(slice, [0, 1, 1, 30, 69], [1, 1, 30, 69, 70]):
        heads = (x[:, :, piece] for x in (q, k, v))
        out, state = taylor_attention(*heads, mask=MASK[:, piece], state=state, return_state=True)
        assert state.shape == (2, 2, 45, 6)
        outs.append(out)
    return torch.cat(outs, 2)


def test_a_carried_state_passes_values_and_gradients_on():
    assert_agree(in_pieces, lambda *x: plain_taylor(*x, mask=MASK), leaves(Q, K, V))


def test_a_long_sequence_stays_accurate():
    q, k, v = torch.randn(3, 1, 100_000, 4) + 0.5
    s = k[0].double() @ q[0, -1].double() / 2
    weights = 1 + s + s * s / 2
    assert (taylor_attention(q, k, v)[0, -1] - weights @ v[0].double() / weights.sum()).abs().max() < 1e-4


@pytest.mark.parametrize("shape", [(0, 2, 3, 12), (2, 0, 3, 12), (2, 2, 0, 12)])
def test_empty_tensors(shape):
    x, gain = leaves(shape, 12)
    turned = torus_rope(rectify(x, gain), torch.arange(shape[2]), FREQUENCIES)
    out, state = taylor_attention(turned, x, glu(x, x), return_state=True)
    (out.sum() + state.sum()).backward()
    assert out.shape == x.grad.shape == shape
    assert not state.any()
    assert not gain.grad.any()


def block(x, gain, operators=(taylor_attention, rectify, glu, torus_rope), scale=0.3):
    attend, norm, gate, turn = operators
    heads = norm(x, gain, eps=0.01).transpose(1, 2)
    turned = turn(heads, torch.arange(x.shape[1]), FREQUENCIES)
    return gate(attend(turned, turned[:, :2], heads[:, 2:], scale=scale), heads, activation="gelu")


def plain_block(x, gain):
    return block(x, gain, (plain_taylor, plain_rectify, plain_glu, plain_rope))


@pytest.mark.parametrize("dynamic", [False, True])
def test_compiles_as_one_graph(dynamic):
    compiled = torch.compile(block, fullgraph=True, dynamic=dynamic, backend="aot_eager")
    assert_agree(compiled, plain_block, leaves((2, 40, 4, 12), 12))


def test_a_carried_state_compiles():
    compiled = torch.compile(in_pieces, fullgraph=True, backend="aot_eager")
    assert_agree(compiled, lambda *x: plain_taylor(*x, mask=MASK), leaves(Q, K, V))


@pytest.mark.parametrize(
    ("name", "shapes", "rest"),
    [
        ("taylor_attention", [Q, K, V], (None, None, None, False)),
        ("taylor_attention", [Q, K, V], (MASK, torch.ones(2, 2, 45, 6, requires_grad=True), 0.01, True)),
        ("rectify", [(3, 5), 5], (1e-6, 1.0, 2.0)),
        ("glu", [(3, 5), (3, 5)], (1,)),
        ("torus_rope", [(2, 1, 70, 12)], (POSITIONS, FREQUENCIES, 1.0, False)),
    ],
)
def test_opcheck(name, shapes, rest):
    results = torch.library.opcheck(getattr(torch.ops.longwave, name), (*leaves(*shapes), *rest))
    assert set(results.values()) == {"SUCCESS"}


def test_autocast_changes_no_type():
    x, gain = leaves((2, 40, 4, 12), 12)
    with torch.autocast("cpu"):
        inside = block(x, gain)
        assert rectify(x @ torch.eye(12), gain).dtype == torch.bfloat16
    assert torch.equal(inside, block(x, gain))


def test_threads_change_no_bit():
    x, gain = leaves((1, 2000, 4, 12), 12)

    def attend(threads):
        torch.set_num_threads(threads)
        out = rectify(taylor_attention(*[x.transpose(1, 2).detach()] * 3), gain)
        return torch.cat([out.flatten(), *torch.autograd.grad(out, gain, out)])

    before = torch.get_num_threads()
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(attend, [1, 2, 3]))
    torch.set_num_threads(before)
    assert all(torch.equal(results[0], other) for other in results)


def test_a_view_is_the_tensors_own_memory_and_keeps_it():
    x = torch.arange(2.0**20).reshape(1024, 1024).T[1:]
    address, made = x.data_ptr(), view("x", x)
    del x
    gc.collect()
    assert (made.data, made.strides[:2]) == (address, [1, 1024])
    assert ctypes.c_float.from_address(address + 4 * 1024).value == 1025


def good_call(operator):
    q, k, v = map(torch.zeros, (Q, K, V))
    return {
        taylor_attention: {"q": q, "k": k, "v": v},
        rectify: {"x": q, "gain": torch.zeros(8)},
        glu: {"gate": q, "up": q},
        torus_rope: {"x": q, "positions": POSITIONS, "frequencies": FREQUENCIES[:4]},
    }[operator]


@pytest.mark.parametrize(
    ("operator", "name", "value", "error"),
    [
        (taylor_attention, "q", [1.0], TypeError),
        (taylor_attention, "q", torch.zeros(Q, dtype=torch.float64), TypeError),
        (taylor_attention, "q", torch.zeros(70, 8), ValueError),
        (taylor_attention, "k", torch.zeros(K, device="meta"), ValueError),
        (taylor_attention, "k", torch.zeros(2, 3, 70, 8), ValueError),
        (taylor_attention, "k", torch.zeros(1).expand(2, 2, 70, 10**6), ValueError),
        (taylor_attention, "v", torch.zeros(2, 2, 69, 5), ValueError),
        (taylor_attention, "v", torch.zeros(V).to_sparse(), ValueError),
        (taylor_attention, "mask", MASK.float(), TypeError),
        (taylor_attention, "mask", MASK[0], ValueError),
        (taylor_attention, "state", torch.zeros(2, 2, 45, 5), ValueError),
        (taylor_attention, "scale", "1", TypeError),
        (taylor_attention, "scale", 1e300, ValueError),
        (rectify, "x", torch.zeros(()), ValueError),
        (rectify, "x", torch.zeros([1] * 8 + [8]), ValueError),
        (rectify, "gain", torch.zeros(7), ValueError),
        (rectify, "eps", -1, ValueError),
        (rectify, "clip", 0, ValueError),
        (glu, "up", torch.zeros(8), ValueError),
        (glu, "activation", "relu", ValueError),
        (torus_rope, "x", torch.zeros(2, 1, 70, 7), ValueError),
        (torus_rope, "positions", POSITIONS.float(), TypeError),
        (torus_rope, "positions", POSITIONS[:, :1], ValueError),
        (torus_rope, "frequencies", torch.full([4], math.nan), ValueError),
        (torus_rope, "frequencies", torch.ones(4, requires_grad=True), ValueError),
    ],
)
def test_a_wrong_argument_is_named(operator, name, value, error):
    with pytest.raises(error, match=f"^{name}"):
        operator(**good_call(operator) | {name: value})
