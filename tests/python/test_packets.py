"""The packet rectifier, in NumPy and PyTorch."""

import copy
import pickle

import numpy as np
import pytest
import scipy
import tiny_model
import torch
from longwave import field
from longwave.field import FAULT_MARKER, Repairs
from longwave.torch import PacketRectifier
from transformers import AutoModelForCausalLM, AutoTokenizer

DTYPES = [torch.float32, torch.float16, torch.bfloat16]


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("options", [{}, {"fill": "splat"}, {"vocabulary": noise(9, 37)}])
def test_healthy_input_is_the_result(dtype, options):
    x = noise(2, 5, 37).to(dtype)
    x[0, 0, 3], x[0, 1, :-1], x[1, 1] = 60_000, FAULT_MARKER, 0
    rectifier = PacketRectifier(**options)
    for layout in x, x[:, 1::2], x.transpose(1, 2).contiguous().transpose(1, 2), x[:1].expand(2, -1, -1):
        assert rectifier(layout) is layout
    assert rectifier.repairs == Repairs()
    assert not rectifier.state_dict()


@pytest.mark.parametrize("dtype", DTYPES)
def test_only_damage_is_replaced_and_the_input_stays(dtype):
    clean = noise(2, 5, 37).to(dtype)
    x = clean.clone()
    x[0, 1, 36], x[0, 1, 0], x[1, 0], x[1, 2], x[1, 2, 5] = torch.nan, -torch.inf, -99, -99, torch.nan
    rectifier = PacketRectifier()
    damaged = x != clean
    assert torch.equal(rectifier(x), clean.masked_fill(damaged, 0))
    assert torch.equal(x != clean, damaged)
    assert rectifier.repairs == Repairs(rows=3, values=76, matched=0)


def test_calibration_finds_values_far_out_of_range():
    x = noise(1, 200, 8) * torch.tensor([1, 1000, 0, 1, 1, 1, 1, 1])
    rectifier = PacketRectifier()
    rectifier.calibrate(
        torch.cat([x, torch.full((1, 1, 8), FAULT_MARKER), torch.full((1, 1, 8), torch.inf)], 1)
    )
    np.testing.assert_array_equal(rectifier.ranges, torch.cat([x.amin(1), x.amax(1)]))
    row = torch.tensor([[[900.0, 900, 900, -900, 9, 0, 0, 0]]])
    for each in rectifier, PacketRectifier(ranges=rectifier.ranges), pickle.loads(pickle.dumps(rectifier)):
        assert each(row).flatten().tolist() == [0, 900, 900, 0, 9, 0, 0, 0]
    assert copy.deepcopy(rectifier).repairs == Repairs(1, 2, 0)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_row_takes_what_it_lacks_from_the_nearest_embedding(dtype):
    vocabulary = noise(3000, 150).to(dtype)
    vocabulary[0] = torch.nan
    x = 2 * vocabulary[1:41].float() + 8 * noise(
        40, 150, seed=1
    )  # so noisy that the nearest is often another
    lost = noise(40, 150, seed=2) > 0
    residuals = (
        ((x[:, None] - 2 * vocabulary.float()) * ~lost[:, None]).square().sum(-1).nan_to_num(torch.inf)
    )
    assert (residuals.argmin(1) != torch.arange(1, 41)).any()
    rectifier = PacketRectifier(vocabulary=vocabulary, vocabulary_scale=2)
    got = rectifier(torch.cat([x.masked_fill(lost, torch.nan), torch.full((1, 150), FAULT_MARKER)])[None])[0]
    assert torch.equal(got[:-1], torch.where(lost, 2 * vocabulary[residuals.argmin(1)].float(), x))
    assert not got[-1].any()
    assert rectifier.repairs == Repairs(41, int(lost.sum()) + 150, 40)


def test_the_splat_looks_only_back_and_carries_on_from_call_to_call():
    x = noise(2, 40, 6).numpy()
    x[0, 0] = x[0, 9:12] = x[1, 2] = FAULT_MARKER
    x[1, 30, 4] = np.nan
    wanted = x.astype(float)
    for sequence, row, channel in np.argwhere(~(x > FAULT_MARKER)):
        back = np.arange(1, min(row, 6) + 1)
        bell = np.exp(-(back**2) / (2 * 1.5**2))
        wanted[sequence, row, channel] = (
            bell @ wanted[sequence, row - back, channel] / bell.sum() if row else 0
        )
    rectifier = field.PacketRectifier(fill="splat", sigma=1.5)
    whole = rectifier(x)
    np.testing.assert_allclose(whole, wanted, atol=1e-6)
    rectifier.reset()
    np.testing.assert_array_equal(
        np.hstack([rectifier(part) for part in np.split(x, [1, 2, 8, 10, 29], 1)]), whole
    )
    with pytest.raises(ValueError, match="reset"):
        rectifier(x[:1])


def test_smoothing_is_the_fields_own_on_each_row():
    x = np.random.default_rng(0).gamma(4, size=(2, 3, 64)).astype(np.float32)
    largest = x.max(-1, keepdims=True)
    wanted = field.flatten_skew(field.viscous_step(x / largest, 0.5, 0.002)) * largest
    got = field.PacketRectifier(64, viscosity=0.5, dt=0.002, flatten_skew=True)(x)
    np.testing.assert_allclose(got, wanted, atol=1e-5)
    finer = field.PacketRectifier(flatten_skew=True)(x)
    assert abs(scipy.stats.skew(finer, axis=-1)).mean() < scipy.stats.skew(x, axis=-1).mean() / 2


@pytest.mark.parametrize("compiled", [False, True])
def test_gradients_stop_at_repairs(compiled):
    x = noise(1, 3, 4)
    x[0, 1, 2], x[0, 2] = torch.nan, FAULT_MARKER
    x.requires_grad_()
    model = torch.nn.Sequential(PacketRectifier(fill="splat"), torch.nn.Identity())
    (3 * (torch.compile(model, backend="eager") if compiled else model)(x)).sum().backward()
    assert x.grad.tolist() == [[[3, 3, 3, 3], [3, 3, 0, 3], [0, 0, 0, 0]]]


def test_a_real_model_keeps_its_logits_when_healthy_and_gets_them_back_when_not(smollm):
    model = AutoModelForCausalLM.from_pretrained(smollm, dtype=torch.float32).requires_grad_(False)
    ids = AutoTokenizer.from_pretrained(smollm)(tiny_model.prose(5), return_tensors="pt").input_ids
    clean = model(ids).logits
    rectifier = PacketRectifier()
    for block in model.model.layers:
        rectifier.before(block)
    assert torch.equal(model(ids).logits, clean)

    embedding = model.get_input_embeddings()
    damaged = embedding(ids).masked_fill(noise(*ids.shape, 576) > -1.28, torch.nan)  # nine in ten
    repaired = PacketRectifier(vocabulary=embedding.weight)(damaged)
    assert torch.equal(model(inputs_embeds=repaired).logits, clean)
    assert rectifier.repairs.rows == 0
    assert model(inputs_embeds=damaged).logits.isfinite().all()
    assert rectifier.repairs.rows == ids.numel()


@pytest.mark.parametrize(
    ("options", "x", "kind", "words"),
    [
        ({"sigma": float("nan")}, None, ValueError, "sigma"),
        ({"fill": "mean"}, None, ValueError, "fill"),
        ({"num_grid_points": 0}, None, ValueError, "num_grid_points"),
        ({"vocabulary": noise(0, 4)}, None, ValueError, "vocabulary .* empty"),
        ({"vocabulary": noise(9, 4), "ranges": noise(2, 5).numpy()}, None, ValueError, "ranges"),
        ({"vocabulary": noise(9, 4)}, noise(1, 2, 5), ValueError, "x must have rows of 4"),
        ({"ranges": noise(2, 4).numpy()}, noise(1, 2, 5), ValueError, "x must have rows of 4"),
        ({"num_grid_points": 4, "viscosity": 1}, noise(1, 2, 5), ValueError, "too small"),
        ({}, noise(1, 0, 4), ValueError, "x .* empty"),
        ({}, noise(2, 4), ValueError, "x must have"),
        ({}, noise(1, 2, 4).double(), TypeError, "x must be"),
        ({}, noise(1, 2, 4).to("meta"), ValueError, "x must be on the CPU"),
        ({}, noise(1, 2, 4).to_sparse(), ValueError, "x must be a plain"),
        ({}, [1], TypeError, "x must be a tensor"),
    ],
)
def test_bad_input_is_explained(options, x, kind, words):
    with pytest.raises(kind, match=words):
        PacketRectifier(**options)(x)
