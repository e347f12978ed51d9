#!/usr/bin/env python3
"""The eviction rules' divergence from exact attention, as JSON lines. Needs torch and transformers.

By default every rule runs with three shares of its slots as a window, in 16 and in 8 bits. That wants a GPU,
which is used if there is one; on a CPU, each run takes minutes.
"""

import argparse
import json
from itertools import product
from pathlib import Path

import torch  # type: ignore[import-not-found, unused-ignore]
import transformers  # type: ignore[import-not-found, unused-ignore]
from benchlib.decoder import divergence, exact, hidden_states
from benchlib.eviction import RULES, Cache, Evicting, slot_bytes
from benchlib.kl import LAST, TOKENS, add_arguments
from benchlib.models import SHORT_NAMES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("--folder", type=Path, help="a local copy of the model")
    parser.add_argument("--batch", type=int, default=8, help="runs at a time; a large GPU takes hundreds")
    parser.add_argument("--rules", nargs="+", choices=RULES, default=list(RULES))
    parser.add_argument("--bits", type=int, nargs="+", choices=(16, 8), default=(16, 8))
    parser.add_argument("--shares", type=float, nargs="+", default=(0.25, 0.5, 0.75), help="for the window")
    args = parser.parse_args()

    torch.set_grad_enabled(False)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    source = args.folder or SHORT_NAMES.get(args.model, args.model)
    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32).to(device)
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    config = model.config

    ids, truth = {}, {}
    for text in args.texts:
        tokens = tokenizer(text.read_text(), split_special_tokens=True, verbose=False).input_ids
        if len(tokens) < TOKENS:
            raise SystemExit(f"{text} has only {len(tokens)} tokens, and {TOKENS} are needed")
        ids[text] = torch.tensor(tokens[:TOKENS], device=device)
        truth[text] = hidden_states(model, ids[text][None], exact)[0]

    runs = []
    heads = config.num_hidden_layers * config.num_key_value_heads
    choices = product(args.memory, args.bits, args.rules, args.shares, args.texts)
    for memory, bits, rule, share, text in choices:
        slots = memory // (heads * slot_bytes(config.head_dim, bits))
        runs.append((text, memory, Cache(rule, slots, int(share * slots), bits)))

    for first in range(0, len(runs), args.batch):
        batch = runs[first : first + args.batch]
        attend = Evicting([cache for _, _, cache in batch], device)
        hidden = hidden_states(model, torch.stack([ids[text] for text, _, _ in batch]), attend)
        for (text, memory, cache), tested in zip(batch, hidden, strict=True):
            kl = divergence(model, truth[text], tested, LAST)
            row = {"model": args.model, "text": text.stem, "memory": memory, **vars(cache), "kl": kl}
            print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
