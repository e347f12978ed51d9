"""`longwave tokenize` gives the same ids as the `tokenizers` library."""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import pytest
from program import Program
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from tokenizing import SAMPLES, assert_same, characters, project_text, random_text

LLAMA3_RULE = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)

Check = Callable[[Path, str], None]


def save(tokenizer: Tokenizer, folder: Path) -> Path:
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def byte_level_after(rule: pre_tokenizers.PreTokenizer) -> pre_tokenizers.PreTokenizer:
    return pre_tokenizers.Sequence([rule, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)])


@pytest.fixture(scope="module")
def llama3_style(tmp_path_factory: pytest.TempPathFactory) -> Path:
    tokenizer = Tokenizer(models.BPE(ignore_merges=True))
    tokenizer.pre_tokenizer = byte_level_after(pre_tokenizers.Split(Regex(LLAMA3_RULE), "isolated"))
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=3000, initial_alphabet=alphabet, show_progress=False)
    samples = [sample[:1000] for sample in SAMPLES.values()]
    tokenizer.train_from_iterator([project_text(), random_text(100), *samples], trainer)

    # Without its last merges, some tokens can be reached only as whole pieces.
    saved = json.loads(tokenizer.to_str())
    del saved["model"]["merges"][-500:]
    tokenizer = Tokenizer.from_str(json.dumps(saved))

    tokenizer.add_special_tokens(["<|begin_of_text|>", "<|eot_id|>"])
    tokenizer.add_tokens([AddedToken("<tool>", normalized=False), "> <", "<tool>s", "   "])
    bos = ("<|begin_of_text|>", tokenizer.token_to_id("<|begin_of_text|>"))
    tokenizer.post_processor = processors.TemplateProcessing(single=f"{bos[0]} $A", special_tokens=[bos])
    return save(tokenizer, tmp_path_factory.mktemp("llama3_style"))


@pytest.fixture(params=["smollm", "llama3_style"])
def model(request: pytest.FixtureRequest) -> Path:
    return Path(request.getfixturevalue(request.param))


def tokenize(longwave: Program, model: Path, file: Path, *options: str) -> list[int]:
    return list(json.loads(longwave("tokenize", "-m", model, "--json", *options, "-f", file).stdout)["ids"])


def reference(model: Path, text: str) -> list[int]:
    return list(Tokenizer.from_file(str(model / "tokenizer.json")).encode(text, add_special_tokens=False).ids)


@pytest.fixture
def check(longwave: Program, tmp_path: Path) -> Check:
    def compare(model: Path, text: str) -> None:
        file = tmp_path / "text.txt"
        file.write_bytes(text.encode())
        assert_same(tokenize(longwave, model, file, "--verbatim"), reference(model, text))

    return compare


@pytest.mark.parametrize("name", SAMPLES)
def test_samples(check: Check, model: Path, name: str) -> None:
    check(model, SAMPLES[name])


def test_docs_and_source(check: Check, model: Path) -> None:
    check(model, project_text())


@pytest.mark.parametrize("seed", range(3))
def test_random_unicode(check: Check, model: Path, seed: int) -> None:
    check(model, random_text(seed))


@pytest.mark.parametrize("rule", [r"\p{L}", r"\p{N}", r"\s", "Digits"])
def test_every_character_is_classed_alike(check: Check, tmp_path: Path, rule: str) -> None:
    """A mark follows each character, and merges with its last byte unless the rule cuts between them."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokens = alphabet + [byte + "!" for byte in alphabet]
    merges = [(byte, "!") for byte in alphabet]
    tokenizer = Tokenizer(models.BPE({token: i for i, token in enumerate(tokens)}, merges))
    step = pre_tokenizers.Digits(True) if rule == "Digits" else pre_tokenizers.Split(Regex(rule), "isolated")
    tokenizer.pre_tokenizer = byte_level_after(step)
    save(tokenizer, tmp_path)

    # Planes 4 to 13 are empty, and 15 and 16 are private. "a1 " keeps the pieces short.
    codes = [*characters(0x34000), *map(chr, range(0xE0000, 0xE0200)), chr(sys.maxunicode)]
    check(tmp_path, "".join(c + ("!a1 " if i % 100 == 0 else "!") for i, c in enumerate(codes)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_files_as_people_save_them(longwave: Program, smollm: Path, tmp_path: Path, encoding: str) -> None:
    text = "“Café,” she said — twice.\n\nIt cost €5"
    file = tmp_path / "text.txt"
    file.write_text(text, encoding=encoding, newline="\r\n")
    assert tokenize(longwave, smollm, file) == reference(smollm, text)
