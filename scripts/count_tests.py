"""Sums the JUnit reports in a folder into one line, and fails unless tests ran and none failed."""

import argparse
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "skipped" if case.find("skipped") is not None or case.get("status") == "disabled" else "passed"


def count(report: Path) -> Counter[str]:
    try:
        return Counter(outcome(case) for case in ElementTree.parse(report).iter("testcase"))
    except ElementTree.ParseError as error:
        print(f"{report}: {error}")
        return Counter(failed=1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--failed-steps", type=int, default=0, help="the least number of failures to show")
    args = parser.parse_args()

    counts = sum(map(count, args.folder.glob("*.xml")), Counter[str]())
    # A build or a linter fails without a report, and the line must not then say "0 failed".
    failed = max(counts["failed"], args.failed_steps)
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {failed} failed{skipped}")
    return 1 if failed or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
