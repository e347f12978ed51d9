"""Things that go wrong with a governor's workers, done to processes that the caller started."""

import contextlib
import itertools
import json
import os
import re
import signal
import struct
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from serving import Server

KINDS = ("kill", "freeze", "fault")
CAUSES = dict(zip(KINDS, ("crash", "heartbeat", "fault"), strict=True))


def is_alive(process: int) -> bool:
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def descendants(process: int) -> list[int]:
    children = []
    for listing in Path(f"/proc/{process}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            children += map(int, listing.read_text().split())
    return [one for child in children for one in (child, *descendants(child))]


def rank_of(process: int) -> int | None:
    found = re.search(rb"\0OMPI_COMM_WORLD_RANK=(\d+)", Path(f"/proc/{process}/environ").read_bytes())
    return int(found[1]) if found else None


def workers(server: Server) -> list[int]:
    """The process in each place, or 0."""
    text = server.ask("/metrics").body.decode()
    return [int(number) for number in re.findall(r"^longwave_worker_process\S+ (\d+)$", text, re.MULTILINE)]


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
    assert found, "the weights are not in its memory"


def afflict(kind: str, process: int, gain: bytes) -> None:
    if kind == "fault":
        corrupt(process, gain)
    else:
        os.kill(process, signal.SIGKILL if kind == "kill" else signal.SIGSTOP)


def events(server: Server, path: str, body: dict[str, Any]) -> Iterator[Any]:
    """Those of a streamed response, as they come."""
    with contextlib.closing(server.send(path, body | {"stream": True})) as connection:
        response = connection.getresponse()
        assert response.status == 200, response.read()
        for line in response:
            if line.startswith(b"data: "):
                yield "[DONE]" if line.startswith(b"data: [DONE]") else json.loads(line[len("data: ") :])


def reply(
    server: Server, path: str, body: dict[str, Any], at: int = -1, mishap: Callable[[], object] = tuple
) -> tuple[list[Any], float]:
    """The choices of each event, with a mishap after so many; and the longest pause between two."""
    heard, times = [], []
    for event in events(server, path, body):
        heard.append(event)
        times.append(time.monotonic())
        if len(heard) == at:
            mishap()
    assert heard.pop() == "[DONE]", "the reply did not end well"
    assert len({(event["id"], event["created"]) for event in heard}) == 1
    return [event["choices"] for event in heard], max(b - a for a, b in itertools.pairwise(times))
