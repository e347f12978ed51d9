"""longwave.patch on a model that is on a CUDA device, against the same on the CPU."""

import copy

import longwave
import patched
import pytest
import torch
from patched import GEMMA, LLAMA, SMALL, ids

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")

SWAPS = {"rectify": True, "glu": True, "torus_rope": True}


def pair(settings, **options):
    model = patched.build(settings)
    return [longwave.patch(each, **options) for each in (copy.deepcopy(model).cuda(), model)]


def batch_on(model, lengths):
    batch = patched.padded([ids(length, seed) for seed, length in enumerate(lengths)])
    return {name: x.to(model.device) for name, x in batch.items()}


@pytest.mark.parametrize("settings", [LLAMA, GEMMA], ids=["llama", "gemma"])
@pytest.mark.parametrize(
    "options",
    [{"window": 256, **SWAPS}, {"attention": "window", "window": 40}, {"attention": "exact", **SWAPS}],
    ids=["wave", "window", "exact"],
)
@torch.no_grad()
def test_logits_of_a_padded_batch(settings, options):
    models = pair(settings, **options)
    real = batch_on(models[1], [250, 170])["attention_mask"].bool()
    with torch.cuda.stream(torch.cuda.Stream()):
        found, wanted = (model(**batch_on(model, [250, 170])).logits.cpu()[real] for model in models)
    patched.assert_close(found, wanted)


@torch.no_grad()
def test_past_several_folds():
    """A fold turns a difference of rounding into other cells, so only the loss is compared."""
    models = pair(LLAMA, **SMALL)
    found, wanted = (model(x := ids(700).to(model.device), labels=x).loss.item() for model in models)
    assert found == pytest.approx(wanted, rel=0.01)
    assert longwave.state_info(models[0]) == longwave.state_info(models[1])
    assert longwave.state_info(models[0]).folded_tokens > 0


@pytest.mark.parametrize("attention", ["wave", "taylor"])
@pytest.mark.parametrize("beams", [1, 3])
def test_generate(attention, beams):
    found, wanted = (
        model.generate(**batch_on(model, [30, 21]), max_new_tokens=6, num_beams=beams, do_sample=False)
        for model in pair(LLAMA, attention=attention)
    )
    assert found.is_cuda
    assert found.tolist() == wanted.tolist()


def test_training_with_taylor_attention():
    models = pair(LLAMA, attention="taylor", **SWAPS)
    for model in models:
        batch = batch_on(model, [400, 400])
        model.requires_grad_()(**batch, labels=batch["input_ids"]).loss.backward()
    for got, wanted in zip(*(model.parameters() for model in models), strict=True):
        assert (got.grad.cpu() - wanted.grad).norm() <= 1e-3 * wanted.grad.norm()


def test_a_model_on_two_devices_is_refused():
    model = patched.build()
    model.model.layers[0].cuda()
    with pytest.raises(ValueError, match="on one CUDA device, not on cpu and cuda:0"):
        longwave.patch(model)
