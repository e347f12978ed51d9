"""What the packet rectifier repairs in a transformers model, and what it costs.

PYTHONPATH=python .venv/bin/python bench/rectifier.py damage|cost BOOK
"""

import argparse
import statistics
import time
from pathlib import Path
from typing import Any

import torch
from longwave.field import FAULT_MARKER
from longwave.torch import PacketRectifier
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

TOKENS = 1024
PASSAGES = 16
GENERATED = 64


def damage(model: Any, ids: torch.Tensor) -> None:
    def perplexity(x: torch.Tensor) -> float:
        losses = [
            model(inputs_embeds=rows[None], labels=row[None]).loss for rows, row in zip(x, ids, strict=True)
        ]
        return float(torch.stack(losses).mean().exp())

    embedding = model.get_input_embeddings()
    clean = embedding(ids)
    chance = torch.Generator().manual_seed(0)
    values = torch.rand(clean.shape, generator=chance)
    rows = torch.randperm(ids.numel(), generator=chance).reshape(*ids.shape, 1) / ids.numel()
    marked = clean.masked_fill(rows < 0.02, FAULT_MARKER)
    vocabulary = {"vocabulary": embedding.weight}
    cases: list[tuple[str, torch.Tensor, dict[str, Any] | None]] = [
        ("10% of values NaN, vocabulary given", clean.masked_fill(values < 0.1, torch.nan), vocabulary),
        ("90% of values NaN, vocabulary given", clean.masked_fill(values < 0.9, torch.nan), vocabulary),
        ("10% of values NaN, zeros", clean.masked_fill(values < 0.1, torch.nan), {}),
        ("2% of rows marked, no rectifier", marked, None),
        ("2% of rows marked, zeros", marked, {}),
        ("2% of rows marked, splat", marked, {"fill": "splat"}),
        ("no damage, skew flattened", clean, {"flatten_skew": True}),
        ("no damage, viscosity 0.001", clean, {"viscosity": 0.001}),
        ("no damage, viscosity 0.1", clean, {"viscosity": 0.1}),
    ]
    base = perplexity(clean)
    print("| embeddings | perplexity | over clean | µs a token |\n| --- | --- | --- | --- |")
    print(f"| clean | {base:.2f} | | |")
    for name, x, options in cases:
        start = time.perf_counter()
        repaired = x if options is None else PacketRectifier(**options)(x)
        each = (time.perf_counter() - start) / ids.numel()
        found = perplexity(repaired)
        print(f"| {name} | {found:.2f} | {found / base - 1:+.1%} | {each * 1e6:.1f} |", flush=True)


def cost(model: Any, ids: torch.Tensor) -> None:
    """Hooks on either side of each rectifier time it with the caches as the model leaves them."""
    prompt = ids[:1]
    wanted = model(prompt).logits
    marks: list[float] = []
    rectifier = PacketRectifier()
    for block in model.model.layers:
        block.register_forward_pre_hook(lambda *_: marks.append(time.perf_counter()))
        rectifier.before(block)
        block.register_forward_pre_hook(lambda *_: marks.append(time.perf_counter()))
    print(f"the same logits, to the bit: {torch.equal(model(prompt).logits, wanted)}")

    def share(tokens: torch.Tensor, cache: DynamicCache) -> float:
        marks.clear()
        start = time.perf_counter()
        model(tokens, cache=cache, logits_to_keep=1)
        return (sum(marks[1::2]) - sum(marks[::2])) / (time.perf_counter() - start)

    cache = DynamicCache()
    reading = statistics.median(share(prompt, DynamicCache()) for _ in range(5))
    generating = statistics.median(share(prompt[:, [i]], cache) for i in range(GENERATED))
    print(f"a prompt of {TOKENS:,} tokens: {reading:.2%}\none token at a time: {generating:.2%}")


def main() -> None:
    checks = {check.__name__: check for check in (damage, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("book", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    options = parser.parse_args()

    torch.set_grad_enabled(False)
    model = AutoModelForCausalLM.from_pretrained(options.model, dtype=options.dtype)
    tokenizer: Any = AutoTokenizer.from_pretrained(options.model)
    text = options.book.read_text(encoding="utf-8")
    ids = tokenizer(text, return_tensors="pt", truncation=True, max_length=PASSAGES * TOKENS).input_ids
    if ids.numel() < PASSAGES * TOKENS:
        parser.error(f"the book must have {PASSAGES * TOKENS:,} tokens")
    checks[options.check](model, ids.reshape(PASSAGES, TOKENS))


if __name__ == "__main__":
    main()
