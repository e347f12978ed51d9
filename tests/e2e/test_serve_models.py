"""serve --add-model: a request's `model` picks, within a limit of memory."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tiny_model
from program import Program, refusal
from serving import CHAT, ENDLESS_REPLY, TEXT, Server, receive, said, serve, user, wait_until
from tiny_model import prose

WORDS = ["Aye!", "Nay!"]


@pytest.fixture(scope="module")
def parrots(tmp_path_factory: pytest.TempPathFactory) -> list[Path]:
    folders = [tiny_model.write_model(tmp_path_factory.mktemp("parrot")) for _ in WORDS]
    for folder, word in zip(folders, WORDS, strict=True):
        tiny_model.make_parrot(folder, word)
    return folders


def command(engine: Program, parrots: list[Path], *options: object) -> list[str]:
    return engine.command("serve", "--add-model", parrots[0], "--add-model", parrots[1], *options)


def word_of(server: Server, model: object) -> str:
    return said(server.chat([user("Well?")], model=str(model), max_tokens=1))


@pytest.mark.parametrize("options", [[], ["--workers", 1, "--standby", 0]], ids=["alone", "governed"])
def test_a_name_picks_its_model(
    engine: Program, tiny: Path, parrots: list[Path], options: list[object]
) -> None:
    names = [str(folder) for folder in (tiny, *parrots)]
    with serve(command(engine, parrots, *options)) as server:
        assert [card["id"] for card in server.ask("/v1/models").json()["data"]] == names
        assert [card["name"] for card in server.ask("/api/tags").json()["models"]] == names
        assert "loading" not in server.log()
        assert [word_of(server, name) for name in [*parrots, f"{parrots[0]}:latest"]] == [*WORDS, WORDS[0]]
        assert server.chat([user("Well?")])["model"] == names[0]
        assert server.chat([user("Well?")], model=names[2])["model"] == names[2]
        missing = server.ask(CHAT, {"messages": [user("Well?")], "model": "other"})
        assert (missing.status, missing.json()["error"]["code"]) == (404, "model_not_found")
        assert "unloading" not in server.log()


def test_models_take_turns_in_little_memory(
    engine: Program, tiny: Path, parrots: list[Path], tmp_path: Path
) -> None:
    with serve(command(engine, parrots, "--model-memory", 1, "--pool-folder", tmp_path)) as server:
        chat = [user(prose(40))]
        first = server.chat(chat, model=str(tiny))
        with ThreadPoolExecutor(6) as threads:
            assert list(threads.map(lambda name: word_of(server, name), parrots * 12)) == WORDS * 12
        again = server.chat(chat, model=str(tiny))
        assert (said(again), again["longwave"]["reused_tokens"] > 500) == (said(first), True)
        assert server.log().count("unloading") == server.log().count("loading") / 2 >= 3


def test_a_model_stays_until_its_replies_have_ended(engine: Program, parrots: list[Path]) -> None:
    with serve(command(engine, parrots, "--model-memory", 1)) as server:
        running = server.send(TEXT, ENDLESS_REPLY)
        server.wait_for("requests_running", 1)
        waiting = server.send(CHAT, {"messages": [user("Well?")], "model": str(parrots[1]), "max_tokens": 1})
        generated = server.metric("generated_tokens_total")
        wait_until(lambda: server.metric("generated_tokens_total") > generated + 1000, "more of the reply")
        assert "unloading" not in server.log()
        running.close()
        assert said(receive(waiting).json()) == WORDS[1]


def test_a_model_that_is_gone_fails_only_its_own_requests(
    engine: Program, tiny: Path, tiny_copy: Path
) -> None:
    with serve(engine.command("serve", "--add-model", tiny_copy, "--model-memory", 1)) as server:
        shutil.rmtree(tiny_copy)
        failed = server.ask(CHAT, {"messages": [user("Well?")], "model": str(tiny_copy)})
        assert (failed.status, str(tiny_copy) in failed.json()["error"]["message"]) == (500, True)
        assert word_of(server, tiny)


def test_a_bad_model_is_heard_of_at_the_start(engine: Program, tiny_copy: Path) -> None:
    (tiny_copy / "config.json").write_text("{")
    assert "config.json" in refusal(
        engine("serve", "-q", "--port", 0, "--add-model", tiny_copy, check=False), 1
    )
