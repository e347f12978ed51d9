"""The operators that a patch can swap in, and fine-tuning with them."""

import families
import longwave
import pytest
import torch
from patched import GEMMA, LLAMA, assert_close, build, ids, padded
from transformers import AttentionInterface


def gradients(model, batch):
    model.zero_grad()
    model(**batch, labels=batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)).loss.backward()
    return {name: parameter.grad for name, parameter in model.named_parameters()}


def operators_in(model):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        model(ids(3))
    return {event.name for event in profile.events() if event.name.startswith("longwave::")}


GEMMA_1 = pytest.param("gemma", marks=pytest.mark.newest("it has the exact GELU, which glu=True refuses"))


@pytest.mark.parametrize(
    "name", ["llama2-linear-biases", GEMMA_1, "gemma3", "qwen3-yarn", "smollm3-yarn", "granite"]
)
def test_the_swaps_change_neither_logits_nor_gradients(name):
    model = build(families.MODELS[name]).requires_grad_()
    batch = padded([ids(60), ids(9, seed=1)], "right")
    logits, wanted = model(ids(60)).logits, gradients(model, batch)
    longwave.patch(model, attention="exact", rectify=True, glu=True, torus_rope=True)
    assert_close(model(ids(60)).logits, logits, 2e-3)
    assert_close(gradients(model, batch), wanted, 2e-3)


@pytest.mark.parametrize("option", ["rectify", "glu", "torus_rope"])
def test_each_option_swaps_in_its_own_operator(option):
    (name,) = operators_in(longwave.patch(build(), attention="exact", **{option: True}))
    assert option in name


def test_torus_rope_is_exact_where_single_precision_has_stopped_counting():
    model = build()
    far = {"input_ids": ids(20), "position_ids": 2**30 + torch.arange(20)[None]}
    wanted = model(ids(20)).logits
    assert (model(**far).logits - wanted).abs().max() > 1
    assert_close(longwave.patch(model, attention="exact", torus_rope=True)(**far).logits, wanted, 1e-3)


def plain_taylor(module, q, k, v, _mask, scaling, **_):
    k, v = (x.repeat_interleave(module.num_key_value_groups, dim=1) for x in (k, v))
    scores = scaling * q @ k.mT
    weights = (1 + scores + scores**2 / 2).tril()
    return (weights @ v / weights.sum(-1, keepdim=True)).transpose(1, 2), None


@pytest.mark.parametrize("checkpointing", [False, True])
def test_taylor_attention_has_the_gradients_of_the_plain_formula(checkpointing):
    AttentionInterface.register("plain_taylor", plain_taylor)
    model = build(LLAMA | {"rope_scaling": families.yarn_rope()}).requires_grad_().train()
    model.set_attn_implementation("plain_taylor")
    batch = padded([ids(70), ids(9, seed=1)], "right")
    wanted = gradients(model, batch)

    model.set_attn_implementation("eager")
    longwave.patch(model, attention="taylor", torus_rope=True)
    if checkpointing:
        model.gradient_checkpointing_enable()
    assert_close(gradients(model, batch), wanted, 1e-4)


def test_taylor_attention_reads_a_long_prompt_in_blocks_to_the_same_effect():
    model = longwave.patch(build(), attention="taylor")
    whole = model(ids(1100)).logits
    with torch.no_grad():
        assert_close(model(ids(1100)).logits, whole, 1e-3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_fine_tuning_with_taylor_attention_lowers_the_loss(dtype):
    """Only attention's queries and keys learn, so all of the gain comes through the operator."""
    model = longwave.patch(build(GEMMA).to(dtype), attention="taylor", rectify=True, glu=True).train()
    chosen = [
        x.requires_grad_() for name, x in model.named_parameters() if "q_proj" in name or "k_proj" in name
    ]
    optimiser = torch.optim.Adam(chosen, lr=0.01)
    losses = []
    for _ in range(25):
        loss = model(ids(48), labels=ids(48)).loss
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
    assert losses[-1] < 0.6 * losses[0]
