"""Under mpirun: the same results as in one process, and no failure that hangs."""

import json
import os
import shlex
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import library
import pytest
import tiny_model
from benchlib.processes import KINDS, afflict, descendants, is_alive, rank_of
from failover import reply, workers
from lookalikes import Change, alter, exchange_gate_and_up, flip_a_bit, name_of, zero_a_fifth
from program import DEVICE, PATIENCE, SMALL_STATE, Program, outcome
from ranks import MPIRUN, Ranks
from safetensors.numpy import load_file, save_file
from serving import TEXT, said, serve, user, wait_until

pytestmark = pytest.mark.mpi


@pytest.fixture(scope="module")
def tiny(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The same weights, as four KV heads."""
    folder = tiny_model.write_model(tmp_path_factory.mktemp("tiny"))
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(
        json.dumps(config | {"num_attention_heads": 8, "num_key_value_heads": 4})
    )
    return folder


@pytest.fixture(scope="module")
def engine(longwave: Program, tiny: Path) -> Program:
    return Program(longwave.path, "-m", tiny, "-t", 1)


@pytest.fixture(scope="module")
def one(engine: Program) -> Program:
    return Program(engine.path, *engine.options, "--weights", "f32")


def perplexity(program: Program, text: Path, *options: object) -> float:
    return program.json("eval", "ppl", "-f", text, *options)["perplexity"]


def started_ranks(launcher: int, count: int) -> list[int]:
    wait_until(
        lambda: len(descendants(launcher)) == count and None not in map(rank_of, descendants(launcher)),
        "the ranks",
    )
    return sorted(descendants(launcher), key=rank_of)


@pytest.mark.parametrize("count", [2, 3, 7])  # some then have no head, and some no column
def test_perplexity_is_that_of_one_process(one: Program, story: Path, count: int) -> None:
    for options, tolerance in [(["--attention", "exact"], 1e-4), ([*SMALL_STATE, "--guide", "on"], 5e-3)]:
        assert perplexity(Ranks(count, one), story, *options) == pytest.approx(
            perplexity(one, story, *options), rel=tolerance
        )


def test_a_real_model_whose_heads_do_not_divide(longwave: Program, smollm: Path, tmp_path: Path) -> None:
    (tmp_path / "prose").write_text(library.own_prose(), encoding="utf-8")
    real = Program(longwave.path, "-m", smollm, "-t", 1, "--tokens", 1024, "--weights", "f32", *SMALL_STATE)
    assert perplexity(Ranks(2, real), tmp_path / "prose") == pytest.approx(
        perplexity(real, tmp_path / "prose"), rel=0.005
    )


def test_ranks_may_have_different_devices(one: Program, story: Path) -> None:
    mixed = Ranks(1, one, ["--device", DEVICE])
    assert perplexity(mixed, story, *SMALL_STATE) == pytest.approx(
        perplexity(one, story, *SMALL_STATE), rel=5e-3
    )


def test_run_recalls_and_reads_standard_input(one: Program, story: Path) -> None:
    text = "The zebra quorum is 7351.\n" + story.read_text()[:1200]
    words = ["-f", "-", "Zebra quorum?", "--window", 64, "--cells", 1024, "--system", "Be brief."]
    assert outcome(Ranks(2, one), *words, stdin=text) == outcome(one, *words, stdin=text)
    assert Ranks(2, one).json("bench", "-d", 0, "-p", 32, "-n", 4)[0]["generate_tps"] > 0


@pytest.mark.parametrize("options", [[], ["--whole"]])
def test_the_model_helps_with_a_look_up(one: Program, story: Path, options: list[str]) -> None:
    """It offers other words for those of the question, and weighs what that is about."""
    words = ["-f", story, "Which lantern had the keeper of the zebra?", *SMALL_STATE, *options]
    assert outcome(Ranks(2, one), *words) == outcome(one, *words)


def test_a_state_file_moves_between_any_numbers_of_ranks(one: Program, story: Path, state: Path) -> None:
    """The text ends late in a block, where some heads have planned their merges."""
    book = Path(shutil.copy(story, state.with_name("book")))
    raw = ["--raw", *SMALL_STATE, "-n", 0]
    while not 105 < one.json("run", "-f", book, *raw)["prompt_tokens"] % 128 < 120:
        book.write_text(book.read_text() + " The tide.")
    Ranks(3, one)("run", "-f", book, *raw, "--state", state)
    saved = state.read_bytes()
    bare = Program(one.path)  # the file names the model
    for program in (bare, Ranks(2, bare), Ranks(4, bare)):
        program("run", "-n", 0, "--state", state)
        assert state.read_bytes() == saved
    replies = [
        outcome(program, "-n", 40, "And", "--state", state, "--read-only")
        for program in (bare, Ranks(2, bare))
    ]
    assert replies[0] == replies[1]


@pytest.mark.parametrize("part", ["self_attn.k", "self_attn.o", "mlp.up", "mlp.down"])
def test_a_state_is_bound_to_the_share_of_every_rank(
    one: Program, tiny_copy: Path, state: Path, part: str
) -> None:
    one("run", "hello", "-n", 1, "--state", state)
    words = ["run", "And", "-n", 1, "--state", state, "--read-only"]
    Ranks(7, Program(one.path))(*words)  # some of them have no head, and some no column
    alter(tiny_copy, flip_a_bit(name_of(part)))
    failed = Ranks(2, Program(one.path))(*words, "-m", tiny_copy, check=False)
    assert (failed.returncode != 0, b"which has other weights" in failed.stderr) == (True, True)


@pytest.mark.parametrize("change", [exchange_gate_and_up, zero_a_fifth])
def test_ranks_whose_weights_only_look_alike_stop(one: Program, tiny_copy: Path, change: Change) -> None:
    alter(tiny_copy, change)
    failed = Ranks(1, one, ["-m", tiny_copy])("run", "hello", "-n", 1, check=False)
    assert (failed.returncode != 0, failed.stdout) == (True, b"")
    assert b"rank 1 has another model than rank 0: it differs in its weights" in failed.stderr


def test_a_reply_depends_on_no_batch(one: Program) -> None:
    """With three ranks, the order of a sum matters."""
    chats = [[user(tiny_model.prose(20, seed))] for seed in range(4)]
    options = {"max_tokens": 200, "logprobs": True}
    results = []
    for clients in (1, len(chats)):
        with (
            serve(Ranks(3, one).command("serve", *SMALL_STATE)) as server,
            ThreadPoolExecutor(clients) as pool,
        ):
            results.append([r["choices"] for r in pool.map(lambda chat: server.chat(chat, **options), chats)])
            family = started_ranks(server.process.pid, 3)
            os.kill(family[0], signal.SIGTERM)
            assert server.process.wait(PATIENCE) == 0
    assert results[0] == results[1]


def test_replicas_take_different_files(one: Program, tmp_path: Path) -> None:
    words: list[object] = ["run", "--each", "Who?", "-n", 8, "--json"]
    for seed in range(5):
        (tmp_path / f"{seed}.txt").write_text(tiny_model.prose(5, seed), encoding="utf-8")
        words += ["-f", tmp_path / f"{seed}.txt"]
    wanted, *others = (
        [(result["file"], result["tokens"]) for result in map(json.loads, finished.stdout.splitlines())]
        for finished in (
            one(*words),
            Ranks(2, one)(*words, "--replicas", 2),
            Ranks(4, one)(*words, "--replicas", 2),
        )
    )
    assert (len(wanted), others) == (5, [wanted, wanted])


def test_replicas_take_different_requests(one: Program) -> None:
    with serve(one.command("serve")) as server:
        wanted = said(server.chat([user("Hello")]))
    with serve(Ranks(4, one).command("serve", "--replicas", 2)) as server:
        wait_until(lambda: server.log().count("serving") == 2, "both replicas")
        assert {said(server.chat([user("Hello")])) for _ in range(41)} == {wanted}
        counts = {server.metric("generated_tokens_total") for _ in range(40)}
        assert (len(counts), sum(counts)) == (2, 41 * 12)
        family = started_ranks(server.process.pid, 4)
        server.process.terminate()
        server.process.wait(PATIENCE)
        wait_until(lambda: not any(map(is_alive, family)), "the ranks to end")


def test_ranks_that_differ_stop_with_a_message(one: Program, tiny_copy: Path, tmp_path: Path) -> None:
    def complaint(ranks: Ranks, *words: object) -> str:
        failed = ranks("run", "hello", *words, check=False)
        assert (failed.returncode != 0, failed.stdout) == (True, b"")
        return next(line for line in failed.stderr.decode().splitlines() if line.startswith("longwave: "))

    assert outcome(Ranks(1, one, ["-m", tiny_copy, "-t", 2]), "hello") == outcome(one, "hello")
    assert "rank 2 has another --window than rank 0" in complaint(Ranks(2, one, ["--window", 99]))
    assert "rank 1: " in complaint(Ranks(1, one, ["-m", tmp_path / "no model"]))
    tensors = load_file(tiny_copy / "model.safetensors")
    tensors["model.norm.weight"] *= 2
    save_file(tensors, tiny_copy / "model.safetensors")
    assert "rank 1 has another model than rank 0: it differs in its weights" in complaint(
        Ranks(1, one, ["-m", tiny_copy])
    )
    apart = ["--replicas", 2, "--each", "-f", tiny_copy / "config.json"]
    assert "rank 1 has another model than rank 0" in complaint(Ranks(1, one, ["-m", tiny_copy]), *apart)
    assert "rank 1: " in complaint(Ranks(1, one, ["-m", tmp_path / "no model"]), *apart)
    assert "missing.txt" in complaint(Ranks(2, one), "-f", tmp_path / "missing.txt")
    assert "must divide" in complaint(Ranks(3, one), "--replicas", 2)


def test_no_replica_serves_without_the_key(one: Program) -> None:
    own = one.command("serve", "--replicas", 2, "--port", 0)
    words = [*MPIRUN, "-n", 1, "env", "LONGWAVE_API_KEY=secret", *own, ":", "-n", 1, *own]
    failed = subprocess.run(list(map(str, words)), capture_output=True, timeout=PATIENCE, check=False)
    assert (failed.returncode != 0, b"rank 1 has another --api-key" in failed.stderr) == (True, True)


def test_a_followers_refusal_names_the_layer(longwave: Program, tiny_copy: Path) -> None:
    tensors = load_file(tiny_copy / "model.safetensors")
    tensors["model.layers.1.self_attn.v_proj.weight"][-1] *= 1e7
    save_file(tensors, tiny_copy / "model.safetensors")
    failed = Ranks(2, longwave)("run", "hello", "-m", tiny_copy, "--weights", "f32", check=False)
    assert (failed.returncode, b"layer 1: a query, key or value" in failed.stderr) == (1, True)


@pytest.mark.parametrize(("kind", "rank"), [("kill", 1), ("freeze", 1), ("freeze", 0)])
def test_a_lost_rank_ends_the_job(
    one: Program, endless_book: Path, state: Path, kind: str, rank: int
) -> None:
    words = ["run", "-f", endless_book, "--state", state, "--checkpoint", 0.1, "--peer-timeout", 2]
    with Ranks(2, one).start(*words, "--read", "all") as job:
        wait_until(state.with_suffix(".partial").exists, "the read to be under way")
        family = started_ranks(job.pid, 2)
        afflict(kind, family[rank], b"")
        assert job.wait(PATIENCE) != 0
        assert kind == "kill" or f"rank {rank} has been silent for 2 s".encode() in job.stderr.read()
        wait_until(lambda: not any(map(is_alive, family)), "the ranks to end")


def test_a_worker_may_be_a_job(engine: Program, gain: bytes) -> None:
    body = {
        "prompt": "Once",
        "max_tokens": 8000,
        "temperature": 1,
        "seed": 1,
        "logit_bias": tiny_model.NO_END,
    }
    launcher = shlex.join([*MPIRUN, "-n", "2"])
    words = [
        "serve",
        "--workers",
        1,
        "--standby",
        1,
        "--launcher",
        launcher,
        "--peer-timeout",
        3,
        *SMALL_STATE,
    ]
    with serve(engine.command(*words)) as server:
        wanted = reply(server, TEXT, body)
        for kind, rank in [*((kind, 1) for kind in KINDS), ("freeze", 0)]:
            family = started_ranks(workers(server)[0], 2)
            got = reply(server, TEXT, body, 20, lambda: afflict(kind, family[rank], gain))  # noqa: B023
            assert got == wanted
            wait_until(lambda: not any(map(is_alive, family)), "the old job to end")  # noqa: B023
        assert server.metric("failovers_total") == 4
        everyone = descendants(server.process.pid)
    wait_until(lambda: not any(map(is_alive, everyone)), "all to end")
