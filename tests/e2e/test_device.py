"""--device: the same commands, server and state files as on the CPU."""

import json
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import library
import numpy as np
import pytest
import tiny_model
from program import DEVICE, PATIENCE, SMALL_STATE, Program, outcome, read_until, refusal
from safetensors.numpy import load_file, save_file
from serving import TEXT, said, serve, user

FACT = "The zebra quorum is 7351."
on_opencl = pytest.mark.skipif(DEVICE != "opencl", reason="it needs PoCL and the OpenCL loader")


@pytest.fixture(scope="module")
def cpu(engine: Program) -> Program:
    return Program(engine.path, *engine.options, "--weights", "f32")


@pytest.fixture(scope="module")
def device(cpu: Program) -> Program:
    return Program(cpu.path, *cpu.options, "--device", DEVICE)


@pytest.fixture
def book(tmp_path: Path) -> Path:
    path = tmp_path / "book.txt"
    path.write_text(tiny_model.prose(10) + FACT + "\n" + tiny_model.prose(40, seed=1), encoding="utf-8")
    return path


@pytest.fixture
def losing(longwave: Program, tmp_path: Path) -> dict[str, str]:
    layer = longwave.path.parent / "tests" / "gpu" / "liblosing_layer.so"
    return {"OPENCL_LAYERS": str(layer), "LOSE_DEVICE": str(tmp_path / "lost")}


def test_info_lists_the_devices(engine: Program) -> None:
    info = engine.json("info", "--device", DEVICE)
    first = next(device for device in info["devices"] if device["name"] == f"{DEVICE}:0")
    assert (info["device"], first["memory_bytes"] > 2**20) == (DEVICE, True)
    assert f"{DEVICE}:0  {first['description']}" in engine("info").stdout.decode()
    assert info["state_bytes"] == engine.json("info")["state_bytes"]


def test_it_starts_with_no_driver(engine: Program, tmp_path: Path) -> None:
    none = {"OCL_ICD_VENDORS": tmp_path, "CUDA_VISIBLE_DEVICES": ""}
    assert json.loads(engine("info", "--json", env=none).stdout)["devices"] == []
    assert engine("run", "hello", "-n", 2, env=none).stdout
    for name in ["cuda", "opencl"]:
        failed = engine("run", "hello", "--device", name, env=none, check=False)
        assert f"there is no device {name}: " in refusal(failed, 1)
    failed = engine("run", "hello", "--device", f"{DEVICE}:99", check=False)
    assert f"the last is {DEVICE}:" in refusal(failed, 1)


@pytest.mark.parametrize(
    "options",
    [
        ["--attention", "exact"],  # which grows on the way
        ["--attention", "window", "--window", 200],
        [*SMALL_STATE, "--horizon", 500],
        [*SMALL_STATE, "--guide", "on"],
    ],
    ids=lambda options: str(options[-2]) + str(options[-1]),
)
def test_perplexity_is_the_cpus(cpu: Program, device: Program, story: Path, options: list[object]) -> None:
    wanted, got = (side.json("eval", "ppl", "-f", story, *options)["perplexity"] for side in (cpu, device))
    assert got == pytest.approx(wanted, rel=0.005)


@pytest.mark.parametrize("weights", ["q8_0", "q4_0", "bf16"])
def test_each_type_of_weights_gives_the_cpus_logits(tiny: Path, weights: str) -> None:
    ids = np.random.default_rng(0).integers(tiny_model.VOCABULARY, size=60).tolist()
    wanted = library.logits(tiny, ids, tiny_model.VOCABULARY, weights)
    for block in (1, 60):
        got = library.logits(tiny, ids, tiny_model.VOCABULARY, weights, block=block, device=DEVICE)
        assert (got - wanted).std() < 0.03 * wanted.std()


@pytest.mark.parametrize("sampling", [[], ["--top-k", 40], ["--top-k", 65, "--top-p", 0.9], ["--min-p", 0.1]])
def test_the_same_tokens_are_chosen(cpu: Program, device: Program, sampling: list[object]) -> None:
    options = ["The keeper", *(["--temp", 1, "--seed", 3, *sampling] if sampling else [])]
    assert outcome(device, *options) == outcome(cpu, *options)


def test_a_state_goes_on_on_the_other_device(cpu: Program, device: Program, book: Path, state: Path) -> None:
    """The book ends late in a block, where some heads have planned their merges."""
    raw = ["--raw", *SMALL_STATE, "--weights", "f32"]
    while not 105 < cpu.json("run", "-f", book, "-n", 0, *raw)["prompt_tokens"] % 128 < 120:
        book.write_text(book.read_text() + " The tide.")
    for writer in (cpu, device):
        state.unlink(missing_ok=True)
        writer("run", "-f", book, "-n", 0, "--state", state, *raw)
        replies = [
            reader.json("run", "Zebra quorum?", "-n", 40, "--state", state, "--read-only")
            for reader in (cpu, device)
        ]
        assert replies[0]["folded_tokens"] > 500
        assert replies[0]["tokens"] == replies[1]["tokens"]


def test_a_resumed_run_is_an_unbroken_one(device: Program, book: Path, state: Path) -> None:
    options = [*SMALL_STATE, "--system", "Be brief."]
    at_once = device.json("run", "-f", book, "Zebra quorum?", "-n", 12, *options)
    device("run", "-f", book, "-n", 0, "--state", state, *options)
    later = device.json("run", "Zebra quorum?", "-n", 12, "--state", state)
    assert FACT in later["recalled"][0]["text"]
    assert later["tokens"] == at_once["tokens"]


@pytest.mark.parametrize("options", [SMALL_STATE, ["--attention", "exact"]], ids=["wave", "exact"])
def test_chat_undoes_from_its_snapshots(device: Program, story: Path, options: list[str]) -> None:
    def last_reply(*lines: str) -> bytes:
        return device("chat", "-n", 9, *options, stdin="\n".join(lines)).stdout.splitlines()[-1]

    assert last_reply("Hello.", f"/read {story}", "Who?", "/undo", "/undo", "Why?") == last_reply(
        "Hello.", "Why?"
    )


def test_the_server_batches_and_reuses(cpu: Program, device: Program) -> None:
    chats = [[user(tiny_model.prose(3, seed=seed))] for seed in range(6)]
    with serve(cpu.command("serve")) as server:
        wanted = [said(server.chat(chat)) for chat in chats]
    with serve(device.command("serve")) as server, ThreadPoolExecutor(len(chats)) as pool:
        assert [said(reply) for reply in pool.map(server.chat, chats)] == wanted
        again = server.chat(chats[0])
        assert (said(again), again["usage"]["prompt_tokens_details"]["cached_tokens"] > 0) == (
            wanted[0],
            True,
        )


def test_the_layer_that_fails_is_named(longwave: Program, tiny_copy: Path) -> None:
    tensors = load_file(tiny_copy / "model.safetensors")
    tensors["model.layers.1.self_attn.v_proj.weight"] *= 1e7
    save_file(tensors, tiny_copy / "model.safetensors")
    command = ["run", "hello", "-m", tiny_copy, "--weights", "f32"]
    messages = [refusal(longwave(*command, "--device", name, check=False), 1) for name in ("cpu", DEVICE)]
    assert "layer 1: a query, key or value" in messages[0]
    assert messages[1] == messages[0]


def test_ctrl_c_ends_a_read(device: Program, endless_book: Path) -> None:
    with device.on_terminal("run", "-f", endless_book, "Who?", "--read=all") as (process, terminal):
        read_until(terminal, b"reading")
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 128 + signal.SIGINT


@on_opencl
def test_a_lack_of_memory_says_how_much_was_needed(longwave: Program, tiny_copy: Path) -> None:
    config = json.loads((tiny_copy / "config.json").read_text())
    (tiny_copy / "config.json").write_text(json.dumps(config | {"max_position_embeddings": 2**24}))
    command = [
        "run",
        "hello",
        "-m",
        tiny_copy,
        "--device",
        DEVICE,
        "--attention=window",
        "--window",
        5_000_000,
    ]
    message = refusal(longwave(*command, env={"POCL_MEMORY_LIMIT": 1}, check=False), 1)
    assert "not enough memory on opencl:0" in message
    needed = float(message.partition("for the stream's state: ")[2].partition(" MB are needed")[0])
    assert needed == pytest.approx(longwave.json("info", *command[2:])["state_bytes"] / 1e6, rel=0.01)


@on_opencl
def test_a_lost_device_is_named_and_the_state_file_stays(
    device: Program, losing: dict[str, str], state: Path, tmp_path: Path
) -> None:
    device("run", "hello", "-n", 2, "--state", state, env=losing)
    before = Path(shutil.copy(state, tmp_path / "before"))
    Path(losing["LOSE_DEVICE"]).touch()
    failed = device("run", "more", "--state", state, env=losing, check=False)
    assert (failed.returncode, b"the device opencl:0 (" in failed.stderr, b"was lost" in failed.stderr) == (
        1,
        True,
        True,
    )
    assert state.read_bytes() == before.read_bytes()
    assert list(state.parent.iterdir()) == [state]


@on_opencl
def test_a_server_that_lost_its_device_says_so(device: Program, losing: dict[str, str]) -> None:
    with serve(device.command("serve"), env=losing) as server:
        server.post(TEXT, prompt="hello")
        Path(losing["LOSE_DEVICE"]).touch()
        for prompt in ("more", "hello"):
            answer = server.ask(TEXT, {"prompt": prompt})
            assert (answer.status, "has failed" in answer.json()["error"]["message"]) == (500, True)
        health = server.ask("/health")
        assert (health.status, health.json()) == (503, {"status": "device_lost"})


@pytest.mark.gpu
@pytest.mark.parametrize(("weights", "tolerance"), [("f32", 0.002), ("q8_0", 0.012)])
def test_a_real_model_has_the_cpus_perplexity_past_several_folds(
    longwave: Program, smollm: Path, tmp_path: Path, weights: str, tolerance: float
) -> None:
    """With activations in 8 bits, the CPU's own kernel sets differ by 0.5% on so few tokens."""
    (tmp_path / "prose").write_text(library.own_prose(), encoding="utf-8")
    command = [
        "eval",
        "ppl",
        "-m",
        smollm,
        "-f",
        tmp_path / "prose",
        "--tokens",
        896,
        "--last",
        512,
        *SMALL_STATE,
        f"--weights={weights}",
    ]
    wanted, got = (longwave.json(*command, "--device", name)["perplexity"] for name in ("cpu", DEVICE))
    assert got == pytest.approx(wanted, rel=tolerance)
