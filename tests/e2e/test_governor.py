"""serve --workers: whatever happens to a worker, its replies go on as if nothing had."""

import contextlib
import json
import os
import re
import shlex
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tiny_model
from benchlib.processes import CAUSES, afflict, descendants, is_alive
from failover import events, reply, workers
from hub_user import NAME, User
from mock_hub import Hub
from program import PATIENCE, SMALL_STATE, Program, refusal
from safetensors.numpy import load_file, save_file
from sanitizers import is_sanitized
from serving import CHAT, ENDLESS_REPLY, TEXT, Server, resident, said, serve, user, wait_until

# Long enough to be under way still when the client has acted on its first events.
LONG = {"max_tokens": 12_000, "temperature": 1, "seed": 5, "logit_bias": tiny_model.NO_END}
STORY = [user(tiny_model.prose(30))]
REQUESTS = {
    "chat": (CHAT, {"messages": STORY, **LONG, "frequency_penalty": 0.01, "stop": ["never said"]}),
    "choices": (
        TEXT,
        {"prompt": ["One", "Two"], "n": 2, "echo": True, **LONG, "max_tokens": 3000, "top_k": 5},
    ),
    "logprobs": (CHAT, {"messages": STORY, **LONG, "max_tokens": 6000, "logprobs": True}),
}


def governed(engine: Program, *options: object) -> contextlib.AbstractContextManager[Server]:
    return serve(
        engine.command("serve", "--workers", 1, "--standby", 1, "--peer-timeout", 2, *SMALL_STATE, *options)
    )


def health(server: Server) -> dict:
    return server.ask("/health").json()


@pytest.fixture(scope="module")
def alone(engine: Program) -> Iterator[Server]:
    with serve(engine.command("serve", *SMALL_STATE)) as server:
        yield server


@pytest.fixture(scope="module")
def server(engine: Program) -> Iterator[Server]:
    with governed(engine) as running:
        yield running


def test_it_answers_as_one_process_does(alone: Server, server: Server) -> None:
    bodies = [
        {"messages": STORY, "temperature": 0},
        {"messages": 3},
        {"messages": [], "stream": True},
        b"{",
        b"",
    ]
    for body in bodies:
        got, wanted = (
            side.ask(CHAT, body | {"max_tokens": 9} if isinstance(body, dict) else body)
            for side in (server, alone)
        )
        assert got.status == wanted.status
        assert all(got.json().get(key) == wanted.json().get(key) for key in ("choices", "error", "model"))
    assert server.ask("/v1/models").json()["data"][0]["id"] == alone.ask("/v1/models").json()["data"][0]["id"]
    assert server.ask("/").body == alone.ask("/").body
    wait_until(lambda: server.metric("generated_tokens_total") == 9, "the worker's figures")


@pytest.mark.parametrize("stream", [False, True])
def test_all_of_a_response_comes_through(engine: Program, stream: bool) -> None:
    """The governor renders it from the worker's events."""
    common = {
        "n": 2,
        "temperature": 1,
        "seed": 5,
        "stream": stream,
        "stream_options": {"include_usage": True},
    }
    requests = [
        (CHAT, {"messages": [*STORY, user("Who waited?")], "logprobs": True, "top_logprobs": 2}),
        (TEXT, {"prompt": "café", "logprobs": 2, "stop": "e"}),
        (TEXT, {"prompt": ["a\0b\n", "é"], "echo": True}),
    ]

    def responses(side: Server) -> str:
        text = json.dumps([side.post(path, **common, **body) for path, body in requests])
        return re.sub(r'(?<=cmpl-)[0-9a-f]{24}|(?<="created": )\d{10}', "", text)

    with serve(engine.command("serve", *SMALL_STATE)) as plain, governed(engine) as proxied:
        assert responses(proxied) == responses(plain)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("kill", "chat"),
        ("freeze", "chat"),
        pytest.param("fault", "chat", marks=pytest.mark.unsanitized("their terabytes would be searched")),
        ("kill", "choices"),
        ("kill", "logprobs"),
    ],
)
def test_a_reply_goes_on(alone: Server, server: Server, gain: bytes, kind: str, name: str) -> None:
    wanted = reply(alone, *REQUESTS[name])
    before, failovers, victim = (
        health(server)["retired"],
        server.metric("failovers_total"),
        workers(server)[0],
    )
    got = reply(server, *REQUESTS[name], at=50, mishap=lambda: afflict(kind, victim, gain))
    assert got == wanted
    assert health(server)["retired"] == before | {CAUSES[kind]: before[CAUSES[kind]] + 1}
    assert server.metric("failovers_total") == failovers + 1
    wait_until(lambda: not is_alive(victim) and health(server)["standby"] == 1, "a new standby")


def test_a_reply_with_no_seed_and_a_guide_goes_on(engine: Program) -> None:
    body = {"messages": STORY, **LONG, "max_tokens": 5000}
    with governed(engine, "--guide", "on") as server:
        victim = workers(server)[0]
        wanted = reply(server, CHAT, body)
        assert reply(server, CHAT, body, at=300, mishap=lambda: os.kill(victim, signal.SIGKILL)) == wanted
        victim = workers(server)[0]
        unseeded = reply(
            server, CHAT, body | {"seed": None}, at=300, mishap=lambda: os.kill(victim, signal.SIGKILL)
        )
        assert (unseeded[-1][0]["finish_reason"], unseeded != wanted) == ("length", True)


def test_the_successor_loads_the_snapshot_and_reads_the_reply(engine: Program) -> None:
    with governed(engine) as server:
        server.chat(STORY, max_tokens=1)
        wait_until(lambda: server.metric("pool_disk_states") > 0, "a snapshot")
        prompt, victim = server.metric("prompt_tokens_total"), workers(server)[0]
        reply(server, *REQUESTS["chat"], at=200, mishap=lambda: os.kill(victim, signal.SIGKILL))
        wait_until(lambda: server.metric("replayed_tokens_total") >= 199, "the successor's figures")
        new = server.metric("prompt_tokens_total") - server.metric("reused_tokens_total")
        assert new - prompt < 50 < prompt


def test_whole_responses_and_several_clients_survive(alone: Server, engine: Program) -> None:
    bodies = [{"messages": [user(f"Story {i}")], **LONG, "max_tokens": 4000} for i in range(6)]
    wanted = [said(alone.post(CHAT, **body)) for body in bodies]
    with governed(engine, "--workers", 2, "--parallel", 3) as server, ThreadPoolExecutor(len(bodies)) as pool:
        answers = pool.map(lambda body: said(server.post(CHAT, **body)), bodies)
        wait_until(
            lambda: [worker["requests"] for worker in health(server)["workers"]] == [3, 3], "both to be busy"
        )
        os.kill(workers(server)[1], signal.SIGKILL)
        assert list(answers) == wanted
        assert server.metric("failovers_total") > 0


def test_a_follow_up_goes_to_the_worker_with_its_state(engine: Program) -> None:
    with governed(engine, "--workers", 2) as server:
        busy = events(server, TEXT, {"prompt": "Busy", **LONG, "max_tokens": -1})
        next(busy)
        first = server.chat(STORY)
        busy.close()
        wait_until(lambda: server.metric("requests_running") == 0, "the first worker to be free")
        later = server.chat([*STORY, first["choices"][0]["message"], user("And then?")])
        reused = later["usage"]["prompt_tokens_details"]["cached_tokens"]
        assert reused >= first["usage"]["prompt_tokens"] - 30  # the last line, which had passages, and markup


def test_a_long_request_waits_for_the_place_that_has_its_snapshot(engine: Program, tmp_path: Path) -> None:
    body = {"messages": [user(tiny_model.prose(500))], **LONG, "max_tokens": 6000}
    assert len(json.dumps(body)) > 16 << 10

    def furthest_saved() -> int:  # a slow reading saves a state on its way, too
        return max((int(path.name.split("-")[0]) for path in tmp_path.glob("*/[0-9]*.state")), default=0)

    with governed(engine, "--workers", 2, "--pool-folder", tmp_path) as server:
        prompt = server.post(CHAT, **body | {"max_tokens": 1})["usage"]["prompt_tokens"]
        wait_until(lambda: furthest_saved() > 0.9 * prompt, "a snapshot of the prompt")
        victim = workers(server)[0]
        reply(server, CHAT, body, at=50, mishap=lambda: os.kill(victim, signal.SIGKILL))
        wait_until(lambda: server.metric("replayed_tokens_total") > 0, "the successor's figures")
        assert server.metric("prompt_tokens_total") - server.metric("reused_tokens_total") < 1.2 * prompt


def test_a_stream_that_waits_is_told_so(engine: Program, tmp_path: Path) -> None:
    """To know that it is a stream, the governor does not parse it, which would take memory."""
    body = {"user": "a" * 20_000_000, "prompt": "hello", "max_tokens": 2, "stream": True}
    script = f'while [ -e {shlex.quote(str(tmp_path / "wait"))} ]; do sleep 0.05; done; exec "$@"'
    with governed(engine, "--standby", 0, "--launcher", f"sh -c {shlex.quote(script)} sh") as server:
        (tmp_path / "wait").touch()
        os.kill(workers(server)[0], signal.SIGKILL)
        wait_until(lambda: health(server)["status"] == "recovering", "the crash to be seen")
        before = resident(server.process.pid)
        with contextlib.closing(server.send(TEXT, body)) as connection:
            response = connection.getresponse()
            assert (response.status, response.readline()) == (200, b": waiting for a worker\n")
            assert is_sanitized(engine.path) or resident(server.process.pid, "VmHWM") - before < 30_000_000
            (tmp_path / "wait").unlink()
            assert response.read().endswith(b"data: [DONE]\n\n")


def test_a_reply_that_has_begun_is_not_refused_by_a_full_worker(alone: Server, engine: Program) -> None:
    body = {"prompt": tiny_model.prose(300), **LONG, "max_tokens": 6000}
    wanted = reply(alone, TEXT, body)
    with governed(engine, "--workers", 2, "--parallel", 1, "--queue", 0) as server:
        other = events(server, TEXT, ENDLESS_REPLY)
        next(other)
        victim = workers(server)[1]
        assert reply(server, TEXT, body, at=50, mishap=lambda: os.kill(victim, signal.SIGKILL)) == wanted
        other.close()


def test_a_successor_has_the_same_revision(longwave: Program, tiny_copy: Path, tmp_path: Path) -> None:
    files = {path.name: path.read_bytes() for path in tiny_copy.iterdir()}
    with contextlib.closing(Hub()) as hub:
        hub.publish(NAME, files)
        owner = User(longwave, hub, tmp_path)
        command = longwave.command("serve", "-m", NAME, "--workers", 1, "--standby", 0)
        with serve(command, env=dict.fromkeys(owner.unset, "") | owner.env) as server:
            wanted = server.post(TEXT, prompt="hello")["choices"]
            hub.publish(NAME, files | {"model.safetensors": b"another"})
            owner.pull()
            os.kill(workers(server)[0], signal.SIGKILL)
            assert server.post(TEXT, prompt="hello")["choices"] == wanted


def test_a_request_that_fails_every_worker_is_failed(longwave: Program, tiny_copy: Path) -> None:
    tensors = load_file(tiny_copy / "model.safetensors")
    poison = tiny_model.encode(tiny_copy, "\x01")[0]
    tensors["model.embed_tokens.weight"][poison] = 1e30
    save_file(tensors, tiny_copy / "model.safetensors")
    innocent = {"prompt": "Calm", **LONG, "logit_bias": LONG["logit_bias"] | {str(poison): -100}}
    with governed(Program(longwave.path, "-m", tiny_copy, "-t", 1, "--weights", "f32")) as server:
        wanted = reply(server, TEXT, innocent)
        answers = []
        failing = threading.Thread(target=lambda: answers.append(server.ask(TEXT, {"prompt": [poison]})))
        assert reply(server, TEXT, innocent, at=5, mishap=failing.start) == wanted
        failing.join()
        error = answers[0].json()["error"]
        assert (answers[0].status, error["code"], "layer 0" in error["message"]) == (
            500,
            "workers_failed",
            True,
        )
        assert (health(server)["retired"]["fault"], server.metric("abandoned_requests_total")) == (3, 1)
        server.post(TEXT, prompt="Calm")

        # While it is read, others would fail each of its workers, if they were not kept away.
        slow = {
            "prompt": tiny_model.encode(tiny_copy, "Calm " * 20_000),
            "logit_bias": innocent["logit_bias"],
        }
        with ThreadPoolExecutor(2) as pool:
            survivor = pool.submit(server.post, TEXT, **slow)
            server.wait_for("requests_running", 1)
            failures = []
            while not survivor.done():
                failures.append(pool.submit(server.ask, TEXT, {"prompt": [poison]}).result().status)
            assert (set(failures), survivor.result()["choices"][0]["finish_reason"]) == ({500}, "length")


def test_workers_that_cannot_start_back_off(longwave: Program, tiny_copy: Path) -> None:
    with governed(Program(longwave.path, "-m", tiny_copy)) as server:
        (tiny_copy / "model.safetensors").rename(tiny_copy / "away")
        os.kill(workers(server)[0], signal.SIGKILL)
        answer = server.ask(TEXT, {"prompt": "hello"})
        assert (answer.status, answer.json()["error"]["code"]) == (503, "no_worker")
        assert (server.ask("/health").status, health(server)["status"]) == (503, "recovering")
        delays = [float(line.split()[-2]) for line in server.log().splitlines() if "another follows" in line]
        assert delays[:6] == [0, 0.1, 0.2, 0.4, 0.8, 1.6]
        (tiny_copy / "away").rename(tiny_copy / "model.safetensors")
        server.post(TEXT, prompt="hello")
        assert (health(server)["status"], health(server)["workers"][0]["failures"]) == ("ok", 0)


def test_a_model_that_does_not_load_ends_the_governor(longwave: Program, tiny_copy: Path) -> None:
    (tiny_copy / "model.safetensors").write_bytes(b"cut off")
    failed = longwave("serve", "-m", tiny_copy, "--port", 0, "--workers", 2, check=False)
    assert (failed.returncode, b"model.safetensors" in failed.stderr) == (1, True)
    assert b"a worker could not start" in failed.stderr
    assert "needs --workers" in refusal(longwave("serve", "--standby", 2, check=False), 2)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_no_process_is_left(engine: Program, tmp_path: Path, ending: int) -> None:
    with serve(engine.command("serve", "--workers", 2), env={"TMPDIR": str(tmp_path)}) as server:
        wait_until(lambda: health(server)["standby"] == 4, "the standbys")
        family = descendants(server.process.pid)
        assert len(family) == 6
        os.kill(workers(server)[0], signal.SIGSTOP)
        server.process.send_signal(ending)
        server.process.wait(PATIENCE)
        wait_until(lambda: not any(map(is_alive, family)), "all to end")
    assert ending == signal.SIGKILL or not list(tmp_path.iterdir())


def test_states_outlast_a_governor_with_a_pool_folder(engine: Program, tmp_path: Path) -> None:
    reused = []
    for _ in range(2):
        with governed(engine, "--pool-folder", tmp_path / "my states") as server:
            reused.append(server.chat(STORY)["usage"]["prompt_tokens_details"]["cached_tokens"])
    assert reused[0] == 0 < reused[1]


def test_a_launcher_gets_the_arguments_as_words(engine: Program, tmp_path: Path) -> None:
    folder = tmp_path / "$(touch pwned); 'x'"
    with governed(engine, "--launcher", f"env {shlex.quote('A=b c')}", "--pool-folder", folder) as server:
        assert b"\0A=b c\0" in b"\0" + Path(f"/proc/{workers(server)[0]}/environ").read_bytes()
        server.post(TEXT, prompt="hello")
    assert [path.name for path in folder.iterdir()] == ["worker-0"]
