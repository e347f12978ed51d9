"""A GGUF file on the command line."""

import json
from pathlib import Path

import gguf_writer
import pytest
from program import Program, outcome, refusal


@pytest.fixture(scope="module")
def tiny_gguf(tiny: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    return gguf_writer.write(tiny, tmp_path_factory.mktemp("gguf") / "tiny.gguf")[0]


def test_it_replies_as_its_folder_does(longwave: Program, tiny: Path, tiny_gguf: Path) -> None:
    expected = outcome(longwave, "-m", tiny, "--weights", "f32", "The café waited")
    assert outcome(longwave, "-m", tiny_gguf, "The café waited") == expected


def test_it_runs_as_stored(longwave: Program, tiny_gguf: Path) -> None:
    finished = longwave("info", "-m", tiny_gguf, "--weights", "q4_0", "--json")
    assert json.loads(finished.stdout)["weights"] == "f32"
    assert b"runs as stored" in finished.stderr
    assert longwave("info", "-m", tiny_gguf).stderr == b""


@pytest.mark.parametrize("share", [0.001, 0.99])
def test_it_is_refused_if_cut_off(longwave: Program, tiny_gguf: Path, tmp_path: Path, share: float) -> None:
    whole = tiny_gguf.read_bytes()
    (tmp_path / "cut.gguf").write_bytes(whole[: int(len(whole) * share)])
    assert "cut.gguf" in refusal(longwave("run", "hello", "-m", tmp_path / "cut.gguf", check=False), 1)


@pytest.mark.parametrize("bare_first", [False, True])
def test_any_part_runs_as_the_whole(
    longwave: Program, tiny: Path, tiny_gguf: Path, tmp_path: Path, bare_first: bool
) -> None:
    parts = gguf_writer.write(tiny, tmp_path / "tiny.gguf", split_max_tensors=8, small_first_shard=bare_first)
    assert len(parts) >= 3
    expected = outcome(longwave, "-m", tiny_gguf, "The café waited")
    for part in parts:
        assert outcome(longwave, "-m", part, "The café waited") == expected

    parts[1].unlink()
    assert f"{parts[1]}: this part" in refusal(longwave("run", "hello", "-m", parts[0], check=False), 1)
