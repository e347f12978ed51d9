"""Compares Longwave with jinja2, byte for byte, on chat templates that you have.

A path is a .jinja file, a JSON file with a chat_template, or a folder of such files.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchlib.templates import chats, reference, render_all, tool_chats


def templates(path: Path) -> Iterator[tuple[str, str]]:
    if path.is_dir():
        for file in sorted([*path.glob("*.jinja"), *path.glob("*.json")]):
            yield from templates(file)
    elif path.suffix != ".json":
        yield path.name, path.read_text(encoding="utf-8")
    elif isinstance(found := json.loads(path.read_bytes()).get("chat_template", []), str):
        yield path.name, found
    else:
        yield from ((f"{path.name} ({named['name']})", named["template"]) for named in found)


def check(program: Path, name: str, source: str) -> bool:
    cases = [*chats(), *tool_chats()]
    refused = 0
    for variables, ours in zip(cases, render_all(program, [(source, case) for case in cases]), strict=True):
        expected = reference(source, variables)
        if ours.text != expected:
            print(f"DIFFERS  {name}\n  jinja2:   {expected!r}\n  longwave: {ours.error or ours.text!r}")
            return False
        refused += expected is None
    print(f"equal    {name}: {len(cases) - refused} chats rendered, {refused} refused by both")
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[1] / "build/longwave-render")
    parser.add_argument("paths", type=Path, nargs="+")
    args = parser.parse_args()
    results = [check(args.program, *named) for path in args.paths for named in templates(path)]
    print(f"{sum(results)} of {len(results)} templates are equal")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
