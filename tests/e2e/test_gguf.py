"""A GGUF file on the command line."""

import json
from pathlib import Path

import gguf
import pytest
import tiny_model
from program import Program, outcome, refusal
from safetensors.numpy import load_file


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    model = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))["model"]
    tokens = sorted(model["vocab"], key=model["vocab"].get)
    special = tiny_model.SPECIAL_TOKENS
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges([" ".join(pair) for pair in model["merges"]])
    writer.add_eos_token_id(tiny_model.END)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tiny_model.CHAT_TEMPLATE)


def add_weights(writer: gguf.GGUFWriter, folder: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, tiny_model.LAYERS)
    for name, tensor in load_file(folder / "model.safetensors").items():
        stored = tensor
        if "q_proj" in name or "k_proj" in name:  # GGUF keeps the two rows of a RoPE pair together
            halves = tensor.reshape(-1, 2, tiny_model.HEAD_SIZE // 2, tiny_model.HIDDEN)
            stored = halves.swapaxes(1, 2).reshape(tensor.shape)
        writer.add_tensor(str(names.get_name(name, try_suffixes=[".weight"])), stored)


@pytest.fixture(scope="module")
def tiny_gguf(tiny: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("gguf") / "tiny.gguf"
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(tiny_model.LAYERS)
    writer.add_embedding_length(tiny_model.HIDDEN)
    writer.add_feed_forward_length(tiny_model.FEED_FORWARD)
    writer.add_head_count(tiny_model.HEADS)
    writer.add_head_count_kv(tiny_model.KV_HEADS)
    writer.add_context_length(tiny_model.TRAINED_LENGTH)
    writer.add_rope_freq_base(tiny_model.ROPE_BASE)
    writer.add_layer_norm_rms_eps(tiny_model.EPSILON)
    add_tokenizer(writer, tiny)
    add_weights(writer, tiny)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def test_it_replies_as_its_folder_does(longwave: Program, tiny: Path, tiny_gguf: Path) -> None:
    expected = outcome(longwave, "-m", tiny, "--weights", "f32", "The café waited")
    assert outcome(longwave, "-m", tiny_gguf, "The café waited") == expected


def test_it_runs_as_stored(longwave: Program, tiny_gguf: Path) -> None:
    finished = longwave("info", "-m", tiny_gguf, "--weights", "q4_0", "--json")
    assert json.loads(finished.stdout)["weights"] == "f32"
    assert b"runs as stored" in finished.stderr
    assert longwave("info", "-m", tiny_gguf).stderr == b""


@pytest.mark.parametrize("share", [0.001, 0.99])
def test_it_is_refused_if_cut_off(longwave: Program, tiny_gguf: Path, tmp_path: Path, share: float) -> None:
    whole = tiny_gguf.read_bytes()
    (tmp_path / "cut.gguf").write_bytes(whole[: int(len(whole) * share)])
    assert "cut.gguf" in refusal(longwave("run", "hello", "-m", tmp_path / "cut.gguf", check=False), 1)
