"""longwave.torch.wave_attention. The C tests check the folding itself."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import longwave
import pytest
import torch
from longwave.torch import wave_attention

SIZE = 24
FREQUENCIES = 1e4 ** -torch.arange(0, 1, 2 / SIZE, dtype=torch.float64)
SMALL = {"window": 20, "cells": 50, "horizon": 200}


def inputs(tokens, batch=(2,), seed=0):
    """Laid out as a model's projections leave them."""
    generator = torch.Generator().manual_seed(seed)
    return [
        torch.randn(*batch, tokens, heads, SIZE, generator=generator).transpose(-2, -3) for heads in (6, 2, 2)
    ]


def plain(q, k, v, scale=SIZE**-0.5, cap=None, window=10**6):
    positions = torch.arange(q.shape[-2])
    turns = torch.exp(1j * positions[:, None] * FREQUENCIES)
    q, k = (torch.complex(*x.double().chunk(2, dim=-1)) * turns for x in (q, k))
    scores = scale * (q @ k.repeat_interleave(3, dim=-3).mH).real
    scores = cap * torch.tanh(scores / cap) if cap else scores
    ages = positions[:, None] - positions
    scores = scores.masked_fill((ages < 0) | (ages >= window), -torch.inf)
    return scores.softmax(-1) @ v.double().repeat_interleave(3, dim=-3)


@pytest.mark.parametrize(
    ("settings", "sizes", "tolerance"),
    [
        ({}, {}, 2e-3),
        ({"scale": 0.5, "cap": 3.0}, {"window": 300}, 4e-3),
        ({}, {"window": 1, "cells": 300}, 3e-2),
        ({"window": 37}, {"sliding": True}, 2e-3),
    ],
)
def test_it_is_softmax_attention_until_the_state_is_full(settings, sizes, tolerance):
    qkv = inputs(300, batch=(2, 1))
    out, _ = wave_attention(*qkv, FREQUENCIES, **settings, **sizes)
    torch.testing.assert_close(out.double(), plain(*qkv, **settings), atol=tolerance, rtol=0)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_narrow_types_are_rounded_only_at_the_end(dtype):
    qkv = [x.to(dtype) for x in inputs(200, batch=())]
    wanted, _ = wave_attention(*(x.float() for x in qkv), FREQUENCIES, **SMALL)
    assert torch.equal(wave_attention(*qkv, FREQUENCIES, **SMALL)[0], wanted.to(dtype))


def test_cuts_threads_and_the_other_heads_do_not_change_a_bit():
    q, k, v = inputs(600)
    wanted, last = wave_attention(q, k, v, FREQUENCIES, **SMALL)
    state, pieces, threads = None, [], torch.get_num_threads()
    for index, qkv in enumerate(
        zip(*(x.split([1, 0, 230, 25, 1, 343], dim=2) for x in (q, k, v)), strict=True)
    ):
        torch.set_num_threads(1 + index % 3)
        before = None if state is None else state.clone()
        out, after = wave_attention(*qkv, FREQUENCIES, state=state, **SMALL)
        assert before is None or torch.equal(state, before)
        state = after
        pieces.append(out)
    torch.set_num_threads(threads)
    assert torch.equal(torch.cat(pieces, dim=2), wanted)
    assert torch.equal(state, last)

    out, state = wave_attention(q[1, 3:], k[1, 1:], v[1, 1:], FREQUENCIES, **SMALL)
    assert torch.equal(out, wanted[1, 3:])
    assert torch.equal(state, last[1, 1:])


def test_masked_tokens_leave_no_trace():
    mask = torch.rand(400, generator=torch.Generator().manual_seed(0)) < 0.7
    qkv = [x.masked_fill(~mask[:, None], torch.nan) for x in inputs(400, batch=())]
    out, state = wave_attention(*qkv, FREQUENCIES, mask=mask, **SMALL)
    wanted, last = wave_attention(*(x[:, mask] for x in qkv), FREQUENCIES, **SMALL)
    assert torch.equal(out[:, mask], wanted)
    assert torch.equal(state, last)
    assert not out[:, ~mask].any()


def test_several_threads_may_call_at_once():
    def attend(seed):
        return wave_attention(*inputs(300, seed=seed), FREQUENCIES, window=20 + seed, cells=50)[0]

    with ThreadPoolExecutor(4) as pool:
        assert all(map(torch.equal, pool.map(attend, range(8)), map(attend, range(8))))


def test_it_starts_no_threads_beside_those_of_pytorch():
    threads = torch.get_num_threads()
    torch.set_num_threads(5)  # a number that no earlier call has left a pool of
    torch.ones(2**20).sum()
    before = set(Path("/proc/self/task").iterdir())
    wave_attention(*inputs(200), FREQUENCIES)
    started = set(Path("/proc/self/task").iterdir()) - before
    torch.set_num_threads(threads)
    assert not started


@pytest.mark.parametrize("compiled", [False, True])
def test_it_runs_on_what_requires_a_gradient_but_gives_none(compiled):
    def step(q, k, v, state):
        return wave_attention(2 * q, k, v, FREQUENCIES, state=state, **SMALL)

    run = torch.compile(step, backend="aot_eager", fullgraph=True, dynamic=True) if compiled else step
    _, state = wave_attention(*inputs(200), FREQUENCIES, **SMALL)
    for tokens in 70, 9:
        qkv = [x.requires_grad_() for x in inputs(tokens)]
        wanted, _ = step(*qkv, state)
        out, state = run(*qkv, state)
        assert torch.equal(out, wanted)
    with pytest.raises(longwave.UnsupportedError, match="no gradient"):
        out.sum().backward()


def test_a_wrong_argument_is_named():
    q, k, v = inputs(5)
    _, state = wave_attention(q, k, v, FREQUENCIES, **SMALL)
    right = {"q": q, "k": k, "v": v, "frequencies": FREQUENCIES, "state": state, **SMALL}
    for change, error, words in [
        ({"q": q.double()}, TypeError, "q must be"),
        ({"k": k.to("meta")}, ValueError, "k must be on the CPU"),
        ({"q": q[..., :23]}, ValueError, "q must have an even head size"),
        ({"q": q[:, :5]}, ValueError, "k has 2 heads"),
        ({"k": k[:1]}, ValueError, "k must have shape"),
        ({"v": v[:, :, :4]}, ValueError, "v must have shape"),
        ({"mask": torch.ones(5, dtype=torch.bool)}, ValueError, "mask must have shape"),
        ({"frequencies": FREQUENCIES[1:]}, ValueError, "frequencies must have shape"),
        ({"frequencies": -FREQUENCIES}, ValueError, "frequencies must be from 0"),
        ({"frequencies": FREQUENCIES / 2}, ValueError, "state .* other sizes, frequencies"),
        ({"state": state.float()}, TypeError, "state must be"),
        ({"state": state[..., :-64]}, ValueError, "state must have shape"),
        ({"state": state.repeat_interleave(2, dim=-1)[..., ::2]}, ValueError, "state must be contiguous"),
        ({"state": torch.full_like(state, 7)}, ValueError, "state is damaged"),
        ({"state": state * torch.tensor([[1], [0]], dtype=torch.uint8)}, ValueError, "damaged in head 1"),
        ({"window": 21}, ValueError, "state .* other sizes"),
        ({"window": 0}, ValueError, "window must be from 1"),
        ({"window": 2**25, "horizon": None}, ValueError, "window must be from 1"),
        ({"window": 2**70}, ValueError, "window must be from 1"),
        ({"cells": 1.0}, TypeError, "cells must be an integer"),
        ({"horizon": 73}, ValueError, "horizon is 73"),
        ({"sliding": True}, ValueError, "sliding"),
        ({"scale": torch.nan}, ValueError, "scale must be"),
        ({"cap": -1}, ValueError, "cap must be"),
        ({"v": v * 1e6}, longwave.NumericError, "too large"),
    ]:
        with pytest.raises(error, match=words):
            wave_attention(**right | change)
