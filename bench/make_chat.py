#!/usr/bin/env python3
"""Prints a chat transcript for the quality benchmarks: scripted user turns, and a model's replies to them."""

import argparse
import re
import subprocess
from pathlib import Path

from benchlib.engine import Longwave
from benchlib.models import SHORT_NAMES
from benchlib.system import BENCH

# What /stats prints. It marks the end of each reply.
STATS = re.compile(r"^read {2,}.*?^memory {2,}[^\n]*\n", re.MULTILINE | re.DOTALL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=Path, default=BENCH / "chat_turns.txt", help="one message a line")
    parser.add_argument("--model", default="360M")
    parser.add_argument("--build", type=Path, default=BENCH.parent / "build")
    args = parser.parse_args()

    turns = args.turns.read_text().splitlines()
    model = SHORT_NAMES.get(args.model, args.model)
    # A window of nearly the trained length, so that the replies favour no rule for forgetting.
    options = ["--attention", "window", "--window", "7936"]
    options += ["--temp", "0.8", "--seed", "1", "-n", "300", "-q"]
    script = "".join(f"{turn}\n/stats\n" for turn in turns)
    command = [str(Longwave(args.build).program), "chat", "-m", model, *options]
    done = subprocess.run(command, input=script, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stdout[-500:])
    for turn, reply in zip(turns, STATS.split(done.stdout)[:-1], strict=True):
        print(f"User: {turn}\n\nAssistant: {reply.strip()}\n")


if __name__ == "__main__":
    main()
