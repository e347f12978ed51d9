"""Help, and calls that are wrong."""

import re
from pathlib import Path

import pytest
from program import Program, refusal

COMMANDS = ["run", "chat", "serve", "extract", "tokenize", "eval qa", "eval ppl", "eval recall", "bench"]
COMMANDS += ["info", "pull", "list", "rm"]


def test_version(longwave: Program) -> None:
    assert re.fullmatch(rb"longwave \d+\.\d+\.\d+\n", longwave("--version").stdout)


@pytest.mark.parametrize("word", ["--help", "-h", "help"])
def test_overview_lists_every_command(longwave: Program, word: str) -> None:
    listed = re.findall(r"^  (\w+(?: \w+)?)  +\w", longwave(word).stdout.decode(), re.MULTILINE)
    assert listed == COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_help_fits_the_screen_and_its_options_are_documented(longwave: Program, command: str) -> None:
    text = longwave(*command.split(), "--help").stdout.decode()
    assert text.startswith(f"Usage: longwave {command} ")
    assert max(len(line) for line in text.splitlines()) <= 80
    assert longwave("help", *command.split()).stdout.decode() == text

    pages = ["usage.md", "server.md", "cluster.md"] if command == "serve" else ["usage.md"]
    manual = "".join(
        (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8") for page in pages
    )
    options = re.findall(r"^  (?:-\w,|   ) (--[a-z-]+)", text, re.MULTILINE)
    assert ("--model" in options) == (command not in ("extract", "list", "rm"))
    assert [option for option in options if not re.search(f"{option}[` ]", manual)] == []


def test_help_for_the_first_word_of_a_command(longwave: Program) -> None:
    assert b"--methods" in longwave("eval", "--help").stdout


@pytest.mark.parametrize(
    ("words", "mention"),
    [
        ([], "a command is needed"),
        (["walk"], "'walk' is not a command"),
        (["eval"], "eval qa"),
        (["eval", "speed"], "eval qa"),
        (["run", "x", "--nope"], "--nope"),
        (["run", "x", "--win", "512"], "--win"),
        (["run", "x", "--kl"], "--kl"),
        (["run", "x", "--line\nbreak"], "--line break"),
        (["run", "x", "-n"], "-n needs a value"),
        (["run", "x", "--json=yes"], "takes no value"),
        (["run", "two", "words"], "quotes"),
        (["run", "- a list item"], "put --"),
        (["run"], "needs a prompt"),
        (["run", "x", "--raw", "--system", "s"], "--raw cannot be used with --system"),
        (["run", "x", "--memory", "8M", "--window", "512"], "--memory cannot be used with --window"),
        (["run", "x", "--memory", "8M", "--cells", "512"], "--memory cannot be used with --cells"),
        (["run", "-f", "-", "-f", "-"], "only once"),
        (["run", "x", "--read-only"], "needs --state"),
        (["bench", "hello"], "takes only options"),
        (["chat", "a/b", "c/d"], "takes one model"),
        (["chat", "a/b", "-m", "c/d"], "not both"),
        (["info", ""], "NAME cannot be empty"),
        (["info", "--state", "a", "--window", "512"], "--window cannot go with it"),
        (["rm"], "needs the name of a model"),
        (["rm", "a/b", "c/d"], "takes one model"),
        (["chat", "-f", "-"], "standard input"),
        (["tokenize", "-f", "a", "text"], "not both"),
        (["tokenize", "-f", "a", "-f", "b"], "only once"),
        (["tokenize", "--verbatim", "--encoding", "GBK"], "--verbatim cannot be used with --encoding"),
        (["eval", "ppl"], "-f FILE"),
        (["eval", "ppl", "-f", "a", "--tokens", "10", "--last", "10"], "--last must be below --tokens"),
        (["eval", "ppl", "-f", "a", "--recall", "on"], "--recall"),
        (["eval", "recall"], "-f FILE"),
        (["eval", "recall", "-f", "a", "--tokens", "4096,4096"], "above the one before"),
        (["eval", "recall", "-f", "a", "--trials", "100"], "have keys for"),
        (["pull", "./folder"], "org/name"),
        (["pull", "org/model.gguf"], "org/name"),
        (["pull", "a/b", "-m", "c/d"], "not both"),
    ],
)
def test_wrong_calls(longwave: Program, tmp_path: Path, words: list[str], mention: str) -> None:
    # With an empty cache and no hub, reaching for the default model would fail with status 1.
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": tmp_path}
    assert mention in refusal(longwave(*words, env=offline, check=False), 2)


BAD_VALUES = {
    "run x -n": ["", "-1", "1.5", "12x", " 3", "0x10", "1e3", "9" * 30],
    "run x -t": ["0", "1025"],
    "run x --window": ["0", "4294967296"],
    "run x --cells": ["0"],
    "run x --horizon": ["0"],
    "run x --temp": ["", "-0.1", "nan", "inf", "0x1", "1e999", "0,7", "0.7.1"],
    "run x --top-p": ["-0.1", "1.01"],
    "run x --min-p": ["2"],
    "run x --top-k": ["-1"],
    "run x --seed": ["-1"],
    "run x --presence-penalty": ["2.1", "-2.1", "nan"],
    "run x --frequency-penalty": ["3"],
    "run x --state": ["", "-"],
    "chat --snapshots": ["-1", "65"],
    "run x --stop": [""],
    "run x --encoding": ["", "klingon", "//IGNORE", "UTF-8//TRANSLIT"],
    "run x -m": [""],
    "run x --memory": ["", "0", "M", "-1G", "1e3M", "64X", "1..5G", "64 M", "99999999T"],
    "run x --weights": ["q5"],
    "run x --attention": ["linear"],
    "run x --device": ["", "gpu", "cuda:", "cuda:x", "opencl:1000", "cpu:0"],
    "run x --recall": ["", "yes"],
    "run x --recall-slots": ["0"],
    "run x --tape-limit": ["0", "63K", "lots"],
    "run x --tape-folder": [""],
    "eval recall -f x --tokens": ["255", "8k", "512,"],
    "eval recall -f x --tasks": ["", "single,", "single,walrus", "sing"],
    "eval recall -f x --bands": ["0", "21"],
    "eval recall -f x --trials": ["0"],
    "bench -d": ["", "1,", ",1", "1,,2", "1;2", "8k"],
    "bench -r": ["0"],
    "eval ppl -f x --tokens": ["1"],
    "eval ppl -f x --last": ["0"],
}


@pytest.mark.parametrize(("call", "value"), [(c, v) for c, values in BAD_VALUES.items() for v in values])
def test_bad_values_name_their_option(longwave: Program, tmp_path: Path, call: str, value: str) -> None:
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": tmp_path}
    words = call.split()
    assert words[-1] in refusal(longwave(*words, value, env=offline, check=False), 2)


def test_every_way_to_give_a_value(engine: Program) -> None:
    for words in (["-n", "3"], ["-n3"], ["--max-tokens", "3"], ["--max-tokens=3"], ["-n", "9", "-n", "3"]):
        assert len(engine.json("run", "hello", *words, "--device", "cpu")["tokens"]) == 3


def test_two_dashes_end_the_options(longwave: Program, tiny: Path) -> None:
    from_argument = longwave("tokenize", "-m", tiny, "--", "--help").stdout
    assert from_argument == longwave("tokenize", "-m", tiny, stdin="--help").stdout
