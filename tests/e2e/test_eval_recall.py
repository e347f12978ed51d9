"""longwave eval recall: what is planted and asked, and how replies are scored."""

import json
import re
from pathlib import Path
from typing import Any

import pytest
import tiny_model
from program import SMALL_STATE, Program, refusal

EVAL = ["eval", "recall", *SMALL_STATE]
TASKS = ["single", "keys", "values", "changed", "reworded", "synonyms"]
FUNCTION_WORDS = {"the", "is", "of", "to", "for", "by"}

Result = dict[str, Any]


def words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]+", text.lower())) - FUNCTION_WORDS


def key_of(text: str) -> tuple[str, ...]:
    match = re.search(r"(\w+) of the (\w+) is registered|[Tt]he (\w+) (\w+) (?:is |has |by |\()", text)
    assert match, text
    return tuple(word for word in match.groups() if word)


def stable(result: Result) -> Result:
    return {key: value for key, value in result.items() if key not in ("rss_bytes", "prompt_tps")}


@pytest.fixture(scope="module")
def text(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("texts") / "text.txt"
    path.write_text(tiny_model.prose(3000), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def result(engine: Program, text: Path) -> Result:
    return dict(engine.json(*EVAL, "-f", text, "--tokens", 30_000))


def test_every_task_is_asked_at_every_depth(result: Result) -> None:
    assert list(result["by_task"]) == TASKS
    assert [band["depth"] for band in result["by_depth"]] == [0.1, 0.3, 0.5, 0.7, 0.9]
    assert {band["count"] for task in result["by_task"].values() for band in task["by_depth"]} == {2}
    assert 30_000 <= result["prompt_tokens"] < 30_200
    assert (result["tape_tokens"], result["text_repeats"]) == (result["prompt_tokens"], 0)
    assert "by_length" not in result

    for asked in result["questions"]:
        assert asked["facts"][0]["first_token"] / 30_000 == pytest.approx(asked["depth"], abs=0.11)
        assert 0 < asked["context_tokens"] - result["prompt_tokens"] < 150
        assert 200 < asked["short_context_tokens"] < 700


def test_the_tasks_are_what_they_claim(result: Result) -> None:
    values = [fact["value"] for asked in result["questions"] for fact in asked["facts"]]
    keys = [key for asked in result["questions"] for key in {key_of(f["text"]) for f in asked["facts"]}]
    assert len(set(values)) == len(values)
    assert len(set(keys)) == len(keys)

    for asked in result["questions"]:
        first, *others = asked["facts"]
        key = set(key_of(first["text"]))
        assert not re.search(r"\d", asked["question"] + asked["opening"])
        shared = words(first["text"]) & words(asked["question"])
        if asked["task"] == "synonyms":
            assert shared == set()
        elif asked["task"] == "reworded":
            assert shared == key
        elif asked["task"] == "keys":
            assert set.union(*(key & set(key_of(other["text"])) for other in others)) == key
            assert all(len(key & set(key_of(other["text"]))) == 1 for other in others)
        elif asked["task"] != "single":
            assert others
            assert all(
                set(key_of(o["text"])) == key and o["first_token"] < first["first_token"] for o in others
            )


def test_look_up_is_measured_apart_from_reading(engine: Program, text: Path, result: Result) -> None:
    assert (result["accuracy"], result["short_accuracy"], result["ratio"]) == (0, 0, None)
    assert result["by_task"]["single"]["retrieved"] >= 0.8
    assert result["by_task"]["synonyms"]["retrieved"] <= 0.3

    call = [*EVAL, "-f", text, "--tokens=3000", "--tasks=single"]
    off = engine.json(*call, "--recall=off")
    assert (off["recall"], off["retrieved"], off["tape_bytes"]) == ("off", 0, 0)
    assert engine.json(*call, "--attention=window")["retrieved"] >= 0.8
    assert engine.json(*call, "--attention=exact")["in_window"] == 1


def test_a_seed_repeats_from_any_kind_of_input(engine: Program, text: Path, tmp_path: Path) -> None:
    call = [*EVAL, "--tokens=3000", "--trials=1", "--tasks=keys,single"]
    expected = stable(engine.json(*call, "-f", text))
    assert stable(engine.json(*call, "-f", "-", stdin=text.read_bytes().replace(b"\n", b"\r\n"))) == expected
    assert engine.json(*call, "-f", text, "--seed=1")["questions"] != expected["questions"]

    lines = text.read_text(encoding="utf-8").splitlines(keepends=True)
    (tmp_path / "a").write_text("".join(lines[:50]).rstrip(), encoding="utf-8")
    (tmp_path / "b").write_text("".join(lines[50:]), encoding="utf-16")
    assert stable(engine.json(*call, "-f", tmp_path / "a", "-f", tmp_path / "b")) == expected


def test_the_short_context_does_not_depend_on_the_state(engine: Program, text: Path) -> None:
    def replies(kind: str, *options: str) -> list[str]:
        call = ["eval", "recall", "-f", text, "--tokens=3000", "--trials=1", "--tasks=values", *options]
        return [asked[kind] for asked in engine.json(*call)["questions"]]

    small = ["--window=128", "--attention=window", "--recall=off"]
    assert replies("short_reply", *small) == replies("short_reply")
    assert replies("reply", *small) != replies("reply")


def test_no_question_leaves_a_trace(engine: Program, tiny: Path, tmp_path: Path) -> None:
    """Each reply is that of a run of its own. The text is one line over and over, so it can be rebuilt."""
    line = "The tide waited."
    (tmp_path / "line.txt").write_text(line + "\n")
    options = ["--tokens=1500", "--tasks=single", "--bands=3", "--trials=1", "--attention=exact"]
    result = engine.json(*EVAL, "-f", tmp_path / "line.txt", *options)

    def length(lines: list[str]) -> int:
        return len(tiny_model.encode(tiny, "<|im_start|>user\n" + "\n".join(lines)))

    lines: list[str] = []
    for fact in (asked["facts"][0] for asked in result["questions"]):
        while length(lines) < fact["first_token"]:
            lines.append(line)
        lines.append(fact["text"])
    while length(lines) < result["prompt_tokens"]:
        lines.append(line)

    for asked in result["questions"]:
        turn = tiny_model.chat_markup("user", "\n".join([*lines, "", asked["question"]]))
        prompt = turn + tiny_model.OPEN_REPLY + asked["opening"]
        run = engine.json("run", "--raw", "--attention=exact", "-n", 16, prompt)
        assert run["prompt_tokens"] == asked["context_tokens"]
        assert asked["reply"]
        assert run["text"].startswith(asked["reply"].rstrip("\ufffd"))


def test_several_lengths_share_one_reading(engine: Program, text: Path) -> None:
    call = [*EVAL, "-f", text, "--tokens=3000,9000", "--tasks=single", "--trials=1"]
    finished = engine(*call, "--json")
    result = json.loads(finished.stdout)
    short, long = result.pop("by_length")
    assert long == result
    for length, row in ((3000, short), (9000, long)):
        assert row["tokens"] == length <= row["prompt_tokens"] == row["tape_tokens"] < length + 200
        places = [asked["facts"][0]["first_token"] / length for asked in row["questions"]]
        assert places == pytest.approx([0.1, 0.3, 0.5, 0.7, 0.9], abs=0.13)
        assert row["retrieved"] >= 0.8
        assert f"after {row['prompt_tokens']:,} tokens".encode() in finished.stderr

    table = engine(*call).stdout.decode()
    assert re.findall(r"single +5 +0.00 +0.00 +- +([\d.]+)", table) == [
        f"{row['retrieved']:.2f}" for row in (short, long)
    ]


@pytest.mark.unsanitized("they keep what is freed")
def test_a_short_text_repeats_in_fixed_memory(engine: Program, story: Path) -> None:
    call = [*EVAL, "-f", story, "--tasks=single", "--trials=1", "--json"]
    finished = engine(*call, "--tokens=30000,330000")
    short, long = json.loads(finished.stdout)["by_length"]
    assert f"started again {long['text_repeats']} times".encode() in finished.stderr
    assert long["text_repeats"] > 150
    assert long["state_bytes"] == short["state_bytes"]
    assert long["rss_bytes"] < short["rss_bytes"] + 1_000_000


def test_a_value_never_occurs_in_the_text(engine: Program, text: Path) -> None:
    call = [*EVAL, "-f", "-", "--tokens=2000", "--tasks=single", "--bands=1", "--trials=1"]
    head, tail = tiny_model.prose(10), text.read_text(encoding="utf-8")
    expected = stable(engine.json(*call, stdin=head + tail))
    value = expected["questions"][0]["facts"][0]["value"]
    assert stable(engine.json(*call, stdin=f"{head}It was {value}.\n{tail}")) == expected
    assert stable(engine.json(*call, stdin=f"{head}It was {value}0.\n{tail}")) != expected


@pytest.mark.parametrize("piece", ["word ", "波", "x"])
def test_a_text_without_sentences(engine: Program, piece: str) -> None:
    result = engine.json(
        *EVAL, "-f", "-", "--tokens=4000", "--tasks=single", "--trials=1", stdin=piece * 200_000
    )
    assert result["count"] == 5


@pytest.mark.parametrize(
    ("task", "reply", "score"),
    [
        ("single", " {0}.", 1),
        ("single", " the code '{0}'.", 1),
        ("single", " {0}7.", 0),
        ("single", " 0{0}.", 0),
        ("single", " 111111 or {0}.", 0),
        ("single", " unknown.", 0),
        ("keys", " {0}.", 1),
        ("keys", " {1}, {0}, {2}.", 0),
        ("values", " {2}, {0} and {1}.", 1),
        ("values", " {1}, {1} and {2}.", 2 / 3),
        ("values", " {0}{1}, {2}.", 1 / 3),
        ("changed", " {0}, not {1}.", 1),
        ("changed", " {1}, then {0}.", 0),
    ],
)
def test_scoring(longwave: Program, tiny_copy: Path, text: Path, task: str, reply: str, score: float) -> None:
    call = [
        *EVAL,
        "-m",
        tiny_copy,
        "-t",
        1,
        "-f",
        text,
        "--tokens=600",
        "--tasks",
        task,
        "--bands=1",
        "--trials=1",
    ]
    [asked] = longwave.json(*call)["questions"]
    said = reply.format(*(fact["value"] for fact in asked["facts"]))
    tiny_model.make_parrot(tiny_copy, said)

    result = longwave.json(*call)
    assert result["questions"][0]["reply"].startswith(said)
    for scores in (result, result["by_depth"][0], result["by_task"][task]):
        assert (scores["accuracy"], scores["short_accuracy"]) == pytest.approx((score, score))


@pytest.mark.parametrize("blank", ["", "\n", " \n\t" * 400], ids=len)
def test_too_little_text(engine: Program, tmp_path: Path, blank: str) -> None:
    (tmp_path / "blank.txt").write_text(blank)
    assert "blank.txt has no text" in refusal(
        engine(*EVAL, "-q", "-f", tmp_path / "blank.txt", check=False), 1
    )
    assert "cannot be read again" in refusal(engine(*EVAL, "-f", "-", stdin="The tide.", check=False), 1)


def test_a_real_model_needs_recall(longwave: Program, smollm: Path, text: Path) -> None:
    call = [
        *EVAL,
        "-m",
        smollm,
        "-t",
        1,
        "-f",
        text,
        "--tokens=1200",
        "--tasks=single",
        "--bands=2",
        "--trials=1",
    ]
    for recall, score in (("on", 1), ("off", 0)):
        far = longwave.json(*call, "--recall", recall)["by_depth"][0]
        assert (far["accuracy"], far["retrieved"], far["short_accuracy"]) == (score, score, 1)
