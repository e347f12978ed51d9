"""Text files as people save them, and files that are not text."""

import codecs
import os
import resource
from pathlib import Path

import pytest
from program import Program, outcome, refusal

TEXT = "The café was naïve.\nThe tide 🌊 waited.\n"
PDF = b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n1 0 obj\n<< /Type /Catalog >>\nendobj\n"

SAVED = {
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "byte-order mark": codecs.BOM_UTF8 + TEXT.encode(),
    "utf-16le": codecs.BOM_UTF16_LE + TEXT.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16be": codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    "no last newline": TEXT.rstrip().encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_the_way_a_text_was_saved_does_not_matter(engine: Program, tmp_path: Path, form: str) -> None:
    (tmp_path / "a.txt").write_bytes(SAVED[form])
    expected = outcome(engine, TEXT + "\nWhy?")
    assert outcome(engine, "-f", tmp_path / "a.txt", "Why?") == expected
    assert outcome(engine, "-f", "-", "Why?", stdin=SAVED[form]) == expected


def test_an_empty_file_adds_nothing(engine: Program, tmp_path: Path) -> None:
    (tmp_path / "empty.txt").touch()
    assert outcome(engine, "-f", tmp_path / "empty.txt", "Why?") == outcome(engine, "Why?")


@pytest.mark.parametrize("command", ["run -n 1", "eval ppl --tokens 64"])
def test_bytes_that_are_not_utf8_get_one_note(engine: Program, tmp_path: Path, command: str) -> None:
    (tmp_path / "old.txt").write_bytes(b"The caf\xe9 was na\xefve.\n" * 50)
    assert engine(*command.split(), "-f", tmp_path / "old.txt").stderr.count(b"old.txt") == 1


def test_a_prompt_that_is_not_utf8_gets_a_note(engine: Program) -> None:
    assert b"the prompt is not valid UTF-8" in engine("run", os.fsdecode(b"caf\xe9"), "-n", 1).stderr


@pytest.mark.parametrize("command", ["run", "chat", "tokenize", "eval ppl", "bench"])
def test_bad_files_are_refused_before_the_model(longwave: Program, tmp_path: Path, command: str) -> None:
    (tmp_path / "paper.pdf").write_bytes(PDF)
    (tmp_path / "folder").mkdir()
    for name in ("paper.pdf", "folder", "missing.txt"):
        finished = longwave(*command.split(), "-m", "./no-model", "-f", name, cwd=tmp_path, check=False)
        assert name in refusal(finished, 1)


def test_a_piped_pdf_is_refused_before_the_model(longwave: Program) -> None:
    assert "PDF" in refusal(longwave("run", "-m", "./no-model", stdin=PDF, check=False), 1)


def test_more_files_than_descriptors(engine: Program, tmp_path: Path) -> None:
    (tmp_path / "a").write_text("Tide.\n")

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

    with engine.start("run", "-n", 1, *["-fa"] * 64, cwd=tmp_path, preexec_fn=limit) as process:
        assert process.wait() == 0
