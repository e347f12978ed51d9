"""Fixtures for every folder of tests."""

from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

pytest.register_assert_rewrite("failover", "hub_user", "installing", "limits", "program", "serving")

import tiny_model  # noqa: E402
from library import PROGRAM  # noqa: E402
from program import Program  # noqa: E402


@pytest.fixture(scope="session")
def longwave() -> Program:
    """The program under test. Set LONGWAVE if it is not build/longwave."""
    if not PROGRAM.is_file():
        pytest.exit(f"{PROGRAM} is missing: run make, or set LONGWAVE", returncode=1)
    return Program(PROGRAM)


@pytest.fixture(scope="session")
def smollm() -> Path:
    """The folder of a real model."""
    files = ["*.json", "*.safetensors", "*.jinja"]
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    return Path(snapshot_download(name, allow_patterns=files, ignore_patterns=["*/*"]))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The folder of a tiny random model, whose greedy replies never end by themselves."""
    return tiny_model.write_model(tmp_path_factory.mktemp("tiny"))
