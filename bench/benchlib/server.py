"""Runs `longwave serve`, and asks it things."""

import json
import re
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from .engine import Longwave, Record
from .system import Command, failure, start


@dataclass(frozen=True)
class Server:
    url: str

    def post(self, path: str, body: Record) -> Record:
        """The response, with the time that it took under "seconds"."""
        request = urllib.request.Request(self.url + path, json.dumps(body).encode())
        began = time.perf_counter()
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return dict(json.load(response), seconds=time.perf_counter() - began)


@contextmanager
def serving(engine: Longwave, options: Command) -> Iterator[Server]:
    command: Command = [engine.program, "serve", "--port", 0, "--quiet", *options]
    with start(command, subprocess.DEVNULL, subprocess.PIPE) as process:
        try:
            assert process.stderr
            line = process.stderr.readline()
            address = re.search(r"^serving .* at (http://\S+)$", line)
            if not address:
                process.kill()
                raise failure(command, process.wait(), line)
            yield Server(address[1])
        finally:
            process.terminate()
