"""Bad models, and too little memory: one line, a status, and no crash."""

import json
import math
import resource
import subprocess
from pathlib import Path

import pytest
from program import Program, refusal
from safetensors.numpy import load_file, save_file


def run_model(longwave: Program, model: object, status: int = 1, cwd: Path | None = None) -> str:
    offline = {"HF_HUB_OFFLINE": "1"}
    return refusal(longwave("run", "hello", "-m", model, env=offline, cwd=cwd, check=False), status)


@pytest.mark.parametrize(
    "name", ["./org/name", "../name", "/no/name", "org/name.gguf", "a/b/c", "name", "~/name"]
)
def test_what_looks_like_a_path_is_not_sent_to_the_hub(longwave: Program, tmp_path: Path, name: str) -> None:
    assert f"{name}: No such file" in run_model(longwave, name, cwd=tmp_path)


def test_an_existing_path_wins_over_a_hub_name(longwave: Program, tiny_copy: Path) -> None:
    name = f"{tiny_copy.parent.name}/{tiny_copy.name}"
    finished = longwave("info", "-m", name, env={"HF_HUB_OFFLINE": "1"}, cwd=tiny_copy.parents[1])
    assert b"2 layers" in finished.stdout


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_missing_file(longwave: Program, tiny_copy: Path, name: str) -> None:
    (tiny_copy / name).unlink()
    assert name in run_model(longwave, tiny_copy)


@pytest.mark.parametrize("share", [0, 0.0001, 0.5, 0.99])
@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_file_that_is_cut_off(longwave: Program, tiny_copy: Path, name: str, share: float) -> None:
    whole = (tiny_copy / name).read_bytes()
    (tiny_copy / name).write_bytes(whole[: int(len(whole) * share)])
    assert name in run_model(longwave, tiny_copy)


@pytest.mark.parametrize(
    ("name", "value", "weights", "mention"),
    [
        (
            "model.layers.1.mlp.up_proj.weight",
            math.nan,
            "q8_0",
            "row 37 of {} has a weight that is not finite",
        ),
        ("model.embed_tokens.weight", -math.inf, "f32", "row 37 of {} has a weight that is not finite"),
        ("lm_head.weight", math.nan, "bf16", "row 37 of {} has a weight that is not finite"),
        (
            "model.layers.0.self_attn.v_proj.weight",
            1e9,
            "q4_0",
            "of {} has a weight that is too large for q4_0",
        ),
        ("model.norm.weight", math.inf, "q8_0", "{} has a weight that is not finite"),
    ],
)
def test_a_bad_weight_is_named(
    longwave: Program, tiny_copy: Path, name: str, value: float, weights: str, mention: str
) -> None:
    tensors = {key: tensor.copy() for key, tensor in load_file(tiny_copy / "model.safetensors").items()}
    tensor = tensors[name]
    tensor[(min(37, len(tensor) - 1), 5)[: tensor.ndim]] = value
    save_file(tensors, tiny_copy / "model.safetensors")
    message = refusal(longwave("run", "-m", tiny_copy, "--weights", weights, "Hello", check=False), 1)
    assert "model.safetensors" in message
    assert mention.format(name) in message


@pytest.mark.parametrize(
    ("change", "mention"),
    [
        ({"model_type": "mamba", "architectures": ["MambaForCausalLM"]}, "mamba"),
        ({"intermediate_size": 256}, "mlp"),
        ({"num_hidden_layers": 3}, "layers.2"),
        ({"hidden_size": "wide"}, "hidden_size"),
    ],
)
def test_a_config_that_does_not_fit(
    longwave: Program, tiny_copy: Path, change: dict[str, object], mention: str
) -> None:
    config = tiny_copy / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    assert mention in run_model(longwave, tiny_copy).lower()


def test_a_file_that_is_not_gguf(longwave: Program, tmp_path: Path) -> None:
    (tmp_path / "model.gguf").write_text("<html>Not found</html>")
    assert "model.gguf" in run_model(longwave, tmp_path / "model.gguf")


@pytest.mark.parametrize(
    "options", ["--memory 1K", "--horizon 100", "--horizon 100000", "--window 4000000000"]
)
def test_an_impossible_state_is_refused_before_the_weights(
    longwave: Program, tiny_copy: Path, options: str
) -> None:
    (tiny_copy / "model.safetensors").unlink()
    message = refusal(longwave("run", "hello", "-m", tiny_copy, *options.split(), check=False), 2)
    assert options.split()[0].lstrip("-") in message


def test_a_state_larger_than_the_machine(longwave: Program, tiny_copy: Path) -> None:
    config = tiny_copy / "config.json"
    larger = {"max_position_embeddings": 1 << 24, "num_hidden_layers": 256, "num_key_value_heads": 2}
    config.write_text(json.dumps(json.loads(config.read_text()) | larger))
    finished = longwave(
        "run", "hello", "-m", tiny_copy, "--window", 1 << 23, "--attention=window", check=False
    )
    assert "not enough memory" in refusal(finished, 1)


@pytest.mark.parametrize("megabytes", [100, 250, 450])
def test_a_limit_on_the_address_space(longwave: Program, smollm: Path, megabytes: int) -> None:
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))

    command = longwave.command("run", "hello", "-m", smollm, "--weights", "f32", "-t", 1)
    finished = subprocess.run(command, preexec_fn=limit, stdin=subprocess.DEVNULL, capture_output=True)
    assert "memory" in refusal(finished, 1)
