"""Runs `longwave serve`, and asks it things."""

import json
import re
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPResponse
from pathlib import Path
from tempfile import NamedTemporaryFile

from .engine import Longwave, Record
from .system import BenchError, Command, failure, start

# As a logit_bias, it bans SmolLM2's end tokens, so that every reply has the same length.
NO_END = {"0": -100, "2": -100}


@dataclass(frozen=True)
class Server:
    url: str
    process: int

    def _open(self, path: str, body: Record | None = None) -> HTTPResponse:
        request = urllib.request.Request(self.url + path, json.dumps(body).encode() if body else None)
        response: HTTPResponse = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
        return response

    def post(self, path: str, body: Record) -> Record:
        """The response, with the time that it took under "seconds"."""
        began = time.perf_counter()
        with self._open(path, body) as response:
            return dict(json.load(response), seconds=time.perf_counter() - began)

    def stream(self, path: str, body: Record) -> Iterator[Record]:
        """The events of a response, as they come."""
        with self._open(path, body | {"stream": True}) as response:
            for line in response:
                if line.startswith(b"data: [DONE]"):
                    return
                if line.startswith(b'data: {"error"'):
                    raise BenchError(line.decode().strip())
                if line.startswith(b"data: "):
                    yield json.loads(line.removeprefix(b"data: "))
        raise BenchError("a reply was cut off")

    def metric(self, name: str) -> float:
        """Summed over its labels."""
        with self._open("/metrics") as response:
            return sum(map(float, re.findall(rf"(?m)^longwave_{name}\b\S* (\S+)$", response.read().decode())))


@contextmanager
def serving(engine: Longwave, options: Command) -> Iterator[Server]:
    command: Command = [engine.program, "serve", "--port", 0, "--quiet", *options]
    with NamedTemporaryFile("w") as log, start(command, subprocess.DEVNULL, log) as process:
        try:
            while not (
                address := re.search(r"(?m)^serving .* at (http://\S+)\n", Path(log.name).read_text())
            ):
                if process.poll() is not None:
                    raise failure(command, process.returncode, Path(log.name).read_text())
                time.sleep(0.02)
            yield Server(address[1], process.pid)
        finally:
            process.terminate()
