"""Looking at processes that the caller started, and making them fail."""

import contextlib
import os
import re
import signal
import struct
from pathlib import Path

from .system import BenchError

KINDS = ("kill", "freeze", "fault")
CAUSES = dict(zip(KINDS, ("crash", "heartbeat", "fault"), strict=True))


def is_alive(process: int) -> bool:
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def descendants(process: int) -> list[int]:
    children: list[int] = []
    for listing in Path(f"/proc/{process}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            children += map(int, listing.read_text().split())
    return [one for child in children for one in (child, *descendants(child))]


def rank_of(process: int) -> int | None:
    found = re.search(rb"\0OMPI_COMM_WORLD_RANK=(\d+)", Path(f"/proc/{process}/environ").read_bytes())
    return int(found[1]) if found else None


def corrupt(process: int, gain: bytes) -> None:
    """Turns a weight into a NaN, as failing memory might. `gain` is a norm's, as float32."""
    found = 0
    with Path(f"/proc/{process}/mem").open("r+b", buffering=0) as memory:
        for line in Path(f"/proc/{process}/maps").read_text().splitlines():
            span, rights, *_ = fields = line.split()
            start, end = (int(number, 16) for number in span.split("-"))
            if rights != "rw-p" or len(fields) > 5:
                continue
            with contextlib.suppress(OSError):
                memory.seek(start)
                for match in re.finditer(re.escape(gain), memory.read(end - start)):
                    memory.seek(start + match.start())
                    found += memory.write(struct.pack("f", float("nan"))) > 0
    if not found:
        raise BenchError(f"the weights are not in the memory of process {process}")


def afflict(kind: str, process: int, gain: bytes) -> None:
    if kind == "fault":
        corrupt(process, gain)
    else:
        os.kill(process, signal.SIGKILL if kind == "kill" else signal.SIGSTOP)
