#!/usr/bin/env python3
"""Continues a text of any length with a transformers model, in fixed memory."""

import argparse
from pathlib import Path

import longwave
from transformers import pipeline


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    args = parser.parse_args()

    generator = pipeline("text-generation", model=args.model, device="cpu")
    longwave.patch(generator.model, window=128, cells=384)

    text = args.text.read_text(encoding="utf-8")
    (reply,) = generator(text, max_new_tokens=40, do_sample=False, return_full_text=False)
    print(reply["generated_text"])

    info = longwave.state_info(generator.model)
    held = f"{info.exact_tokens:,} tokens exact and {info.folded_tokens:,} folded"
    print(f"\n{held}, in {info.state_bytes:,} bytes")


if __name__ == "__main__":
    main()
