"""The README and docs/ hang together."""

import re
from pathlib import Path

import library
import pytest

README = library.ROOT / "README.md"
INDEX = library.ROOT / "docs" / "README.md"
PAGES = [README, *sorted(library.ROOT.glob("docs/*.md"))]


def prose(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def links(page: Path) -> list[tuple[Path, str]]:
    """The file and the anchor of each link within the project."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in found]


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page: Path) -> None:
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_leads_to_the_index_and_that_to_every_page() -> None:
    assert INDEX in {path for path, _ in links(README)}
    assert set(PAGES) - {path for path, _ in links(INDEX)} == {README, INDEX}


def test_every_json_key_is_explained_with_its_command() -> None:
    """Or in a table of those that several commands share."""
    usage = (library.ROOT / "docs" / "usage.md").read_text(encoding="utf-8")
    sections = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", usage, re.MULTILINE | re.DOTALL))
    shared = sections["Conventions"] + sections["The state"] + sections["Recall"]
    listed = (library.ROOT / "tests" / "surface" / "keys.txt").read_text()
    unexplained = {
        (command, key)
        for command, path in re.findall(r"^((?:eval )?\w+) (.*)", listed, re.MULTILINE)
        for key in re.findall(r"\.(\w+)", path)
        if f"`{key}`" not in sections[command] + shared
    }
    assert unexplained == set()
