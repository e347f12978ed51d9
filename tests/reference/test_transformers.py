"""Logits and replies against transformers, with eager attention in f32."""

import json
import subprocess

import library
import numpy as np
import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from torch.nn.functional import scaled_dot_product_attention
from transformers import (
    AttentionInterface,
    AutoModelForCausalLM,
    AutoTokenizer,
    LlamaConfig,
    LlamaForCausalLM,
)


def load(folder, attention="eager"):
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation=attention)


def reference_logits(model, ids):
    with torch.inference_mode():
        return model(torch.tensor([ids])).logits[0].numpy()


@pytest.fixture(scope="module")
def real(smollm):
    return smollm, load(smollm), AutoTokenizer.from_pretrained(smollm)


def attention_on_halves(module, query, key, value, mask, **settings):
    key, value = key.half().float(), value.half().float()
    out = scaled_dot_product_attention(query, key, value, is_causal=True, enable_gqa=True)
    return out.transpose(1, 2), None


@pytest.mark.parametrize("weights", ["f32", "bf16"])
def test_logits_of_a_real_model_on_a_long_text(real, weights):
    """Among 25 million logits, half-precision keys and values move a few by over 0.02 in transformers too."""
    folder, model, tokenizer = real
    ids = tokenizer(library.own_prose(), verbose=False).input_ids[:512]
    got = library.logits(folder, ids, model.config.vocab_size, weights, "wave", window=len(ids))
    AttentionInterface.register("on_halves", attention_on_halves)
    on_halves = reference_logits(load(folder, "on_halves"), ids)
    plain = reference_logits(model, ids)
    assert np.quantile(np.abs(got - plain), 0.99) < 0.02
    assert np.abs(got - plain).max() < 1.5 * np.abs(on_halves - plain).max()
    assert np.abs(got - plain).mean() < 1.1 * np.abs(on_halves - plain).mean()


@pytest.mark.parametrize("system", [None, "Answer like a sailor."])
def test_the_greedy_reply_and_its_logits_on_a_real_model(real, system):
    folder, model, tokenizer = real
    question = "Why is the sea salty?"
    messages = [{"role": "system", "content": system}] if system else []
    messages.append({"role": "user", "content": question})
    prompt = tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, return_tensors="pt", return_dict=True
    )
    length = prompt["input_ids"].shape[1]
    wanted = model.generate(**prompt, do_sample=False, max_new_tokens=80)[0, length:].tolist()

    command = [library.PROGRAM, "run", "-m", folder, "--weights", "f32", "-n", "80", "--json", question]
    got = json.loads(
        subprocess.run(
            command + (["--system", system] if system else []), capture_output=True, check=True
        ).stdout
    )
    assert got["prompt_tokens"] == length
    assert got["tokens"] == [token for token in wanted if token != tokenizer.eos_token_id]

    ids = prompt["input_ids"][0].tolist() + wanted
    logits = library.logits(folder, ids, model.config.vocab_size, "f32", "wave")
    np.testing.assert_allclose(logits[length - 1 :], reference_logits(model, ids)[length - 1 :], atol=0.02)


@pytest.mark.parametrize(
    ("dtype", "settings"),
    [
        (torch.float32, {"hidden_size": 100, "num_attention_heads": 5, "num_key_value_heads": 1}),
        (torch.float16, {"head_dim": 80, "tie_word_embeddings": True, "rms_norm_eps": 1e-2}),
        (torch.bfloat16, {"hidden_act": "gelu_pytorch_tanh", "rope_theta": 50.0}),
    ],
)
def test_logits_of_random_models_as_transformers_saves_them(tmp_path, dtype, settings):
    torch.manual_seed(0)
    usual = {
        "vocab_size": 300,
        "hidden_size": 96,
        "intermediate_size": 170,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "initializer_range": 0.15,
    }
    model = LlamaForCausalLM(LlamaConfig(**usual | settings))
    for name, parameter in model.named_parameters():
        if "norm" in name:
            torch.nn.init.uniform_(parameter, 0.5, 1.5)
    model.to(dtype).save_pretrained(tmp_path, max_shard_size="200KB")
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({piece: index for index, piece in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.save(str(tmp_path / "tokenizer.json"))

    ids = torch.randint(300, (1100,)).tolist()
    wanted = reference_logits(load(tmp_path), ids)
    assert wanted.std() > 1
    np.testing.assert_allclose(library.logits(tmp_path, ids, 300), wanted, atol=0.02)
