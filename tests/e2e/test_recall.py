"""Recall and the pinned system prompt, in run and chat. What is recalled does not depend on the weights."""

import json
import os
import re
import resource
import signal
import stat
import subprocess
from pathlib import Path
from typing import Any

import pytest
import tiny_model
from limits import table
from program import PATIENCE, SMALL_STATE, Program, outcome, read_until, refusal
from tiny_model import chat_markup, prose

FACT = "The zebra's umbrella is turquoise."
QUESTION = "Which colour has the zebra's umbrella?"
RUN = ["run", "-n", 3, *SMALL_STATE]
CHAT = ["chat", "-n", 3, *SMALL_STATE]


def write(path: Path, text: str) -> Path:
    path.write_text(text, encoding="utf-8")
    return path


def sources_of_fact(result: dict[str, Any]) -> list[str]:
    return [passage["source"] for passage in result["recalled"] if FACT in passage["text"]]


@pytest.fixture
def book(tmp_path: Path) -> Path:
    return write(tmp_path / "book.txt", prose(40) + FACT + "\n" + prose(150, seed=1))


@pytest.fixture(scope="module")
def long_book(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Its tape takes a few hundred kilobytes. The fact is near the start, and a like one near the end."""
    later = "Since then the zebra's umbrella has been dyed crimson, twice over.\n"
    text = prose(40) + FACT + "\n" + prose(5000, seed=1) + later + prose(100, seed=2)
    return write(tmp_path_factory.mktemp("texts") / "long.txt", text)


def test_a_far_passage_is_recalled_and_listed(engine: Program, book: Path) -> None:
    finished = engine(*RUN, "-f", book, QUESTION, "--json")
    result = json.loads(finished.stdout)
    [passage] = [passage for passage in result["recalled"] if FACT in passage["text"]]
    assert passage["first_line"] <= 41 <= passage["last_line"]
    assert (
        f"recalled   {book}, lines {passage['first_line']}-{passage['last_line']}\n"
        in finished.stderr.decode()
    )
    assert (result["recall"], result["tape_tokens"]) == ("on", result["prompt_tokens"] + 3)
    assert sum(passage["tokens"] for passage in result["recalled"]) <= result["recall_slots"]


def test_recall_changes_the_reply_and_can_be_turned_off(engine: Program, book: Path) -> None:
    call = ["run", "-n", 12, *SMALL_STATE, "-f", book, QUESTION]
    on, off = engine.json(*call), engine.json(*call, "--recall", "off")
    assert (off["recall"], off["recalled"], off["recall_slots"], off["tape_tokens"]) == ("off", [], 0, 0)
    assert on["prompt_tokens"] == off["prompt_tokens"]
    assert on["tokens"] != off["tokens"]
    assert on["state_bytes"] > off["state_bytes"]


def test_nothing_is_recalled_while_all_is_held(engine: Program) -> None:
    call = ["-f", "-", QUESTION]
    assert engine.json("run", "-n", 1, *call, stdin=FACT)["recalled"] == []
    assert outcome(engine, *call, stdin=FACT) == outcome(engine, *call, "--recall=off", stdin=FACT)


@pytest.mark.parametrize("start", ["", "\n", "\n\n\n", "\n    ", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("place", [0, 20, 40])
def test_lines_are_those_of_the_file(
    longwave: Program, blank_lover: Path, tmp_path: Path, start: str, newline: str, place: int
) -> None:
    lines = prose(40).splitlines()
    lines.insert(place, FACT)
    text = start + "\n".join(lines)
    target = tmp_path / "target.txt"
    target.write_bytes(text.replace("\n", newline).encode())
    before = [write(tmp_path / "a.txt", prose(7, seed=1) + "\n\n"), write(tmp_path / "empty.txt", "")]
    after = write(tmp_path / "z.txt", prose(100, seed=2))

    for files in ([*before, target, after], [target, after]):
        options = [word for file in files for word in ("-f", file)]
        result = longwave.json(*RUN, "-m", blank_lover, "-t", 1, *options, QUESTION)
        assert sources_of_fact(result) == [str(target)]
        [passage] = [passage for passage in result["recalled"] if FACT in passage["text"]]
        above = passage["text"].strip("\n").split(FACT)[0].count("\n")
        assert passage["first_line"] + above == text.split(FACT)[0].count("\n") + 1
        own_lines = text.split("\n")[passage["first_line"] - 1 : passage["last_line"]]
        assert passage["text"].strip("\n") in "\n".join(own_lines)
        assert passage["text"].strip("\n").count("\n") == len(own_lines) - 1


@pytest.fixture(scope="module")
def blank_lover(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """As in real models, one token can hold the newline before a file and the file's first blank lines."""
    folder = tmp_path_factory.mktemp("blank_lover")
    tiny_model.write_model(folder)
    tiny_model.write_tokenizer(folder, False, extra_text="x\n\n\n\n\nx\n\n\nx\n\n\n    x" * 500)
    assert len(tiny_model.encode(folder, "\n" * 4)) == 1
    return folder


def test_marks_do_not_change_the_tokens(longwave: Program, blank_lover: Path, tmp_path: Path) -> None:
    first, second = write(tmp_path / "a", "\n\nOne.\n"), write(tmp_path / "b", "\n\n\nTwo.")
    text = f"File: {first}\n\n\n\nOne.\n\nFile: {second}\n\n\n\n\nTwo.\n\n\nWhich?"
    expected = outcome(longwave, "-m", blank_lover, text)
    assert outcome(longwave, "-m", blank_lover, "-f", first, "-f", second, "\nWhich?") == expected


@pytest.mark.parametrize("options", [[], ["--raw"]])
@pytest.mark.parametrize("gap", ["\n", ""])
def test_without_a_prompt_the_end_is_the_question(
    engine: Program, book: Path, options: list[str], gap: str
) -> None:
    text = book.read_text(encoding="utf-8") + gap + QUESTION + "\n"
    assert sources_of_fact(engine.json(*RUN, *options, stdin=text)) == ["standard input"]


def test_raw_text_goes_on_from_what_was_recalled(engine: Program, book: Path) -> None:
    """Even the first token of the reply must come after the look-up."""

    def first_tokens(recall: str) -> list[int]:
        texts = (
            book.read_text(encoding="utf-8") + f"{QUESTION} {word}" for word in tiny_model.WORDS.split()[:12]
        )
        return [engine.json(*RUN, "--raw", "--recall", recall, stdin=text)["tokens"][0] for text in texts]

    assert first_tokens("on") != first_tokens("off")


def test_a_name_cannot_steer_the_terminal(engine: Program, book: Path) -> None:
    name = "a\x1b[2J\u009b2J\nb"
    finished = engine(*RUN, "-f", book.rename(book.with_name(name)), QUESTION, "--json")
    assert "a [2J  2J b, lines" in finished.stderr.decode()
    assert sources_of_fact(json.loads(finished.stdout)) == [str(book.with_name(name))]


@pytest.mark.parametrize(("name", "shown"), [(os.fsdecode(b"caf\xe9"), "caf\ufffd"), ("turn 1", "./turn 1")])
def test_odd_names(engine: Program, book: Path, name: str, shown: str) -> None:
    book.rename(book.with_name(name))
    finished = engine(*RUN, "-f", name, QUESTION, "--json", cwd=book.parent)
    assert sources_of_fact(json.loads(finished.stdout)) == [shown]


def test_chat_recalls_a_turn(engine: Program) -> None:
    turns = prose(2) + FACT + "\n" + prose(40, seed=1) + QUESTION + "\n/recalled\n"
    shown = engine(*CHAT, "-q", stdin=turns).stderr.decode()
    assert f"recalled   turn 3 (user)\n  | {FACT}\n" in shown

    again = engine(*CHAT, "-q", stdin=prose(5) + "/reset\n" + turns).stderr.decode()
    assert again == shown


def test_chat_recalls_a_reply(engine: Program) -> None:
    call = ["chat", "-n", 40, *SMALL_STATE, "-q"]
    reply = engine(*call, stdin="hello\n").stdout.decode()
    question = " ".join(re.findall(r"[a-zA-Z]{6,}", reply))
    turns = "hello\n" + "0 " * 600 + f"\n{question}\n/recalled\n"
    assert b"recalled   turn 1 (assistant)\n" in engine(*call, stdin=turns).stderr


def test_a_long_message_asks_at_its_end(engine: Program, book: Path) -> None:
    message = book.read_text(encoding="utf-8").replace("\n", " ") + QUESTION
    shown = engine(*CHAT, "-q", stdin=f"{message}\n/recalled\n").stderr.decode()
    assert "recalled   turn 1 (user)\n" in shown
    assert FACT in shown


def test_chat_says_when_there_is_nothing_to_show(engine: Program) -> None:
    assert b"nothing was recalled" in engine(*CHAT, stdin="hello\n/recalled\n").stderr
    assert b"recall is off" in engine(*CHAT, "--recall=off", stdin="/recalled\n").stderr


def test_the_slots_can_be_set(engine: Program, book: Path) -> None:
    result = engine.json(*RUN, "-f", book, QUESTION, "--recall-slots", 64)
    assert result["recall_slots"] == 64
    assert 0 < sum(passage["tokens"] for passage in result["recalled"]) <= 64


def test_the_slots_can_be_changed_on_a_saved_state(engine: Program, book: Path, state: Path) -> None:
    engine("run", "-n", 0, *SMALL_STATE, "-f", book, "--recall-slots", 64, "--state", state)
    changed = engine.json(*RUN, "--state", state, "--read-only", "--recall-slots", 100, QUESTION)
    fresh = engine.json(*RUN, "-f", book, "--recall-slots", 100, QUESTION)
    assert (changed["tokens"], changed["recalled"]) == (fresh["tokens"], fresh["recalled"])

    for option, slots in [([], 64), (["--recall-slots", 300], 300), ([], 300)]:
        assert engine.json("run", "-n", 1, "--state", state, "And?", *option)["recall_slots"] == slots


def test_an_empty_look_up_is_reported_and_lists_no_sources(engine: Program, book: Path) -> None:
    """Raw text asks nothing, so the model has no say in what is looked for."""
    text = book.read_text(encoding="utf-8") + "\n" + "0 " * 300 + "\n\nXylophones, quizzically jumbled"
    finished = engine(*RUN, "--raw", "--json", stdin=text)
    result = json.loads(finished.stdout)
    assert (result["lookup"], result["recalled"], result["needs_whole"]) == ("empty", [], False)
    assert re.findall(rb"^recalled .*", finished.stderr, re.MULTILINE) == [
        b"recalled   nothing: no passage matches"
    ]
    assert result["tokens"] == engine.json(*RUN, "--raw", "--recall=off", stdin=text)["tokens"]
    assert engine.json(*RUN, "Hello")["lookup"] == "none"
    assert engine.json(*RUN, "-f", book, QUESTION)["lookup"] == "found"


def test_a_passage_comes_with_its_heading(engine: Program, tmp_path: Path) -> None:
    text = f"# Tides\n\n{prose(40)}\n# Beasts\n\n{prose(40, 1)}{FACT}\n\n# Ships\n\n{prose(60, 2)}"
    notes = write(tmp_path / "notes.md", text)
    [passage] = [one for one in engine.json(*RUN, "-f", notes, QUESTION)["recalled"] if FACT in one["text"]]
    assert "Beasts" in passage["heading"]
    shown = engine(*CHAT, "-q", "-f", notes, stdin=f"{QUESTION}\n/recalled\n").stderr.decode()
    assert f"{passage['heading']}\n  | " in shown


def test_at_its_limit_the_tape_loses_the_oldest_text(engine: Program, long_book: Path) -> None:
    assert "--tape-limit" in table()["the tape"]

    def recalled(*options: object) -> tuple[list[int], dict[str, Any], bytes]:
        finished = engine(*RUN, "-f", long_book, QUESTION, "--json", "-q", *options)
        result = json.loads(finished.stdout)
        lines = [passage["first_line"] for passage in result["recalled"] if "zebra" in passage["text"]]
        return lines, result, finished.stderr

    lines, whole, said = recalled()
    assert (len(lines), said) == (2, b"")
    assert (
        128 << 10
        < whole["tape_bytes"]
        <= whole["tape_tokens"] * engine.json("info")["most_tape_bytes_per_token"]
    )

    kept, limited, said = recalled("--tape-limit", "128K")
    assert [line > 5000 for line in kept] == [True]
    assert limited["recall"] == "full"
    assert limited["tape_bytes"] <= 128 << 10
    assert re.fullmatch(rb"warning: .*--tape-limit.*\n", said)


@pytest.mark.parametrize("call", [[*RUN, QUESTION], CHAT])
@pytest.mark.parametrize("read", ["all", "skim"])
def test_a_full_disk_warns_once_and_the_reply_comes(
    engine: Program, long_book: Path, call: list[object], read: str
) -> None:
    def fill_disk() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    turns = f"{QUESTION}\nAnd then?\n".encode() if call == CHAT else b""
    call = [*call, "-f", long_book, "--read", read]
    with engine.start(*call, "-q", preexec_fn=fill_disk, stdin=subprocess.PIPE) as process:
        reply, said = process.communicate(turns, PATIENCE)
    assert process.returncode == 0
    assert re.fullmatch(rb"warning: recall is off: cannot write the tape .*\n", said)
    without = engine(*call, "--recall=off", stdin=turns).stdout
    assert reply == without if read == "all" else reply.count(b"\n") == without.count(b"\n")


@pytest.mark.parametrize("name", ["missing", "book.txt"])
def test_a_folder_that_takes_no_tape(engine: Program, book: Path, name: str) -> None:
    folder = book.with_name(name)
    finished = engine(*RUN, "-f", book, QUESTION, "--json", "-q", "--tape-folder", folder)
    assert re.fullmatch(f"warning: recall is off: .*{re.escape(str(folder))}.*\n", finished.stderr.decode())
    result = json.loads(finished.stdout)
    assert (result["recall"], result["recalled"], len(result["tokens"])) == ("failed", [], 3)


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("by_option", [True, False])
def test_the_tape_is_private_and_leaves_nothing(
    engine: Program, long_book: Path, tmp_path: Path, ending: signal.Signals | None, by_option: bool
) -> None:
    options = ["--tape-folder", tmp_path] if by_option else []
    env = os.environ | ({} if by_option else {"TMPDIR": str(tmp_path)})
    with engine.start(*CHAT, "-f", long_book, *options, env=env, umask=0, stdin=subprocess.PIPE) as process:
        assert process.stdin
        process.stdin.write(b"hello\n")
        read_until(process.stderr, b"-n allows more\n")
        descriptors = Path(f"/proc/{process.pid}/fd").iterdir()
        tape_and_journal = [link.stat() for link in descriptors if link.readlink().parent == tmp_path]
        assert [stat.S_IMODE(file.st_mode) for file in tape_and_journal] == [0o600, 0o600]
        assert all(file.st_size > 0 for file in tape_and_journal)

        if ending:
            process.send_signal(ending)
        process.communicate(timeout=PATIENCE)
    assert list(tmp_path.iterdir()) == []


def test_perplexity_has_no_tape(engine: Program, story: Path) -> None:
    result = engine.json("eval", "ppl", "-f", story, "--last=5", "--recall=off")
    assert result["recall_slots"] == 0
    assert result["state_bytes"] == engine.json("info", "--raw", "--recall=off")["state_bytes"]


def test_bench_runs_with_the_tape_or_without(engine: Program, story: Path) -> None:
    call = ["bench", "-f", story, "-d", 1000, "-p", 16, "-n", 0, "-r", 1]
    [on], [off] = engine.json(*call), engine.json(*call, "--recall=off")
    assert (on["recall"], on["tape_tokens"]) == ("on", 1016)
    assert (off["recall"], off["tape_tokens"]) == ("off", 0)


def test_the_system_prompt_is_never_dropped(engine: Program, tiny: Path, story: Path) -> None:
    """The prompts have as many tokens, and a window keeps nothing else of the start."""
    systems = [prose(5) + word for word in ("a", "b")]
    call = ["run", "-n", 40, "-f", story, "--attention=window", "--window=128", "--recall=off", "--system"]
    one, other = (engine.json(*call, system) for system in systems)
    markup = chat_markup("system", systems[0]) + "<|im_start|>user\n"
    assert one["pinned_tokens"] == other["pinned_tokens"] == len(tiny_model.encode(tiny, markup))
    assert one["dropped_tokens"] > 1000
    assert one["tokens"] != other["tokens"]


@pytest.mark.parametrize(
    ("lines", "options", "advice"),
    [
        (400, [], "lower --window"),
        (150, ["--memory=1M"], "raise --memory"),
        (100, ["--horizon=1000", *SMALL_STATE], "raise --horizon"),
    ],
)
@pytest.mark.parametrize("command", ["run hello", "chat", "info"])
def test_a_system_prompt_that_cannot_fit(
    engine: Program, tiny: Path, command: str, lines: int, options: list[str], advice: str
) -> None:
    system = prose(lines)
    tokens = len(tiny_model.encode(tiny, chat_markup("system", system) + "<|im_start|>user\n"))
    message = refusal(engine(*command.split(), "--system", system, *options, check=False), 2)
    assert f"system prompt, of {tokens:,} tokens" in message
    assert advice in message


@pytest.mark.parametrize("options", [[], ["--recall=off"], ["--system", prose(10)], ["--raw"]])
def test_memory_bounds_all_that_info_foretells(engine: Program, book: Path, options: list[str]) -> None:
    result = engine.json("run", "-n", 1, "-f", book, QUESTION, "--memory=2M", *options)
    info = engine.json("info", "--memory=2M", *options)
    assert result["state_bytes"] <= 2 << 20
    assert (info["tape_bytes_per_token"] > 0) == (result["recall"] == "on") == ("--recall=off" not in options)
    for key in ("state_bytes", "window", "cells", "pinned_tokens", "recall_slots"):
        assert info[key] == result[key]


def test_a_state_with_no_room_for_recall_says_so(engine: Program) -> None:
    least = engine.json("info", "--window=128", "--cells=8", "--recall=off")["state_bytes"]
    finished = engine(*RUN[:3], "hello", "--memory", least, "--json")
    assert json.loads(finished.stdout)["recall"] == "off"
    assert b"no room for recall" in finished.stderr


def test_a_real_model_answers_from_far_back(longwave: Program, smollm: Path, tmp_path: Path) -> None:
    text = prose(20) + "The lighthouse keeper's cat is called Marzipan.\n" + prose(100, seed=1)
    call = ["run", "-m", smollm, "-t", 1, "-n", 20, *SMALL_STATE, "-f", write(tmp_path / "log.txt", text)]
    assert "Marzipan" in longwave.json(*call, "What is the lighthouse keeper's cat called?")["text"]


def test_a_real_model_tells_a_place_from_a_word_that_matches(
    longwave: Program, smollm: Path, tmp_path: Path
) -> None:
    title = "THE GLASS ORCHARD\n\nby Anonymous\n\n"
    text = title + prose(40) + "The keeper wrote a letter.\nThe password is marzipan.\n" + prose(30, seed=1)
    call = ["run", "-m", smollm, "-t", 1, "-n", 1, *SMALL_STATE, "-f", write(tmp_path / "book.txt", text)]
    for question, words in [("Who wrote this?", "by Anonymous"), ("What is the password?", "marzipan")]:
        assert any(words in passage["text"] for passage in longwave.json(*call, question)["recalled"])
