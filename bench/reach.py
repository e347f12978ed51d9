#!/usr/bin/env python3
"""How far back a state reaches: the perplexity of a text's end, by how much was read before it."""

import argparse
import json
from pathlib import Path
from tempfile import NamedTemporaryFile

from benchlib.system import run

SCORED = 1024


def score(args: argparse.Namespace, lines: list[str], reading: str) -> str:
    with NamedTemporaryFile("w", encoding="utf-8") as text:
        text.writelines(lines)
        text.flush()
        command = [args.program, "eval", "ppl", "-m", args.model, "-f", text.name, "--last", SCORED]
        result = json.loads(run([*command, "--read", reading, "--json"]).output)
    read = result["tokens"] - result["skimmed_tokens"] - SCORED
    return f"{result['perplexity']:.3f} ({read:,})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path, nargs="+", help="each of over 9,216 tokens, and read to its end")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[1] / "build" / "longwave")
    parser.add_argument(
        "--shares", type=float, nargs="*", default=[0.2, 0.55], help="of the lines, to read alone"
    )
    args = parser.parse_args()

    headings = ["text", *(f"the last {share:.0%}" for share in args.shares), "skimmed", "all"]
    print(f"The perplexity of the last {SCORED:,} tokens, and in brackets how many were read before them.\n")
    print("| " + " | ".join(headings) + " |\n|" + " --- |" * len(headings))
    for path in args.texts:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
        cells = [score(args, lines[-round(share * len(lines)) :], "all") for share in args.shares]
        cells += [score(args, lines, reading) for reading in ("skim", "all")]
        print("| " + " | ".join([path.name, *cells]) + " |", flush=True)


if __name__ == "__main__":
    main()
