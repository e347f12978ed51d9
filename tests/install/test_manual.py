"""The man page and the shells' completion, against what --help says."""

import os
import pty
import re
import subprocess

import pytest
from installing import options_by_command, run
from library import PROGRAM
from program import read_until

# What is typed before Tab, and the last word that the program then gets.
CASES = [
    ("tok", "tokenize"),
    ("ev", "eval"),
    ("eval p", "ppl"),
    ("--v", "--version"),
    ("run --qu", "--quiet"),
    ("run Why --qu", "--quiet"),
    ("eval recall --tri", "--trials"),
    ("run --weights b", "bf16"),
    ("run --weights=b", "--weights=bf16"),
    ("run -q --attention e", "exact"),
    ("eval ppl --recall o", "off"),
    ("run -f book.txt -f my", "my notes.txt"),
    ("chat --state=bo", "--state=book.txt"),
    ("info -m bo", "book.txt"),
    ("run --tape-folder ta", "tapes"),
    # Nothing fits these.
    ("run --system bo", "bo"),
    ("run bo", "bo"),
    ("run --por", "--por"),
    ("run -- --qu", "--qu"),
]

SETUP = {
    "bash": 'source "$SHARE/bash-completion/completions/longwave"',
    "zsh": 'fpath=("$SHARE/zsh/site-functions" $fpath); autoload compinit; compinit -D -u',
}


@pytest.fixture(scope="module")
def options():
    return options_by_command()


@pytest.fixture
def folder(tmp_path):
    for name in ["book.txt", "my notes.txt", "tales.txt"]:
        (tmp_path / name).touch()
    (tmp_path / "tapes").mkdir()
    return tmp_path


def test_the_man_page_has_every_command_and_option_and_no_warning(prefix, options):
    command = ["groff", "-man", "-ww", "-Tutf8", "-P-cbou", prefix / "share/man/man1/longwave.1"]
    rendered = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert rendered.stderr == ""

    found = {name: set() for name in options}
    section = rendered.stdout.split("\nOPTIONS\n")[1].split("\nENVIRONMENT\n")[0]
    for entry in re.split(r"^ {5,7}(?=-)", section, flags=re.MULTILINE)[1:]:
        spellings = re.match(r"(?:-\w, )?--[\w-]+", entry)[0].split(", ")
        takers = re.search(r"Commands: (.*?)\n\n", entry + "\n", re.DOTALL)
        for name in " ".join(takers[1].split()).split(", ") if takers else options:
            found[name].update(spellings)
    assert found == options

    page = " ".join(rendered.stdout.split())
    for name in options:
        paragraphs = run(PROGRAM, *name.split(), "--help").split("\n\n")
        assert " ".join(paragraphs[1].split()) in page
        assert paragraphs[-1].splitlines()[-1].strip() in page


def fish_offers(prefix, lines, cwd):
    script = 'source $argv[1]; for line in $argv[2..]; echo (complete -C "longwave $line" | cut -f1)\\t; end'
    file = prefix / "share/fish/vendor_completions.d/longwave.fish"
    printed = run("fish", "--no-config", "-c", script, "--", file, *lines, cwd=cwd, HOME=cwd)
    return [re.findall(r" ?(.+?)\t", line) for line in printed.splitlines()]


def test_every_option_is_offered_to_the_commands_that_take_it(prefix, options, tmp_path):
    in_fish = fish_offers(prefix, [f"{name} -" for name in options], tmp_path)
    assert [set(offers) for offers in in_fish] == list(options.values())

    call = (
        'COMP_WORDS=(longwave "$@" -) COMP_CWORD=$(($# + 1)); _longwave "" - "${!#}"; echo "${COMPREPLY[@]}"'
    )
    for name, spellings in options.items():
        printed = run("bash", "-c", f"{SETUP['bash']}; {call}", "-", *name.split(), SHARE=prefix / "share")
        assert set(printed.split()) == spellings


def test_fish_completes(prefix, folder):
    offers = fish_offers(prefix, [typed for typed, _ in CASES], folder)
    for (typed, expected), offered in zip(CASES, offers, strict=True):
        last = typed.split()[-1]
        # fish also offers words that only resemble what is typed.
        assert ([word.rstrip("/") for word in offered if word.startswith(last)] or [last]) == [expected]


@pytest.mark.parametrize(("shell", "plain"), [("bash", "--norc"), ("zsh", "-f")])
def test_tab_completes_on_a_terminal(prefix, folder, shell, plain):
    ours, theirs = pty.openpty()
    variables = {"PATH": os.environ["PATH"], "HOME": folder, "SHARE": prefix / "share", "TERM": "xterm"}
    terminal = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    command = ["setsid", "--ctty", shell, plain, "-i"]
    with subprocess.Popen(command, cwd=folder, env=variables, **terminal) as process:
        try:
            stand_in = r"""longwave() { printf '\001%s\002' "${@: -1}"; }"""
            os.write(ours, f"{SETUP[shell]}; {stand_in}; longwave ready\n".encode())
            read_until(ours, b"\1ready\2")
            for typed, expected in CASES:
                os.write(ours, f"longwave {typed}\t\n".encode())
                word = read_until(ours, b"\2").rpartition(b"\1")[2].decode()
                assert word.rstrip("\2/=") == expected, typed
        finally:
            os.close(ours)
            os.close(theirs)
            process.kill()
