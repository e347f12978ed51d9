"""Every JSON result lists its warnings."""

import json
import re
import resource
from pathlib import Path

import pytest
from hub_user import NAME, User
from program import PATIENCE, SMALL_STATE, Program

STRAY = ["--encoding", "UTF-8//IGNORE"]
RECALL = "eval recall --tasks single --bands 1 --trials 1"


@pytest.fixture
def log(story: Path, tmp_path: Path) -> Path:
    (tmp_path / "app.log").write_bytes(b"stray \xff\n" + story.read_bytes())
    return tmp_path / "app.log"


@pytest.mark.parametrize(
    "command",
    ["run -n 0", "run -n 0 --each", "eval ppl --tokens 64", f"{RECALL} --tokens 600", "bench -p 4 -n 2 -r 1"],
)
def test_they_are_what_a_person_is_told(engine: Program, story: Path, log: Path, command: str) -> None:
    def warnings(*args: object) -> tuple[list[str], list[str]]:
        finished = engine(*command.split(), *args, "--json")
        result = json.loads(finished.stdout)
        told = re.findall(r"^(?:note|warning): (.*)", finished.stderr.decode(), re.MULTILINE)
        return (result[0] if command.startswith("bench") else result)["warnings"], told

    assert warnings("-f", story) == ([], [])
    doubtful = ["-f", log, *STRAY, "--attention", "window", "--cells", 64]
    listed, told = warnings(*doubtful)
    assert listed == told
    assert sorted("passed over" in line for line in listed) == [False, True]
    assert "--cells has no effect with --attention window" in listed
    assert warnings(*doubtful, "-q") == (listed, [])


def test_of_the_commands_that_run_no_model(
    longwave: Program, engine: Program, tiny: Path, log: Path, user: User
) -> None:
    assert longwave.json("tokenize", "-m", tiny, "hello")["warnings"] == []
    [line] = longwave.json("tokenize", "-q", "-m", tiny, "-f", log, *STRAY)["warnings"]
    assert "passed over, the first at offset 6" in line
    assert engine.json("info")["warnings"] == []
    [line] = engine.json("info", "-q", "--attention", "exact", "--window", 64)["warnings"]
    assert "--window has no effect" in line
    assert json.loads(longwave("pull", NAME, "--json", env=user.whole_env()).stdout)["warnings"] == []


def test_a_failed_tape_and_a_cut_reply_but_not_the_seed(engine: Program, tmp_path: Path) -> None:
    result = engine.json("run", "hello", "-q", "-n", 1, "--temp", 0.01, "--tape-folder", tmp_path / "missing")
    tape, cut = result["warnings"]
    assert tape.startswith("recall is off")
    assert cut.startswith("the reply was cut")


def test_exact_attention_past_the_trained_length(engine: Program, story: Path) -> None:
    copies = engine.json("info")["trained_length"] // 1000 + 1
    [line] = engine.json("run", "-q", "-n", 0, "--attention", "exact", "-f", *[story] * copies)["warnings"]
    assert "went past" in line


def test_each_file_has_its_own_and_the_shared_ones(engine: Program, story: Path, log: Path) -> None:
    idle = ["--attention", "window", "--cells", 64]
    finished = engine(
        "run", "--each", "-f", log, "missing.txt", story, *STRAY, *idle, "-n0", "--json", check=False
    )
    first, missing, last = (json.loads(line)["warnings"] for line in finished.stdout.splitlines())
    assert missing == last == first[:1] == ["--cells has no effect with --attention window"]
    assert "app.log" in first[1]


def test_each_length_has_its_own_doubts(engine: Program, story: Path) -> None:
    result = engine.json(*RECALL.split(), "-f", story, "--tokens", "600,2000,4000", *SMALL_STATE, "-q")
    assert [len(one["warnings"]) for one in result["by_length"]] == [0, 1, 1]
    assert result["warnings"] == [
        f"the text is too short, and was started again {result['text_repeats']} times"
    ]


def test_a_failed_save_is_among_them(engine: Program, state: Path) -> None:
    def fill_disk() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    call = ["run", "hello", "-n", 4, "--recall", "off", "--state", state, "--json", "-q"]
    with engine.start(*call, preexec_fn=fill_disk) as process:
        result = json.loads(process.communicate(timeout=PATIENCE)[0])
    assert process.returncode == 1
    assert len(result["tokens"]) == 4
    assert result["warnings"][-1].startswith("the state was not saved: ")
