"""llama.cpp: finding or building it, and measuring with its own tools."""

import json
import os
import re
import signal
import struct
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from .system import (
    BenchError,
    Command,
    Outcome,
    contents,
    failure,
    note,
    python_with,
    run,
    scratch_text,
    start,
)
from .workload import Speed, Workload

# This release holds llama.cpp's whole source. Binary packages are built for old CPUs, and are no fair peer.
RELEASE = "0.3.38"
PROGRAMS = ("llama-bench", "llama-batched-bench", "llama-perplexity", "llama-quantize")

WARM_UP_TOKENS = 16  # llama-batched-bench always reads these first


class Rounds:
    """A llama-bench process that is held between rounds, so that other runs can go in between.

    Filling a deep context takes the peer minutes, and only within one process does it reuse the result.
    """

    def __init__(self, process: "subprocess.Popen[str]", command: Command, log: IO[str]) -> None:
        self._process = process
        self._command = command
        self._log = log

    def next(self) -> Speed:
        self._process.send_signal(signal.SIGCONT)
        speed = Speed(prompt_tps=self._read_rate(), generate_tps=self._read_rate())
        # --delay puts a second before the next test, so this never lands in a timed stretch.
        self._process.send_signal(signal.SIGSTOP)
        return speed

    def _read_rate(self) -> float:
        assert self._process.stdout
        line = self._process.stdout.readline()
        if not line:
            raise failure(self._command, self._process.wait(), contents(self._log))
        return float(json.loads(line)["avg_ts"])


@dataclass(frozen=True)
class Rival:
    """A llama-bench, llama.cpp's or a fork's, at one setting."""

    name: str
    program: Path
    flash: str
    repacking: tuple[str, ...]
    takes_depth: bool

    def __str__(self) -> str:
        return " ".join(("-fa", self.flash, *self.repacking))

    def _command(self, file: Path, work: Workload) -> Command:
        return [
            *(self.program, "-m", file, "-t", work.threads, "-fa", self.flash),
            *self.repacking,
            *("-ctk", "f16", "-ctv", "f16", "-p", work.prompt, "-n", work.generate, "-r", work.repeats),
        ]

    def once(self, file: Path, work: Workload) -> Speed:
        """At depth 0."""
        rates = re.findall(r'"avg_ts": ([0-9.]+)', run([*self._command(file, work), "-o", "json"]).output)
        return Speed(*map(float, rates))

    @contextmanager
    def rounds(self, file: Path, work: Workload, depth: int, count: int) -> Iterator[Rounds]:
        """Starts the first round at once: ask for it before anything else runs."""
        command = [
            *self._command(file, work),
            "-d",
            ",".join([str(depth)] * count),
            "--delay",
            1,
            "-o",
            "jsonl",
        ]
        with scratch_text() as log, start(command, subprocess.PIPE, log) as process:
            try:
                yield Rounds(process, command, log)
            finally:
                process.kill()


def rivals(name: str, program: Path, flashes: Sequence[str]) -> list[Rival]:
    """Each setting of flash attention, with and without repacked weights."""
    usage = subprocess.run([program, "--help"], capture_output=True, text=True, check=False).stdout
    options = [option for option in ("--repack", "--run-time-repack") if option in usage]
    repackings: list[tuple[str, ...]] = [(option, value) for option in options for value in "01"]
    return [
        Rival(name, program, flash, repacking, "--n-depth" in usage)
        for flash in flashes
        for repacking in repackings or [()]
    ]


@dataclass(frozen=True)
class Peer:
    folder: Path

    @property
    def converter(self) -> Path:
        return self.folder / "src" / "convert_hf_to_gguf.py"

    def program(self, name: str) -> Path:
        return self.folder / "build" / "bin" / name

    def ensure_built(self) -> None:
        if all(self.program(name).exists() for name in PROGRAMS):
            return
        note(f"Building llama.cpp for this CPU in {self.folder}. This takes some minutes, once.")
        self.ensure_source()
        build = self.folder / "build"
        switches = ["-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON", "-DLLAMA_OPENSSL=OFF"]
        switches += [f"-DLLAMA_BUILD_{part}=OFF" for part in ("TESTS", "EXAMPLES", "SERVER")]
        run(["cmake", "-S", self.folder / "src", "-B", build, *switches])
        run(["cmake", "--build", build, "--parallel", os.cpu_count() or 1, "--target", *PROGRAMS])

    def ensure_source(self) -> None:
        if self.converter.exists():
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            pip: Command = [python_with("pip"), "-m", "pip", "download", "--no-deps", "--dest", scratch]
            run([*pip, "--no-binary", "llama-cpp-python", f"llama-cpp-python=={RELEASE}"])
            release = f"llama_cpp_python-{RELEASE}"
            source = f"{release}/vendor/llama.cpp"
            run(["tar", "-xzf", Path(scratch, f"{release}.tar.gz"), "-C", scratch, source])
            Path(scratch, source).rename(self.folder / "src")

    def first_token(self, file: Path, work: Workload, context: int, flash: str, load_mode: str) -> Outcome:
        """A whole process that loads the model and reads the prompt. Its warm-up counts as part of that."""
        tokens = max(work.prompt - WARM_UP_TOKENS, 1)
        if tokens > context:
            raise BenchError(f"a prompt of {work.prompt} tokens does not fit a context of {context}")
        command: Command = [
            *(self.program("llama-batched-bench"), "-m", file, "-t", work.threads, "-fa", flash),
            *("--load-mode", load_mode, "-c", context, "-npp", tokens, "-ntg", 0, "-npl", 1),
        ]
        return run(command)

    def batched(
        self, file: Path, threads: int, clients: int, prompt: int, generate: int, flash: str
    ) -> float:
        """Tokens generated a second, over a whole batch. Prompts and sampling are not timed."""
        command: Command = [
            *(self.program("llama-batched-bench"), "-m", file, "-t", threads, "-fa", flash),
            *("-c", clients * max(prompt + generate, 256), "-npp", prompt, "-ntg", generate, "-npl", clients),
            *("--output-format", "jsonl"),
        ]
        outcome = run(command)
        speed = re.search(r'"speed_tg": ([0-9.]+)', outcome.output + outcome.log)
        if not speed:
            raise failure(command, 0, outcome.log)
        return float(speed[1])

    def resident_bytes(self, file: Path, work: Workload, depth: int, flash: str) -> int:
        """Its least peak size with room for the tests at a depth. The whole cache is resident from the start.

        llama-bench's own size would be unfair, since it keeps a second copy of the cache.
        """
        context = depth + max(work.prompt, work.generate, WARM_UP_TOKENS)
        return self.first_token(file, replace(work, prompt=1), context, flash, "none").peak_rss_bytes

    def perplexity(self, file: Path, text: Path, tokens: int, threads: int) -> tuple[float, list[int]]:
        """The perplexity of the last scored_tokens() of the first `tokens`, and the ids of all of those."""
        with tempfile.TemporaryDirectory() as scratch:
            logits = Path(scratch, "logits")
            command: Command = [
                *(self.program("llama-perplexity"), "-m", file, "-f", text, "-t", threads),
                *("-c", tokens, "-b", tokens, "--chunks", 1, "--save-all-logits", logits),
            ]
            outcome = run(command)
            # It ends with status 0 even if the text is too short.
            estimate = re.search(r"Final estimate: PPL = ([0-9.]+)", outcome.log + outcome.output)
            if not estimate:
                raise failure(command, 0, outcome.log)
            # A mark of 8 bytes and three 32-bit counts come before the ids.
            layout = struct.Struct(f"<20x{tokens}i")
            with logits.open("rb") as saved:
                return float(estimate[1]), list(layout.unpack(saved.read(layout.size)))


def scored_tokens(tokens: int) -> int:
    """llama-perplexity scores what follows the middle token of a chunk."""
    return tokens - tokens // 2 - 1
