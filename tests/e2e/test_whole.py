"""--whole and its kin, as each front wires them up. What the pass finds is tested in tests/chat."""

import json
import os
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from program import PATIENCE, SMALL_STATE, Program, await_prompt, read_until, refusal
from serving import CHAT, TEXT, Server, assistant, progress, said, serve, user
from tiny_model import prose

QUESTION = "List every lantern."
RUN = ["run", "-n", 12, *SMALL_STATE]
CHATTING = ["chat", "-n", 12, *SMALL_STATE]
NO_TAPE = [["--recall=off"], ["--attention=exact"]]


@pytest.fixture(scope="module")
def expected(engine: Program, story: Path) -> Any:
    return engine.json(*RUN, "-f", story, "--whole", QUESTION)


@pytest.fixture(scope="module")
def server(engine: Program) -> Iterator[Server]:
    with serve(engine.command("serve", *SMALL_STATE)) as running:
        yield running


def about(story: Path, question: str = QUESTION) -> list[Any]:
    file = {"type": "text", "text": story.read_text(encoding="utf-8") + "\n", "source": str(story)}
    return [user([file, {"type": "text", "text": question}])]


def passes(trace: Path) -> int:
    return [line.split()[1] for line in trace.read_text().splitlines()].count("whole")


def test_run_answers_from_notes(engine: Program, story: Path, expected: Any) -> None:
    assert (expected["lookup"], expected["recalled"], expected["needs_whole"]) == ("whole", [], False)
    plain = engine.json(*RUN, "-f", story, QUESTION)
    assert expected["tokens"] != plain["tokens"]
    assert all(expected[key] == plain[key] for key in ("prompt_tokens", "tape_tokens", "state_bytes"))
    assert b"recalled   notes on all of the text\n" in engine(*RUN, "-f", story, "--whole", QUESTION).stderr


def test_a_saved_text_and_each_file_are_passed_over(
    engine: Program, story: Path, state: Path, expected: Any
) -> None:
    engine("run", "-n", 0, *SMALL_STATE, "-f", story, "--state", state)
    saved = engine.json(*RUN, "--state", state, "--read-only", "--whole", QUESTION)
    each = engine.json(*RUN, "--each", "-f", story, "--whole", QUESTION)
    assert saved["tokens"] == each["tokens"] == expected["tokens"]


@pytest.mark.parametrize(("option", "line"), [(["--whole"], QUESTION), ([], f"/whole {QUESTION}")])
def test_chat_answers_as_run_does(
    engine: Program, story: Path, expected: Any, option: list[str], line: str
) -> None:
    assert engine(*CHATTING, "-f", story, *option, stdin=line).stdout.decode() == expected["text"] + "\n"


@pytest.mark.parametrize("snapshots", [0, 3])
def test_going_back_keeps_the_notes_and_does_not_pass_again(
    engine: Program, story: Path, tmp_path: Path, snapshots: int
) -> None:
    def saved_after(*lines: str) -> bytes:
        copy, trace = tmp_path / "copy", tmp_path / "trace"
        trace.unlink(missing_ok=True)
        call = [*CHATTING, "-f", story, "--seed", 1, "--snapshots", snapshots]
        engine(*call, stdin="\n".join([*lines, f"/save {copy}"]), env={"LONGWAVE_TRACE": trace})
        assert passes(trace) == sum(line.startswith("/whole") for line in lines)
        return copy.read_bytes()

    whole = f"/whole {QUESTION}"
    assert saved_after(whole, "Who sailed?", "/undo", "/retry") == saved_after(whole, "/retry")
    assert saved_after(whole, "/undo", "Who sailed?") == saved_after("Who sailed?")


def test_the_notes_are_gone_in_the_next_turn(engine: Program, story: Path, tmp_path: Path) -> None:
    """The replies have no tokens, so the two chats differ in nothing but what was shown."""
    for name, first in [("notes", f"/whole {QUESTION}"), ("passages", QUESTION)]:
        engine("chat", "-n", 0, *SMALL_STATE, "-f", story, "--state", tmp_path / name, stdin=first)
    one, other = (
        engine.json("run", "-n", 40, "--state", tmp_path / name, "Who sailed?")
        for name in ("notes", "passages")
    )
    assert one["tokens"] == other["tokens"]


def test_ctrl_c_ends_a_pass_and_forgets_its_question(engine: Program, endless_book: Path) -> None:
    with engine.on_terminal(*CHATTING, "-f", endless_book) as (process, terminal):
        await_prompt(terminal)
        os.write(terminal, f"/whole {QUESTION}\r".encode())
        read_until(terminal, b"reading all [")
        process.send_signal(signal.SIGINT)
        read_until(terminal, b"forgotten")
        await_prompt(terminal)
        os.write(terminal, b"Who sailed?\r")
        read_until(terminal, b"allows more")
        await_prompt(terminal)
        os.write(terminal, b"/quit\r")
        assert process.wait(PATIENCE) == 0


@pytest.mark.parametrize(
    ("command", "options", "cause"),
    [
        *((command, options, "tape") for command in ("run Who?", "chat") for options in NO_TAPE),
        ("run Who?", ["--raw"], "raw text"),
    ],
)
def test_the_program_refuses_it_before_reading(
    engine: Program, endless_book: Path, command: str, options: list[str], cause: str
) -> None:
    finished = engine(*command.split(), "-q", "-f", endless_book, "--whole", *options, check=False)
    assert all(words in refusal(finished, 2) for words in ("--whole", cause))


@pytest.mark.parametrize(
    ("line", "options", "cause"), [("/whole", [], "needs a question"), ("/whole Who?", NO_TAPE[0], "tape")]
)
def test_chat_refuses_the_command(engine: Program, line: str, options: list[str], cause: str) -> None:
    finished = engine("chat", "-q", *options, stdin=line, check=False)
    assert (finished.returncode != 0, finished.stdout) == (True, b"")
    assert cause in finished.stderr.decode()


def test_a_tape_that_has_failed_is_an_error(engine: Program, story: Path, tmp_path: Path) -> None:
    finished = engine(*RUN, "-f", story, "--whole", QUESTION, "--tape-folder", tmp_path / "none", check=False)
    assert (finished.returncode, finished.stdout) == (1, b"")
    assert str(tmp_path / "none") in finished.stderr.decode().splitlines()[-1]


def test_the_server_answers_as_run_does(engine: Program, story: Path, expected: Any, tmp_path: Path) -> None:
    trace = tmp_path / "trace"
    with serve(engine.command("serve", *SMALL_STATE), env={"LONGWAVE_TRACE": str(trace)}) as server:
        plain = server.chat(about(story), logprobs=True)
        first, retry = (server.chat(about(story), whole=True, logprobs=True) for _ in range(2))
        assert passes(trace) == 1
        assert server.chat(about(story), whole=False, logprobs=True)["choices"] == plain["choices"]

        follow_up = [*about(story), assistant(said(first)), user("Who sailed?")]
        warm = server.chat(follow_up, logprobs=True)
    with serve(engine.command("serve", *SMALL_STATE)) as server:
        assert server.chat(follow_up, logprobs=True)["choices"] == warm["choices"]

    assert said(first) == expected["text"]
    assert first["choices"] == retry["choices"] != plain["choices"]
    assert first["usage"]["prompt_tokens"] == plain["usage"]["prompt_tokens"]
    assert first["longwave"]["recalled_tokens"] > 0
    assert first["longwave"]["reused_tokens"] > 1000
    for response in first, retry:
        assert (response["longwave"]["lookup"], response["longwave"]["recalled"]) == ("whole", [])


def test_a_governor_passes_it_on(engine: Program, story: Path, expected: Any) -> None:
    with serve(engine.command("serve", "--workers", 1, "--standby", 0, *SMALL_STATE)) as server:
        response = server.chat(about(story), whole=True)
    assert (said(response), response["longwave"]["lookup"]) == (expected["text"], "whole")


def test_a_pass_shows_its_progress_and_ends_when_its_client_leaves(server: Server) -> None:
    """The text is far longer than can be passed over meanwhile."""
    body = {"messages": [user(f"{prose(1000) * 200}\n{QUESTION}")], "whole": True, "stream": True}
    connection = server.send(CHAT, body)
    response = connection.getresponse()
    passing = (one for one in progress(response) if one["phase"] == "reading_all")
    first = next(passing)
    later = next(one for one in passing if one["read_tokens"] != first["read_tokens"])
    assert first["read_tokens"] < later["read_tokens"] < later["prompt_tokens"]
    assert said(server.chat([user("Others are answered meanwhile.")]))

    response.close()
    connection.close()
    server.wait_for('requests_total{status="499"}', 1)
    server.wait_for("requests_running", 0)


@pytest.mark.parametrize("options", NO_TAPE)
def test_a_server_with_no_tape_refuses_it(engine: Program, options: list[str]) -> None:
    with serve(engine.command("serve", *options)) as server:
        answer = server.ask(CHAT, {"messages": [user(QUESTION)], "whole": True})
    assert answer.status == 400
    assert all(word in answer.json()["error"]["message"] for word in ("whole", "tape"))


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (CHAT, {"messages": [user(QUESTION)], "whole": "yes"}),
        (CHAT, {"messages": [assistant("Nobody has asked.")], "whole": True}),
        (TEXT, {"prompt": QUESTION, "whole": True}),
    ],
)
def test_the_server_refuses_it(server: Server, path: str, body: dict[str, object]) -> None:
    answer = server.ask(path, body | {"max_tokens": 1})
    assert answer.status == 400
    assert "whole" in answer.json()["error"]["message"]


def test_a_real_model_says_when_a_question_needs_it(longwave: Program, smollm: Path) -> None:
    call = ["run", "-m", smollm, "-n", 1, "--window", 64, "--cells", 64, "--json", "Summarize this."]
    finished = longwave(*call, stdin=prose(25))
    assert json.loads(finished.stdout)["needs_whole"]
    assert b"--whole reads it all" in finished.stderr
