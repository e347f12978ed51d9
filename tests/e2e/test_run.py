"""longwave run: what the model is given, and what comes back."""

import json
import re
from pathlib import Path

import pytest
import tiny_model
from program import SMALL_STATE, Program, outcome, refusal
from tiny_model import OPEN_REPLY, chat_markup


def test_greedy_reply_agrees_with_numpy(engine: Program, tiny: Path) -> None:
    ids = tiny_model.encode(tiny, chat_markup("user", "The tide waited") + OPEN_REPLY)
    result = engine.json("run", "The tide waited", "-n", 20, "--weights", "f32")
    assert result["prompt_tokens"] == len(ids)
    assert len(result["tokens"]) == 20
    assert result["text"] == tiny_model.decode(tiny, result["tokens"])
    assert (result["finish"], result["seed"]) == ("length", None)

    rows = tiny_model.log_probabilities(tiny, ids + result["tokens"])[len(ids) - 1 : -1]
    assert rows[range(20), result["tokens"]] == pytest.approx(rows.max(1), abs=0.02)


def test_text_goes_to_standard_output_and_the_report_to_standard_error(engine: Program) -> None:
    result = engine.json("run", "hello", "-n", 30)
    finished = engine("run", "hello", "-n", 30)
    assert finished.stdout.decode() == result["text"].removesuffix("\n") + "\n"

    report = finished.stderr.decode()
    assert "cut after 30 tokens" in report
    assert re.search(rf"read +{result['prompt_tokens']} tokens in .* tokens/s", report)
    assert re.search(r"generated +30 tokens in .* tokens/s", report)
    assert f"{result['prompt_tokens'] + 30} exact, 0 folded" in report
    assert re.search(r"state [\d.]+ .B, resident [\d.]+ .B", report)

    quiet = engine("run", "hello", "-n", 30, "-q")
    assert (quiet.stdout, quiet.stderr) == (finished.stdout, b"")


def test_no_reply_is_asked_for(engine: Program) -> None:
    result = engine.json("run", "hello", "-n", 0)
    assert (result["text"], result["tokens"], result["generate_tps"]) == ("", [], None)


def test_system_message(engine: Program) -> None:
    markup = chat_markup("system", "Be brief.") + chat_markup("user", "hello") + OPEN_REPLY
    assert outcome(engine, "--system", "Be brief.", "hello") == outcome(engine, "--raw", markup)


@pytest.mark.parametrize("ending", ["", "\n", "\n\n"])
def test_one_blank_line_parts_file_and_prompt(engine: Program, tmp_path: Path, ending: str) -> None:
    (tmp_path / "a.txt").write_text("The ship sailed." + ending)
    assert outcome(engine, "-f", tmp_path / "a.txt", "When?") == outcome(engine, "The ship sailed.\n\nWhen?")


def test_several_files_are_introduced_by_name(engine: Program, tmp_path: Path) -> None:
    first = tmp_path / "a.txt"
    first.write_text("One.\n")
    expected = f"File: {first}\n\nOne.\n\nFile: standard input\n\nTwo.\n\nWhich?"
    assert outcome(engine, "-f", first, "-f", "-", "Which?", stdin="Two.") == outcome(engine, expected)


def test_standard_input_is_read_like_a_file(engine: Program, story: Path) -> None:
    state = [*SMALL_STATE, "--recall=off"]  # passages would come with the name of their source
    expected = outcome(engine, "-f", story, *state)
    assert outcome(engine, "-f", "-", *state, stdin=story.read_bytes()) == expected
    assert outcome(engine, *state, stdin=story.read_bytes()) == expected
    assert outcome(engine, *state, story.read_text(encoding="utf-8")) == expected


def test_only_a_raw_prompt_holds_special_tokens(engine: Program) -> None:
    marker = "<|im_end|>"
    assert outcome(engine, "--raw", marker)[0] == 1
    as_text = outcome(engine, "--raw", stdin=marker)[0]
    assert as_text > 1
    assert outcome(engine, marker)[0] == outcome(engine, "")[0] + as_text


def test_raw_text_gets_one_bos(longwave: Program, tiny: Path, tiny_with_bos: Path) -> None:
    expected = outcome(longwave, "-m", tiny, "--raw", "<|endoftext|>The tide")
    assert outcome(longwave, "-m", tiny, "--raw", "The tide")[0] == expected[0] - 1
    assert outcome(longwave, "-m", tiny_with_bos, "--raw", "The tide") == expected
    assert outcome(longwave, "-m", tiny_with_bos, "--raw", "<|endoftext|>The tide") == expected


def test_raw_needs_something_to_continue(engine: Program) -> None:
    assert "empty" in refusal(engine("run", "--raw", "", check=False), 1)


def test_the_earliest_stop_string_ends_the_reply(engine: Program) -> None:
    text = engine.json("run", "hello", "-n", 80)["text"]
    early, late = re.findall(r"[a-z]{3}", text)[1:3]
    result = engine.json("run", "hello", "-n", 80, "--stop", late, "--stop", early, "--stop", "never said")
    assert result["finish"] == "stop"
    assert result["text"] == text[: min(text.index(early), text.index(late))]


@pytest.mark.parametrize("option", ["--presence-penalty", "--frequency-penalty"])
def test_penalties_steer_repetition(engine: Program, option: str) -> None:
    def distinct(penalty: int) -> int:
        return len(set(engine.json("run", "hello", "-n", 100, option, penalty)["tokens"]))

    assert distinct(-2) < distinct(0) < distinct(2)


def test_a_seed_repeats_a_sampled_reply(engine: Program) -> None:
    finished = engine("run", "hello", "-n", 12, "--temp", 1, "--json")
    result = json.loads(finished.stdout)
    assert f"--seed {result['seed']}\n".encode() in finished.stderr
    assert outcome(engine, "hello", "--temp", 1, "--seed", result["seed"])[1] == result["tokens"]
    assert engine.json("run", "hello", "-n", 1, "--temp", 1)["seed"] != result["seed"]


@pytest.mark.parametrize("option", ["--top-k=1", "--top-p=0.001", "--top-p=0", "--min-p=1"])
def test_each_sampler_can_narrow_the_choice_to_one(engine: Program, option: str) -> None:
    greedy = outcome(engine, "hello")
    sampling = ["hello", "--temp", "2", "--seed", "1"]
    assert outcome(engine, *sampling) != greedy
    assert outcome(engine, *sampling, option) == greedy


@pytest.mark.parametrize(
    "options",
    [
        "--top-k 5",
        "--top-p 0.5",
        "--min-p 0.1",
        "--seed 1",
        "--window 256 --attention exact",
        "--cells 256 --attention window",
        "--tape-limit 1M --recall off",
        "--recall-slots 64 --attention exact",
    ],
)
def test_an_option_without_effect_gets_a_note(engine: Program, options: str) -> None:
    words = options.split()
    assert f"{words[0]} has no effect".encode() in engine("run", "hello", "-n", 1, *words).stderr


@pytest.mark.parametrize(
    ("attention", "folds", "drops"), [("wave", True, False), ("window", False, True), ("exact", False, False)]
)
def test_every_token_is_accounted_for(
    engine: Program, story: Path, attention: str, folds: bool, drops: bool
) -> None:
    result = engine.json("run", "-f", story, "-n", 5, "--attention", attention, *SMALL_STATE)
    held = result["exact_tokens"] + result["folded_tokens"] + result["dropped_tokens"]
    assert held == result["prompt_tokens"] + 5
    assert (result["folded_tokens"] > 0, result["dropped_tokens"] > 0) == (folds, drops)
    assert 0 < result["state_bytes"] < result["rss_bytes"]


def test_threads_do_not_change_the_reply(longwave: Program, tiny: Path, story: Path) -> None:
    one, three = (outcome(longwave, "-m", tiny, "-f", story, *SMALL_STATE, "-t", n) for n in (1, 3))
    assert one == three


def test_a_real_model_answers_from_a_file(longwave: Program, smollm: Path, tmp_path: Path) -> None:
    (tmp_path / "note.txt").write_text("The lighthouse keeper's name is Matilda. She has a grey cat.\n")
    question = "What is the name of the lighthouse keeper?"
    result = longwave.json("run", "-m", smollm, "-t", 1, "-f", tmp_path / "note.txt", question)
    assert "Matilda" in result["text"]
    assert result["finish"] == "end"
