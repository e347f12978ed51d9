"""Compares a model under longwave.patch with the same one unpatched, and with the engine, deep in a book.

PYTHONPATH=python .venv/bin/python bench/drop_in.py speed|logits|perplexity BOOK
"""

import argparse
import statistics
import time
from pathlib import Path
from typing import Any

import longwave
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

SCORED = 1024
GENERATED = 32
REPEATS = 7
WINDOW, CELLS = 256, 768  # the small state of docs/results.md


def patch(model: Any) -> Any:
    return longwave.patch(model, window=WINDOW, cells=CELLS)


def cache_bytes(cache: Any, patched: bool) -> int:
    if patched:
        return longwave.state_info(cache).state_bytes
    return sum(layer.keys.nbytes + layer.values.nbytes for layer in cache.layers)


def speed(model: Any, ids: torch.Tensor, options: argparse.Namespace) -> None:
    """The two take turns to generate, each from where it stopped."""
    ways = {"patched": patch, "stock": longwave.unpatch}
    names = options.only or list(ways)
    caches = {name: DynamicCache() for name in names}
    prompts, sizes = {}, {}
    for name in names:
        start = time.perf_counter()
        ways[name](model)(ids[:, :-1], cache=caches[name], logits_to_keep=1)
        prompts[name] = (ids.shape[1] - 1) / (time.perf_counter() - start)
        sizes[name] = cache_bytes(caches[name], name == "patched")

    settings = {"min_new_tokens": GENERATED, "max_new_tokens": GENERATED, "do_sample": False}
    texts = dict.fromkeys(names, ids)
    speeds: dict[str, list[float]] = {name: [] for name in names}
    for name in names * REPEATS:
        ways[name](model)
        start = time.perf_counter()
        mask = torch.ones_like(texts[name])
        texts[name] = model.generate(texts[name], attention_mask=mask, cache=caches[name], **settings)
        speeds[name].append(GENERATED / (time.perf_counter() - start))

    print("| model | prompt, tokens/s | generation, tokens/s | cache, bytes |\n| --- | --- | --- | --- |")
    for name in names:
        print(f"| {name} | {prompts[name]:.0f} | {statistics.median(speeds[name]):.1f} | {sizes[name]:,} |")


def logits(model: Any, ids: torch.Tensor, _: argparse.Namespace) -> None:
    """Against the unpatched model, first while the window holds all, and then until the cells are full."""
    info = longwave.state_info(patch(model))
    ids = ids[:, : info.window + info.cells]
    got = model(ids).logits[0].float()
    wanted = longwave.unpatch(model)(ids).logits[0].float()
    kl = (wanted.softmax(-1) * (wanted.log_softmax(-1) - got.log_softmax(-1))).sum(-1)
    gap = (got - wanted).abs()
    same = (got.argmax(-1) == wanted.argmax(-1)).float()
    print("| tokens | mean difference | largest | mean KL | same likeliest token |")
    print("| --- | --- | --- | --- | --- |")
    for first, end in (0, info.window), (info.window, len(got)):
        differences = f"{gap[first:end].mean():.1e} | {gap[first:end].max():.1e} | {kl[first:end].mean():.1e}"
        print(f"| {first:,} to {end:,} | {differences} | {same[first:end].mean():.2%} |")


def engine_logits(name: str, tokens: list[int]) -> torch.Tensor:
    """After each of the last SCORED tokens."""
    rows = []
    with (
        longwave.Model(name, weights="f32") as engine,
        engine.stream(window=WINDOW, cells=CELLS, recall=False) as stream,
    ):
        stream.read_tokens(tokens[:-SCORED])
        for token in tokens[-SCORED:]:
            stream.read_tokens([token])
            rows.append(torch.from_numpy(stream.logits))
    return torch.stack(rows)


def perplexity(model: Any, ids: torch.Tensor, options: argparse.Namespace) -> None:
    patched = patch(model)(ids[:, :-1], logits_to_keep=SCORED).logits[0].float()
    ours, engines = (
        torch.nn.functional.cross_entropy(rows, ids[0, -SCORED:]).exp().item()
        for rows in (patched, engine_logits(options.model, ids[0, :-1].tolist()))
    )
    print(f"the last {SCORED:,}: patched {ours:.3f}, engine {engines:.3f}, {ours / engines - 1:+.2%}")


def main() -> None:
    checks = {check.__name__: check for check in (speed, logits, perplexity)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("book", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--tokens", type=int, default=8192)
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--only", choices=["patched", "stock"], nargs=1, help="time just this one")
    options = parser.parse_args()

    torch.set_grad_enabled(False)
    model = AutoModelForCausalLM.from_pretrained(options.model, dtype=options.dtype)
    tokenizer: Any = AutoTokenizer.from_pretrained(options.model)
    text = options.book.read_text(encoding="utf-8")
    ids = tokenizer(text, return_tensors="pt", truncation=True, max_length=options.tokens).input_ids
    if not SCORED + 1 < ids.shape[1] == options.tokens:
        parser.error(f"--tokens must be over {SCORED + 1}, and no more than the book has")
    print(f"{options.model}, {options.dtype}, {options.tokens:,} tokens, {torch.get_num_threads()} threads\n")
    checks[options.check](model, ids, options)


if __name__ == "__main__":
    main()
