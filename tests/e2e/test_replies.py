"""How long a reply is, and how it is sampled, when the caller does not say."""

import json
from pathlib import Path
from typing import Any

import gguf_writer
import pytest
import tiny_model
from program import Program, refusal

QWEN = {"do_sample": True, "temperature": 0.7, "top_k": 20, "top_p": 0.8, "repetition_penalty": 1.1}
AS_OPTIONS = ["--temp", 0.7, "--top-k", 20, "--top-p", 0.8, "--repetition-penalty", 1.1]
ASK = ["run", "Hello there", "-n", 40, "--seed", 5]


def recommend(folder: Path, settings: dict[str, Any]) -> Path:
    path = folder / "generation_config.json"
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))
    return folder


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        (QWEN, AS_OPTIONS),
        ({"do_sample": True}, ["--temp", 1]),
        ({"top_k": 3}, ["--temp", 1, "--top-k", 3]),
        ({"temperature": 1.5, "top_k": -1, "min_p": 0.5}, ["--temp", 1.5, "--min-p", 0.5]),
        ({"do_sample": False, "temperature": 0.9}, []),
        ({"temperature": None, "frequency_penalty": 2}, ["--frequency-penalty", 2]),
    ],
)
def test_a_folders_own_settings_serve(
    longwave: Program, engine: Program, tiny_copy: Path, settings: dict[str, Any], options: list[object]
) -> None:
    tokens = longwave.json(*ASK, "-m", recommend(tiny_copy, settings))["tokens"]
    assert tokens == engine.json(*ASK, *options)["tokens"]
    assert (tokens == engine.json(*ASK)["tokens"]) == (not options)


def test_a_gguf_files_own_settings_serve(longwave: Program, tiny: Path, tmp_path: Path) -> None:
    numbers = {"temp": 0.7, "top_k": 20, "top_p": 0.8, "penalty_repeat": 1.1}
    (plain,) = gguf_writer.write(tiny, tmp_path / "plain.gguf")
    (own,) = gguf_writer.write(
        tiny, tmp_path / "own.gguf", numbers={f"general.sampling.{key}": x for key, x in numbers.items()}
    )
    tokens = longwave.json(*ASK, "-m", own)["tokens"]
    assert tokens == longwave.json(*ASK, "-m", plain, *AS_OPTIONS)["tokens"]
    assert tokens != longwave.json(*ASK, "-m", plain)["tokens"]


def test_an_option_takes_the_place_of_one_setting(
    longwave: Program, engine: Program, tiny_copy: Path
) -> None:
    own = longwave.json(*ASK, "-m", recommend(tiny_copy, QWEN), "--temp", 2)
    assert own["tokens"] == engine.json(*ASK, *AS_OPTIONS, "--temp", 2)["tokens"]
    assert longwave.json("run", "Hi", "-n", 1, "-m", tiny_copy)["seed"] is not None


@pytest.mark.parametrize("settings", [{"temperature": -1}, {"top_p": 1.5}, {"top_k": "many"}])
def test_a_setting_that_cannot_be_used_is_named(
    longwave: Program, tiny_copy: Path, settings: dict[str, Any]
) -> None:
    message = refusal(longwave("run", "Hi", "-m", recommend(tiny_copy, settings), check=False), 1)
    assert "generation_config.json" in message
    assert next(iter(settings)) in message


def test_a_reply_that_loops_is_stopped_and_says_so(longwave: Program, tiny_copy: Path) -> None:
    tiny_model.make_parrot(tiny_copy, " again")
    result = longwave.json("run", "Hi", "-m", tiny_copy, "-q")
    assert result["finish"] == "loop"
    assert 1024 < len(result["tokens"]) < 1100
    assert "loop" in result["warnings"][0]
    assert b"fallen into a loop" in longwave("chat", "-m", tiny_copy, "-q", stdin="Hi\n").stderr

    limited = longwave.json("run", "Hi", "-m", tiny_copy, "-n", 1500)
    assert (limited["finish"], len(limited["tokens"])) == ("length", 1500)
