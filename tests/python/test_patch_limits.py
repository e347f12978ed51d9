"""What a patch leaves alone, and what it refuses."""

import copy
import io

import families
import longwave
import pytest
import torch
from longwave import UnsupportedError
from patched import CACHE, GEMMA, LLAMA, SMALL, build, ids, read
from transformers import AutoConfig, AutoModelForCausalLM, StaticCache

EVERYTHING = {"rectify": True, "glu": True, "torus_rope": True}


def fingerprint(model):
    """All that a patch might leave behind."""
    modules = [
        (type(m), set(vars(m)), len(m._forward_pre_hooks), id(vars(m).get("config"))) for m in model.modules()
    ]
    return modules, model.config.to_json_string(), model.config._attn_implementation, list(model.state_dict())


def test_unpatch_restores_the_model_after_any_number_of_patches():
    model = build(GEMMA)
    wanted, before = model(ids(300)).logits, fingerprint(model)
    assert longwave.patch(model, attention="taylor", **EVERYTHING) is model
    assert not torch.allclose(longwave.patch(model, **SMALL)(ids(300)).logits, wanted, atol=0.1)
    assert longwave.unpatch(longwave.unpatch(model)) is model
    assert fingerprint(model) == before
    assert torch.equal(model(ids(300)).logits, wanted)


def test_a_model_that_shares_the_config_is_untouched(tmp_path):
    model = build()
    other = type(model)(model.config).eval()
    assert other.config is model.config
    wanted, before = other(ids(300)).logits, fingerprint(other)
    longwave.patch(model, **SMALL, **EVERYTHING)(ids(300))
    assert fingerprint(other) == before
    assert torch.equal(other(ids(300)).logits, wanted)

    model.save_pretrained(tmp_path)
    assert "longwave" not in (tmp_path / "config.json").read_text()


def test_copies_and_pickles_have_patches_and_weights_of_their_own():
    model = build()
    stock = model(ids(300)).logits
    wanted = longwave.patch(model, **SMALL, **EVERYTHING)(ids(300)).logits
    file = io.BytesIO()
    torch.save(model, file)
    copies = [copy.deepcopy(model), torch.load(io.BytesIO(file.getvalue()), weights_only=False)]
    for parameter in model.parameters():
        parameter.zero_()
    for twin in copies:
        assert torch.equal(twin(ids(300)).logits, wanted)
        assert torch.equal(longwave.unpatch(twin)(ids(300)).logits, stock)
        assert not twin._forward_pre_hooks
    assert longwave.state_info(model).tokens == 300


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"model_type": "mixtral"}, "MixtralForCausalLM, of type 'mixtral'"),
        ({"model_type": "gpt2"}, "GPT2LMHeadModel"),
        ({"rope_scaling": {"rope_type": "dynamic", "factor": 2.0}}, "'dynamic'"),
        ({"model_type": "gemma3_text", "use_bidirectional_attention": True}, "bidirectional"),
    ],
)
def test_other_models_are_refused_by_name(settings, words):
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**families.config_json(LLAMA | settings)))
    with pytest.raises(UnsupportedError, match=words):
        longwave.patch(model)


def test_wrong_arguments_are_named_and_leave_the_earlier_patch():
    model = longwave.patch(build(LLAMA | {"hidden_act": "relu"}), **SMALL)
    for options, error, words in [
        ({"window": 0}, ValueError, "window must be from 1"),
        ({"cells": 0}, ValueError, "cells must be from 1"),
        ({"cells": 1.5}, TypeError, "cells must be an integer"),
        ({"window": 4000, "cells": 4000}, ValueError, "trained on 4096"),
        ({"horizon": 100}, ValueError, "horizon is 100"),
        ({"attention": "flash"}, ValueError, "attention must be one of"),
        ({"attention": "taylor", "window": 64}, ValueError, "window has no meaning"),
        ({"glu": True}, UnsupportedError, "ReLU"),
    ]:
        with pytest.raises(error, match=words):
            longwave.patch(model, **options)
    assert longwave.state_info(model).window == SMALL["window"]
    with pytest.raises(ValueError, match="row must be from 0 to 0"):
        longwave.state_info(model, row=1)
    with pytest.raises(ValueError, match="source must be"):
        longwave.state_info(build())
    with pytest.raises(TypeError, match="model must be a transformers model, not Linear"):
        longwave.patch(torch.nn.Linear(2, 2))
    with pytest.raises(ValueError, match="model must be on the CPU"):
        longwave.patch(build().to("meta"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        pytest.param(
            {"prompt_lookup_num_tokens": 3},
            "(?i)assisted decoding",
            marks=pytest.mark.newest("it needs an end token"),
        ),
        ({"assistant_model": "a model"}, "(?i)assisted decoding"),
        ({"output_attentions": True, "return_dict_in_generate": True}, "output_attentions"),
        ({"cache_implementation": "static"}, "StaticCache"),
    ],
)
def test_what_generate_cannot_do_is_a_clear_error(arguments, words):
    arguments = {name: build() if value == "a model" else value for name, value in arguments.items()}
    # Newer releases refuse a cache that cannot be cropped themselves.
    with pytest.raises((UnsupportedError, ValueError), match=words):
        longwave.patch(build()).generate(ids(10).repeat(1, 2), max_new_tokens=5, **arguments)


def test_inputs_that_would_be_misread_are_refused_and_spoil_nothing():
    model = longwave.patch(build())
    _, cache = read(model, ids(10))
    for tokens, more, error, words in [
        (ids(4), {"attention_mask": torch.ones(1, 1, 4, 14)}, UnsupportedError, "attention_mask"),
        (ids(4), {"attention_mask": torch.ones(1, 9)}, ValueError, r"shape \(1, 14\)"),
        (ids(4), {"attention_mask": torch.arange(14)[None] > 2}, ValueError, "after they have been read"),
        (ids(4), {"position_ids": torch.tensor([[0, 1, 0, 1]])}, UnsupportedError, "packed"),
        (ids(4).expand(2, -1), {}, ValueError, "holds 1 sequences, but the input has 2"),
        (ids(0), {}, ValueError, "input_ids"),
    ]:
        with pytest.raises(error, match=words):
            read(model, tokens, cache, **more)
    with pytest.raises(UnsupportedError, match="cropped"):
        cache.crop(-1)
    assert read(model, ids(4), cache)[1].get_seq_length() == 14


def test_caches_do_not_cross_between_patches():
    model = build()
    _, stock = read(model, ids(10))
    _, wave = read(longwave.patch(model, **SMALL), ids(10))
    read(longwave.patch(model, **SMALL), ids(1), wave)
    for cache in stock, wave:
        with pytest.raises(ValueError, match="not patched, or with other options"):
            read(longwave.patch(model), ids(1), cache)
    with pytest.raises(UnsupportedError, match="StaticCache"):
        read(model, ids(1), StaticCache(config=model.config, max_cache_len=8))
    with pytest.raises(ValueError, match="filled by a patched model"):
        read(longwave.unpatch(model), ids(1), wave)


def test_a_nan_names_its_layer_and_spoils_only_its_cache():
    model = longwave.patch(build())
    wanted, cache = read(model, ids(10))
    hook = model.model.layers[1].self_attn.k_proj.register_forward_hook(lambda _, __, k: k * torch.nan)
    with pytest.raises(longwave.NumericError, match="layer 1"):
        read(model, ids(1), cache)
    hook.remove()
    with pytest.raises(ValueError, match="spoiled"):
        read(model, ids(1), cache)
    cache.reset()
    assert torch.equal(read(model, ids(10), cache)[0], wanted)


def test_images_are_refused():
    model = longwave.patch(build(families.MODELS["gemma3-multimodal"] | families.heads(2, 1, 16)))
    with pytest.raises(UnsupportedError, match="images"):
        model(ids(4), pixel_values=torch.zeros(1, 3, 16, 16))


def test_wave_attention_gives_a_loss_but_no_gradient():
    model = longwave.patch(build().requires_grad_())
    outputs = model(ids(20), labels=ids(20))
    assert outputs[CACHE].get_seq_length() == 20
    with pytest.raises(UnsupportedError, match="no gradient"):
        outputs.loss.backward()

    model.model.requires_grad_(False)
    model(ids(20), labels=ids(20)).loss.backward()
    assert model.lm_head.weight.grad.any()
