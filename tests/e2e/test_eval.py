"""longwave eval ppl, against the same sums in numpy."""

from pathlib import Path

import numpy as np
import pytest
import tiny_model
from program import SMALL_STATE, Program, refusal


def expected_perplexity(model: Path, text: Path, tokens: int | None, last: int | None) -> float:
    ids = tiny_model.encode(model, text.read_text(encoding="utf-8"))[:tokens]
    scores = tiny_model.log_probabilities(model, ids)[range(len(ids) - 1), ids[1:]]
    return float(np.exp(-scores[-(last or len(scores)) :].mean()))


@pytest.mark.parametrize(
    ("tokens", "last"),
    [(2, 1), (300, 1), (129, 128), (1100, 37), (1100, 600), (700, None), (None, 5), (None, None)],
)
def test_the_right_tokens_are_scored(
    engine: Program, tiny: Path, story: Path, tokens: int | None, last: int | None
) -> None:
    options = (["--tokens", tokens] if tokens else []) + (["--last", last] if last else [])
    result = engine.json("eval", "ppl", "-f", story, "--weights=f32", "--attention=exact", *options)
    assert result["perplexity"] == pytest.approx(expected_perplexity(tiny, story, tokens, last), rel=0.01)
    assert result["tokens"] == (tokens or len(tiny_model.encode(tiny, story.read_text(encoding="utf-8"))))
    assert result["scored_tokens"] == (last or result["tokens"] - 1)
    assert result["kl"] is None


def test_the_bos_counts_as_a_token(longwave: Program, tiny_with_bos: Path, story: Path) -> None:
    result = longwave.json("eval", "ppl", "-m", tiny_with_bos, "-f", story, "--tokens=6", "--weights=f32")
    assert result["perplexity"] == pytest.approx(expected_perplexity(tiny_with_bos, story, 6, 5), rel=0.01)


def test_each_type_of_weights_is_close_but_its_own(engine: Program, story: Path) -> None:
    results = [
        engine.json("eval", "ppl", "-f", story, "--tokens=400", "--weights", weights)["perplexity"]
        for weights in ("f32", "bf16", "q8_0", "q4_0")
    ]
    assert len(set(results)) == 4
    assert results[1:3] == pytest.approx([results[0]] * 2, rel=0.02)
    assert results[3] == pytest.approx(results[0], rel=0.3)


def test_divergence_appears_only_once_the_state_is_full(engine: Program, story: Path) -> None:
    call = ["eval", "ppl", "-f", story, "--last=100", "--weights=f32"]
    assert engine.json(*call, *SMALL_STATE, "--tokens=200", "--kl")["kl"] == pytest.approx(0, abs=1e-5)

    compared = engine.json(*call, *SMALL_STATE, "--kl")
    assert compared["kl"] > 1e-3
    assert compared["exact_tokens"] + compared["folded_tokens"] == compared["tokens"]
    assert compared["exact_perplexity"] == engine.json(*call, "--attention=exact")["perplexity"]

    alone = engine.json(*call, *SMALL_STATE)
    assert (compared["perplexity"], compared["state_bytes"]) == (alone["perplexity"], alone["state_bytes"])


def test_standard_input_scores_like_a_file(engine: Program, story: Path) -> None:
    call = ["eval", "ppl", "--last=300", *SMALL_STATE]
    piped = engine.json(*call, "-f", "-", stdin=story.read_bytes())
    assert piped["perplexity"] == engine.json(*call, "-f", story)["perplexity"]


def test_the_text_form_has_the_same_figures(engine: Program, story: Path) -> None:
    call = ["eval", "ppl", "-f", story, "--tokens=1000", "--last=50", "--kl", *SMALL_STATE]
    result = engine.json(*call)
    text = engine(*call).stdout.decode()
    for figure in (f"{result['perplexity']:.3f}", f"{result['exact_perplexity']:.3f}", f"{result['kl']:.4f}"):
        assert figure in text
    assert "the last 50 of 1,000 tokens" in text


@pytest.mark.parametrize(
    ("text", "options", "mention"),
    [
        ("The tide", ["--tokens=100"], "--tokens asks for 100"),
        ("The tide", ["--last=100"], "at least 101"),
        ("a", [], "only 1 token,"),
        ("", [], "only 0 tokens"),
    ],
)
def test_a_short_text_is_an_error(
    engine: Program, tmp_path: Path, text: str, options: list[str], mention: str
) -> None:
    (tmp_path / "short.txt").write_text(text)
    for source in (tmp_path / "short.txt", "-"):
        assert mention in refusal(engine("eval", "ppl", "-f", source, *options, stdin=text, check=False), 1)
