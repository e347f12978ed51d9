"""Text files as people save them, and files that are not text."""

import codecs
import json
import resource
from pathlib import Path

import pytest
import tiny_model
from program import Program, outcome, refusal
from safetensors.numpy import load_file

TEXT = "The café was naïve.\nThe tide 🌊 waited.\n"
PDF = b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n1 0 obj\n<< /Type /Catalog >>\nendobj\n"

SAVED = {
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "byte-order mark": codecs.BOM_UTF8 + TEXT.encode(),
    "utf-16le": codecs.BOM_UTF16_LE + TEXT.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16be": codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    "no last newline": TEXT.rstrip().encode(),
}

MODEL_FILES = [
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "model.safetensors.index.json",
]


@pytest.fixture
def whole_model(tiny_copy: Path) -> Path:
    """It has every kind of file."""
    shard = (tiny_copy / "model.safetensors").rename(tiny_copy / "model-00001-of-00001.safetensors")
    for name, content in {
        "generation_config.json": {"eos_token_id": [tiny_model.END]},
        "special_tokens_map.json": {"bos_token": tiny_model.SPECIAL_TOKENS[tiny_model.BOS]},
        "model.safetensors.index.json": {"weight_map": dict.fromkeys(load_file(shard), shard.name)},
    }.items():
        (tiny_copy / name).write_text(json.dumps(content, indent=2))
    (tiny_copy / "chat_template.jinja").write_text(f"Café\n{tiny_model.CHAT_TEMPLATE}\n", encoding="utf-8")
    return tiny_copy


@pytest.mark.parametrize("form", SAVED)
def test_the_way_a_text_was_saved_does_not_matter(engine: Program, tmp_path: Path, form: str) -> None:
    (tmp_path / "a.txt").write_bytes(SAVED[form])
    expected = outcome(engine, TEXT + "\nWhy?")
    assert outcome(engine, "-f", tmp_path / "a.txt", "Why?") == expected
    assert outcome(engine, "-f", "-", "Why?", stdin=SAVED[form]) == expected


@pytest.mark.parametrize("form", SAVED)
def test_nor_does_it_for_the_lines_of_a_chat(engine: Program, form: str) -> None:
    assert engine("chat", "-n", 6, stdin=SAVED[form]).stdout == engine("chat", "-n", 6, stdin=TEXT).stdout


@pytest.mark.parametrize("option", [["--"], ["Why?", "--system"]], ids=["prompt", "system"])
@pytest.mark.parametrize(("mark", "line_end"), [("", "\r\n"), ("", "\r"), ("\ufeff", "\n")])
def test_nor_for_one_that_the_shell_makes_an_argument(
    longwave: Program, tiny: Path, option: list[str], mark: str, line_end: str
) -> None:
    def result(saved: str) -> tuple[int, list[int]]:
        return outcome(Program(longwave.path, "-m", tiny, "-t", 1, *option, saved.rstrip("\n")))

    assert result(mark + (TEXT + "\n").replace("\n", line_end)) == result(TEXT)


@pytest.mark.parametrize("name", [*MODEL_FILES, "chat_template.jinja"])
def test_nor_for_the_files_of_a_model(longwave: Program, whole_model: Path, name: str) -> None:
    expected = outcome(longwave, "-m", whole_model, "-t", 1, TEXT)
    text = (whole_model / name).read_text(encoding="utf-8")
    (whole_model / name).write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert outcome(longwave, "-m", whole_model, "-t", 1, TEXT) == expected


@pytest.mark.parametrize("name", MODEL_FILES)
def test_json_in_utf16_is_named(longwave: Program, whole_model: Path, name: str) -> None:
    (whole_model / name).write_text((whole_model / name).read_text(encoding="utf-8"), encoding="utf-16")
    message = refusal(longwave("run", "-m", whole_model, "Why?", check=False), 1)
    assert f"{name}: it is UTF-16" in message


@pytest.mark.parametrize("name", [*MODEL_FILES, "chat_template.jinja"])
def test_a_link_that_leads_nowhere_is_named(longwave: Program, whole_model: Path, name: str) -> None:
    """As when a folder is copied out of the cache."""
    (whole_model / name).unlink()
    (whole_model / name).symlink_to("../../blobs/0")
    message = refusal(longwave("run", "-m", whole_model, "Why?", check=False), 1)
    assert f"{name}: a link to a file that is not there" in message


def test_an_empty_file_adds_nothing(engine: Program, tmp_path: Path) -> None:
    (tmp_path / "empty.txt").touch()
    assert outcome(engine, "-f", tmp_path / "empty.txt", "Why?") == outcome(engine, "Why?")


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
