"""A step that hangs is noticed, and one that is slow is left alone."""

import contextlib
import signal
import time
from pathlib import Path

import pytest
import tiny_model
from benchlib.processes import is_alive
from failover import reply, workers
from limits import limit
from program import SMALL_STATE, Program
from serving import PATIENCE, TEXT, Server, receive, serve, wait_until

pytestmark = pytest.mark.unsanitized("they have a memcpy() of their own")

ASK = {"prompt": [5], "max_tokens": 1, "temperature": 0}
STALL_SECONDS = limit("time for one operation of a step") / 10  # with a tenth of the default --peer-timeout


def held_up(engine: Program, folder: Path, *options: object) -> contextlib.AbstractContextManager[Server]:
    """tests/support/slow_attention.c says what the files in the folder do."""
    shim = engine.path.parent / "tests" / "support" / "libslow_attention.so"
    command = engine.command("serve", "--peer-timeout", 1, "--grace", 0, *SMALL_STATE, *options)
    return serve(command, env={"LD_PRELOAD": str(shim), "HOLD_UP": str(folder)})


def health(server: Server) -> tuple[int, str]:
    answer = server.ask("/health")
    return answer.status, answer.json()["status"]


def test_a_server_tells_of_a_hang_and_of_its_end(engine: Program, tmp_path: Path) -> None:
    with held_up(engine, tmp_path) as server:
        (tmp_path / "hang").touch()
        connection = server.send(TEXT, ASK)
        wait_until(lambda: health(server) == (503, "stalled"), "the watchdog")
        refused = server.ask(TEXT, ASK)
        assert (refused.status, refused.json()["error"]["code"]) == (503, "stalled")
        (tmp_path / "held").unlink()
        assert receive(connection).status == 200
        wait_until(lambda: health(server) == (200, "ok"), "the recovery")
        assert server.log().count(f"has got no further for {STALL_SECONDS:g} s") == 1


def test_a_server_whose_step_spins_can_be_stopped(engine: Program, tmp_path: Path) -> None:
    with held_up(engine, tmp_path) as server:
        (tmp_path / "spin").touch()
        with contextlib.closing(server.send(TEXT, ASK)):
            wait_until((tmp_path / "held").exists, "the step")
            server.process.terminate()
            assert (server.process.wait(PATIENCE), "a step hangs" in server.log()) == (1, True)


def test_a_worker_that_hangs_is_replaced(engine: Program, tmp_path: Path) -> None:
    body = {"prompt": "a", "max_tokens": 8000, "temperature": 1, "seed": 5, "logit_bias": tiny_model.NO_END}
    with held_up(engine, tmp_path, "--workers", 1, "--standby", 1) as server:
        wanted, victim = reply(server, TEXT, body), workers(server)[0]
        assert reply(server, TEXT, body, at=50, mishap=(tmp_path / "hang").touch) == wanted
        assert server.ask("/health").json()["retired"] == {"crash": 0, "heartbeat": 0, "fault": 0, "stall": 1}
        wait_until(lambda: not is_alive(victim), "its end")


def test_a_step_that_is_slow_in_every_layer_is_no_hang(engine: Program, tmp_path: Path) -> None:
    with held_up(engine, tmp_path) as server:
        (tmp_path / "slow").touch()
        began = time.monotonic()
        server.post(TEXT, **ASK | {"max_tokens": 0})
        assert (server.metric("steps_total"), time.monotonic() - began > STALL_SECONDS) == (1, True)
        assert "no further" not in server.log()
        (tmp_path / "slow").unlink()


def test_time_in_which_the_process_is_stopped_is_no_hang(engine: Program, tmp_path: Path) -> None:
    with held_up(engine, tmp_path) as server:
        (tmp_path / "hang").touch()
        connection = server.send(TEXT, ASK)
        wait_until((tmp_path / "held").exists, "the step")
        time.sleep(0.5)  # for the watchdog to see that it is under way
        server.process.send_signal(signal.SIGSTOP)
        time.sleep(STALL_SECONDS + 0.5)
        server.process.send_signal(signal.SIGCONT)
        time.sleep(0.5)
        (tmp_path / "held").unlink()
        assert (receive(connection).status, "no further" in server.log()) == (200, False)
