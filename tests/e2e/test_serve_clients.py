"""Several clients at once, clients that leave, and the server's end."""

import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import crowd
import numpy as np
import pytest
import tiny_model
from limits import limit
from program import SMALL_STATE, Program
from safetensors.numpy import load_file, save_file
from sanitizers import is_sanitized
from serving import CHAT, ENDLESS_REPLY, PATIENCE, TEXT, progress, receive, serve, user, wait_until
from tiny_model import prose

# It does not end before a test has finished with it.
ENDLESS_PROMPT = {"prompt": prose(1000) * 100}
LONG_PROMPT = {"prompt": prose(500), "max_tokens": 1}  # too long for the express slot


def test_a_reply_is_the_same_alone_and_in_a_batch(engine: Program) -> None:
    requests = [
        {"messages": [user(prose(3 + 9 * i, i))], "max_tokens": 60, "temperature": i % 2, "seed": i}
        | {"logprobs": True, "presence_penalty": i / 8}
        for i in range(8)
    ]
    with serve(engine.command("serve", "--pool-memory", 1, "--parallel", 9, *SMALL_STATE)) as server:
        alone = [server.chat(**request)["choices"] for request in requests]
        companion = server.send(TEXT, ENDLESS_REPLY)
        server.wait_for("requests_running", 1)
        connections = [server.send(CHAT, request) for request in requests]
        assert [receive(connection).json()["choices"] for connection in connections] == alone
        companion.close()


def test_replies_share_their_steps(engine: Program) -> None:
    with serve(engine.command("serve", *SMALL_STATE)) as server:
        connections = [server.send(TEXT, ENDLESS_REPLY | {"prompt": f"{i}"}) for i in range(8)]
        wait_until(
            lambda: server.metric("generated_tokens_total") > 6 * server.metric("steps_total") > 0, "batches"
        )
        for connection in connections:
            connection.close()
        server.wait_for('requests_total{status="499"}', 8)


def test_a_long_prompt_tells_of_progress_and_stalls_nobody(engine: Program) -> None:
    with serve(engine.command("serve", "--read", "all", *SMALL_STATE)) as server:
        connection = server.send(TEXT, ENDLESS_PROMPT | {"stream": True})
        response = connection.getresponse()
        assert response.headers["Content-Type"].startswith("text/event-stream")
        seen = []
        for counts in progress(response):
            if counts["folded_tokens"] > 0 and counts not in seen:
                seen.append(counts)
            if len(seen) == 2:
                break
        assert seen[0]["read_tokens"] < seen[1]["read_tokens"] < seen[1]["prompt_tokens"]
        assert seen[1]["read_tokens"] == seen[1]["exact_tokens"] + seen[1]["folded_tokens"]

        assert server.chat([user("Meanwhile")])["usage"]["completion_tokens"] == 12
        assert server.metric("requests_running") == 1
        response.close()
        connection.close()
        server.wait_for("requests_running", 0)


@pytest.mark.parametrize("read", ["all", "skim"])
def test_requests_about_one_text_read_it_once(engine: Program, read: str) -> None:
    text = prose(1000)
    command = engine.command("serve", "--read", read, *SMALL_STATE)
    with serve(command) as server, ThreadPoolExecutor(4) as threads:
        responses = list(threads.map(lambda i: server.chat([user(f"{text}\nQuestion {i}?")]), range(4)))
        once = responses[0]["usage"]["prompt_tokens"] - responses[0]["longwave"]["skimmed_tokens"]
        assert server.metric("read_tokens_total") < once + 3 * 512


def test_a_full_queue_is_refused_and_leavers_make_room(engine: Program) -> None:
    with serve(engine.command("serve", "--parallel", 1, "--queue", 2)) as server:
        running = server.send(TEXT, ENDLESS_REPLY)
        server.wait_for("requests_running", 1)
        leaving, staying = (server.send(TEXT, LONG_PROMPT) for _ in range(2))
        server.wait_for("requests_waiting", 2)

        refused = server.ask(TEXT, LONG_PROMPT | {"stream": True})
        assert (refused.status, refused.json()["error"]["code"]) == (429, "queue_full")
        assert int(refused.headers["Retry-After"]) > 0
        assert server.ask("/health").status == 200

        leaving.close()
        server.wait_for("requests_waiting", 1)
        running.close()
        assert receive(staying).status == 200


def test_a_client_that_waits_for_each_answer_is_never_refused(engine: Program) -> None:
    with serve(engine.command("serve", "--parallel", 1, "--queue", 0)) as server:
        for i in range(20):
            assert server.chat([user(f"{i}")], max_tokens=200 if i % 5 == 0 else 1)["choices"]


def test_a_client_that_falls_far_behind_is_told(engine: Program) -> None:
    with serve(engine.command("serve", *SMALL_STATE)) as server:
        connection = server.send(TEXT, ENDLESS_REPLY | {"stream": True, "logprobs": 20})
        server.wait_for('requests_total{status="408"}', 1)
        answer = receive(connection)
        assert answer.events()[-1]["error"]["code"] == "client_too_slow"
        assert 1 <= len(answer.body) / limit("events that a client has not read") < 2  # sockets hold the rest


def test_a_prompt_may_have_millions_of_tokens(engine: Program) -> None:
    with serve(engine.command("serve", *SMALL_STATE)) as server:
        assert server.chat([user(prose(1000) * 300)])["usage"]["prompt_tokens"] > 3_000_000


def test_sigterm_lets_replies_finish(engine: Program) -> None:
    with serve(engine.command("serve", "--parallel", 1, "--grace", PATIENCE)) as server:
        first = server.send(TEXT, ENDLESS_REPLY)
        server.wait_for("requests_running", 1)
        queued = server.send(TEXT, LONG_PROMPT)
        server.wait_for("requests_waiting", 1)
        server.process.terminate()
        assert receive(queued).status == server.ask("/health").status == 503
        assert server.ask(TEXT, {"prompt": "c"}).status == 503

        generated = server.metric("generated_tokens_total")
        wait_until(lambda: server.metric("generated_tokens_total") > generated, "more of the reply")
        first.close()
        assert server.process.wait(PATIENCE) == 0

    with serve(engine.command("serve", "--grace", PATIENCE)) as server:
        running = server.send(TEXT, ENDLESS_REPLY | {"max_tokens": 5000})
        wait_until(lambda: server.metric("generated_tokens_total") > 0, "the reply")
        server.stop()
        assert receive(running).json()["usage"]["completion_tokens"] == 5000


def test_a_second_signal_breaks_off_with_an_error_event(engine: Program) -> None:
    with serve(engine.command("serve", "--grace", PATIENCE)) as server, ThreadPoolExecutor(1) as threads:
        answer = threads.submit(receive, server.send(TEXT, ENDLESS_REPLY | {"stream": True}))
        wait_until(lambda: server.metric("generated_tokens_total") > 0, "the reply")
        server.process.send_signal(signal.SIGINT)
        wait_until(lambda: "stopping" in server.log(), "the note")
        server.process.send_signal(signal.SIGINT)
        assert answer.result().events()[-1]["error"]["code"] == "shutting_down"
        assert server.process.wait(PATIENCE) == 0


def test_a_numeric_failure_stays_with_its_request(longwave: Program, tiny_copy: Path) -> None:
    tensors = load_file(tiny_copy / "model.safetensors")
    tensors["model.embed_tokens.weight"][tiny_model.BOS] = 1e30  # its squares overflow
    save_file({name: np.copy(value) for name, value in tensors.items()}, tiny_copy / "model.safetensors")
    with serve(longwave.command("serve", "-m", tiny_copy, "--weights", "f32", "-t", 1)) as server:
        companion = server.send(TEXT, ENDLESS_REPLY)
        wait_until(lambda: server.metric("generated_tokens_total") > 0, "the reply")
        failed = server.ask(TEXT, {"prompt": [5, tiny_model.BOS]})
        assert failed.status == 500
        assert "layer 0" in failed.json()["error"]["message"]
        generated = server.metric("generated_tokens_total")
        wait_until(lambda: server.metric("generated_tokens_total") > generated + 100, "more of the reply")
        companion.close()


def test_a_thousand_mixed_requests(engine: Program, tmp_path: Path) -> None:
    limits = ["--pool-memory", "8M", "--pool-folder", tmp_path, "--pool-disk", "4M", "--queue", 0]
    with serve(engine.command("serve", "--parallel", 4, *limits, *SMALL_STATE)) as server:
        tally = crowd.visit(server, requests=1000, clients=8, lines=30)
        assert min(tally.outcomes[kind] for kind in ("answered", "left", "refused", "malformed")) > 20
        assert tally.most_pool_bytes <= 8 << 20
        if not is_sanitized(engine.path):  # or their own memory swamps the measurement
            assert tally.most_resident - tally.first_resident < 8_000_000 + 8 * tally.state_bytes + 8_000_000
        server.wait_for("requests_running", 0)
        assert server.metric("requests_waiting") == 0
        assert "warning" not in server.log()
