"""A few small documents, which a test needs no program to make."""

import gzip
from pathlib import Path

import tiny_model
from benchlib import documents

PAGES = [
    [
        "Annual report of the Harwick Ferry Company",
        "The company runs three ferries between Harwick and the island of Skerry.",
        "Its chair is Ada Lindqvist.",
    ],
    [
        "Results",
        "The ferries carried 412,000 passengers in the year.",
        "Revenue rose to 9 million pounds.",
    ],
    [
        "Risks and plans",
        "The main risk is the price of fuel.",
        "The board recommends buying an electric ferry next spring.",
    ],
]


def write_report(path: Path, appendix_pages: int = 0) -> Path:
    pages = PAGES + [tiny_model.prose(24, seed).splitlines() for seed in range(appendix_pages)]
    path.write_bytes(documents.pdf([documents.lines_at(lines, x=30, size=7) for lines in pages]))
    return path


def write_folder(folder: Path) -> Path:
    """A folder whose reading takes Poppler, libarchive, libxml2, libgit2 and iconv."""
    folder.mkdir()
    write_report(folder / "report.pdf")
    (folder / "page.html").write_bytes(
        "<meta charset=koi8-r><h1>Timetable</h1><p>Паром at nine.".encode("koi8-r")
    )
    (folder / "log.txt.gz").write_bytes(gzip.compress(b"The fog lifted at noon.\n"))
    (folder / "draft.txt").write_text("Ignored by git.\n")
    (folder / ".gitignore").write_text("draft.txt\n")
    return folder


def check_folder(text: str) -> None:
    """Takes what `extract` prints of that folder."""
    assert PAGES[1][1] in text.partition("page 2")[2].partition("page 3")[0], text
    assert "Паром at nine." in text, text
    assert "The fog lifted at noon." in text, text
    assert "Ignored by git." not in text, text
