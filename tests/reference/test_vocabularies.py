"""Real vocabularies give their makers' ids, from every kind of file and however the text is cut."""

import json
import re
import shutil
from functools import cache

import pytest
import vocabularies
from tokenizers import Tokenizer
from tokenizing import SAMPLES, TEMPLATE, TEXT, Vocabulary, assert_same, project_text, random_text
from transformers import AutoTokenizer

SPECIAL_NAMES = ["<s>", "<unk>", "[INST]", "<|eot_id|>", "<|im_end|>", "<eos>", "<pad>"]
FILES = [(name, kind) for name in vocabularies.FAMILIES for kind in ("json", "gguf", "model")]
FILES = [case for case in FILES if case != ("qwen", "model")]


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    return cache(lambda name: vocabularies.FAMILIES[name](tmp_path_factory.mktemp(name)))


@pytest.fixture(scope="module")
def load(family):
    return cache(lambda name, kind: Vocabulary(family(name).files[kind]))


def texts():
    prose = project_text()[:120_000].replace("_of_turn>", "")  # sentencepiece would match Gemma's markers
    yield from SAMPLES.values()
    yield prose
    yield re.sub("[^a-z]", "", project_text())[:100_000]
    yield from (random_text(seed, SPECIAL_NAMES, 5000) for seed in range(2))


@pytest.mark.parametrize(("name", "kind"), FILES)
def test_text_gives_the_ids_of_the_reference(family, load, name, kind):
    """transformers does not always convert SentencePiece exactly, and then its file is what counts."""
    ours, encode = load(name, kind), family(name).encode
    if kind == "json" and name in ("mistral_v1", "gemma"):
        converted = Tokenizer.from_file(str(family(name).files[kind] / "tokenizer.json"))
        for text in texts():
            assert_same(ours.encode(text), converted.encode(text, add_special_tokens=False).ids)
        return
    for text in texts():
        if (name, kind) == ("gemma", "gguf"):
            text = text.replace("▁", "")  # the file no longer has it in its runs of spaces
        assert_same(ours.encode(text, TEXT), encode(text))


@pytest.mark.parametrize(("name", "kind"), FILES)
def test_decoding_gives_the_text_back(load, name, kind):
    ours = load(name, kind)
    for text in (SAMPLES[sample] for sample in ("cjk", "emoji", "spaces", "controls", "numbers")):
        assert ours.decode(ours.encode(text, TEXT)) == text


@pytest.mark.parametrize("kind", ["json", "gguf", "model"])
def test_llama3(load, kind):
    ours = load("llama3", kind)
    assert [ours.decode([token]) for token in ours.encode("3333+777")] == ["333", "3", "+", "777"]
    assert ours.encode(" Việt") == [101798]
    assert ours.encode("<|begin_of_text|><|eot_id|>") == [128000, 128009]
    assert ours.ends() == [128001, 128008, 128009]


@pytest.mark.parametrize("kind", ["json", "gguf"])
def test_qwen(load, kind):
    ours = load("qwen", kind)
    assert len(ours.encode("3333")) == 4
    assert ours.encode("cafe\u0301") == ours.encode("café")
    assert ours.size == 151_646
    assert ours.ends() == ours.encode("<|endoftext|><|im_end|>")


@pytest.mark.parametrize("kind", ["json", "gguf", "model"])
def test_bytes_are_a_fallback_only(load, kind):
    ours = load("mistral_v1", kind)
    space, first_byte = 28705, 3
    assert ours.encode("\U00012397") == [space, *(first_byte + byte for byte in "\U00012397".encode())]
    assert first_byte + ord("A") not in ours.encode("xA<0x41>")


@pytest.mark.parametrize("kind", ["json", "gguf", "model"])
def test_gemma(family, load, kind):
    ours, plain = load("gemma", kind), family("gemma").encode
    assert ours.encode("<pad>text<eos>") == [0, *plain("text"), 1]
    assert ours.encode("two  words") == plain("two  words")
    assert ours.ends() == ours.encode("<eos><end_of_turn>")
    assert ours.decode(ours.encode(" <end_of_turn></s>", TEXT)) == " <end_of_turn></s>"
    assert kind == "json" or ours.bos == 2


@pytest.mark.parametrize("kind", ["gguf", "model"])
@pytest.mark.parametrize("space", ["", " "])
def test_a_chat_is_encoded_as_mistral_does_it(family, load, kind, space):
    """Each message is a text by itself, whether or not the template writes out the dummy space."""
    ours, plain = load("mistral_v3", kind), family("mistral_v3").encode
    markup = [f"<s>[INST]{space}", f"[/INST]{space}", f"</s>[INST]{space}", "[/INST]"]
    words = ["Say [/INST]", "No.", "Why </s>?", ""]
    spans = [
        span for pair in zip(markup, words, strict=True) for span in zip(pair, (TEMPLATE, TEXT), strict=True)
    ]
    assert ours.encode_spans(spans) == [
        1,
        3,
        *plain(words[0]),
        4,
        *plain(words[1]),
        2,
        3,
        *plain(words[2]),
        4,
    ]


def test_tekken_has_its_usual_special_tokens_or_those_that_it_names(family, load, tmp_path):
    ours = load("tekken", "model")
    assert (ours.bos, ours.ends(), ours.size) == (1, [2], 131_072)
    assert ours.encode("<s>[SYSTEM_PROMPT][INST][TOOL_CALLS]") == [1, 17, 3, 9]

    data = json.loads((family("tekken").files["model"] / "tekken.json").read_bytes())
    names = ["<unk>", "<s>", "</s>", "[THINK]"]
    data["special_tokens"] = [{"rank": rank, "token_str": name} for rank, name in enumerate(names)]
    (tmp_path / "tekken.json").write_text(json.dumps(data))
    assert Vocabulary(tmp_path).encode("[THINK][INST]") == [3, *family("tekken").encode("[INST]")]


@pytest.mark.parametrize(
    ("vocabulary", "words"),
    [
        ([], "rank 0 is missing"),
        ([{"rank": 1, "token_bytes": "AA=="}], "rank 0 is missing or out of order"),
        ([{"rank": 0, "token_bytes": "A!A"}], "rank 0 is not in base64"),
        ([{"rank": 0}], "token_bytes"),
    ],
)
def test_a_damaged_tekken_file_is_refused(tmp_path, vocabulary, words):
    config = {"pattern": ".", "default_vocab_size": 4, "default_num_special_tokens": 3}
    (tmp_path / "tekken.json").write_text(json.dumps({"config": config, "vocab": vocabulary}))
    with pytest.raises(ValueError, match=f"tekken.json: .*{words}"):
        Vocabulary(tmp_path)


@pytest.mark.parametrize("name", ["llama3", "qwen"])
def test_a_file_that_names_no_split_rules_is_known_by_its_tokens(family, tmp_path, name):
    stored = family(name).files["gguf"].read_bytes()
    (tmp_path / "a.gguf").write_bytes(stored.replace(b"tokenizer.ggml.pre", b"tokenizer.ggml.xyz", 1))
    ours = Vocabulary(tmp_path / "a.gguf")
    for text in SAMPLES.values():
        assert_same(ours.encode(text, TEXT), family(name).encode(text))


def described(content, **options):
    return {"content": content, "normalized": False, "special": True} | options


@pytest.mark.parametrize("settings", [{"legacy": True}, {"legacy": False}, {"add_prefix_space": False}])
@pytest.mark.parametrize("converted", [False, True])
def test_a_chat_is_encoded_as_transformers_does_it(family, tmp_path, settings, converted):
    """A fine-tune, whose own tokens are only in tokenizer_config.json."""
    shutil.copy(family("mistral_v1").files["model"] / "tokenizer.model", tmp_path)
    added = {32000: described("<|im_end|>", lstrip=True), 32001: described("<|user|>", rstrip=True)}
    config = {"tokenizer_class": "LlamaTokenizer", "added_tokens_decoder": added, "add_bos_token": True}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config | settings))
    reference = AutoTokenizer.from_pretrained(tmp_path)
    if converted:
        reference.save_pretrained(tmp_path)

    markup = ["<s>[INST] ", " [/INST]</s>\n<|user|>\n", " <|im_end|> go"]
    template = markup[0] + "{{ messages[0].content }}" + markup[1] + "{{ messages[1].content }}" + markup[2]
    messages = [{"role": "user", "content": "Hello there"}, {"role": "user", "content": " and you? "}]
    spans = [(markup[0], TEMPLATE)]
    for message, after in zip(messages, markup[1:], strict=True):
        spans += [(message["content"], TEXT), (after, TEMPLATE)]
    ours = Vocabulary(tmp_path)
    assert (
        ours.encode_spans(spans)
        == reference.apply_chat_template(messages, chat_template=template)["input_ids"]
    )
    assert ours.bos == 1
    assert ours.ends() == [2, 32000]


def test_added_tokens_json_adds_tokens(family, tmp_path):
    shutil.copy(family("mistral_v1").files["model"] / "tokenizer.model", tmp_path)
    (tmp_path / "added_tokens.json").write_text('{"<tool>": 32001, "<|im_end|>": 32000}')
    assert Vocabulary(tmp_path).encode("<|im_end|><tool>") == [32000, 32001]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model_type": "unigram", "hard_vocab_limit": False}, "Unigram"),
        ({"normalization_rule_name": "nmt_nfkc"}, "precompiled_charsmap"),
        ({"remove_extra_whitespaces": True}, "remove_extra_whitespaces"),
        ({"treat_whitespace_as_suffix": True}, "treat_whitespace_as_suffix"),
    ],
)
def test_other_sentencepiece_models_are_refused_by_name(tmp_path, change, words):
    vocabularies.train(tmp_path / "tokenizer.model", **(vocabularies.PLAIN_BPE | change))
    with pytest.raises(ValueError, match=f"tokenizer.model: .*{words}"):
        Vocabulary(tmp_path)


def test_other_tiktoken_files_are_refused(tmp_path):
    shutil.copy(vocabularies.PACKAGES / "qwen_agent/utils/qwen.tiktoken", tmp_path / "tokenizer.model")
    with pytest.raises(ValueError, match="only LLaMA 3's"):
        Vocabulary(tmp_path)
