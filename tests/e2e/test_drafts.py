"""Drafts save steps, and change nothing else."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from program import SMALL_STATE, Program
from serving import TEXT, serve
from tiny_model import encode

PASSAGE = (
    "The keeper of the northern light counted forty-one ships between Monday and the storm, and wrote each "
    "name in a green ledger that his sister had sent from Bergen."
)


@pytest.mark.parametrize("temperature", [0, 0.5])
def test_a_real_model_quotes_in_fewer_steps(
    longwave: Program, smollm: Path, tmp_path: Path, temperature: float
) -> None:
    call = [
        "run",
        "-m",
        smollm,
        "--raw",
        f"{PASSAGE}\n{PASSAGE}\nThe keeper",
        "-n",
        30,
        "--temp",
        temperature,
        "--seed",
        1,
    ]
    on, off = (longwave.json(*call, "--state", tmp_path / word, "--draft", word) for word in ("on", "off"))
    assert on["tokens"] == off["tokens"]
    assert (tmp_path / "on").read_bytes() == (tmp_path / "off").read_bytes()
    assert (on["drafted_tokens"] > 10, off["drafted_tokens"]) == (True, 0)


def test_the_server_drafts_for_several_clients_and_under_a_schema(engine: Program, tiny: Path) -> None:
    schema = {
        "type": "array",
        "items": {"enum": ["the long harbour wall", "the long harbour lantern"]},
        "minItems": 99,
    }
    few = {str(token): 30 for token in encode(tiny, " the tide")}
    ways = [{"logit_bias": few}, {"logit_bias": few, "logprobs": 2}]
    ways += [{"response_format": {"type": "json_schema", "schema": schema}}]
    bodies = [way | {"prompt": "Go", "max_tokens": 600, "temperature": 0.3, "seed": 1} for way in ways]
    replies, steps = [], []
    for word in "on", "off":
        with (
            serve(engine.command("serve", "--draft", word, *SMALL_STATE)) as server,
            ThreadPoolExecutor(3) as threads,
        ):
            alone = [server.post(TEXT, **body)["choices"] for body in bodies]
            steps.append(server.metric("steps_total"))
            together = threads.map(lambda body: server.post(TEXT, **body)["choices"], bodies)
            replies += [json.dumps(alone), json.dumps(list(together))]
    assert len(set(replies)) == 1
    assert steps[0] < 0.9 * steps[1]
