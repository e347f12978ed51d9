"""A state opens only with the very weights that made it."""

import struct
from pathlib import Path

import gguf
import gguf_writer
import pytest
import tiny_model
from lookalikes import (
    Change,
    alter,
    exchange_gate_and_up,
    exchange_two_rows,
    flip_a_bit,
    name_of,
    zero_a_fifth,
)
from program import DEVICE, SMALL_STATE, Program, refusal
from safetensors.numpy import load_file, save_file
from serving import said, serve, user
from state_bytes import checksum, read_chunks, write_chunks

CHANGES = {
    "gate and up": exchange_gate_and_up,
    "a fifth": zero_a_fifth,
    "two rows": exchange_two_rows,
    "a bit of a query": flip_a_bit(name_of("self_attn.q")),
    "a bit of the embedding": flip_a_bit("model.embed_tokens.weight"),
}


def save(program: Program, state: Path, *options: object) -> None:
    program("run", "The tide", "-n", 1, "--state", state, *options)


def go_on(program: Program, state: Path, *options: object) -> int:
    """Gives the count of tokens that the state had."""
    return program.json("run", "And", "-n", 1, "--state", state, "--read-only", *options)["reused_tokens"]


def assert_refused(program: Program, state: Path, *options: object) -> None:
    message = refusal(program("run", "And", "--state", state, *options, check=False), 2)
    assert f"{state}: the state was saved with another model, which has other weights" in message


def split(folder: Path, count: int) -> None:
    tensors = list(load_file(folder / "model.safetensors").items())
    (folder / "model.safetensors").unlink()
    for shard in range(count):
        save_file(dict(tensors[shard::count]), folder / f"model-{shard + 1:05}-of-{count:05}.safetensors")


@pytest.mark.parametrize("form", ["folder", "shards", "gguf"])
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_any_change_to_the_weights_is_refused(
    longwave: Program, tiny: Path, tiny_copy: Path, state: Path, change: Change, form: str
) -> None:
    alter(tiny_copy, change)
    own, other = tiny, tiny_copy
    if form == "shards":
        split(other, 3)
    elif form == "gguf":
        own = gguf_writer.write(tiny, state.with_name("own.gguf"))[0]
        other = gguf_writer.write(tiny_copy, state.with_name("other.gguf"))[0]
    save(longwave, state, "-m", own, "-t", 1)
    assert go_on(longwave, state, "-m", own, "-t", 3) > 0
    assert_refused(longwave, state, "-m", other)


def test_how_the_weights_are_split_among_files_does_not_count(
    longwave: Program, tiny: Path, tiny_copy: Path, state: Path
) -> None:
    split(tiny_copy, 3)
    parts = gguf_writer.write(tiny, state.with_name("parts.gguf"), split_max_tensors=8)
    for whole, divided in [
        (tiny, tiny_copy),
        (gguf_writer.write(tiny, state.with_name("whole.gguf"))[0], parts[1]),
    ]:
        state.unlink(missing_ok=True)
        save(longwave, state, "-m", whole)
        assert go_on(longwave, state, "-m", divided) > 0


def test_the_same_bytes_as_another_type_are_refused(longwave: Program, tiny_copy: Path, state: Path) -> None:
    weights = tiny_copy / "model.safetensors"
    save_file({name: tensor.astype("float16") for name, tensor in load_file(weights).items()}, weights)
    save(longwave, state, "-m", tiny_copy)
    stored = weights.read_bytes()
    end = 8 + int.from_bytes(stored[:8], "little")
    header = stored[8:end].replace(b'"F16"', b'"BF16"', 1)
    weights.write_bytes(struct.pack("<Q", len(header)) + header + stored[end:])
    assert_refused(longwave, state)


def test_the_digest_is_the_documented_one(longwave: Program, tiny: Path, state: Path) -> None:
    model = gguf_writer.write(tiny, state.with_name("tiny.gguf"))[0]
    save(longwave, state, "-m", model)
    total = 0
    for tensor in gguf.GGUFReader(model).tensors:
        if tensor.name != "rope_freqs.weight":
            layer, role = (
                tensor.name.split(".", 2)[1:] if tensor.name.startswith("blk.") else (0, tensor.name)
            )
            seed = checksum(f"{layer} {role} f32".encode())
            rows = tensor.data.reshape(-1, tensor.data.shape[-1])
            total += sum(checksum(row.tobytes(), seed + number) for number, row in enumerate(rows))
    assert dict(read_chunks(state))[b"MODL"][-8:] == struct.pack("<Q", total % 2**64)


def test_a_file_of_version_1_is_bound_in_full_once_it_is_saved(
    longwave: Program, tiny: Path, tiny_copy: Path, state: Path
) -> None:
    save(longwave, state, "-m", tiny)
    write_chunks(state, [(tag, old[:-8] if tag == b"MODL" else old) for tag, old in read_chunks(state)], 1)
    alter(tiny_copy, flip_a_bit("lm_head.weight", share=0.999))  # which a sample shows
    assert_refused(longwave, state, "-m", tiny_copy)

    save(longwave, state)
    alter(tiny_copy, flip_a_bit("lm_head.weight", share=0.999))
    assert go_on(longwave, state, "-m", tiny_copy) > 0
    alter(tiny_copy, zero_a_fifth)
    assert_refused(longwave, state, "-m", tiny_copy)


def test_two_models_take_turns_on_a_servers_folder(
    longwave: Program, tiny: Path, tiny_copy: Path, tmp_path: Path
) -> None:
    def ask(model: Path, *options: object) -> tuple[bool, str, object]:
        with serve(longwave.command("serve", "-m", model, "-t", 1, *SMALL_STATE, *options)) as server:
            response = server.chat([user(tiny_model.prose(30))], logprobs=True)
        return response["longwave"]["reused_tokens"] > 0, said(response), response["choices"][0]["logprobs"]

    alter(tiny_copy, exchange_gate_and_up)
    right = {model: ask(model)[1:] for model in (tiny, tiny_copy)}
    assert right[tiny] != right[tiny_copy]
    for model, reuses in [(tiny, False), (tiny_copy, False), (tiny_copy, True), (tiny, False), (tiny, True)]:
        assert ask(model, "--pool-folder", tmp_path / "pool") == (reuses, *right[model])


@pytest.mark.gpu
def test_a_device_knows_the_weights_as_the_cpu_does(
    longwave: Program, tiny: Path, tiny_copy: Path, state: Path
) -> None:
    save(longwave, state, "-m", tiny)
    assert go_on(longwave, state, "--device", DEVICE) > 0
    alter(tiny_copy, zero_a_fifth)
    assert_refused(longwave, state, "-m", tiny_copy, "--device", DEVICE)
