"""The wave field's operators, against direct sums, closed forms and SciPy."""

import os
import runpy
from pathlib import Path

import numpy as np
import pytest
import scipy
import torch
from longwave import NumericError, field


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def grid(points):
    return -np.pi + 2 * np.pi * np.arange(points) / points


@pytest.fixture(params=["", "plain"], autouse=True)
def kernels(request, monkeypatch):
    monkeypatch.setenv("LONGWAVE_KERNELS", request.param or os.environ.get("LONGWAVE_KERNELS", ""))


@pytest.mark.parametrize(
    ("points", "count", "channels", "sigma"),
    [(1024, 100, 3, 0.35), (1, 5, 1, 0.35), (301, 60, 200, 0.01), (17, 30, 2, 6.28), (4099, 200, 1, 3e-4)],
)
def test_splat_is_the_direct_sum(points, count, channels, sigma):
    positions, values = 5 * noise(count), noise(count, channels, seed=1)
    distances = grid(points) - positions[:, None].astype(float)
    width = float(np.float32(sigma))
    bells = sum(np.exp(-((distances + 2 * np.pi * way) ** 2) / (2 * width**2)) for way in range(-20, 21))
    got, weights = field.splat(positions, values, points=points, sigma=sigma)
    np.testing.assert_allclose(weights, bells.sum(0), rtol=5e-5, atol=1e-36)
    assert (abs(got - values.T @ bells) <= 5e-5 * abs(values.T) @ bells + 1e-36).all()

    twice = field.splat(positions, values, sigma=sigma, out=(got, weights.copy()))
    assert twice[0] is got
    np.testing.assert_allclose(twice[1], 2 * weights, rtol=1e-5)


def test_splat_has_its_total_weight_and_fills_gaps():
    got, weights = field.splat(np.float32([0.1, 0.2, 0.3]), np.full((3, 1), 7, np.float32))
    assert weights.sum() * 2 * np.pi / 1024 == pytest.approx(3 * 0.35 * np.sqrt(2 * np.pi), rel=1e-6)
    np.testing.assert_allclose(got / weights, 7, rtol=1e-6)


@pytest.mark.parametrize(
    ("points", "modes"), [(1024, 64), (1024, 1024), (3072, 70), (1, 1), (200, 200), (999, 5)]
)
def test_projection_is_scipys_sine_transform(points, modes):
    x = noise(2, 27, points)
    wanted = scipy.fft.dst(x.astype(float), norm="ortho")[..., :modes]
    coefficients = field.project(x, modes)
    np.testing.assert_allclose(coefficients, wanted, atol=5e-6)
    back = field.reconstruct(coefficients, points)
    np.testing.assert_allclose(back, scipy.fft.idst(wanted, n=points, norm="ortho"), atol=1e-5)
    if modes == points:
        np.testing.assert_allclose(back, x, atol=1e-5)


def cole_hopf(points, viscosity, time):
    """-2 viscosity times the log derivative of 1.5 + exp(-viscosity t) cos(x), a flow of heat."""
    fading = np.exp(-viscosity * time)
    return 2 * viscosity * fading * np.sin(grid(points)) / (1.5 + fading * np.cos(grid(points)))


def test_the_viscous_step_converges_to_cole_hopf_at_second_order():
    errors = []
    for points in 64, 128, 256:
        got = field.viscous_step(cole_hopf(points, 0.2, 0).astype(np.float32), 0.2, 1)
        errors.append(abs(got - cole_hopf(points, 0.2, 1)).max())
    np.testing.assert_allclose(-np.diff(np.log2(errors)), 2, atol=0.15)


@pytest.mark.parametrize("viscosity", [0, 1e-3, 0.1])
@pytest.mark.parametrize("points", [1, 2, 37, 2500])
def test_the_viscous_step_keeps_mass_and_never_adds_energy_or_range(points, viscosity):
    u = 3 * noise(3, points) + 1
    for _ in range(5):
        before = u.astype(float)
        after = field.viscous_step(u, viscosity, 0.003).astype(float)
        np.testing.assert_allclose(after.mean(1), before.mean(1), atol=2e-6)
        assert ((after**2).sum(1) <= (before**2).sum(1)).all()
        assert (abs(after).max(1) <= abs(before).max(1)).all()


def test_a_shock_moves_at_its_speed():
    u = field.viscous_step((abs(grid(2048) + 1) < 1).astype(np.float32), 0, 1)
    assert grid(2048)[np.flatnonzero(u > 0.5)[-1]] == pytest.approx(0.5, abs=0.01)


def test_vorticity_of_a_rotation_and_of_a_gradient():
    y, x = np.meshgrid(grid(48), grid(75), indexing="ij")
    np.testing.assert_allclose(field.vorticity(np.float32([-y, x]))[1:-1, 1:-1], 2, atol=1e-5)
    potential = noise(48, 75)
    slopes = [
        (np.roll(potential, -1, axis) - np.roll(potential, 1, axis)) * n for axis, n in [(1, 75), (0, 48)]
    ]
    assert abs(field.vorticity(np.float32(slopes) / 100)).max() < 1e-5


@pytest.mark.parametrize("taper", [0, 0.3, 1])
@pytest.mark.parametrize("points", [1, 33, 2100])
def test_the_update_is_its_formula(points, taper):
    weights, delta = noise(5, points), noise(5, points, seed=1)
    wanted = 0.9 * weights + 0.2 * scipy.signal.windows.tukey(points, taper) * delta
    assert field.update(weights, delta, decay=0.9, rate=0.2, taper=taper) is weights
    np.testing.assert_allclose(weights, wanted, atol=1e-6)


def test_swirl_falls_with_each_step():
    state = field.StepState.zeros(16, 32)
    swirls = [(field.step(state, 2 * noise(50), noise(50, 2, 16)).swirl ** 2).sum() for _ in range(60)]
    assert (np.diff(swirls) < 0).all()
    assert swirls[-1] < swirls[0] / 50


def test_a_step_is_its_parts():
    positions, values, weights = 2 * noise(50), noise(50, 2, 12), noise(12, 40, seed=1)
    plane, totals = field.splat(positions, values.reshape(50, 24), points=40, sigma=0.5)
    plane = field.viscous_step(plane / totals, 0.1, 0.2).reshape(2, 12, 40)
    dy, dx = 2 * np.pi / 12, 2 * np.pi / 40
    for part, axis, spacing in (0, 0, dy), (1, 1, -dx):
        slope = (np.roll(weights, -1, axis) - np.roll(weights, 1, axis)) / (2 * spacing)
        plane[part] += slope / (dx**-2 + dy**-2)
    swirl = field.vorticity(plane)
    rule = {"decay": 0.9, "rate": 0.5, "taper": 0.4}
    wanted = field.update(weights.copy(), -swirl, **rule), plane, swirl

    state = field.StepState.zeros(12, 40)._replace(weights=weights)
    got = field.step(state, positions, values, sigma=0.5, viscosity=0.1, dt=0.2, **rule)
    for ours, theirs in zip(got, wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (-1e-12, 0), (1e20, 0), (-1, 1000)])
def test_skew_is_flattened_and_order_mean_and_variance_stay(scale, shift):
    x = (np.random.default_rng(0).gamma(6, size=(3, 5003)) * scale + shift).astype(np.float32)
    before, after = x.astype(float), field.flatten_skew(x).astype(float)
    assert (abs(scipy.stats.skew(after, axis=1)) < abs(scipy.stats.skew(before, axis=1)) / 5).all()
    np.testing.assert_allclose([after.mean(1), after.std(1)], [before.mean(1), before.std(1)], rtol=1e-5)
    assert (np.diff(np.take_along_axis(after, before.argsort(1), 1)) >= -2e-6 * abs(after).max()).all()

    z, skew = scipy.stats.zscore(before, axis=1), scipy.stats.skew(before, axis=1)[:, None]
    z = np.where(z * skew > 3, 3 / skew, z)
    wanted = scipy.stats.zscore(z - skew / 6 * (z**2 - 1), axis=1)
    np.testing.assert_allclose(scipy.stats.zscore(after, axis=1), wanted, atol=1e-4)


def test_level_rows_have_no_skew_to_flatten():
    rows = np.float32([[0] * 9, [0.1] * 9, [-1e30] * 9])
    np.testing.assert_array_equal(field.flatten_skew(rows.copy()), rows)


@pytest.mark.parametrize(
    ("base", "tokens", "points"), [(8, 16, 1024), (2, 8, 576), (64, 4, 999), (512, 1, 1028)]
)
def test_the_codec_returns_every_id(base, tokens, points):
    ids = np.arange(262_144).reshape(-1, tokens)[:: 1 if base == 8 else 7]
    bumps = field.encode(ids, 262_144, points=points, base=base)
    np.testing.assert_array_equal(field.decode(bumps, tokens, 262_144, base=base), ids)


def test_the_codec_fails_more_as_noise_grows():
    ids = np.random.default_rng(0).integers(0, 49_152, (500, 4))
    bumps = field.encode(ids, 49_152)
    found = [field.decode(bumps + level * noise(500, 1024), 4, 49_152) for level in (0.1, 0.25, 1)]
    rates = [(each != ids).mean() for each in found]
    assert 0 == rates[0] < rates[1] < 0.5 < rates[2]
    assert 0 <= found[2].min() <= found[2].max() < 49_152


def test_tensors_padded_rows_and_threads_give_the_same_bits():
    padded = noise(300, 1032)
    x = padded[:, :1024].copy()
    for operator in (
        lambda x, **more: field.project(x, **more),
        lambda x, **more: field.viscous_step(x, 0.01, 0.01, **more),
        lambda x, **more: field.flatten_skew(x, **more),
        lambda x, **more: field.update(x, x + 1, taper=0.5, **more),
        lambda x, **more: field.splat(x[0, :300], x[:, :5] + 0, **more)[0],
    ):
        wanted = operator(x.copy(), threads=1)
        got = operator(torch.tensor(x, requires_grad=True), threads=3)
        assert isinstance(got, torch.Tensor)
        assert got.grad_fn is None
        np.testing.assert_array_equal(got.detach(), wanted)
        rows = padded.copy()
        np.testing.assert_array_equal(operator(rows[:, :1024], threads=3), wanted)
        np.testing.assert_array_equal(rows[:, 1024:], padded[:, 1024:])


def test_autograd_notices_a_change_in_place():
    weights = torch.ones(4, requires_grad=True)
    loss = (weights**2).sum()
    field.update(weights, torch.ones(4))
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()


X = noise(2, 64)
BAD = np.float32([[1, 2], [3, np.nan]])


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: field.splat(noise(0), noise(0, 1)), ValueError, "positions .* empty"),
        (lambda: field.splat(noise(2), X, sigma=np.nan), ValueError, "sigma"),
        (lambda: field.splat(noise(3), X), ValueError, "values must have shape"),
        (lambda: field.splat(noise(2), BAD), NumericError, "sample 1"),
        (lambda: field.splat(BAD[1], X), NumericError, "sample 1"),
        (lambda: field.project(X, 65), ValueError, "too small for 65 modes"),
        (lambda: field.project(X, out=noise(2, 63)), ValueError, "out must have shape"),
        (lambda: field.project(X.astype(float)), TypeError, "field must be float32"),
        (lambda: field.project(X[::-1]), ValueError, "field must have its rows in order"),
        (lambda: field.project(noise(2, 4, 64)[:, :2]), ValueError, "field must be contiguous"),
        (lambda: field.viscous_step(X.copy(), np.inf, 1), ValueError, "viscosity"),
        (lambda: field.viscous_step(X.copy(), 1, -1), ValueError, "dt"),
        (lambda: field.viscous_step(X.copy(), 1, 1e9), NumericError, "channel 0 .* million steps"),
        (lambda: field.viscous_step(BAD.copy(), 1, 1), NumericError, "channel 1 is not finite"),
        (lambda: field.vorticity(X), ValueError, "plane must have shape"),
        (lambda: field.update(X.copy(), X, rate=np.nan), ValueError, "rate"),
        (lambda: field.flatten_skew(BAD.copy()), NumericError, "channel 1"),
        (lambda: field.encode(np.array([1, 2**32]), 10), ValueError, r"ids\[1\] must be from 0 to 9"),
        (lambda: field.encode(np.arange(18), 262_144), ValueError, "too small for 18 tokens: each needs 60"),
        (lambda: field.encode(np.arange(0), 10), ValueError, "ids .* empty"),
        (lambda: field.decode(np.tile(BAD, 9), 1, 8), NumericError, "channel 1"),
    ],
)
def test_bad_input_is_explained(call, kind, words):
    with pytest.raises(kind, match=words):
        call()


def test_the_example_gets_its_tokens_back_and_draws_them(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["wave_field.py", str(tmp_path / "field.svg")])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "wave_field.py"), run_name="__main__")
    clean, noisy, smoothed = (line.partition(":")[2] for line in capsys.readouterr().out.splitlines())
    assert clean == smoothed != noisy
    assert "After a viscous step" in (tmp_path / "field.svg").read_text()
