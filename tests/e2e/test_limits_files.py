"""The limits on a model's files, at each one and just past it."""

import ast
import json
import os
import struct
import unicodedata
from collections.abc import Callable
from functools import partial
from pathlib import Path

import limits
import pytest
import state_bytes
from benchlib import inputs
from benchlib.inputs import Record, word
from limits import Capped, check, limit
from program import Program

TOO_LARGE = "bytes, where the limit is {}"
GGUF_WAS_READ = "is no part of the llama model"


class Rig:
    """Each method changes a file of the least model, and gives the program's error, if there is one."""

    def __init__(self, longwave: Program, folder: Path) -> None:
        self.program = Capped(longwave)
        self.folder = inputs.write_model(folder)

    def error(self, *words: object) -> str:
        return self.program.error(*words, "-m", self.folder)

    def run(self, *words: object) -> str:
        return self.error("run", "-t", 1, "-n", 1, "a", *words)

    def config(self, size: int = 0, **keys: object) -> str:
        inputs.write_json(self.folder / "config.json", inputs.CONFIG | keys, size)
        return self.error("info", "-t", 1)

    def weights(self, more: inputs.Shapes, header_bytes: int = 0) -> str:
        inputs.write_safetensors(
            self.folder / "model.safetensors", inputs.model_shapes() | more, header_bytes
        )
        return self.run()

    def shards(self, count: int, index_bytes: int = 0) -> str:
        spare = [{inputs.spare_tensor(i): [0]} for i in range(count - 1)]
        inputs.write_shards(inputs.write_model(self.folder), [inputs.model_shapes(), *spare], index_bytes)
        return self.run()

    def gguf(self, keys: Record, shapes: inputs.Shapes | None = None) -> str:
        path = self.folder / "model.gguf"
        path.write_bytes(inputs.gguf_header(inputs.GGUF_KEYS | keys, shapes or {"spare": [0]}))
        return self.program.error("info", "-m", path)

    def beside(self, name: str, value: object, size: int = 0) -> str:
        inputs.write_json(self.folder / name, value, size)
        return self.error("tokenize", "a")

    def tokenizer(self, size: int = 0, **parts: list[str]) -> str:
        return self.beside("tokenizer.json", inputs.tokenizer(**parts), size)

    def text(self, name: str, content: str) -> str:
        (self.folder / name).write_text(content)
        return self.error("tokenize", "a")

    def ids(self, tokenizer: Record, text: str) -> list[int]:
        inputs.write_json(self.folder / "tokenizer.json", tokenizer)
        return self.program.json("tokenize", "-m", self.folder, stdin=text)["ids"]

    def template(self, source: str) -> str:
        (self.folder / "chat_template.jinja").write_text(source + inputs.TEMPLATE)
        return self.run()


@pytest.fixture
def rig(longwave: Program, tmp_path: Path):
    yield Rig(longwave, tmp_path)
    for path in tmp_path.iterdir():  # some are large, and pytest would keep them
        path.unlink()


def test_a_test_names_each_row() -> None:
    sources = [path.read_text(encoding="utf-8") for path in limits.ROOT.glob("tests/*/test_*.py")]
    trees = [ast.parse(source) for source in sources if "from limits import" in source]
    named = {node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    assert set(limits.table()) - named == set()


def nested(levels: int) -> object:
    return [nested(levels - 1)] if levels else 0


def spare_tensors(count: int) -> inputs.Shapes:
    return {inputs.spare_tensor(i): [0] for i in range(count - len(inputs.model_shapes()))}


def with_values(rig: Rig, count: int) -> str:
    """Only tokenizer.json may be large enough. It lacks its model, which shows that it was parsed."""
    return rig.text("tokenizer.json", '{"a":[' + "null," * (count - 2) + "0]}")


def with_merges(rig: Rig, count: int) -> str:
    """The first merge is wrong, which shows that all were taken in."""
    around = json.dumps(inputs.tokenizer(merges=["here"]))
    return rig.text("tokenizer.json", around.replace('"here"', '"",' * (count - 1) + '""'))


def with_last_id(rig: Rig, count: int) -> str:
    tokenizer = inputs.tokenizer(merges=["a a"])
    tokenizer["model"]["vocab"]["aa"] = count - 1
    return rig.beside("tokenizer.json", tokenizer)


def with_sentencepiece(rig: Rig, size: int) -> str:
    inputs.write_sentencepiece(inputs.write_model(rig.folder), ["a"], size)
    assert (rig.folder / "tokenizer.model").stat().st_size == size
    return rig.error("tokenize", "a")


def with_tekken(rig: Rig, size: int) -> str:
    inputs.write_model(rig.folder)
    (rig.folder / "tokenizer.json").unlink()
    (rig.folder / "tekken.json").write_text("{}".ljust(size))
    return rig.error("tokenize", "a")


def write_long_header(path: Path, keys: Record, size: int, nuls: int | None = None) -> None:
    """The last key is a string of NULs, which take no room on the disk. By default they fill the file."""
    start = inputs.gguf_header(inputs.GGUF_KEYS | keys | {"last": ""}, {})[:-8]
    path.write_bytes(start + struct.pack("<Q", nuls or size - len(start) - 8))
    os.truncate(path, size)


def with_gguf_header(rig: Rig, size: int) -> str:
    path = rig.folder / "model.gguf"
    write_long_header(path, {}, size)
    return rig.program.error("tokenize", "-m", path, "a")


# The row; what tries a size; the cause past the limit; and the later fault at the limit, if there is one.
CASES: list[tuple[str, Callable[[Rig, int], str], str, str]] = [
    ("levels of JSON", lambda r, n: r.config(a=nested(n - 1)), "nested more than {} deep", ""),
    ("JSON values", with_values, "more than {} JSON values", '"model" is missing'),
    (
        "JSON objects and lists in a file",
        lambda r, n: r.beside("tokenizer_config.json", {"a": [[]] * (n - 2)}),
        "more than {} JSON objects and lists",
        "",
    ),
    ("`config.json`", Rig.config, TOO_LARGE, ""),
    ("layers", lambda r, n: r.config(num_hidden_layers=n), "must be from 1 to {}", ""),
    ("layers", lambda r, n: r.gguf({"llama.block_count": n}), "must be from 1 to {}", GGUF_WAS_READ),
    ("attention heads", lambda r, n: r.config(num_attention_heads=n, head_dim=2), "must be from 1 to {}", ""),
    ("the head size", lambda r, n: r.config(head_dim=n), "must be from 1 to {}", ""),
    (
        "the hidden size, and the feed-forward size",
        lambda r, n: r.config(hidden_size=n, head_dim=32),
        "must be from 1 to {}",
        "",
    ),
    ("the hidden size, and the feed-forward size", lambda r, n: r.config(intermediate_size=n), "1 to {}", ""),
    ("rows of the vocabulary", lambda r, n: r.config(vocab_size=n), "must be from 1 to {}", ""),
    (
        "rows of the vocabulary",
        lambda r, n: r.gguf({}, {"token_embd.weight": [inputs.WIDTH, n]}),
        "must have from 1 to {}",
        "is missing",
    ),
    ("the trained length", lambda r, n: r.config(max_position_embeddings=n), "must be from 1 to {}", ""),
    ("tensors", lambda r, n: r.weights(spare_tensors(n)), "more than {} tensors", ""),
    ("tensors", lambda r, n: r.gguf({}, {word(i): [0] for i in range(n)}), "limit is {}", GGUF_WAS_READ),
    (
        "a tensor's name, or a GGUF key",
        lambda r, n: r.weights({inputs.spare_tensor(0).zfill(n): [0]}),
        TOO_LARGE,
        "",
    ),
    ("a tensor's name, or a GGUF key", lambda r, n: r.gguf({"a" * n: 0}), TOO_LARGE, GGUF_WAS_READ),
    (
        "weights in a tensor",
        lambda r, n: r.gguf({}, {"a": [n]}),
        "size of tensor a (f32) overflows",
        GGUF_WAS_READ,
    ),
    ("a safetensors header", lambda r, n: r.weights({}, n), TOO_LARGE, ""),
    (
        "dimensions of a safetensors tensor",
        lambda r, n: r.weights({inputs.spare_tensor(0): [1] * n}),
        "dimensions, where the limit is {}",
        "",
    ),
    ("the index of shards", lambda r, n: r.shards(1, n), TOO_LARGE, ""),
    ("shards, or parts of a GGUF model", Rig.shards, "more than {} shards", ""),
    (
        "shards, or parts of a GGUF model",
        lambda r, n: r.gguf({"split.count": n}),
        "parts, where the limit is {}",
        '"split.no" is missing',
    ),
    ("a GGUF header", with_gguf_header, "past the limit of {} bytes", ""),
    (
        "GGUF keys",
        lambda r, n: r.gguf({word(i): 0 for i in range(n - len(inputs.GGUF_KEYS))}),
        "keys, where the limit is {}",
        GGUF_WAS_READ,
    ),
    (
        "items of a GGUF array",
        lambda r, n: r.gguf({"a": bytes(n)}),
        "items, where the limit is {}",
        GGUF_WAS_READ,
    ),
    (
        "levels of GGUF arrays",
        lambda r, n: r.gguf({"a": nested(n)}),
        "nested more than {} deep",
        GGUF_WAS_READ,
    ),
    ("dimensions of a GGUF tensor", lambda r, n: r.gguf({}, {"a": [1] * n}), "limit is {}", GGUF_WAS_READ),
    ("GGUF's alignment", lambda r, n: r.gguf({"general.alignment": n}), "up to {}", GGUF_WAS_READ),
    ("`tokenizer.json`", Rig.tokenizer, TOO_LARGE, ""),
    ("`tokenizer.model`", with_sentencepiece, TOO_LARGE, ""),
    ("`tekken.json`", with_tekken, TOO_LARGE, '"config" is missing'),
    *(
        (
            "each other JSON file of a tokenizer or a template",
            lambda r, n, f=f: r.beside(f, {}, n),
            TOO_LARGE,
            "",
        )
        for f in ("generation_config.json", "chat_template.json")
    ),
    ("tokens", with_last_id, 'the id of "aa" is not an integer from 0 to', ""),
    ("merges", with_merges, "more than {} tokens or merges", "is not two tokens"),
    ("a token", lambda r, n: r.tokenizer(tokens=["a" * n, "bb"], merges=["b b"]), "longer than {} bytes", ""),
    ("an added token", lambda r, n: r.tokenizer(added=["a" * n]), "not 1 to {} bytes", ""),
    ("split rules", lambda r, n: r.tokenizer(patterns=["a"] * n), "more than {} split rules", ""),
    ("a split pattern", lambda r, n: r.tokenizer(patterns=["a" * n]), "longer than {} bytes", ""),
    (
        "a template",
        lambda r, n: r.template("{#" + "#}".rjust(n - 2 - len(inputs.TEMPLATE))),
        "than 1 MiB",
        "",
    ),
    (
        "levels of statements, expressions, calls and values, together",
        lambda r, n: r.template("{{" + "(" * (n - 2) + "1" + ")" * (n - 2) + "}}"),
        "more than {} levels",
        "",
    ),
    ("an integer", lambda r, n: r.template(f"{{{{ 2 ** {n - 2} }}}}"), "more than {} bits", ""),
    (
        "numbers in a `range`",
        lambda r, n: r.template(f"{{{{ range({n}) | last }}}}"),
        "more than {} numbers",
        "",
    ),
    (
        "a date from `strftime_now`",
        lambda r, n: r.template(f"{{{{ strftime_now('a' * {n}) }}}}"),
        "a date that is empty or has",
        "",
    ),
]


@pytest.mark.parametrize(("row", "attempt", "cause", "then"), CASES, ids=[case[0] for case in CASES])
def test_a_file(rig: Rig, row: str, attempt: Callable[[Rig, int], str], cause: str, then: str) -> None:
    check(row, partial(attempt, rig), cause, then)


def test_the_parts_of_a_gguf_model_do_not_add_up_their_headers(rig: Rig) -> None:
    size, parts = limit("a GGUF header") // 4, 4 * limits.ADDRESS_BYTES // limit("a GGUF header")
    for number in range(parts):
        keys = {"split.count": parts, "split.no": number, "split.tensors.count": 0}
        path = rig.folder / f"model-{number + 1:05}-of-{parts:05}.gguf"
        write_long_header(path, keys, size, nuls=size // 2)
    assert "holds no weights" in rig.program.error("info", "-m", path)


def test_a_pattern_that_backtracks_without_end(rig: Rig) -> None:
    assert limits.table()["backtracking in one match of a split pattern"]
    assert rig.tokenizer(patterns=["(?:a|aa)+[bc]|."]) == ""
    assert "match limit" in rig.error("tokenize", "a" * 100)


def test_a_long_piece_is_split_without_seeing_its_end(rig: Rig) -> None:
    most = limit("a piece of text, such as an unbroken run of letters")
    tokenizer = inputs.tokenizer(["aa"], ["a a"], patterns=["<a+>|."])
    assert len(rig.ids(tokenizer, "<" + "a" * (most - 2) + ">")) == most // 2 + 1
    assert len(rig.ids(tokenizer, "<" + "a" * (most - 1) + ">")) == most + 1


def test_marks_are_ordered_up_to_the_limit(rig: Rig) -> None:
    def is_normalised(characters: int) -> bool:
        text = "1" + "\u0301" * (characters - 2) + "\u0323"
        expected = rig.ids(inputs.tokenizer(), unicodedata.normalize("NFC", text))
        return rig.ids(inputs.tokenizer() | {"normalizer": {"type": "NFC"}}, text) == expected

    most = limit("a character and its marks, in NFC")
    assert (is_normalised(most), is_normalised(most + 1)) == (True, False)


def test_lstrip_takes_only_so_much(rig: Rig) -> None:
    most = limit("white space that `lstrip` takes")
    tokenizer = inputs.tokenizer(added=["<a>"])
    tokenizer["added_tokens"][0]["lstrip"] = True
    assert [len(rig.ids(tokenizer, " " * spaces + "<a>")) for spaces in (most, most + 1)] == [1, 2]


def test_only_so_much_is_trimmed_from_a_file(rig: Rig) -> None:
    (rig.folder / "chat_template.jinja").write_text(inputs.TEMPLATE.replace("m.content", "m.content | trim"))

    def tokens(spaces: int) -> int:
        return rig.program.json("run", "-m", rig.folder, "-t", 1, "-n", 1, stdin="a" + " " * spaces)[
            "prompt_tokens"
        ]

    most = limit("white space at the end of a file, for a template to trim")
    assert tokens(0) == tokens(most) < tokens(most + 1)


def with_note(rig: Rig, size: int = 0, **keys: object) -> str:
    """The model is missing, which is noticed only after the note has passed."""
    state = rig.folder / "state"
    state.unlink(missing_ok=True)
    assert rig.run("--state", state) == ""
    note = json.dumps(state_bytes.read_note(state) | keys).encode().ljust(size)
    section = struct.pack("<I", len(note)) + note
    pieces = [(b"NOTE", section[at : at + 2**16]) for at in range(0, len(section) + 1, 2**16)]
    chunks = state_bytes.read_chunks(state)
    at = [tag for tag, _ in chunks].index(b"NOTE")
    state_bytes.write_chunks(state, chunks[:at] + pieces + chunks[at + 1 :])
    return rig.program.error("run", "a", "--state", state, "--read-only", "-m", rig.folder / "absent")


def test_the_note_of_a_state_file(rig: Rig) -> None:
    check("the note of a state file", partial(with_note, rig), "impossible note", then="absent")
    check(
        "a reply that is kept for a template to rewrite",
        lambda n: with_note(rig, reply="a" * n),
        "reply has more than 1 MiB",
        then="absent",
    )
