"""Fixtures for the Python package, which runs in place, on the library in build/."""

import os
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import pytest
import tiny_model
from longwave import Model
from program import Program

# Read when JAX starts. The first platform is the default, and sharding needs several devices.
_HAS_CUDA = Path("/dev/nvidiactl").exists() and find_spec("jax_plugins")
os.environ["JAX_PLATFORMS"] = "cpu,cuda" if _HAS_CUDA else "cpu"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
os.environ["JAX_NUM_CPU_DEVICES"] = "4"


@pytest.fixture(scope="session")
def engine(tiny: Path) -> Model:
    return Model(tiny, threads=1)


@pytest.fixture(scope="session")
def story(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """About 1,500 of the tiny model's tokens. Line 21 is the only one about a zebra."""
    path = tmp_path_factory.mktemp("texts") / "story.txt"
    text = tiny_model.prose(20) + "The zebra kept a quartz jug.\n" + tiny_model.prose(80, seed=1)
    path.write_text(text, encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def program(longwave: Program, tiny: Path) -> Callable[..., str]:
    """Runs the program on the tiny model, and gives its output."""
    return lambda *words, stdin="": longwave(*words, "-m", tiny, "-t", 1, stdin=stdin).stdout.decode()
