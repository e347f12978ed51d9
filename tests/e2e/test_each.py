"""run --each."""

import json
from pathlib import Path

import tiny_model
from program import Program, refusal


def test_each_file_is_answered_as_on_its_own(engine: Program, tmp_path: Path) -> None:
    paths = [tmp_path / name for name in ("one.txt", "missing.txt", "twö words.txt")]
    for seed in (0, 2):
        paths[seed].write_text(tiny_model.prose(5, seed), encoding="utf-8")
    words = ["run", "--each", *(word for path in paths for word in ("-f", path)), "Who?", "-n", 6]
    finished = engine(*words, "--json", check=False)
    first, missing, last = map(json.loads, finished.stdout.splitlines())
    assert (finished.returncode, b"1 of the 3 files got no answer" in finished.stderr) == (1, True)
    assert (missing["file"], "missing.txt" in missing["error"]) == (str(paths[1]), True)
    for result in (first, last):
        assert result["tokens"] == engine.json("run", "-f", result["file"], "Who?", "-n", 6)["tokens"]
    text = "".join(f"==> {result['file']} <==\n{result['text']}\n\n" for result in (first, last))
    assert engine(*words, check=False).stdout.decode() == text


def test_wrong_calls(engine: Program, story: Path, state: Path) -> None:
    for words, cause in [
        (["--each", "Who?"], "needs files"),
        (["--each", "-f", "-"], "not standard input"),
        (["--each", "-f", story, "--state", state], "cannot be used with --state"),
        (["--each", "-f", story, "--replicas", 2], "must divide the number of ranks, which is 1"),
    ]:
        assert cause in refusal(engine("run", *words, check=False), 2)
