#!/usr/bin/env python3
"""Runs MaskBench's schemas (guidance-ai/jsonschemabench, maskbench/data) through the matcher.

A schema passes if it compiles, each valid instance can be written as json.dumps() has it, and no invalid one.
"""

import argparse
import json
import re
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchlib.system import BENCH, note


def judge(case: dict[str, Any], ask: Callable[[str, object], str]) -> str:
    if (answer := ask("schema", case["schema"])) != "ok":
        return "refused: " + re.sub(r"/.*/ ", "", answer)
    wrong = {
        test["valid"]
        for test in case.get("tests", [])
        if ask("value", test["data"]) != str(int(test["valid"]))
    }
    if False in wrong:
        return "accepts an invalid instance"
    return "cannot write a valid instance" if wrong else "passes"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--build", type=Path, default=BENCH.parent / "build")
    given = parser.parse_args()

    outcomes: Counter[str] = Counter()
    seconds = []
    program = given.build / "longwave-schemas"
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as matcher:

        def ask(command: str, value: object) -> str:
            assert matcher.stdin
            assert matcher.stdout
            line = f"{command} {json.dumps(value, ensure_ascii=False)}\n".encode(errors="surrogatepass")
            began = time.perf_counter()
            matcher.stdin.write(line)
            matcher.stdin.flush()
            answer = matcher.stdout.readline()
            if not answer:
                raise SystemExit(f"{program} ended with status {matcher.wait()}")
            if command == "schema":
                seconds.append(time.perf_counter() - began)
            return answer.decode(errors="replace").strip()

        for path in sorted(given.folder.glob("*.json")):
            outcome = judge(json.loads(path.read_text(encoding="utf-8")), ask)
            outcomes[outcome] += 1
            if outcome != "passes":
                note(f"{path.name}: {outcome}")

    print(f"{len(seconds):,} schemas; {outcomes['accepts an invalid instance']} accept an invalid instance")
    for outcome, count in outcomes.most_common():
        print(f"{count:7,} {count / len(seconds):6.1%} {outcome}")
    seconds.sort()
    median = seconds[len(seconds) // 2]
    print(f"compiling takes {1e3 * median:.2f} ms at the median, and {seconds[-1]:.2f} s at most")


if __name__ == "__main__":
    main()
