"""Runs clang-tidy on C files, in parallel, once for each build that compiles them.

A file that no build compiles is an error, since it would otherwise go unchecked.
"""

import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def compiled_by(build: Path) -> set[Path]:
    entries = json.loads((build / "compile_commands.json").read_text())
    return {Path(entry["directory"], entry["file"]).resolve() for entry in entries}


def findings(program: str, build: Path, file: Path) -> str:
    # The commands are GCC's. Its warnings are its own business, whether or not the build has -Werror.
    command = [program, "--quiet", "--extra-arg=-Wno-error", "-p", str(build), str(file)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    return f"{file}, as in {build}:\n{result.stdout or result.stderr}\n" if result.returncode else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="clang-tidy")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("-p", dest="builds", type=Path, action="append", required=True, help="a build folder")
    parser.add_argument("files", type=Path, nargs="+")
    args = parser.parse_args()

    compiled = {build: compiled_by(build) for build in args.builds}
    checks = [(build, file) for file in args.files for build in compiled if file.resolve() in compiled[build]]
    left_out = sorted(set(args.files) - {file for _, file in checks})
    for file in left_out:
        print(f"{file}: no build compiles it")

    failures = len(left_out)
    with ThreadPoolExecutor(args.jobs) as pool:
        for text in pool.map(lambda check: findings(args.program, *check), checks):
            print(text, end="", flush=True)
            failures += bool(text)
    print(f"clang-tidy: {len(checks)} runs, {failures} with findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
