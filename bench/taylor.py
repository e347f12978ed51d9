"""Times taylor_attention, forward and backward, against SDPA and a chunked PyTorch version of itself.

PYTHONPATH=python .venv/bin/python bench/taylor.py
"""

import argparse
import itertools
import time
from collections.abc import Callable
from functools import partial

import torch
from longwave.torch import taylor_attention
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

Attention = Callable[[Tensor, Tensor, Tensor], Tensor]
CHUNKS = (64, 128, 256, 512, 1024)


def all_pairs(x: Tensor) -> Tensor:
    """Features whose dot product is s², for points whose dot product is s."""
    return (x[..., :, None] * x[..., None, :]).flatten(-2)


def half_pairs(x: Tensor) -> Tensor:
    """The same with about half as many, by symmetry: x[i] * x[(i + r) % size] for r up to size / 2."""
    size = x.shape[-1]
    shifted = torch.cat([x, x[..., : size // 2]], -1).unfold(-1, size, 1)
    weights = torch.tensor([1.0 if 2 * r % size == 0 else 2**0.5 for r in range(size // 2 + 1)])
    return (x[..., None, :] * weights[:, None] * shifted).flatten(-2)


def chunked(q: Tensor, k: Tensor, v: Tensor, chunk: int, pairs: Callable[[Tensor], Tensor]) -> Tensor:
    """With a 1 in front of q and k, 1 + s + s²/2 is (1 + u²) / 2, and the half cancels."""
    one = torch.ones_like(v[..., :1])
    q, k, v = (torch.cat([one, x], -1).flatten(0, 1) for x in (q * q.shape[-1] ** -0.5, k, v))
    loads = torch.zeros_like(v[:, :1])
    state = v.new_zeros(len(v), pairs(k[:1, :1]).shape[-1], v.shape[-1])
    parts = []
    for qs, ks, vs in zip(*(torch.split(x, chunk, 1) for x in (q, k, v)), strict=True):
        near = torch.baddbmm(loads, (1 + (qs @ ks.mT).square()).tril(), vs)
        parts.append(torch.baddbmm(near, pairs(qs), state))
        state = torch.baddbmm(state, pairs(ks).mT, vs)
        loads = loads + vs.sum(1, keepdim=True)
    total, sums = torch.split(torch.cat(parts, 1), [1, v.shape[-1] - 1], -1)
    return torch.unflatten(sums / total, 0, one.shape[:2])


def inputs(heads: int, tokens: int, size: int) -> list[Tensor]:
    return [torch.randn(1, heads, tokens, size, requires_grad=True) for _ in "qkv"]


def seconds(attention: Attention, qkv: list[Tensor], repeats: int) -> tuple[float, float]:
    """The best times of the forward pass, and of both passes."""
    given = torch.randn_like(qkv[0])
    forward, both = [], []
    for _ in range(repeats):
        start = time.perf_counter()
        out = attention(*qkv)
        forward.append(time.perf_counter() - start)
        torch.autograd.grad(out, qkv, given)
        both.append(time.perf_counter() - start)
    return min(forward), min(both)


def best_chunked(heads: int, size: int) -> tuple[str, Attention]:
    """It is linear in time, so a short input finds its best form."""
    qkv = inputs(heads, 4 * max(CHUNKS), size)
    forms: dict[str, Attention] = {
        f"{pairs.__name__}, chunks of {chunk}": partial(chunked, chunk=chunk, pairs=pairs)
        for pairs, chunk in itertools.product((all_pairs, half_pairs), CHUNKS)
    }
    name = min(forms, key=lambda form: seconds(forms[form], qkv, 2)[1])
    with torch.no_grad():
        torch.testing.assert_close(forms[name](*qkv), taylor_attention(*qkv), atol=1e-4, rtol=0)
    return name, forms[name]


def compare(heads: int, tokens: int, size: int, repeats: int) -> None:
    form, rival = best_chunked(heads, size)
    qkv = inputs(heads, tokens, size)
    ours = seconds(taylor_attention, qkv, repeats)
    rows = {
        "taylor_attention": ours,
        "SDPA": seconds(partial(scaled_dot_product_attention, is_causal=True), qkv, repeats),
        f"PyTorch, {form}": seconds(rival, qkv, repeats),
        "taylor_attention, 10 times the tokens": seconds(
            taylor_attention, inputs(heads, 10 * tokens, size), repeats
        ),
    }
    for name, (forward, both) in rows.items():
        times = f"{forward:.3f} | {forward / ours[0]:.2f} | {both:.3f} | {both / ours[1]:.2f}"
        print(f"| {size} | {name} | {times} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=16384)
    parser.add_argument("--heads", type=int, default=4)
    parser.add_argument("--sizes", type=int, nargs="+", default=[16, 64], help="head sizes")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("-t", "--threads", type=int, default=torch.get_num_threads())
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    print(f"{options.tokens} tokens, {options.heads} heads, {options.threads} threads\n")
    print("| head size | attention | forward, s | ratio | with backward, s | ratio |")
    print("| --- | --- | --- | --- | --- | --- |")
    for size in options.sizes:
        compare(options.heads, options.tokens, size, options.repeats)


if __name__ == "__main__":
    main()
