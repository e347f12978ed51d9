"""`--guide on` in each command."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
import tiny_model
from program import SMALL_STATE, Program, refusal
from safetensors.numpy import load_file
from serving import TEXT, assistant, said, serve, user
from state_bytes import read_chunks
from tiny_model import prose

GUIDE = ["--guide", "on"]
BLOCK = 128
TEMPLATES = Path(__file__).parent / "templates"


def guided_losses(folder: Path, ids: list[int]) -> np.ndarray:
    """The rule as docs/guide.md gives it, in float64."""
    states = tiny_model.hidden_states(folder, ids)
    head = load_file(folder / "model.safetensors")["lm_head.weight"].astype(np.float64)
    size = states.shape[1]
    weights, biases, evidence = np.zeros((size, size)), np.zeros(len(head)), np.zeros(len(head))
    scores, errors = [], np.zeros((0, size))

    def predict(rows: np.ndarray) -> np.ndarray:
        return tiny_model.log_softmax((rows + rows @ weights) @ head.T + biases)

    for start in range(0, len(ids), BLOCK):
        end = min(start + BLOCK, len(ids))
        scores.append(predict(states[start:end]))
        taught, answers = states[max(start - 1, 0) : end - 1], ids[max(start, 1) : end]
        chances, share = np.exp(predict(taught)), len(answers) / BLOCK
        errors = np.vstack([errors, head[answers] - chances @ head])

        c, g = (rows.T @ rows / len(rows) for rows in (states[: end - 1], errors))
        left = np.linalg.inv(c + 3 * np.diag(c).mean() * np.eye(size))
        right = np.linalg.inv(g / np.diag(g).mean() + 0.3 * np.eye(size))
        weights = 0.998**share * weights + 0.52 / size * left @ taught.T @ errors[-len(answers) :] @ right

        came, expected = np.bincount(answers, minlength=len(head)), chances.sum(0)
        evidence = 0.995**share * evidence + (came + expected) / 2
        biases = 0.995**share * biases + 0.5 * (came - expected) / (evidence + 1)
    return -np.concatenate(scores)[np.arange(len(ids) - 1), ids[1:]]


def test_it_learns_by_its_formula(longwave: Program, tiny: Path, story: Path) -> None:
    ids = tiny_model.encode(tiny, story.read_text())[:1000]
    command = ["eval", "ppl", "-m", tiny, "-f", story, "--tokens", 1000, "--last", 300, "--json"]
    command += ["--weights", "f32", "--attention", "exact"]
    off, on = (json.loads(longwave(*command, *more).stdout) for more in ([], GUIDE))
    assert np.log(on["perplexity"]) == pytest.approx(guided_losses(tiny, ids)[-300:].mean(), abs=2e-3)
    assert np.log(on["perplexity"]) < np.log(off["perplexity"]) - 0.2
    assert on["state_bytes"] - off["state_bytes"] == on["guide_bytes"] > off["guide_bytes"] == 0


@pytest.mark.parametrize("template", [[], ["--chat-template", TEMPLATES / "reasoning.jinja"]])
def test_undo_and_a_saved_state_keep_what_was_learnt(engine: Program, tmp_path: Path, template: list) -> None:
    def chat(*lines: str, options: tuple = (*GUIDE,)) -> str:
        done = engine("chat", "-n", 150, *SMALL_STATE, *template, *options, stdin="\n".join(lines))
        return done.stdout.decode(errors="replace")[-100:]

    turns = [prose(15, seed).replace("\n", " ") for seed in range(4)]
    wanted = chat(*turns)
    assert chat(*turns, options=()) != wanted
    detour = [*turns[:3], "A detour.", "And on.", "And on.", "/undo", "/undo", "/undo", turns[3]]
    assert chat(*detour, options=(*GUIDE, "--snapshots", 2)) == wanted

    state = ("--state", tmp_path / "guided.state")
    chat(*turns[:2], options=(*GUIDE, *state))
    assert "--guide" in refusal(engine("run", *state, "--guide", "off", "Hello", check=False), 2)
    assert chat(*turns[2:], options=state) == wanted


@pytest.mark.parametrize("template", [[], ["--chat-template", TEMPLATES / "reasoning.jinja"]])
def test_a_longer_reply_makes_no_more_lessons(engine: Program, state: Path, template: list) -> None:
    def lessons(reply_tokens: int) -> int:
        state.unlink(missing_ok=True)
        engine("chat", "-n", reply_tokens, *GUIDE, *template, "--state", state, stdin="Why?\nHow?\nWho?")
        first = next(content for tag, content in read_chunks(state) if tag == b"GUID")
        return sum(struct.unpack_from("<QI", first))

    assert 10 < lessons(20) == pytest.approx(lessons(150), abs=4)


def test_a_servers_replies_teach_nothing_so_their_states_are_reused(engine: Program, tiny: Path) -> None:
    digits = {str(tiny_model.encode(tiny, digit)[0]): 50 for digit in "0123456789"}
    asked = {"max_tokens": 200, "logit_bias": digits, "logprobs": True}
    command = engine.command("serve", *GUIDE, *SMALL_STATE)
    with serve(command) as warm, serve([*command, "--pool-memory", 1]) as cold:
        messages = [user(prose(20))]
        first = warm.chat(messages, **asked)
        messages += [assistant(said(first)), user(prose(20, 1))]
        follow_up = warm.chat(messages, **asked)
        assert follow_up["longwave"]["reused_tokens"] == first["usage"]["total_tokens"]
        assert follow_up["choices"] == cold.chat(messages, **asked)["choices"]

        prompt = (
            prose(20) + warm.post(TEXT, prompt=prose(20), **asked | {"logprobs": 1})["choices"][0]["text"]
        )
        assert (
            warm.post(TEXT, prompt=prompt, logprobs=1)["choices"]
            == cold.post(TEXT, prompt=prompt, logprobs=1)["choices"]
        )
