"""Results: a Markdown table that grows on standard output, and a JSON file that is saved after each row."""

import json
import platform
import re
import shlex
import statistics
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from .peer import RELEASE


@dataclass(frozen=True)
class Figure:
    """Repeated measurements of one thing."""

    median: float
    spread: float  # from the least to the greatest, over the median
    samples: list[float]

    @staticmethod
    def of(samples: Sequence[float]) -> "Figure":
        median = statistics.median(samples)
        return Figure(median, (max(samples) - min(samples)) / median, list(samples))

    def __format__(self, spec: str) -> str:
        text = format(self.median, spec)
        return f"{text} ({self.spread:.0%})" if len(self.samples) > 1 else text


def processor() -> str:
    about = Path("/proc/cpuinfo")
    name = re.search(r"^model name\s*: (.+)$", about.read_text(), re.MULTILINE) if about.exists() else None
    return name[1] if name else platform.machine()


class Report:
    def __init__(self, path: Path | None, experiment: str, settings: Mapping[str, int | None]) -> None:
        self._path = path
        self._rows: list[Mapping[str, object]] = []
        self._document = {
            "experiment": experiment,
            "command": shlex.join(sys.argv),
            "processor": processor(),
            "peer_release": f"llama-cpp-python {RELEASE}",
            "settings": dict(settings),
            "rows": self._rows,
        }
        print(f"{processor()}, threads: {settings['threads']}.", end=" ")
        print("In brackets, the range of the runs over their median.\n", flush=True)
        if path:
            # Better to fail now than after an hour of measuring.
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()

    def add(self, record: Mapping[str, object], cells: Mapping[str, str]) -> None:
        """`cells` are by heading."""
        if not self._rows:
            print("| " + " | ".join(cells) + " |")
            print("|" + " --- |" * len(cells))
        print("| " + " | ".join(cells.values()) + " |", flush=True)

        self._rows.append(record)
        if self._path:
            self._path.write_text(json.dumps(self._document, indent=1, default=asdict) + "\n")
