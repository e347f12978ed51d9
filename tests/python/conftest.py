"""Fixtures for the Python package, which runs in place, on the library in build/."""

import os
from pathlib import Path

import pytest
import tiny_model
from huggingface_hub import snapshot_download

# Read when JAX starts. Sharding needs several devices.
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_NUM_CPU_DEVICES"] = "4"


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
