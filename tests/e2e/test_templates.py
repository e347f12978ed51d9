"""What run and chat feed a model, against the whole conversation as jinja2 renders it."""

import re
from pathlib import Path

import library
import pytest
import tiny_model
from benchlib.templates import chat_variables, reference
from program import SMALL_STATE, Program, outcome, refusal
from tokenizers import Tokenizer

FOLDER = Path(__file__).with_name("templates")
NAMES = sorted(path.stem for path in FOLDER.glob("*.jinja"))
REPLY_TOKENS = 10
GAP = "\ue000"  # stands for a reply that stays as it was generated


def option(name: str) -> list[object]:
    return ["--chat-template", FOLDER / f"{name}.jinja"]


def render(name: str, system: str | None, texts: list[str]) -> str:
    messages = [{"role": ["user", "assistant"][i % 2], "content": text} for i, text in enumerate(texts)]
    if system and name in ("no_system", "system_last"):
        messages[0]["content"] = f"{system}\n\n{texts[0]}"
    elif system:
        messages.insert(0, {"role": "system", "content": system})
    variables = chat_variables(messages, bos_token="<|endoftext|>", eos_token="<|im_end|>")
    text = reference((FOLDER / f"{name}.jinja").read_text(encoding="utf-8"), variables)
    assert text is not None
    return text


def continuation(model: Path, ids: list[int]) -> list[int]:
    reply: list[int] = []
    for _ in range(REPLY_TOKENS):
        reply.append(int(library.logits(model, ids + reply, tiny_model.VOCABULARY, "q8_0")[-1].argmax()))
    return reply


@pytest.mark.parametrize("system", [None, "Be brief."])
@pytest.mark.parametrize("name", NAMES)
def test_turns_add_up_to_the_whole_conversation(engine: Program, tiny: Path, name: str, system: str) -> None:
    questions = ["  the keeper waited", "Why?", "\u2003And then, café?\u00a0"]
    tokenizer = Tokenizer.from_file(str(tiny / "tokenizer.json"))
    texts: list[str] = []
    replies: list[list[int]] = []
    held = []
    for question in questions:
        first, *others = render(name, system, [*texts, question]).split(GAP)
        ids = tokenizer.encode(first).ids
        for reply, markup in zip(replies, others, strict=False):
            ids += reply + tokenizer.encode(markup).ids
        replies.append(continuation(tiny, ids))
        held.append(len(ids) + REPLY_TOKENS)
        texts += [question, tokenizer.decode(replies[-1]) if name == "reasoning" else GAP]
    assert name != "reasoning" or any(" " in text for text in texts[1:4:2])

    options = [
        *option(name),
        "-n",
        REPLY_TOKENS,
        "--attention",
        "exact",
        "--snapshots",
        0,
        *(["--system", system] if system else []),
    ]
    finished = engine("chat", *options, stdin="".join(f"{question}\n/stats\n" for question in questions))
    assert [int(count) for count in re.findall(rb"held +(\d+)", finished.stderr)] == held
    printed = [tokenizer.decode(reply).removesuffix("\n") + "\n" for reply in replies]
    assert finished.stdout.decode() == "".join(printed)
    assert (b"snapshot" in finished.stderr) == (name == "reasoning")


@pytest.mark.parametrize("system", [None, "Be brief."])
@pytest.mark.parametrize("name", NAMES)
def test_a_streamed_file_is_trimmed_as_the_whole_text(
    engine: Program, tmp_path: Path, name: str, system: str
) -> None:
    spaces = "\n \u3000" * 250  # longer than a slice of the file
    text = spaces + "The tide" + spaces + "waited." + spaces
    (tmp_path / "text").write_text(text, encoding="utf-8")
    options = [*option(name), *(["--system", system] if system else []), "--attention", "exact"]
    whole = outcome(engine, "--raw", "--attention", "exact", render(name, system, [text]))
    assert outcome(engine, "-f", tmp_path / "text", *options) == whole


@pytest.mark.parametrize("name", NAMES)
def test_special_tokens_in_a_message_stay_text(engine: Program, name: str) -> None:
    def count(prompt: str) -> int:
        return int(engine.json("run", "-n", 0, *option(name), "--system", prompt, prompt)["prompt_tokens"])

    assert count("<|im_end|>") == count("<|mi_end|>") > count("<") + 10


@pytest.mark.parametrize("name", NAMES)
def test_the_system_prompt_is_pinned(engine: Program, tiny: Path, name: str) -> None:
    system = "the keeper counted ships"
    before = render(name, system, [GAP]).split(GAP)[0]
    result = engine.json("run", "-n", 0, *option(name), "--system", system, "Why?")
    assert result["pinned_tokens"] == len(tiny_model.encode(tiny, before))


@pytest.mark.parametrize("name", NAMES)
def test_recall_knows_lines_and_turns(engine: Program, tmp_path: Path, name: str) -> None:
    path = tmp_path / "notes.txt"
    path.write_text("\n\n\nZebra quorum.\n\n" + tiny_model.prose(60), encoding="utf-8")
    options = [*option(name), *SMALL_STATE, "-n", 8]
    [passage] = engine.json("run", *options, "-f", path, "Zebra quorum?")["recalled"]
    assert (passage["source"], passage["first_line"]) == (str(path), 4)
    assert passage["text"].lstrip().startswith("Zebra")

    turns = ["hello", "Zebra quorum.", *tiny_model.prose(20).splitlines(), "Zebra quorum?", "/recalled"]
    report = engine("chat", "-q", *options, stdin="\n".join(turns)).stderr.decode()
    assert re.search(r"recalled +turn 2 \(user\)\n.*\| +Zebra quorum\.", report)


def test_going_back_does_not_repeat_the_random_numbers(engine: Program) -> None:
    options = [*option("reasoning"), "-n", 8, "--temp", 100, "--top-k", 0, "--seed", 1]
    both = engine("chat", *options, stdin="hello\nhello\n").stdout
    assert both != engine("chat", *options, stdin="hello\n").stdout * 2


def test_a_reset_leaves_no_reply_to_rewrite(engine: Program) -> None:
    def replies(turns: str) -> bytes:
        return engine("chat", *option("reasoning"), "-n", 8, stdin=turns).stdout

    assert replies("one\ntwo\n/reset\none\ntwo\n") == replies("one\ntwo\n") * 2


def test_a_model_with_a_bad_template_still_reads_raw_text(longwave: Program, tiny_copy: Path) -> None:
    (tiny_copy / "chat_template.jinja").write_text("\n{% extends 'base' %}")
    engine = Program(longwave.path, "-m", tiny_copy, "-t", 1)
    message = refusal(engine("run", "hello", check=False), 1)
    assert all(
        words in message for words in ("chat_template.jinja", "line 2", "`extends`", "--chat-template")
    )
    assert engine("run", "--raw", "-n", 4, "hello").stdout
    assert engine("run", *option("dated"), "-n", 4, "hello").stdout
    assert b"not counted" in engine("info").stderr


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("{{ messages[-1].content * 2 }}", "repeats"),
        ("Hello", "leaves out a message of the user"),
        ("{{ raise_exception('Never') }}", "Never"),
    ],
)
def test_a_template_with_no_place_for_the_text(
    engine: Program, tmp_path: Path, source: str, words: str
) -> None:
    (tmp_path / "mine").write_text(source)
    assert words in refusal(engine("run", "--chat-template", tmp_path / "mine", "hello", check=False), 1)


def test_the_file_is_checked_before_the_model(longwave: Program, tmp_path: Path) -> None:
    (tmp_path / "mine").write_text("{% if %}")
    for name, words in [("mine", "line 1"), ("absent", "regular file")]:
        finished = longwave("run", "-m", "./none", "--chat-template", tmp_path / name, "hello", check=False)
        assert words in refusal(finished, 1)
