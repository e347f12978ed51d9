"""Two hosts on one machine: network namespaces, joined by a link. This needs root and iproute2."""

import collections
import fcntl
import json
import os
import select
import struct
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from .system import Command, run

ADDRESSES = ("10.213.0.1", "10.213.0.2")
MTU = 65000
TUNSETIFF = 0x400454CA
IFF_TUN_NO_PI = 0x1001

# In place of ssh. Open MPI tells hosts apart by their names.
AGENT = """#!/bin/sh
shift
exec ip netns exec {space} unshare --uts sh -c "hostname {space}; $*"
"""


class DelayLine:
    """A link that holds each packet for a while. Not every kernel has netem."""

    def __init__(self, names: list[str], seconds: float) -> None:
        self._seconds = seconds
        self._ends = [os.open("/dev/net/tun", os.O_RDWR) for _ in names]
        for end, name in zip(self._ends, names, strict=True):
            fcntl.ioctl(end, TUNSETIFF, struct.pack("16sH", name.encode(), IFF_TUN_NO_PI))
        self._is_open = True
        self._thread = threading.Thread(target=self._carry)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._is_open = False
        self._thread.join()
        for end in self._ends:
            os.close(end)

    def _carry(self) -> None:
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))  # the ranks keep every core busy
        under_way: collections.deque[tuple[float, int, bytes]] = collections.deque()
        while self._is_open:
            wait = max(0, under_way[0][0] - time.perf_counter()) if under_way else 0.1
            for end in select.select(self._ends, [], [], wait)[0]:
                other = self._ends[end == self._ends[0]]
                under_way.append((time.perf_counter() + self._seconds, other, os.read(end, MTU)))
            while under_way and under_way[0][0] <= time.perf_counter():
                os.write(*under_way.popleft()[1:])


@dataclass(frozen=True)
class Hosts:
    names: list[str]  # of each one's namespace, and of its end of the link
    agent: Path

    def launcher(self, mpirun: Command) -> Command:
        """For a rank on each."""
        return [
            *("ip", "netns", "exec", self.names[0], *mpirun, "--host", ",".join(ADDRESSES), "-n", 2),
            *("--mca", "plm_rsh_agent", self.agent, "--mca", "pml", "ob1", "--mca", "btl", "tcp,self"),
        ]

    def bytes_sent(self) -> int:
        """By the second host so far, with the packets' headers."""
        link = run(["ip", "-n", self.names[1], "-json", "-statistics", "link", "show", "dev", self.names[1]])
        return int(json.loads(link.output)[0]["stats64"]["tx"]["bytes"])


@contextmanager
def two_hosts(delay: float) -> Iterator[Hosts]:
    """`delay` is added in each direction, in seconds."""
    names = [f"lw{os.getpid()}{letter}" for letter in "ab"]
    with ExitStack() as stack:
        for name in names:
            run(["ip", "netns", "add", name])
            stack.callback(run, ["ip", "netns", "delete", name])
        line = DelayLine(names, delay) if delay > 0 else None
        if not line:
            run(["ip", "link", "add", "name", names[0], "type", "veth", "peer", "name", names[1]])
        for name, address in zip(names, ADDRESSES, strict=True):
            run(["ip", "link", "set", "dev", name, "netns", name])
            run(["ip", "-n", name, "address", "add", f"{address}/30", "dev", name])
            run(["ip", "-n", name, "link", "set", "dev", name, "mtu", MTU, "up"])
            run(["ip", "-n", name, "link", "set", "dev", "lo", "up"])
        if line:
            stack.enter_context(line)
        agent = Path(stack.enter_context(tempfile.TemporaryDirectory()), "agent")
        agent.write_text(AGENT.format(space=names[1]))
        agent.chmod(0o700)
        yield Hosts(names, agent)
