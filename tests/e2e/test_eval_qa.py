"""longwave eval qa: what is asked, what each method is given, and how replies are marked."""

import json
import re
from pathlib import Path

import pytest
import tiny_model
from limits import Capped, check, limit
from program import SMALL_STATE, refusal

FACTS = {
    "Which colour has the zebrawood cabinet?": "The zebrawood cabinet is vermilion.",
    "Where does the quokka sleep?": "The quokka sleeps beneath the jetty.",
}


def write_set(folder: Path, rows: list[dict]) -> Path:
    path = folder / "questions.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


@pytest.fixture
def rows(tmp_path):
    """Two facts in a text that starts with a character of several bytes."""
    prose = tiny_model.prose(40)
    text = "\n\n".join(["Café", prose, *(part for fact in FACTS.values() for part in (fact, prose))]).encode()
    (tmp_path / "text.txt").write_bytes(text)
    return [
        {
            "id": f"q{index}",
            "doc": "text.txt",
            "question": question,
            "answers": [fact.split()[-1]],
            "evidence": [[text.index(fact.encode()), text.index(fact.encode()) + len(fact)]],
            "kind": "even" if index % 2 == 0 else "odd",
        }
        for index, (question, fact) in enumerate(FACTS.items())
    ]


def ask(program, folder, rows, *options):
    return program.json("eval", "qa", write_set(folder, rows), *SMALL_STATE, *options)


def test_found_goes_by_where_the_evidence_is(engine, tmp_path, rows):
    size = (tmp_path / "text.txt").stat().st_size
    elsewhere = rows[0] | {"evidence": [[size - 40, size]]}
    start, end = rows[0]["evidence"][0]
    spanned = [rows[0] | {"answer_span": span} for span in ([start, end], [start, end + 2000])]
    result = ask(engine, tmp_path, [*rows, elsewhere, *spanned, rows[0] | {"evidence": []}], "-n", 0)
    assert set(result["methods"]) == {"longwave", "bm25"}
    for method, means in result["methods"].items():
        assert [row[method]["found"] for row in result["questions"]] == [1, 1, 0, 1, 0, None]
        assert (means["count"], means["found"], means["right"]) == (6, 0.6, None)


def test_each_method_replies_as_run_does(engine, tmp_path, rows):
    result = ask(engine, tmp_path, rows, "-n", 8, "--methods", "longwave,evidence")
    for row, (question, fact) in zip(result["questions"], FACTS.items(), strict=True):
        alone = engine.json("run", "-n", 8, "--attention", "exact", f"{fact}\n\n{question}")
        assert row["evidence"]["reply"] == alone["text"]
        command = ["run", "-n", 8, *SMALL_STATE, "-f", "text.txt", question, "--json"]
        assert row["longwave"]["reply"] == json.loads(engine(*command, cwd=tmp_path).stdout)["text"]


def test_exact_attention_passes_over_what_the_model_cannot_hold(engine, tmp_path, rows):
    (tmp_path / "text.txt").write_bytes((tmp_path / "text.txt").read_bytes() * 20)
    (tmp_path / "short.txt").write_text("The quokka sleeps.")
    short = rows[1] | {"doc": "short.txt", "evidence": []}
    result = ask(engine, tmp_path, [rows[0], short], "-n", 2, "--methods", "exact")
    assert [row["doc"] for row in result["questions"] if "exact" in row] == ["short.txt"]
    assert any("passes over text.txt" in warning for warning in result["warnings"])


def test_marks_follow_their_rules(longwave, smollm, tmp_path):
    text = "Marguerite keeps seventeen pigeons in Lisbon."
    (tmp_path / "text.txt").write_text(text)
    row = {"doc": "text.txt", "question": "Where does Marguerite keep them?", "evidence": [[0, len(text)]]}
    answers = {
        "LISBOA": 1,  # by five letters, in either case
        "Lisbon harbour": 1,
        "the old Lisbon harbour": 0,
        "in the cellar of Marguerite": 0,  # neither function words count, nor the question's
    }
    rows = [row | {"answers": ["nowhere", answer]} for answer in answers]
    result = ask(longwave, tmp_path, rows, "-m", smollm, "--methods", "evidence", "-n", 16)
    marks = [row["evidence"] for row in result["questions"]]
    assert "Lisbon" in marks[0]["reply"]
    assert [mark["right"] for mark in marks] == list(answers.values())
    reply_words = len(re.findall(r"\w+", marks[1]["reply"]))
    assert marks[1]["rouge_l"] == pytest.approx(2 * 1 / (reply_words + 2))


def test_questions_are_chosen_by_their_members_and_the_seed(engine, tmp_path, rows):
    many = [rows[index % 2] | {"id": index} for index in range(40)]

    def drawn(*options):
        return {row["id"] for row in ask(engine, tmp_path, many, "-n", 0, *options)["questions"]}

    assert drawn("--where", "kind=odd", "--where", "doc=text.txt") == set(range(1, 40, 2))
    assert len(drawn("--questions", 5)) == 5
    assert drawn("--questions", 5) < drawn("--questions", 9) != drawn("--questions", 9, "--seed", 1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_questions_as_windows_saves_them(engine, tmp_path, rows, encoding):
    path = write_set(tmp_path, rows)
    path.write_text(path.read_text() + "\n", encoding=encoding, newline="\r\n")
    assert engine.json("eval", "qa", path, "-n", 0)["methods"]["longwave"]["found"] == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"question": None}, "questions.jsonl, line 2"),
        ({"answers": []}, "line 2: answers must be"),
        ({"evidence": [[5, 5]]}, "line 2: answer_span and each item"),
        ({"evidence": [[0, 10**9]]}, "text.txt: the question on line 2"),
        ({"answer_span": [0, 4]}, "within a character"),
        ({"doc": "missing.txt"}, "missing.txt"),
    ],
)
def test_a_faulty_question_is_named(engine, tmp_path, rows, change, cause):
    path = write_set(tmp_path, [rows[0], rows[1] | change])
    assert cause in refusal(engine("eval", "qa", path, check=False), 1)


def test_the_limit_of_a_line(engine, tmp_path, rows):
    def attempt(size):
        path = tmp_path / "questions.jsonl"
        path.write_text(json.dumps(rows[0]).ljust(size) + "\n")
        return Capped(engine).error("eval", "qa", path, "-n", 0)

    check("a line of `eval qa`'s questions", attempt, "line 1: it has more than {} bytes")


def test_the_limit_of_a_text(engine, tmp_path, rows):
    with (tmp_path / "text.txt").open("wb") as text:
        text.truncate(limit("a text of `eval qa`") + 1)
    assert "text.txt" in Capped(engine).error("eval", "qa", write_set(tmp_path, rows))
