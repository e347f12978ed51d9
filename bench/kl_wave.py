#!/usr/bin/env python3
"""Wave attention's divergence from exact attention, as JSON lines."""

import argparse
import json
from itertools import product
from pathlib import Path

from benchlib.engine import Longwave
from benchlib.kl import LAST, TOKENS, WAVE, add_arguments
from benchlib.models import SHORT_NAMES
from benchlib.system import BENCH, Command, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("--build", type=Path, default=BENCH.parent / "build")
    args = parser.parse_args()

    model = SHORT_NAMES.get(args.model, args.model)
    for memory, text in product(args.memory, args.texts):
        # Quantised weights would add a divergence of their own, which the rivals do not have.
        command: Command = [
            *(Longwave(args.build).program, "eval", "ppl", "-m", model, "--weights", "f32", "--json"),
            *("-f", text, "--tokens", TOKENS, "--last", LAST, "--kl", "--memory", memory),
        ]
        result = json.loads(run(command).output)
        row = {"model": args.model, "text": text.stem, "memory": memory, "rule": WAVE}
        print(json.dumps(row | result), flush=True)


if __name__ == "__main__":
    main()
