"""The steps of tokenizer.json that SentencePiece models and Qwen use, against the `tokenizers` library."""

import json
import random
import unicodedata

import pytest
import tiny_model
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, pre_tokenizers, trainers
from tokenizers.normalizers import NFC, Prepend, Replace, Sequence
from tokenizers.pre_tokenizers import Metaspace, Split
from tokenizing import SAMPLES, TEXT, Vocabulary, assert_same, characters, project_text, random_text

MARK = "▁"
ESCAPE = Replace(" ", MARK)

# The normaliser, the pre-tokenizer, and whether a text gets a dummy space.
FORMS = {
    "legacy": (Sequence([Prepend(MARK), ESCAPE]), None, True),
    "first": (None, Metaspace(prepend_scheme="first", split=False), True),
    "always": (None, Metaspace(prepend_scheme="always", split=False), True),
    "never": (None, Metaspace(prepend_scheme="never", split=False), False),
    "split": (NFC(), Metaspace(prepend_scheme="always", split=True), True),
    "gemma": (ESCAPE, Split(" ", "merged_with_previous"), False),
    "converted": (
        Sequence([ESCAPE, Replace(Regex(rf"\A{MARK}"), MARK * 2)]),
        pre_tokenizers.Sequence([Metaspace(split=False), Split(Regex("tion|ti"), "isolated")]),
        True,
    ),
}

ADDED = [
    AddedToken("<s>", special=True, normalized=False),
    AddedToken("</s>", special=True, normalized=True),
    AddedToken("<left>", lstrip=True, normalized=False),
    AddedToken("<right>", rstrip=True, normalized=False),
    AddedToken("<both>", lstrip=True, rstrip=True, normalized=True),
    AddedToken("e\u0301 x", normalized=True),
    AddedToken(MARK * 3, normalized=False),
]
NAMES = [token.content for token in ADDED]


@pytest.fixture(scope="module")
def trained():
    """Trained on whole lines, so that tokens span words too."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = ESCAPE
    trainer = trainers.BpeTrainer(vocab_size=1500, show_progress=False, special_tokens=["<unk>"])
    tokenizer.train_from_iterator([*project_text().splitlines()[:2000], SAMPLES["cjk"] * 3], trainer)
    model = json.loads(tokenizer.to_str())["model"]
    tokens = [*model["vocab"], *(f"<0x{byte:02X}>" for byte in range(256))]
    return {token: i for i, token in enumerate(tokens)}, [tuple(pair) for pair in model["merges"]]


def pair_for(folder, trained, form, **options):
    reference = Tokenizer(models.BPE(*trained, unk_token="<unk>", **options))
    reference.normalizer, reference.pre_tokenizer, has_dummy = FORMS[form]
    steps = [decoders.Replace(MARK, " "), decoders.ByteFallback(), decoders.Fuse()]
    reference.decoder = decoders.Sequence([*steps, decoders.Strip(" ", int(has_dummy))])
    reference.add_tokens(ADDED)
    reference.save(str(folder / "tokenizer.json"))
    return Vocabulary(folder), reference


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_sentencepiece(tmp_path, trained, form):
    ours, reference = pair_for(tmp_path, trained, form, byte_fallback=True, ignore_merges=form == "converted")
    rng = random.Random(0)
    fragments = [*NAMES, " ", " ", "\n", "\u3000", MARK, "the", "é x"]
    short = ["".join(rng.choices(fragments, k=rng.randint(1, 6))) for _ in range(1000)]
    for text in [*short, *SAMPLES.values(), project_text()[:50_000], random_text(0, NAMES, 10_000)]:
        assert_same(ours.encode(text), reference.encode(text).ids)

    for text in ["<s> two  words\n", " a", SAMPLES["emoji"], random_text(1, ["<s>"], 3000)]:
        ids = reference.encode(text).ids
        assert ours.decode(ids) == reference.decode(ids)


@pytest.mark.parametrize("fuse", [False, True])
def test_without_byte_fallback_a_strange_character_is_unknown(tmp_path, trained, fuse):
    ours, reference = pair_for(tmp_path, trained, "first", fuse_unk=fuse)
    text = random_text(0, NAMES, 3000)
    assert_same(ours.encode(text), reference.encode(text).ids)


@pytest.mark.parametrize("form", ["legacy", "gemma"])
def test_special_tokens_in_a_users_text_stay_text(tmp_path, trained, form):
    ours, _ = pair_for(tmp_path, trained, form, byte_fallback=True)
    text = "<s>a </s> <s>"
    assert ours.decode(ours.encode(text, TEXT)) == text


@pytest.fixture(scope="module")
def nfc(tmp_path_factory):
    """With no merges, decoding shows the normalised text."""
    folder = tmp_path_factory.mktemp("nfc")
    tokenizer = Tokenizer(models.BPE({c: i for i, c in enumerate(pre_tokenizers.ByteLevel.alphabet())}, []))
    tokenizer.normalizer = NFC()
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.save(str(folder / "tokenizer.json"))
    ours = Vocabulary(folder)
    spellings = {token: spelling for spelling, token in tokenizer.get_vocab().items()}
    return lambda text: decoders.ByteLevel().decode(["".join(map(spellings.get, ours.encode(text)))])


def test_nfc_of_every_character(nfc):
    """Between marks of the highest and the lowest class, any other mark would move."""
    codes = [c for c in characters(0x1F000) if not "\u3400" <= c < "\ua000"]
    text = "".join(f"\u0345{c}\u0334" for c in codes)
    text += unicodedata.normalize("NFD", "".join([*codes, *characters(0x2FA20)[-600:]]))
    assert_same(nfc(text), NFC().normalize_str(text))


def test_nfc_of_random_clusters(nfc):
    rng = random.Random(0)
    composed = [c for c in characters(0x1F000) if unicodedata.decomposition(c)[:1] not in ("", "<")]
    parts = sorted({part for c in composed for part in unicodedata.normalize("NFD", c)})
    pools = [
        composed,
        parts,
        [c for c in parts if unicodedata.combining(c)],
        "aeo =",
        "가각\u1100\u1161\u11a7\u11a8",
    ]
    text = "".join(rng.choice(rng.choice(pools)) for _ in range(50_000))
    assert_same(nfc(text), NFC().normalize_str(text))


def test_nfc_of_endless_marks_loses_none(nfc):
    text = "x" + "\u0301\u0323" * 5000
    assert sorted(nfc(text)) == sorted(text)


def test_a_reply_loses_the_dummy_space_only_in_a_chat(longwave, tiny_copy):
    file = tiny_copy / "tokenizer.json"
    metaspace = {"pre_tokenizer": {"type": "Metaspace", "replacement": MARK}, "decoder": None}
    file.write_text(json.dumps(json.loads(file.read_bytes()) | metaspace))
    tiny_model.make_parrot(tiny_copy, f"{MARK}ho")
    call = ("run", "-m", tiny_copy, "-t", 1, "-n", 2, "Say")
    assert longwave.json(*call)["text"] == "ho ho"
    assert longwave.json(*call, "--raw")["text"] == " ho ho"
