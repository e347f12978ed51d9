"""-f DIR. What git ignores is checked against git."""

import gzip
import json
import os
import random
import re
import subprocess

import pytest
from benchlib.documents import lines_at, pdf
from limits import Capped, check, limit
from program import SMALL_STATE, outcome, refusal
from tiny_model import prose

FACT = "The zebra's umbrella is turquoise."


@pytest.fixture(autouse=True)
def _no_settings_of_the_user(monkeypatch, tmp_path):
    for name in ("HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree").mkdir()
    return tmp_path / "tree"


def plant(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def git(root, *words):
    return subprocess.run(["git", *words], cwd=root, check=True, capture_output=True, text=True).stdout


def read(longwave, root):
    """The sources in their order, and what is said."""
    finished = longwave("extract", ".", cwd=root)
    return re.findall(r"^\[(.*)\]$", finished.stdout.decode(), re.M), finished.stderr.decode()


def test_the_order_is_the_readme_then_files_then_folders(longwave, tree):
    names = ["readme.md", "Z.txt", "b.txt", "a/README", "a/a.txt", "a/b/c.txt", "c/a.txt"]
    plant(tree, dict.fromkeys(random.Random(1).sample(names, len(names)), "text\n"))
    assert read(longwave, tree)[0] == names


def test_a_file_s_name_recalls_its_start(engine, tree):
    plant(
        tree,
        {f"{i}.txt": prose(60, seed=i) for i in range(8)}
        | {"4/walrus.txt": f"{FACT}\n\n{prose(60)}", "5/z.txt": prose(200)},
    )
    finished = engine("run", "-n", 1, *SMALL_STATE, "-f", ".", "What is in walrus.txt?", "--json", cwd=tree)
    recalled = json.loads(finished.stdout)["recalled"]
    assert [(each["source"], each["first_line"]) for each in recalled if FACT in each["text"]] == [
        ("4/walrus.txt", 1)
    ]
    assert not any("File: " in each["text"] for each in recalled)


def test_a_gitignore_in_utf_16_hides_nothing_as_in_git(longwave, tree):
    plant(tree, {".gitignore": "build/\r\n*.log\r\n".encode("utf-16"), "a.txt": "a\n"})
    git(tree, "init")
    assert "a.txt" in git(tree, "ls-files", "--others", "--exclude-standard")
    assert read(longwave, tree)[0] == ["a.txt"]


def test_what_is_left_out_is_said(longwave, tree, tmp_path):
    plant(tmp_path, {"outside/secret.txt": "marzipan\n"})
    plant(
        tree,
        {"a.txt": "a\n", ".env": "key\n", ".gitignore": "*.log\n", "run.log": "b\n", "a.o": b"\0\1\2" * 9},
    )
    plant(tree, {"latin.txt": b"a\n" * 40000 + b"K\xf6ln\n", "scan.pdf": pdf([""])})
    (tree / "folder").symlink_to(tmp_path / "outside")
    (tree / "file.txt").symlink_to(tmp_path / "outside" / "secret.txt")
    os.mkfifo(tree / "pipe")
    finished = longwave("extract", ".", cwd=tree)
    assert finished.stdout == b"[a.txt]\na\n"
    for words in [
        "1 that git ignores: run.log",
        "2 hidden: .env, .gitignore",
        "1 binary: a.o",
        "3 links or special files: file.txt, folder, pipe",
        "2 that cannot be read: latin.txt, scan.pdf",
        "probably a scan",
    ]:
        assert words in finished.stderr.decode()


@pytest.mark.parametrize("seed", range(25))
def test_the_files_are_those_that_git_lists(longwave, tree, seed):
    rng = random.Random(seed)
    folders = ["", "src/", "src/gen/", "build/", "doc/build/"]
    names = ["a.c", "b.c", "a.o", "keep.o", "notes.txt"]
    rules = ["*.o", "!keep.o", "build/", "/build", "gen", "/a.c", "**/gen/*.c", "[ab].c", "!b.c", "doc/*"]
    rules += [
        "src/**",
        "!gen/",
        "**/build",
        "doc/**/a.c",
        "*",
        "!*/",
        "a.c  ",
        "# a.c",
        "a.c/",
        "/",
        "!",
        "*/a.?",
    ]
    plant(tree, {folder + name: "text\n" for folder in folders for name in names})
    git(tree, "init")
    git(tree, "add", rng.choice(folders) + "a.o")
    plant(tree, {folder + ".gitignore": "\n".join(rng.sample(rules, 4)) for folder in ("", "src/")})
    plant(tree, {".git/info/exclude": rng.choice(rules)})
    plant(tree.parent, {"home/git/ignore": rng.choice(rules)})
    git(tree, "add", "--force", "notes.txt", "src/notes.txt")
    for root in (tree, tree / "src"):
        listed = git(root, "ls-files", "--cached", "--others", "--exclude-standard").split()
        assert sorted(read(longwave, root)[0]) == sorted(name for name in listed if ".gitignore" not in name)


def test_an_ignored_folder_that_is_named_is_read(longwave, tree):
    plant(tree, {".gitignore": "logs/\n", "logs/a.txt": "a\n"})
    git(tree, "init")
    assert read(longwave, tree / "logs")[0] == ["a.txt"]


def test_documents_are_converted_but_a_repository_s_html_is_source(longwave, tree):
    plant(
        tree,
        {"a.html": "<p>Hello</p>\n", "b.pdf": pdf([lines_at(["Page"])]), "c.gz": gzip.compress(b"Log\n")},
    )
    others = b"[b.pdf, page 1]\nPage\n[c.gz]\nLog\n"
    assert longwave("extract", ".", cwd=tree).stdout == b"[a.html]\nHello\n" + others
    git(tree, "init")
    assert longwave("extract", ".", cwd=tree).stdout == b"[a.html]\n<p>Hello</p>\n" + others


def test_the_model_reads_a_folder_as_it_reads_its_files(engine, tree):
    plant(tree, {"a.txt": prose(3), "b/c.txt": prose(3, seed=1)})
    assert outcome(engine, "Why?", "-f", tree) == outcome(
        engine, "-f", tree / "a.txt", "-f", tree / "b/c.txt", "Why?"
    )


def test_a_source_is_a_file_with_its_own_lines(engine, tree):
    plant(
        tree, {"a.txt": prose(60), "b/c.txt": prose(40, seed=1) + FACT + "\n" + prose(99), "c/d": prose(60)}
    )
    result = engine.json("run", "-n", 3, *SMALL_STATE, "-f", tree, "Which colour has the zebra's umbrella?")
    [passage] = [passage for passage in result["recalled"] if FACT in passage["text"]]
    assert passage["source"] == f"{tree}/b/c.txt"
    assert passage["first_line"] <= 41 <= passage["last_line"] < 60


def test_each_takes_a_folder_s_files(engine, tree):
    plant(tree, {"a.txt": "One.\n", "b/c.txt": "Two.\n", ".hidden": "Three.\n"})
    lines = engine("run", "-n", 2, "--each", "--json", "-f", tree, "Why?").stdout.splitlines()
    assert [json.loads(line)["file"] for line in lines] == [f"{tree}/a.txt", f"{tree}/b/c.txt"]


def test_a_folder_with_nothing_to_read_is_refused(longwave, tree):
    plant(tree, {".env": "key\n"})
    assert "no file that can be read" in refusal(longwave("extract", tree, "-q", check=False), 1)


def test_the_size_of_a_file_of_rules(longwave, tree):
    def attempt(size):
        plant(tree, {"a": "a\n", ".gitignore": "b\n" * (size // 2)})
        return Capped(longwave).error("extract", tree)

    check("a `.gitignore`", attempt, ".gitignore: ", step=2)


def test_depth(longwave, tree):
    deepest = "d/" * limit("levels of folders")
    plant(tree, {deepest + "a": "a\n", deepest + "d/b": "b\n"})
    sources, said = read(longwave, tree)
    assert sources == [deepest + "a"]
    assert "folders deep" in said
