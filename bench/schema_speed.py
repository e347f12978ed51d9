#!/usr/bin/env python3
"""Times generation under a schema, over free generation of as many tokens. The runs take turns."""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from benchlib.system import BENCH

PROMPT = "Invent twenty people who live in a fishing village, each with a name, an age, a trade and a secret."
TEXT = {"type": "string"}
FIELDS = {
    "name": TEXT,
    "age": {"type": "integer"},
    "trade": {"enum": ["fisher", "baker", "smith"]},
    "secret": TEXT,
}
PERSON = {"type": "object", "properties": FIELDS, "required": list(FIELDS), "additionalProperties": False}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=BENCH.parent / "build/longwave")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--runs", type=int, default=9)
    args = parser.parse_args()

    def run(*words: object) -> Any:
        command = [args.program, "run", "-q", "--json", "-m", args.model, "-n", 128, "--think", "off", *words]
        return json.loads(subprocess.check_output([str(word) for word in command], stdin=subprocess.DEVNULL))

    with tempfile.NamedTemporaryFile("w") as schema:
        json.dump({"type": "array", "items": PERSON, "minItems": 20}, schema)
        schema.flush()
        ratios = [
            run(PROMPT, "--schema", schema.name)["generate_tps"] / run(PROMPT)["generate_tps"]
            for _ in range(args.runs)
        ]
    print(f"median {statistics.median(ratios):.2f}, from {min(ratios):.2f} to {max(ratios):.2f}")


if __name__ == "__main__":
    main()
