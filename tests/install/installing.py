"""What the tests of an installation share."""

import os
import re
import subprocess
from pathlib import Path

from library import PROGRAM
from program import PATIENCE

BUILD = PROGRAM.parent
QUESTION = "Who kept the lighthouse?"


def run(*command: object, stdin: str = "", cwd: Path | None = None, **variables: object) -> str:
    """The standard output of a command that must succeed."""
    finished = subprocess.run(
        [str(word) for word in command],
        input=stdin,
        cwd=cwd,
        env=os.environ | {"LC_ALL": "C.UTF-8"} | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=PATIENCE,
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def reply(program: Path, model: Path, folder: Path) -> str:
    """The main job, in that folder."""
    (folder / "book.txt").write_text("Ada kept the lighthouse.\n")
    return run(program, "run", "-m", model, "-n", 30, "-f", "book.txt", QUESTION, cwd=folder)


def options_by_command() -> dict[str, set[str]]:
    """Every spelling of every option, as --help lists them."""
    listed = run(PROGRAM, "--help").split("Commands:\n")[1].split("\n\n")[0]
    found = {}
    for command in re.findall(r"^  (\w+(?: \w+)?)  ", listed, re.MULTILINE):
        text = run(PROGRAM, *command.split(), "--help")
        pairs = re.findall(r"^  (?:(-\w),|   ) (--[\w-]+)", text, re.MULTILINE)
        found[command] = {spelling for pair in pairs for spelling in pair if spelling}
    assert len(found) == len(listed.splitlines())
    return found
