#!/usr/bin/env python3
"""Reads a book through standard input: is memory fixed, and do cells beat a window of equal bytes?"""

import argparse
import json
import subprocess
from pathlib import Path
from typing import Any

SCORED = 4096


def score(program: Path, model: str, book: Path, *options: object) -> dict[str, Any]:
    command = [program, "eval", "ppl", "-q", "--json", "-m", model, "-f", "-", "--last", SCORED, *options]
    done = subprocess.run([str(word) for word in command], input=book.read_bytes(), stdout=subprocess.PIPE)
    if done.returncode != 0:
        raise SystemExit(done.returncode)
    result: dict[str, Any] = json.loads(done.stdout)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[1] / "build" / "longwave")
    parser.add_argument("--tokens", type=int, default=131072)
    parser.add_argument(
        "--memory", default="22300000", help="the default leaves a 135M model's window no slack"
    )
    args = parser.parse_args()

    rows = [
        score(
            args.program,
            args.model,
            args.book,
            "--memory",
            args.memory,
            "--attention",
            kind,
            "--tokens",
            tokens,
        )
        for kind, tokens in (("wave", SCORED + 1), ("wave", args.tokens), ("window", args.tokens))
    ]
    print("| attention | tokens | window | state, bytes | resident, bytes | perplexity of the last 4,096 |")
    print("| --- | --- | --- | --- | --- | --- |")
    for row in rows:
        counts = " | ".join(f"{row[key]:,}" for key in ("tokens", "window", "state_bytes", "rss_bytes"))
        print(f"| {row['attention']} | {counts} | {row['perplexity']:.3f} |")


if __name__ == "__main__":
    main()
