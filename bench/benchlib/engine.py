"""Longwave's side: building it, and measuring with its command line."""

import json
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .system import BENCH, BenchError, Command, Outcome, run
from .workload import Workload

Record = dict[str, Any]


@dataclass(frozen=True)
class Longwave:
    build: Path

    @staticmethod
    def built_from_source() -> "Longwave":
        build = BENCH.parent / "build"
        run(["cmake", "-S", BENCH.parent, "-B", build])
        run(["cmake", "--build", build, "--parallel", os.cpu_count() or 1])
        return Longwave(build)

    @property
    def program(self) -> Path:
        return self.build.resolve() / "longwave"

    def cores(self) -> int:
        return int(run([self.program.with_name("longwave-limits"), "--cores"]).output)

    def limits(self, threads: int) -> Record:
        return dict(json.loads(run([self.program.with_name("longwave-limits"), "-t", threads]).output))

    def describe(self, file: Path, work: Workload) -> Record:
        return dict(json.loads(run([self.program, "info", *_engine_options(file, work, "wave")]).output))

    def bench(
        self, file: Path, work: Workload, depths: Sequence[int], attention: str = "wave"
    ) -> list[Record]:
        """One record for each depth."""
        command: Command = [
            *(self.program, "bench", *_engine_options(file, work, attention)),
            *("-d", ",".join(map(str, depths)), "-p", work.prompt, "-n", work.generate, "-r", work.repeats),
        ]
        return list(json.loads(run(command).output))

    def first_token(self, file: Path, work: Workload) -> Outcome:
        """A whole process that loads the model, reads the prompt and gives one token."""
        with tempfile.TemporaryDirectory() as scratch:
            prompt = Path(scratch, "prompt.txt")
            prompt.write_text(" the" * work.prompt)
            options = _engine_options(file, work, "wave")
            outcome = run([self.program, "run", *options, "--raw", "--read", "all", "-f", prompt, "-n", 1])
        tokens = json.loads(outcome.output)["prompt_tokens"]
        # A tokenizer may add a BOS and a leading space.
        if not work.prompt <= tokens <= work.prompt + 2:
            raise BenchError(f"{file}: the prompt came to {tokens} tokens, not {work.prompt}")
        return outcome

    def token_ids(self, file: Path, text: Path) -> list[int]:
        outcome = run([self.program, "tokenize", "-m", file, "-f", text, "--plain", "--json"])
        return list(json.loads(outcome.output)["ids"])

    def perplexity(self, file: Path, text: Path, tokens: int, last: int, threads: int) -> float:
        command: Command = [
            *(self.program, "eval", "ppl", "-m", file, "-t", threads, "--attention", "exact", "--json"),
            *("-f", text, "--tokens", tokens, "--last", last),
        ]
        return float(json.loads(run(command).output)["perplexity"])


def _engine_options(file: Path, work: Workload, attention: str) -> Command:
    options: list[str | int | Path] = ["-m", file, "-t", work.threads, "--attention", attention, "--json"]
    if work.window and attention != "exact":
        options += ["--window", work.window]
    if work.cells and attention == "wave":
        options += ["--cells", work.cells]
    return options
