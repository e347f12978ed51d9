"""Skimming: which tokens only the tape gets, how that is reported, and that the server can reuse it."""

import itertools
import json
import os
import re
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
import tiny_model
from failover import reply, workers
from limits import limit
from program import SMALL_STATE, Program, refusal
from serving import CHAT, TEXT, Server, assistant, progress, said, serve, user
from tiny_model import OPEN_REPLY, chat_markup, prose

REACH = limit("a text that the model reads whole")
FACT = "The zebra's umbrella is turquoise."
QUESTION = "Which colour has the zebra's umbrella?"
BOOK = prose(300) + FACT + "\n" + prose(900, seed=1)
RUN = ["run", "-n", 12, *SMALL_STATE]
COUNTS = ["exact_tokens", "folded_tokens", "dropped_tokens", "skimmed_tokens"]


@pytest.fixture(scope="module")
def book(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("texts") / "book.txt"
    path.write_text(BOOK, encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def skimmed(engine: Program, book: Path) -> Any:
    return engine.json(*RUN, "-f", book, QUESTION)


@pytest.fixture
def warm(engine: Program) -> Iterator[Server]:
    with serve(engine.command("serve", *SMALL_STATE)) as running:
        yield running


@pytest.fixture(scope="module")
def cold(engine: Program) -> Iterator[Server]:
    with serve(engine.command("serve", "--pool-memory", 1, *SMALL_STATE)) as running:
        yield running


def counts(result: Any) -> list[int]:
    return [result[key] for key in COUNTS]


def has_fact(result: Any) -> bool:
    return any(FACT in passage["text"] for passage in result["recalled"])


def about_the_book(question: str, source: object = "book.txt") -> list[Any]:
    file = {"type": "text", "text": BOOK + "\n", "source": str(source)}
    return [user([file, {"type": "text", "text": question}])]


def ask(server: Server, messages: list[Any]) -> tuple[Any, int]:
    """The response, and the tokens of its prompt that the model read for it."""
    before = server.metric("read_tokens_total")
    response = server.chat(messages, logprobs=True, top_logprobs=1)
    return response, int(server.metric("read_tokens_total") - before)


def outcome(response: Any) -> object:
    """The log probabilities show any difference in the state."""
    return response["choices"], response["longwave"]["recalled"], counts(response["longwave"])


def test_the_middle_of_a_long_text_is_only_on_the_tape(skimmed: Any) -> None:
    total = skimmed["prompt_tokens"] + 12
    assert REACH / 2 < total - skimmed["skimmed_tokens"] < REACH < total
    assert skimmed["dropped_tokens"] == skimmed["skimmed_tokens"]
    assert sum(counts(skimmed)[:3]) == skimmed["tape_tokens"] == total
    [passage] = [passage for passage in skimmed["recalled"] if FACT in passage["text"]]
    assert passage["first_line"] <= 301 <= passage["last_line"]


def test_a_text_within_reach_is_read_whole(engine: Program, tiny: Path) -> None:
    assert len(tiny_model.encode(tiny, "0" * 10)) == 10
    within, beyond = (engine.json(*RUN, "--raw", stdin="0" * (REACH + more)) for more in (0, 200))
    assert within["skimmed_tokens"] == 0 < beyond["skimmed_tokens"]


def test_the_model_sees_the_opening_and_the_end_but_not_the_middle(engine: Program) -> None:
    """The texts have as many tokens. No question is asked, so nothing is recalled."""

    def state_with_a_change_at(line: int, *options: str) -> list[float]:
        lines = prose(1250).splitlines(keepends=True)
        texts = ("".join([*lines[:line], digit * 40 + "\n", *lines[line:]]) for digit in "01")
        call = ["eval", "ppl", "-f", "-", "--tokens", 16_000, "--last", 64, *SMALL_STATE, *options]
        return [engine.json(*call, stdin=text)["perplexity"] for text in texts]

    differs = [len(set(state_with_a_change_at(line, "--read=skim"))) > 1 for line in (0, 300, 1000)]
    assert differs == [True, False, True]
    assert len(set(state_with_a_change_at(300))) > 1


@pytest.mark.parametrize(
    "options", [[], ["--last", 8, "--tokens", 9000, "--guide", "on"]], ids=["all is scored", "the guide"]
)
def test_a_perplexity_that_cannot_skim(engine: Program, book: Path, options: list[object]) -> None:
    assert "--read skim" in refusal(
        engine("eval", "ppl", "-f", book, "--read=skim", "-q", *options, check=False), 2
    )


@pytest.mark.parametrize("option", ["--read=all", "--guide=on", "--recall=off", "--attention=exact"])
def test_what_reads_everything(engine: Program, option: str) -> None:
    state = [] if "attention" in option else SMALL_STATE
    text = prose(700)
    result = engine.json("run", "-n", 1, *state, option, stdin=text)
    with serve(engine.command("serve", *state, option)) as server:
        response, read = ask(server, [user(text)])
    assert result["prompt_tokens"] > REACH
    assert read == response["usage"]["prompt_tokens"]
    for held in result, response["longwave"]:
        assert held["skimmed_tokens"] == held["dropped_tokens"] == 0


def test_the_report_and_the_progress_tell_of_it(engine: Program, book: Path, skimmed: Any) -> None:
    count = skimmed["skimmed_tokens"]
    report = engine(*RUN, "-f", book, QUESTION).stderr.decode()
    assert f"\nskimmed    {count:,} tokens" in report
    assert f"\nread       {skimmed['prompt_tokens'] - count:,} tokens" in report
    assert re.search(rf"^held .* folded, {count:,} skimmed$", report, re.MULTILINE)


def test_a_pipe_is_skimmed_as_a_file_is(engine: Program, book: Path) -> None:
    """The name of a source is shown with its passages, so the file has that of a pipe."""
    book.with_name("standard input").write_bytes(book.read_bytes())
    from_file = json.loads(engine(*RUN, QUESTION, "-f", "standard input", "--json", cwd=book.parent).stdout)
    piped = engine.json(*RUN, QUESTION, stdin=BOOK)
    assert has_fact(piped)
    for key in ["tokens", "recalled", "prompt_tokens", *COUNTS]:
        assert piped[key] == from_file[key]


@pytest.mark.parametrize("place", ["start", "middle", "end"])
def test_the_question_may_stand_anywhere(engine: Program, place: str) -> None:
    first, second = BOOK.split(FACT)
    parts = [first + FACT + second[:5000], second[5000:]]
    parts.insert(["start", "middle", "end"].index(place), QUESTION)
    assert has_fact(engine.json(*RUN, stdin="\n\n".join(part.strip() for part in parts)))


def test_chat_skims_a_file_and_can_undo_that(engine: Program, book: Path, skimmed: Any) -> None:
    turns = f"/read {book}\nWho sailed?\n/undo 2\n/read {book}\n{QUESTION}\n"
    finished = engine("chat", *RUN[1:], stdin=turns + "/stats\n")
    assert finished.stdout.decode().endswith(skimmed["text"] + "\n")
    assert f"folded, {skimmed['skimmed_tokens']:,} skimmed\n" in finished.stderr.decode()


def test_a_saved_text_is_skimmed_once(engine: Program, book: Path, state: Path, skimmed: Any) -> None:
    engine("run", "-n", 0, *SMALL_STATE, "-f", book, "--state", state)
    result = engine.json(*RUN, "--state", state, "--read-only", QUESTION)
    assert result["prompt_tokens"] < 100
    for key in ["tokens", "recalled", *COUNTS]:
        assert result[key] == skimmed[key]


def test_the_server_skims_as_run_does(warm: Server, book: Path, skimmed: Any) -> None:
    response, read = ask(warm, about_the_book(QUESTION, book))
    assert (said(response), counts(response["longwave"])) == (skimmed["text"], counts(skimmed))
    assert response["longwave"]["recalled"] == skimmed["recalled"]
    assert read == response["usage"]["prompt_tokens"] - skimmed["skimmed_tokens"]


def test_a_completion_is_skimmed_unless_it_is_tokens(engine: Program, warm: Server, tiny: Path) -> None:
    expected = engine.json(*RUN, "--raw", stdin=BOOK)
    assert counts(warm.post(TEXT, prompt=BOOK)["longwave"]) == counts(expected)
    assert expected["skimmed_tokens"] > 0
    assert warm.post(TEXT, prompt=tiny_model.encode(tiny, prose(700)))["longwave"]["skimmed_tokens"] == 0


def test_progress_tells_what_the_model_has_yet_to_read(cold: Server) -> None:
    """Each text has a stretch to be read, and together those take far longer than the test."""
    texts, text = 200, prose(700)

    messages = [message for _ in range(texts) for message in (user(text), assistant("Yes."))]
    connection = cold.send(CHAT, {"messages": [*messages, user(QUESTION)], "max_tokens": 1, "stream": True})
    response = connection.getresponse()
    seen = list(itertools.islice((one for one in progress(response) if one["phase"] == "reading"), 2))
    response.close()
    connection.close()
    cold.wait_for("requests_running", 0)
    assert seen[0]["unread_tokens"] >= seen[1]["unread_tokens"] > 0
    for one in seen:
        read = one["read_tokens"] - one["skimmed_tokens"]
        assert texts * REACH / 2 < read + one["unread_tokens"] < texts * REACH
    assert len({one["read_tokens"] - one["skimmed_tokens"] + one["unread_tokens"] for one in seen}) == 1


@pytest.mark.parametrize("in_parts", [True, False])
def test_another_question_reuses_the_text(warm: Server, cold: Server, in_parts: bool) -> None:
    ask(warm, about_the_book("Who sailed?") if in_parts else [user(f"{BOOK}\nWho sailed?")])
    messages = about_the_book(QUESTION) if in_parts else [user(f"{BOOK}\n{QUESTION}")]
    response, read = ask(warm, messages)
    assert read < (64 if in_parts else 512)
    assert has_fact(response["longwave"])
    assert outcome(response) == outcome(ask(cold, messages)[0])


def test_a_follow_up_reads_the_last_turn_and_the_new_one(warm: Server, cold: Server, tiny: Path) -> None:
    messages = about_the_book("Which lantern has the keeper?")
    for question in [QUESTION, "Who sailed to the harbour?"]:
        last = messages[-1]["content"] if len(messages) > 1 else messages[0]["content"][1]["text"]
        first, _ = ask(warm, messages)
        messages += [assistant(said(first)), user(question)]
        response, read = ask(warm, messages)
        new = f"{last}<|im_end|>\n{chat_markup('assistant', said(first))}{chat_markup('user', question)}"
        assert read <= len(tiny_model.encode(tiny, new + OPEN_REPLY))
        assert response["longwave"]["skimmed_tokens"] == first["longwave"]["skimmed_tokens"] > 0
        assert outcome(response) == outcome(ask(cold, messages)[0])


def test_the_folder_keeps_a_skimmed_text(engine: Program, cold: Server, tmp_path: Path) -> None:
    command = engine.command("serve", "--pool-folder", tmp_path, *SMALL_STATE)
    with serve(command) as first:
        ask(first, about_the_book("Who sailed?"))
    messages = about_the_book(QUESTION)
    with serve(command) as second:
        response, read = ask(second, messages)
    assert read < 128
    assert has_fact(response["longwave"])
    assert outcome(response) == outcome(ask(cold, messages)[0])

    with serve([*command, "--recall-slots", 64]) as other_slots:
        response, read = ask(other_slots, messages)
    assert read < 128
    assert 0 < sum(passage["tokens"] for passage in response["longwave"]["recalled"]) <= 64
    with serve([*command, "--read", "all"]) as reading_all:
        assert ask(reading_all, messages)[0]["longwave"]["skimmed_tokens"] == 0


def test_a_reply_to_a_skimmed_text_outlives_its_worker(engine: Program, cold: Server) -> None:
    body = {
        "messages": about_the_book(QUESTION),
        "max_tokens": 6000,
        "seed": 5,
        "logit_bias": tiny_model.NO_END,
    }
    with serve(engine.command("serve", "--workers", 1, "--standby", 1, *SMALL_STATE)) as server:
        heard = reply(server, CHAT, body, 20, lambda: os.kill(workers(server)[0], signal.SIGKILL))
        assert server.metric("failovers_total") == 1
    assert heard == reply(cold, CHAT, body)
