#!/usr/bin/env python3
"""Times replies with drafts, over those without. The two take turns, and must have the same tokens.

The prompts are the first of some categories of Spec-Bench, and files of this project to quote and to edit.
"""

import argparse
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchlib.system import BENCH

CATEGORIES = {"summarization": "summaries", "rag": "questions about a text", "writing": "free prose"}
QUOTED = ["docs/whole.md", "docs/guide.md", "docs/state.md"]
EDITED = {
    "src/base/arena.c": "bytes",
    "bench/benchlib/report.py": "cells",
    "apps/server/page/progress.js": "words",
}


def prompts(questions: Path, count: int) -> Iterator[tuple[str, list[str]]]:
    def start_of(name: str) -> str:
        return (BENCH.parent / name).read_text(encoding="utf-8")[:2000]

    yield "quoting", [f"{start_of(name)}\n\nRepeat the text above, word for word." for name in QUOTED]
    request = "Rename the variable `{}` to `items` everywhere, and give me the whole file."
    yield "editing", [f"{start_of(name)}\n\n{request.format(word)}" for name, word in EDITED.items()]
    rows = [json.loads(line) for line in questions.read_text(encoding="utf-8").splitlines()]
    for category, label in CATEGORIES.items():
        yield label, [row["turns"][0] for row in rows if row["category"] == category][:count]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path, help="Spec-Bench's question.jsonl")
    parser.add_argument("--program", type=Path, default=BENCH.parent / "build/longwave")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--count", type=int, default=10, help="prompts of each category")
    parser.add_argument("--tokens", type=int, default=128, help="the most in a reply")
    args = parser.parse_args()
    command = [
        args.program,
        "run",
        "-q",
        "--json",
        "-m",
        args.model,
        "-n",
        str(args.tokens),
        "--seed=1",
        "--think=off",
    ]

    print("| prompts | tokens | needed no step | tokens/s | without drafts | ratio |\n" + "| --- " * 6 + "|")
    for label, texts in prompts(args.questions, args.count):
        seconds = {"on": 0.0, "off": 0.0}
        tokens = drafted = 0
        for text in texts:
            results = {
                draft: json.loads(subprocess.check_output([*command, "--draft", draft], input=text.encode()))
                for draft in seconds
            }
            if results["on"]["tokens"] != results["off"]["tokens"]:
                raise SystemExit(f"drafts changed the reply to {text[:60]!r}")
            tokens += len(results["on"]["tokens"])
            drafted += results["on"]["drafted_tokens"]
            for draft, result in results.items():
                seconds[draft] += len(result["tokens"]) / (result["generate_tps"] or 1)
        rates = " | ".join(f"{tokens / total:.1f}" for total in seconds.values())
        ratio = seconds["off"] / seconds["on"]
        print(f"| {label} | {tokens} | {drafted / tokens:.0%} | {rates} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
