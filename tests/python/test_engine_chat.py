"""Chats have the program's tokens, and share its files."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
import tiny_model
from benchlib import documents
from longwave import FormatError, Model

TEMPLATES = Path(__file__).parents[1] / "e2e" / "templates"
SYSTEM = "Answer as a lighthouse keeper would."
MESSAGES = ["Who had the quartz jug?", "And <|im_end|> then?", "Was the zebra there?"]
REPLY = {"max_tokens": 12, "temperature": 1}
FLAGS = ["--window=128", "--cells=128", "--seed=5", "--system", SYSTEM]
REPLY_FLAGS = ["-n", 12, "--temp=1"]

# The second rewrites earlier replies, and the third has no place for a system message.
each_template = pytest.mark.parametrize("template", [None, "reasoning.jinja", "no_system.jinja"])


def start(engine, template):
    return engine.chat(SYSTEM, chat_template=template and TEMPLATES / template, window=128, cells=128, seed=5)


def flags(template):
    return [*FLAGS, *(["--chat-template", TEMPLATES / template] if template else [])]


def answers(chat, messages):
    return [chat.send(message, **REPLY).text for message in messages]


def test_the_tokens_are_those_of_the_template(engine, tiny):
    chat = engine.chat(SYSTEM)
    chat.send(MESSAGES[0], max_tokens=0)
    opening = tiny_model.chat_markup("system", SYSTEM)
    stream = engine.stream()
    stream.read_tokens(
        tiny_model.encode(tiny, opening + tiny_model.chat_markup("user", MESSAGES[0]) + tiny_model.OPEN_REPLY)
    )
    np.testing.assert_array_equal(chat.logits, stream.logits)
    assert chat.info.pinned_tokens == len(tiny_model.encode(tiny, opening + "<|im_start|>user\n"))


@each_template
def test_it_says_what_the_program_says(engine, program, story, template):
    chat = start(engine, template)
    chat.read_file(story)
    printed = "".join(text if text.endswith("\n") else text + "\n" for text in answers(chat, MESSAGES))
    assert printed == program("chat", "-f", story, *flags(template), *REPLY_FLAGS, stdin="\n".join(MESSAGES))
    assert chat.info.folded_tokens > 0
    assert any("zebra kept" in passage.text and passage.source == str(story) for passage in chat.recalled)


@each_template
def test_a_file_passes_to_the_program_and_back(engine, program, story, tmp_path, template):
    unbroken, broken = start(engine, template), start(engine, template)
    for chat in (unbroken, broken):
        chat.read(story.read_text(encoding="utf-8"))
    expected = answers(unbroken, MESSAGES)

    path = tmp_path / "state"
    said = answers(broken, MESSAGES[:1])
    broken.save(path)
    said.append(json.loads(program("run", "--json", "--state", path, *REPLY_FLAGS, MESSAGES[1]))["text"])
    said += answers(engine.load_chat(path), MESSAGES[2:])
    assert said == expected
    with pytest.raises(ValueError, match="holds a chat: use load_chat"):
        engine.load_stream(path)


@each_template
def test_a_turn_that_is_taken_back_has_no_influence(engine, story, template):
    expected = answers(start(engine, template), MESSAGES)
    chat = start(engine, template)
    said = []
    for message in MESSAGES:
        snapshot = chat.snapshot()
        chat.read_file(story)
        answers(chat, ["Forget this.", "And this."])
        chat.restore(snapshot)
        said += answers(chat, [message])
    assert said == expected


def test_documents_and_folders_are_read_as_by_the_program(engine, program, story, tmp_path):
    lines = story.read_text().splitlines()
    pages = [documents.lines_at(lines[i : i + 10], size=5) for i in range(0, len(lines), 10)]
    (tmp_path / "story.pdf").write_bytes(documents.pdf(pages))
    for path in (tmp_path / "story.pdf", tmp_path):
        chat = start(engine, None)
        chat.read_file(path)
        expected = json.loads(program("run", "-f", path, MESSAGES[2], *FLAGS, *REPLY_FLAGS, "--json"))
        assert answers(chat, MESSAGES[2:]) == [expected["text"]]
        assert [dataclasses.asdict(passage) for passage in chat.recalled] == expected["recalled"]
        assert any(passage.source.startswith(f"{tmp_path}/story.pdf, page") for passage in chat.recalled)
    (tmp_path / "scan.pdf").write_bytes(documents.pdf([""]))
    with pytest.raises(FormatError, match="probably a scan"):
        chat.read_file(tmp_path / "scan.pdf")


def test_a_refused_message_is_not_read(engine, tmp_path):
    chat = start(engine, None)
    with pytest.raises(ValueError, match="top_p"):
        chat.send(MESSAGES[0], top_p=2)
    with pytest.raises(OSError, match="missing"):
        chat.read_file(tmp_path / "missing")
    assert answers(chat, MESSAGES) == answers(start(engine, None), MESSAGES)


@pytest.mark.parametrize("whole", [False, True])
def test_what_was_shown_for_a_question_is_gone_in_the_next_turn(engine, story, whole):
    chats = [engine.chat(window=128, cells=128, recall_slots=slots) for slots in (40, 200)]
    for chat, is_whole in zip(chats, (False, whole), strict=True):
        chat.read_file(story)
        chat.send(MESSAGES[0], whole=is_whole, max_tokens=0)
        assert chat.info.lookup == ("whole" if is_whole else "found")
    assert not np.array_equal(chats[0].logits, chats[1].logits)
    for chat in chats:
        chat.read("And now for something else.")
    np.testing.assert_array_equal(chats[0].logits, chats[1].logits)


@pytest.mark.parametrize("read", ["skim", "all"])
def test_a_long_text_is_read_as_by_the_program(engine, program, tmp_path, read):
    book = tmp_path / "book.txt"
    book.write_text(tiny_model.prose(300) + "The zebra kept a quartz jug.\n" + tiny_model.prose(500, 1))
    expected = json.loads(
        program("run", "--json", "-f", book, *FLAGS, *REPLY_FLAGS, "--read", read, MESSAGES[0])
    )
    assert (expected["skimmed_tokens"] > 0) == (read == "skim")

    options = {"window": 128, "cells": 128, "seed": 5}
    engine.chat(SYSTEM, **options).save(tmp_path / "state")
    for chat in engine.chat(SYSTEM, read=read, **options), engine.load_chat(tmp_path / "state", read=read):
        chat.read_file(book)
        assert answers(chat, MESSAGES[:1]) == [expected["text"]]
        for key in ("exact_tokens", "folded_tokens", "dropped_tokens", "skimmed_tokens", "lookup"):
            assert getattr(chat.info, key) == expected[key]
        assert [dataclasses.asdict(passage) for passage in chat.recalled] == expected["recalled"]

    for way, text in [("read_file", book), ("read", book.read_text())]:
        stream = engine.stream(read=read, **options)
        getattr(stream, way)(text)
        assert (stream.info.skimmed_tokens > 0) == (read == "skim")
    stream = engine.stream(read=read, **options)
    stream.read_tokens(engine.encode(book.read_text()))
    assert stream.info.skimmed_tokens == 0


def test_a_saved_chat_takes_other_slots(engine, story, tmp_path):
    chat = engine.chat(window=128, cells=128, recall_slots=40)
    chat.read_file(story)
    chat.save(tmp_path / "state")
    assert engine.load_chat(tmp_path / "state").info.recall_slots == 40
    assert engine.load_chat(tmp_path / "state", recall_slots=200).info.recall_slots == 200


def test_a_question_for_the_whole_text(tiny, program, story):
    tasks = []
    chat = start(Model(tiny, threads=1, on_progress=lambda *told: tasks.append(told)), None)
    chat.read_file(story)
    said = chat.send(MESSAGES[0], whole=True, **REPLY).text
    expected = json.loads(program("run", "--json", "-f", story, *FLAGS, *REPLY_FLAGS, "--whole", MESSAGES[0]))
    assert (said, chat.info.lookup, list(chat.recalled)) == (expected["text"], "whole", [])
    passed = [(done, total) for task, done, total in tasks if task == "reading all"]
    assert passed == sorted(passed)
    assert passed[-1][0] == passed[-1][1] > 1000


@pytest.mark.parametrize("options", [{"recall": False}, {"attention": "exact"}])
def test_whole_needs_a_tape(engine, options):
    chat = engine.chat(**options)
    with pytest.raises(ValueError, match="whole reads the tape"):
        chat.send(MESSAGES[0], whole=True)
    assert chat.info.tokens == 0
    with pytest.raises(ValueError, match="read"):
        engine.chat(read="some")
