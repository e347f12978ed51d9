"""Chats have the program's tokens, and share its files."""

import json
from pathlib import Path

import numpy as np
import pytest
import tiny_model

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


def test_a_refused_message_is_not_read(engine, tmp_path):
    chat = start(engine, None)
    with pytest.raises(ValueError, match="top_p"):
        chat.send(MESSAGES[0], top_p=2)
    with pytest.raises(OSError, match="missing"):
        chat.read_file(tmp_path / "missing")
    assert answers(chat, MESSAGES) == answers(start(engine, None), MESSAGES)
