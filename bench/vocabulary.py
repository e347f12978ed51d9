#!/usr/bin/env python3
"""Checks and times `longwave tokenize` against a reference, on one thread.

A folder's reference is `tokenizers` if it has a tokenizer.json, and else `sentencepiece`. A GGUF file's is
the pair of files beside it, NAME.gguf.inp and NAME.gguf.out, that llama.cpp's sample vocabularies come with.
"""

import argparse
import importlib
import os
import re
import resource
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

Encode = Callable[[str], list[int]]
SAMPLE_END = "\n__ggml_vocab_test__\n"
REPEATS = 3


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(encode: Encode, text: str, clock: Callable[[], float]) -> tuple[list[int], float]:
    times = []
    for _ in range(REPEATS):
        start = clock()
        ids = encode(text)
        times.append(clock() - start)
    return ids, min(times)


def our_encoder(program: Path, model: Path) -> Encode:
    def encode(text: str) -> list[int]:
        command = [str(program), "tokenize", "-m", str(model), "--verbatim", "-f", "-"]
        done = subprocess.run(command, input=text.encode(), stdout=subprocess.PIPE)
        if done.returncode != 0:
            raise SystemExit(done.returncode)
        return [int(word) for word in done.stdout.split()]

    return encode


def reference_encoder(folder: Path) -> Encode:
    if (folder / "tokenizer.json").is_file():
        tokenizer = importlib.import_module("tokenizers").Tokenizer.from_file(str(folder / "tokenizer.json"))
        return lambda text: list(tokenizer.encode(text, add_special_tokens=False).ids)
    processor = importlib.import_module("sentencepiece").SentencePieceProcessor(
        str(folder / "tokenizer.model")
    )
    return lambda text: list(processor.encode(text))


def check_samples(ours: Encode, model: Path) -> bool:
    texts = Path(f"{model}.inp").read_bytes().decode().split(SAMPLE_END)[:-1]
    expected = [
        [int(word) for word in line.split()] for line in Path(f"{model}.out").read_text().splitlines()
    ]
    same = sum(ours(text) == ids for text, ids in zip(texts, expected, strict=True))
    print(f"  {same} of {len(texts)} samples have the same ids")
    return same == len(texts)


def check_book(ours: Encode, folder: Path, book: str, loading: float) -> bool:
    theirs = reference_encoder(folder)
    agreed = True
    for name, text in {"the book": book, "its small letters": re.sub("[^a-z]", "", book)}.items():
        ids, seconds = timed(ours, text, children_seconds)
        expected, their_seconds = timed(theirs, text, time.process_time)
        agreed &= ids == expected
        print(
            f"  {name}: {len(ids):,} tokens, {'the same' if ids == expected else 'DIFFERENT'}; "
            f"{seconds - loading:.2f} s, and {their_seconds:.2f} s in the reference"
        )
    return agreed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book", type=Path)
    parser.add_argument("models", type=Path, nargs="+", help="folders and GGUF files")
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[1] / "build" / "longwave")
    args = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"

    book = args.book.read_text(encoding="utf-8")
    agreed = True
    for model in args.models:
        ours = our_encoder(args.program, model)
        _, loading = timed(ours, "", children_seconds)
        print(f"{model}: loads in {loading:.2f} s of CPU time")
        agreed &= check_book(ours, model, book, loading) if model.is_dir() else check_samples(ours, model)
    raise SystemExit(0 if agreed else 1)


if __name__ == "__main__":
    main()
