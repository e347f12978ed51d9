"""longwave info, and the options that size the state."""

import shutil
from pathlib import Path

import pytest
import tiny_model
from program import Program
from safetensors.numpy import load_file


def test_the_model_is_described(engine: Program, tiny: Path) -> None:
    expected = {
        "family": "llama",
        "parameters": sum(tensor.size for tensor in load_file(tiny / "model.safetensors").values()),
        "layers": tiny_model.LAYERS,
        "hidden_size": tiny_model.HIDDEN,
        "feed_forward_size": tiny_model.FEED_FORWARD,
        "heads": tiny_model.HEADS,
        "kv_heads": tiny_model.KV_HEADS,
        "head_size": tiny_model.HEAD_SIZE,
        "vocab_size": tiny_model.VOCABULARY,
        "trained_length": tiny_model.TRAINED_LENGTH,
        "threads": 1,
        "weights": "q8_0",
        "attention": "wave",
        "window": 256,
        "cells": tiny_model.TRAINED_LENGTH - 256 - engine.json("info")["pinned_tokens"],
        "horizon": tiny_model.TRAINED_LENGTH,
    }
    info = engine.json("info")
    assert {key: info[key] for key in expected} == expected

    text = engine("info").stdout.decode()
    assert f"{info['parameters']:,} parameters" in text
    assert f"{info['kernels']} kernels" in text
    assert f"{info['total_bytes'] / 1e6:.1f} MB" in text


def test_the_plan_is_what_a_run_takes(engine: Program) -> None:
    options = ["--window", 256, "--cells", 128, "--horizon", 1000, "--weights", "bf16"]
    info = engine.json("info", *options)
    [row] = engine.json("bench", "-p", 1, "-n", 1, *options)
    assert (info["window"], info["cells"], info["horizon"]) == (256, 128, 1000)
    for key in ("window", "cells", "horizon", "state_bytes", "weight_bytes"):
        assert info[key] == row[key]


def test_only_exact_attention_grows(engine: Program) -> None:
    info = engine.json("info")
    per_token = tiny_model.LAYERS * tiny_model.KV_HEADS * tiny_model.HEAD_SIZE * 2 * 2
    assert {row["state_bytes"] for row in info["by_length"]} == {info["state_bytes"]}
    for row in info["by_length"]:
        assert per_token <= row["exact_bytes"] / row["tokens"] < 2.5 * per_token


@pytest.mark.parametrize(
    ("size", "size_in_bytes"),
    [
        ("1M", 1 << 20),
        ("1MiB", 1 << 20),
        ("1.5m", 3 << 19),
        ("1MB", 10**6),
        ("900K", 900 << 10),
        ("900kB", 900_000),
        ("0.001G", (1 << 30) // 1000),
    ],
)
def test_memory_sizes(engine: Program, size: str, size_in_bytes: int) -> None:
    info = engine.json("info", "--memory", size)
    assert 0.7 * size_in_bytes < info["state_bytes"] <= size_in_bytes
    assert info == engine.json("info", "--memory", size_in_bytes)


def test_a_config_is_enough(longwave: Program, smollm: Path, tmp_path: Path) -> None:
    shutil.copy(smollm / "config.json", tmp_path)
    assert longwave.json("info", "-m", tmp_path)["parameters"] == 134_515_008
