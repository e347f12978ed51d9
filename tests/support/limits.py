"""The table of docs/limits.md, from which the tests take their figures, and the program under caps."""

import re
from collections.abc import Callable
from functools import cache

from library import ROOT
from program import Program, refusal
from sanitizers import is_sanitized

UNITS = {None: 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}

# Both only catch a blow-up.
ADDRESS_BYTES = 2**30
CPU_SECONDS = 60


@cache
def table() -> dict[str, str]:
    """The limit of each row, as it is written."""
    lines = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8").splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:3]] for line in lines if line.startswith("|")][2:]
    limits = {what: figure for what, figure in rows if figure}
    assert len(limits) == sum(not what.startswith("**") for what, _ in rows)
    return limits


def limit(row: str, n: int = 0) -> int:
    """Reads 1,024, 2^30, 4 MiB and 4 MiB + 8 N."""
    match = re.match(r"([\d,]+)(?:\^(\d+))?(?: ([KMG]iB))?(?: \+ (\d+) N)?", table()[row])
    assert match, row
    number, power, unit, slope = match.groups()
    return int(number.replace(",", "")) ** int(power or 1) * UNITS[unit] + int(slope or 0) * n


def check(row: str, attempt: Callable[[int], str], cause: str, then: str = "", step: int = 1) -> None:
    """`attempt` gives the error at a size, or nothing. Past the limit, that must have the `cause`, in which
    {} stands for the limit. At the limit there must be none, or else the later fault `then`."""
    most = limit(row)
    assert cause.format(most) in attempt(most + step)
    error = attempt(most)
    assert then in error if then else error == "", error
    assert cause.format(most) not in error


class Capped(Program):
    def __init__(self, program: Program, address_bytes: int = ADDRESS_BYTES) -> None:
        super().__init__(program.path, *program.options)
        self.caps = [f"--cpu={CPU_SECONDS}"]
        if not is_sanitized(program.path):  # a sanitizer reserves terabytes of address space
            self.caps.append(f"--as={address_bytes}")

    def command(self, *args: object) -> list[str]:
        return ["prlimit", *self.caps, *super().command(*args)]

    def error(self, *args: object, status: int = 1, stdin: str | None = None) -> str:
        """The one line with which the program fails, or nothing if it succeeds."""
        finished = self(*args, "--quiet", stdin=stdin, check=False)
        return refusal(finished, status) if finished.returncode else ""
