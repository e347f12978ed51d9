"""What the measurements of divergence from exact attention have in common."""

import argparse
from pathlib import Path

TOKENS = 8192
LAST = 4096
WAVE = "wave"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("texts", type=Path, nargs="+", metavar="TEXT")
    parser.add_argument("--model", default="135M")
    parser.add_argument("--memory", type=int, nargs="+", required=True, metavar="BYTES")
