"""longwave.torch on CUDA tensors, against plain formulas and the CPU's operators."""

import longwave
import pytest
import torch
from longwave.torch import PacketRectifier, glu, rectify, taylor_attention, torus_rope, wave_attention
from test_torch import CASES, FREQUENCIES, TOLERANCES

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")

BUSY = 200_000_000  # cycles for which a stream is held up


def on_gpu(options):
    return {name: x.cuda() if isinstance(x, torch.Tensor) else x for name, x in options.items()}


def with_gradients(function, inputs, options):
    inputs = [x.detach().requires_grad_() for x in inputs]
    out = function(*inputs, **options)
    given = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).bfloat16()
    return out, *torch.autograd.grad(out, inputs, given.to(out))


def assert_near(found, wanted, tolerance):
    for got, want in zip(found, wanted, strict=True):
        assert got.is_cuda
        assert (got.cpu().double() - want.cpu()).norm() <= tolerance * want.cpu().double().norm()


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_both_passes_agree_with_the_formula(case, transposed, dtype):
    operator, plain, shapes, options = CASES[case]
    inputs = [torch.randn(shape, device="cuda").to(dtype) for shape in shapes]
    if transposed:
        inputs = [x.transpose(0, -1).contiguous().transpose(0, -1) for x in inputs]
    wanted = with_gradients(plain, [x.cpu().double() for x in inputs], options)
    assert_near(with_gradients(operator, inputs, on_gpu(options)), wanted, TOLERANCES[dtype])


@pytest.mark.parametrize(("size", "tokens"), [(16, 20000), (64, 5000), (128, 300)])
def test_a_long_input_in_pieces_agrees_with_the_cpu_and_repeats(size, tokens):
    def in_pieces(*qkv):
        first, state = taylor_attention(*(x[..., :-3, :] for x in qkv), return_state=True)
        return torch.cat([first, taylor_attention(*(x[..., -3:, :] for x in qkv), state=state)], -2)

    inputs = [torch.randn(2, heads, tokens, size) for heads in (4, 2, 2)]
    found, again = (with_gradients(in_pieces, [x.cuda() for x in inputs], {}) for _ in range(2))
    assert_near(found, with_gradients(taylor_attention, inputs, {}), 2e-5)
    assert all(map(torch.equal, found, again))


@pytest.mark.parametrize("case", ["taylor", "gemma", "gelu", "rope"])
def test_work_is_queued_on_the_current_stream(case):
    operator, _, shapes, options = CASES[case]
    options = on_gpu(options)
    values = [torch.randn(shape, device="cuda") for shape in shapes]
    inputs = [torch.zeros_like(x) for x in values]
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        wanted = operator(*values, **options)
        torch.cuda.synchronize()
        torch.cuda._sleep(5 * BUSY)
        for x, value in zip(inputs, values, strict=True):
            x.copy_(value)
        found = operator(*inputs, **options)
        assert not stream.query()
        assert torch.equal(found, wanted)


def block(x, gain, positions, frequencies):
    q = torus_rope(rectify(x, gain), positions, frequencies)
    return glu(taylor_attention(q, q, x), x)


def block_inputs():
    inputs = [torch.randn(2, 3, 300, 12, device="cuda"), torch.randn(12, device="cuda")]
    return inputs, on_gpu({"positions": torch.arange(300), "frequencies": FREQUENCIES})


def test_torch_compile():
    inputs, options = block_inputs()
    compiled = torch.compile(block, fullgraph=True)
    assert_near(with_gradients(compiled, inputs, options), with_gradients(block, inputs, options), 1e-6)


def test_a_cuda_graph_replays_them():
    inputs, options = block_inputs()
    block(*inputs, **options)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = block(*inputs, **options)
    inputs[0].normal_()
    graph.replay()
    assert torch.equal(out, block(*inputs, **options))


def test_more_items_than_32_bits_count():
    if torch.cuda.mem_get_info()[0] < 12e9:
        pytest.skip("it needs 12 GB")
    row = torch.randn(4096, device="cuda", dtype=torch.bfloat16)
    x = row.expand(2**20 + 3, -1)
    for operator in (lambda x: rectify(x, row), lambda x: glu(x, x)):
        assert torch.equal(operator(x)[-2:], operator(x[:2]))


def test_mixed_devices_are_refused():
    x = torch.randn(1, 2, 4, device="cuda")
    for name, call in {
        "up": lambda: glu(x, x.cpu()),
        "gain": lambda: rectify(x, torch.ones(4)),
        "mask": lambda: taylor_attention(x, x, x, mask=torch.ones(2, dtype=torch.bool)),
        "positions": lambda: torus_rope(x, torch.arange(2), x[0, 0, :2]),
        "v": lambda: wave_attention(x, x, x.cpu(), torch.ones(2)),
        "vocabulary": lambda: PacketRectifier(vocabulary=torch.ones(3, 4))(x),
    }.items():
        with pytest.raises(
            ValueError, match=f"^{name} must be on cuda:0, as . ?.* is, not on (the )?(cpu|CPU)"
        ):
            call()
    with pytest.raises(ValueError, match="up must be on cuda:0, as gate is, not on the CPU"):
        torch.ops.longwave.glu(x, x.cpu(), 0)


@pytest.mark.parametrize("options", [{}, {"fill": "splat"}, {"viscosity": 0.01, "flatten_skew": True}])
def test_the_packet_rectifier_agrees_with_the_cpu(options):
    vocabulary = torch.randn(500, 48)
    healthy = vocabulary[torch.randint(500, (2, 30))]
    damaged = healthy.clone()
    damaged[0, 3, 5:40] = torch.nan
    damaged[1, [0, 7, 8]] = -99
    damaged[1, 20, 1] = 1e4
    results, counts = {}, {}
    for device in ("cpu", "cuda"):
        rectifier = PacketRectifier(vocabulary=vocabulary.to(device), **options)
        x = healthy.to(device)
        rectifier.calibrate(x)
        assert (rectifier(x) is x) == ("viscosity" not in options)
        results[device] = with_gradients(rectifier, [damaged.to(device)], {})
        counts[device] = rectifier.repairs
    assert_near(results["cuda"], results["cpu"], 1e-5)
    assert counts["cuda"] == counts["cpu"] == (5, 35 + 3 * 48 + 1, 2)


@pytest.mark.parametrize("frequencies_on", ["cpu", "cuda"])
def test_wave_attention_goes_on_from_the_cpu_and_back(frequencies_on):
    qkv = [torch.randn(2, heads, 500, 12) for heads in (4, 2, 2)]
    mask = torch.rand(2, 500) > 0.1
    sizes = {"window": 40, "cells": 600}
    wanted, _ = wave_attention(*qkv, FREQUENCIES, mask=mask, **sizes)
    state, pieces = None, []
    for device, piece in zip(("cuda", "cpu", "cuda"), torch.arange(500).chunk(3), strict=True):
        given = {"state": None if state is None else state.to(device), "mask": mask[:, piece].to(device)}
        frequencies = FREQUENCIES.to(frequencies_on if device == "cuda" else "cpu")
        with torch.cuda.stream(torch.cuda.Stream()):
            out, state = wave_attention(
                *(x[:, :, piece].to(device) for x in qkv), frequencies, **given, **sizes
            )
            pieces.append(out.cuda())
        torch.cuda.synchronize()
    assert_near([torch.cat(pieces, 2)], [wanted], 5e-3)


def test_wave_attention_refuses_what_is_not_finite():
    x = torch.full((1, 3, 12), torch.nan, device="cuda")
    with pytest.raises(longwave.NumericError):
        wave_attention(x, x, x, FREQUENCIES)
