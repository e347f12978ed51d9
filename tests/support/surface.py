"""The lists in tests/surface/ hold what is public. A line may be added, but never changed or removed."""

import os
from collections.abc import Iterable
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "surface"


def hold(name: str, found: Iterable[str]) -> None:
    """Fails unless the list has just these lines. With LONGWAVE_PUBLISH=1, new ones are added to it first."""
    path = FOLDER / f"{name}.txt"
    found = set(found)
    listed = set(path.read_text(encoding="utf-8").splitlines())
    if os.environ.get("LONGWAVE_PUBLISH") == "1":
        listed |= found
        path.write_text("".join(f"{line}\n" for line in sorted(listed)), encoding="utf-8")
    gone, new = ("\n".join(sorted(lines)) for lines in (listed - found, found - listed))
    assert not gone, f"programs rely on these lines of {path.name}, which no longer hold:\n{gone}"
    assert not new, f"{path.name} lacks these; LONGWAVE_PUBLISH=1 makes them public for good:\n{new}"
