"""Small random models for the tests of longwave.patch, which run on two releases of transformers."""

import families
import torch
from transformers.modeling_outputs import CausalLMOutputWithPast

CACHE = "cache" if "cache" in CausalLMOutputWithPast.__dataclass_fields__ else "past_key_values"

# These fold from the 256th token on.
SMALL = {"window": 40, "cells": 100}

LLAMA = {"model_type": "llama", **families.heads(4, 2, 16), "num_hidden_layers": 3, "pad_token_id": 0}
GEMMA = LLAMA | {"model_type": "gemma2", "sliding_window": 37, "query_pre_attn_scalar": 16}


def build(settings=LLAMA):
    """Its replies never end by themselves."""
    model = families.build(settings)
    model.generation_config.eos_token_id = None
    model.generation_config.pad_token_id = 0
    return model


def ids(count, seed=0):
    return torch.randint(3, 380, (1, count), generator=torch.Generator().manual_seed(seed))


def padded(rows, side="left"):
    """The arguments for a batch of rows of ids()."""
    longest = max(row.shape[1] for row in rows)
    gaps = [longest - row.shape[1] for row in rows]
    pads = [(gap, 0) if side == "left" else (0, gap) for gap in gaps]
    batch = torch.cat([torch.nn.functional.pad(row, pad) for row, pad in zip(rows, pads, strict=True)])
    return {"input_ids": batch, "attention_mask": (batch != 0).long()}


def read(model, tokens, cache=None, **more):
    """The logits and the cache."""
    outputs = model(tokens, **{CACHE: cache}, **more)
    return outputs.logits, outputs[CACHE]


def assert_close(got, wanted, tolerance=families.TOLERANCE):
    torch.testing.assert_close(got, wanted, atol=tolerance, rtol=0)
