"""A few small documents, which a test needs no program to make."""

import gzip
from pathlib import Path

import tiny_model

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
    kids = " ".join(f"{4 + 2 * i} 0 R" for i in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    for lines in pages:
        text = "BT /F 11 Tf 72 760 Td 30 TL " + " ".join(f"({line}) '" for line in lines) + " ET"
        objects.append(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Resources << /Font << /F 3 0 R >> >> "
            f"/Contents {len(objects) + 2} 0 R >>"
        )
        objects.append(f"<< /Length {len(text)} >>\nstream\n{text}\nendstream")

    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    path.write_text(body + table + trailer, encoding="latin-1")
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
