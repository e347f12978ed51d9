"""What both engines are asked to do, and what they answer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Workload:
    threads: int
    prompt: int  # tokens
    generate: int
    repeats: int  # within one run
    window: int | None  # of Longwave's state; None for its default
    cells: int | None


@dataclass(frozen=True)
class Speed:
    prompt_tps: float
    generate_tps: float
