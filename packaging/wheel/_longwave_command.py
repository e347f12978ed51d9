"""The wheel's `longwave` command, which becomes the program that lies in the package, beside pdftotext.

It is outside the package so that it starts without loading NumPy and the library.
"""

import os
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "longwave" / "longwave"
    try:
        os.execv(program, [str(program), *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"longwave: cannot run {program}: {error.strerror}")
