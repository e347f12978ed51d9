"""docs/first-lesson.md, followed word for word. The hub gives a small model for any name."""

import re
from pathlib import Path

import papers
from library import ROOT
from machine import Machine
from mock_hub import Hub

STAND_IN = "acme/stand-in"


def blocks(language: str) -> list[str]:
    text = (ROOT / "docs" / "first-lesson.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def after_make(target: str) -> str:
    """The commands that install what the target has made."""
    (block,) = (block for block in blocks("sh") if f"make {target}" in block)
    return block.partition(f"make {target}")[2].partition("\n")[2]


class EveryName(dict):
    def __contains__(self, name: object) -> bool:
        return name != STAND_IN

    def __missing__(self, name: str) -> str:
        return STAND_IN


def open_hub(model: Path, certificate: Path) -> Hub:
    hub = Hub(certificate)
    hub.publish(STAND_IN, {file.name: file.read_bytes() for file in model.iterdir() if file.is_file()})
    hub.renamed = EveryName()
    return hub


def follow(machine: Machine) -> None:
    """All but the installing."""
    papers.write_report(machine.home / "report.pdf", appendix_pages=30)
    script = "exec 2>&1\n" + "".join(block for block in blocks("sh") if not re.search("(?m)^make ", block))
    script += "echo lesson over\n"
    # The lesson asks about its reader's report, and this has an answer in ours.
    script += (
        'longwave run --state report.state --read-only -n 40 "How many passengers did the ferries carry?"'
    )
    printed = machine.run("bash", "-e", "-c", script, stdin="Who is the chair?\n/recalled\n/undo\n/quit\n")
    assert papers.PAGES[0][0] in printed, printed
    assert "412,000" in printed.partition("lesson over")[2], printed
    assert re.search(r"recalled +report\.pdf, page", printed.partition("lesson over")[0]), printed
