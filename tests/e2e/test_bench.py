"""longwave bench: what is read and reported. Speeds themselves are not tested."""

from pathlib import Path

import pytest
from program import SMALL_STATE, Program, refusal


def test_every_depth_is_really_read(engine: Program) -> None:
    rows = engine.json("bench", "-d", "0,1000,1010,2000,5", "-p", 40, "-n", 10, "-r", 2, *SMALL_STATE)
    assert [row["depth"] for row in rows] == [0, 1000, 1010, 2000, 5]
    assert [row["end_depth"] for row in rows] == [40, 1100, 1110, 2100, 105]
    assert [row["folded_tokens"] > 0 for row in rows] == [False, True, True, True, False]
    assert len({row["state_bytes"] for row in rows}) == 1

    for row in rows:
        assert min(row["prompt_tps"], row["generate_tps"]) > 0
        assert 0 < row["median_token_ms"] <= row["slowest_token_ms"]
        assert 0 < row["weight_bytes"] < row["rss_bytes"] <= row["peak_rss_bytes"]


@pytest.mark.parametrize(
    ("option", "skipped", "kept"),
    [("-p", "prompt_tps", "generate_tps"), ("-n", "generate_tps", "prompt_tps")],
)
def test_zero_skips_a_test(engine: Program, option: str, skipped: str, kept: str) -> None:
    [row] = engine.json("bench", "-d", 100, "-p", 16, "-n", 16, "-r", 1, option, 0)
    assert row[skipped] is None
    assert row[kept] > 0
    assert row["end_depth"] == 116


def test_the_table_has_a_row_for_each_depth(engine: Program) -> None:
    lines = engine("bench", "-d", "0,1024", "-p", 0, "-n", 4).stdout.decode().splitlines()
    assert [line.split()[:2] for line in lines] == [["depth", "prompt"], ["0", "-"], ["1,024", "-"]]


def test_a_short_file_is_read_again(engine: Program, story: Path) -> None:
    [row] = engine.json("bench", "-f", story, "-d", 4000, "-p", 0, "-n", 1, "-r", 1)
    assert row["end_depth"] == 4001


def test_input_that_runs_out_is_an_error(engine: Program, tmp_path: Path) -> None:
    (tmp_path / "empty.txt").touch()
    assert "empty" in refusal(engine("bench", "-f", tmp_path / "empty.txt", check=False), 1)
    assert "enough tokens" in refusal(engine("bench", "-f", "-", stdin="The tide", check=False), 1)
