"""Times the operators on a CUDA device, beside plain PyTorch on the same one.

PYTHONPATH=python .venv/bin/python bench/cuda_operators.py
"""

import math
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from longwave import field
from longwave.torch import PacketRectifier, glu, rectify, taylor_attention, torus_rope
from torch import Tensor
from torch.nn import functional

CALLS = 10  # between two waits for the device
POINTS = 1024


def milliseconds(run: Callable[[], Any]) -> float:
    """Of a whole Python call: the median of five rounds, after one to warm up."""
    rounds = []
    for _ in range(6):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS):
            run()
        torch.cuda.synchronize()
        rounds.append(time.perf_counter() - start)
    return statistics.median(rounds[1:]) / CALLS * 1e3


def noise(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=dtype)


def passes(function: Callable[..., Tensor], *inputs: Tensor) -> tuple[float, float]:
    """The forward pass, and both."""
    leaves = [x.detach().requires_grad_() for x in inputs]
    given = torch.randn_like(function(*inputs))
    return (
        milliseconds(lambda: function(*inputs)),
        milliseconds(lambda: torch.autograd.grad(function(*leaves), leaves, given)),
    )


def report(case: str, form: str, *times: float) -> None:
    print(f"| {case} | {form} | {' | '.join(f'{each:.3f}' for each in times)} |", flush=True)


def chunked(q: Tensor, k: Tensor, v: Tensor, chunk: int) -> Tensor:
    """All chunks at once. With a 1 before q and k, 1 + s + s²/2 is (1 + u²) / 2, and the half cancels."""
    one = torch.ones_like(v[..., :1])
    scaled = q * q.shape[-1] ** -0.5
    q, k, v = (torch.unflatten(torch.cat([one, x], -1), -2, (-1, chunk)) for x in (scaled, k, v))
    q2, k2 = ((x[..., :, None] * x[..., None, :]).flatten(-2) for x in (q, k))
    own, loads = k2.mT @ v, v.sum(-2, keepdim=True)
    sums = (1 + (q @ k.mT).square()).tril() @ v + q2 @ (own.cumsum(-3) - own) + (loads.cumsum(-3) - loads)
    return (sums[..., 1:] / sums[..., :1]).flatten(-3, -2)


def attention(size: int, heads: int = 4, tokens: int = 16384) -> None:
    case = f"attention, size {size}"
    qkv = [noise(1, heads, tokens, size) for _ in "qkv"]
    torch.testing.assert_close(
        chunked(qkv[0], qkv[1], qkv[2], 256), taylor_attention(*qkv), atol=1e-4, rtol=0
    )
    softmax = partial(functional.scaled_dot_product_attention, is_causal=True)
    report(case, "Longwave", *passes(taylor_attention, *qkv))
    rivals = [passes(partial(chunked, chunk=chunk), *qkv) for chunk in (128, 256, 1024)]
    report(case, "chunked PyTorch, best of 3", *min(rivals, key=lambda times: times[1]))
    report(case, "SDPA", *passes(softmax, *qkv))
    report(case, "SDPA, bfloat16", *passes(softmax, *(x.bfloat16() for x in qkv)))
    longer = [noise(1, heads, 10 * tokens, size) for _ in "qkv"]
    report(case, "Longwave, 10 times the tokens", *passes(taylor_attention, *longer))


def pointwise() -> None:
    """In bfloat16, on 16,384 tokens of LLaMA 3.1 8B."""
    x, gain = noise(16384, 4096, dtype=torch.bfloat16), noise(4096, dtype=torch.bfloat16)
    report("rectify", "Longwave", *passes(rectify, x, gain))
    report("rectify", "rms_norm", *passes(lambda x, gain: functional.rms_norm(x, [4096], gain), x, gain))
    gate, up = noise(2, 16384, 14336, dtype=torch.bfloat16)
    report("glu", "Longwave", *passes(glu, gate, up))
    report("glu", "PyTorch", *passes(lambda gate, up: functional.silu(gate) * up, gate, up))

    positions = torch.arange(16384, device="cuda")
    frequencies = 5e5 ** -(torch.arange(64, device="cuda") / 64)
    angles = (positions[:, None] * frequencies).tile(2)
    cos, sin = angles.cos().bfloat16(), angles.sin().bfloat16()
    heads = x.view(1, 16384, 32, 128).transpose(1, 2)
    report("torus_rope", "Longwave", *passes(lambda x: torus_rope(x, positions, frequencies), heads))
    plain = passes(lambda x: x * cos + torch.cat([-x[..., 64:], x[..., :64]], -1) * sin, heads)
    report("torus_rope", "PyTorch, angles made beforehand", *plain)
    report("glu, one token", "Longwave", *passes(glu, gate[:1], up[:1]))
    report("healthy packets", "Longwave", milliseconds(partial(PacketRectifier(), x[None])))


def plain_splat(positions: Tensor, values: Tensor, grid: Tensor) -> tuple[Tensor, Tensor]:
    """Only the nearer way round the circle, which is less than Longwave sums."""
    bells = (((positions[:, None] - grid).abs() - math.pi).abs() - math.pi).square().mul(-0.5 / 0.35**2).exp()
    return values.T @ bells, bells.sum(0)


def plain_viscous_step(u: Tensor, viscosity: float = 0.01, dt: float = 0.01) -> Tensor:
    dx = 2 * math.pi / POINTS
    speed = 2 * viscosity / dx
    steps = math.ceil(dt * (1.5 * speed + 3 * u.abs().max().item()) / dx)
    for _ in range(steps):
        east = u.roll(-1, -1)
        flux = (u * u + east * east) / 4 - torch.maximum(u.abs(), east.abs()).clamp(min=speed) * (
            east - u
        ) / 2
        u = u - dt / steps / dx * (flux - flux.roll(1, -1))
    return u


def fields(channels: int) -> None:
    grid = torch.linspace(-math.pi, math.pi, POINTS + 1, device="cuda")[:-1]
    positions, values, x = grid[torch.randperm(POINTS)], noise(POINTS, channels), noise(channels, POINTS)
    basis = field.project(torch.eye(POINTS, device="cuda"))
    cases: dict[str, list[Callable[[], Any]]] = {
        "splat": [lambda: field.splat(positions, values), lambda: plain_splat(positions, values, grid)],
        "projection": [lambda: field.project(x), lambda: x @ basis],
        "viscous step": [lambda: field.viscous_step(x.clone(), 0.01, 0.01), lambda: plain_viscous_step(x)],
    }
    for name, runs in cases.items():
        for form, run in zip(("Longwave", "PyTorch"), runs, strict=True):
            report(f"{name}, {channels} channels", form, milliseconds(run))


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch has no CUDA device here")
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| case | form | forward, ms | with backward, ms |\n| --- | --- | --- | --- |")
    for size in (16, 64):
        attention(size)
    pointwise()
    for channels in (16, 4096):
        fields(channels)


if __name__ == "__main__":
    main()
