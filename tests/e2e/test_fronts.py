"""One conversation gives the same events and tokens through the program, the server, Python and C."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import safetensors.numpy
import sample_model
from library import PROGRAM, ROOT
from program import SMALL_STATE, Program
from serving import assistant, said, serve, system, user

pytestmark = pytest.mark.unsanitized("Python cannot load such a library")

MESSAGES = ["What has the zebra?", "When did tide 400 come in?", "Go on. " * 30 + "And the zebra?", "Thanks"]
TEMPLATES = {
    "plain": sample_model.TEMPLATE,
    "rewriting": (Path(__file__).parent / "templates" / "reasoning.jinja").read_text(),
}

IN_PYTHON = """
import sys, longwave
model, template, guide, temperature, text, state, *messages = sys.argv[1:]
options = {"guide": guide == "on", "window": 128, "cells": 128, "seed": 7}
chat = longwave.Model(model).chat("Be brief.", chat_template=template, **options)
chat.read_file(text)
for message in messages:
    chat.send(message, max_tokens=40, temperature=float(temperature), top_k=5).text
chat.save(state)
"""


@dataclass
class History:
    """What a stream holds in the end: its tokens, and its other events by position.

    Passages are taken back after their turn, so the look-ups on the way there are listed apart.
    """

    tokens: list[int]
    events: list[tuple[int, str]]
    lookups: list[tuple[int, str]]

    def kinds(self) -> set[str]:
        return {event.split()[0] for _, event in self.events}


def history_in(trace: Path) -> History:
    """A line at an earlier position means that the stream went back, or that another began.

    A turn that is read again, without its passages, changes nothing.
    """
    history = History([], [], [])
    for line in trace.read_text().splitlines():
        number, event = line.split(" ", 1)
        position = int(number)
        assert position <= len(history.tokens)
        tokens = list(map(int, event.split()[1:])) if event.startswith("tokens") else []
        is_known = (
            history.tokens[position:][: len(tokens)] == tokens
            if tokens
            else (position, event) in history.events
        )
        if 0 < position < len(history.tokens) and is_known:
            continue
        if position < len(history.tokens):
            kept = [(at, earlier) for at, earlier in history.events if position > 0 and at <= position]
            history = History(history.tokens[:position], kept, history.lookups)
        if tokens:
            history.tokens += tokens
        elif event.startswith("recall"):
            history.lookups.append((position, event))
        else:
            history.events.append((position, event))
    return history


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """With a token for each character, and no special one likely, a reply is read back as it came."""
    folder = tmp_path_factory.mktemp("letters")
    for name, content in sample_model.files().items():
        (folder / name).write_bytes(content)
    weights = {name: tensor.copy() for name, tensor in safetensors.numpy.load(sample_model.weights()).items()}
    weights["lm_head.weight"][: len(sample_model.SPECIAL_TOKENS)] = 0
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    return folder


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize(
    ("guide", "temperature", "lines", "kinds"),
    [("off", 0, 60, set()), ("on", 1.5, 60, {"reply", "prompt"}), ("off", 1.5, 700, {"skim", "read"})],
    ids=["greedy", "guided", "skimmed"],
)
def test_all_fronts_agree(
    longwave: Program,
    model: Path,
    tmp_path: Path,
    template: str,
    guide: str,
    temperature: float,
    lines: int,
    kinds: set[str],
) -> None:
    text, jinja = tmp_path / "tides.txt", tmp_path / "template.jinja"
    text.write_text(sample_model.text(lines))
    jinja.write_text(TEMPLATES[template])
    options = ["-m", model, "--chat-template", jinja, "--guide", guide, *SMALL_STATE]
    options += ["-n", 40, "--temp", temperature, "--top-k", 5]

    def trace(front: str) -> dict[str, str]:
        return {"LONGWAVE_TRACE": str(tmp_path / f"{front}.trace")}

    own = ["--system", "Be brief.", "--seed", 7, "-f", text, "--state", tmp_path / "program.state"]
    longwave("chat", *options, *own, stdin="\n".join(MESSAGES), env=trace("program"))

    converse = PROGRAM.parent / "tests" / "chat" / "converse"
    for front, command in [("c", [converse]), ("python", [sys.executable, "-c", IN_PYTHON])]:
        words = [*command, model, jinja, guide, temperature, text, tmp_path / f"{front}.state", *MESSAGES]
        environment = os.environ | trace(front) | {"PYTHONPATH": str(ROOT / "python")}
        subprocess.run(list(map(str, words)), env=environment, check=True)

    with serve(longwave.command("serve", *options), env=trace("server")) as server:
        parts = [{"type": "text", "text": text.read_text() + "\n", "source": str(text)}]
        messages = [system("Be brief."), user([*parts, {"type": "text", "text": MESSAGES[0]}])]
        for following in [*MESSAGES[1:], ""]:
            reply = said(server.chat(messages, seed=7, temperature=None, max_tokens=None))
            messages += [assistant(reply), user(following)]

    expected = history_in(tmp_path / "program.trace")
    assert len(expected.tokens) > 1500
    assert expected.kinds() == {"mark"} | kinds
    assert [event for _, event in expected.lookups] == [f"recall {message}" for message in MESSAGES]
    for front in ["c", "python", "server"]:
        assert history_in(tmp_path / f"{front}.trace") == expected, front
    for front in ["c", "python"]:
        assert (tmp_path / f"{front}.state").read_bytes() == (tmp_path / "program.state").read_bytes(), front
