#!/usr/bin/env python3
"""Converts a small model of each family with llama.cpp's converter, and compares the logits of the GGUF file
with those of its folder and of transformers.

Needs the packages of tests/reference/requirements.txt, and sentencepiece.
"""

import argparse
import importlib
import logging
import runpy
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchlib.system import BENCH

sys.path.append(str(BENCH.parent / "tests" / "support"))
families: Any = importlib.import_module("families")
tiny_model: Any = importlib.import_module("tiny_model")


def write_sentencepiece(folder: Path) -> None:
    """The converter knows byte-level tokenizers only by their hashes, but takes this kind for any family."""
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (folder / name).unlink()
    importlib.import_module("sentencepiece").SentencePieceTrainer.train(
        sentence_iterator=iter(tiny_model.prose(500).splitlines()),
        model_prefix=folder / "tokenizer",
        model_type="bpe",
        vocab_size=tiny_model.VOCABULARY,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
    )


def add_drafting_layer(folder: Path, last_layer: int) -> None:
    """Qwen 3.5 is published with one, which the converter insists on."""
    files = importlib.import_module("safetensors.numpy")
    tensors = files.load_file(folder / "model.safetensors")
    for name in list(tensors):
        _, found, rest = name.partition(f"model.layers.{last_layer}.")
        if found:
            tensors[f"mtp.layers.0.{rest}"] = tensors[name]
    files.save_file(tensors, folder / "model.safetensors")


def convert(source: Path, folder: Path, file: Path) -> None:
    """In this process, since importing torch takes far longer than converting."""
    script = str(source / "convert_hf_to_gguf.py")
    sys.argv = [script, str(folder), "--outtype", "f32", "--outfile", str(file)]
    runpy.run_path(script, run_name="__main__")


def check(name: str, source: Path, scratch: Path) -> bool:
    settings = families.MODELS[name]
    model = families.build(settings | families.LOST_IN_GGUF.get(name, {}))
    wanted = families.reference_logits(model)
    of_folder = families.logits(families.save(model, scratch / "kept"))

    whole = families.save(families.build(settings), scratch / "whole")
    write_sentencepiece(whole)
    if name.startswith("qwen3.5"):
        add_drafting_layer(whole, settings["num_hidden_layers"] - 1)
    file = scratch / "model.gguf"
    convert(source, whole, file)
    got = families.logits(file)

    from_folder, from_transformers = abs(got - of_folder).max(), abs(got - wanted).max()
    allowed = families.TOLERANCE / 10 if name in families.ROUNDED_IN_GGUF else 0
    passed = bool(from_folder <= allowed and from_transformers <= families.TOLERANCE)
    lost = ", ".join(families.LOST_IN_GGUF.get(name, ()))
    print(
        f"| {name} | {from_folder:.2g} | {from_transformers:.2g} | {lost} | {'ok' if passed else 'FAILED'} |"
    )
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="llama.cpp's source folder")
    parser.add_argument(
        "--models", nargs="+", choices=families.MODELS, default=families.MODELS, metavar="NAME"
    )
    args = parser.parse_args()
    if not (args.source / "convert_hf_to_gguf.py").is_file():
        parser.error(f"{args.source} has no convert_hf_to_gguf.py")
    sys.path.insert(0, str(args.source))
    logging.disable(logging.WARNING)
    for module, name in (("qwen", "Qwen3_5TextModel"), ("gemma", "Gemma4Model")):
        converter = getattr(importlib.import_module(f"conversion.{module}"), name)
        converter.set_vocab = converter._set_vocab_sentencepiece  # these two would take only their own

    print("| model | from its folder | from transformers | lost in GGUF | result |\n" + "| --- " * 5 + "|")
    failures = 0
    for name in args.models:
        with tempfile.TemporaryDirectory() as scratch:
            failures += not check(name, args.source, Path(scratch))
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
