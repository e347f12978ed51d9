"""The least documents that can be posted to the server."""

from collections.abc import Sequence
from xml.sax.saxutils import escape

from benchlib import documents

# An encrypted DOCX is an Office container of the old kind.
LOCKED_DOCX = bytes.fromhex("D0CF11E0A1B11AE1") + bytes(600)


def pdf(pages: Sequence[str]) -> bytes:
    """A page with no lines is like one of a scan."""
    return documents.pdf([documents.lines_at(page.splitlines(), x=30, size=7) for page in pages])


def html(sections: Sequence[tuple[str, str]]) -> bytes:
    """Each is a title and lines."""
    body = "".join(
        f"<h1>{escape(title)}</h1>" + "".join(f"<p>{escape(line)}</p>" for line in text.splitlines())
        for title, text in sections
    )
    return f"<!doctype html><html><body>{body}</body></html>".encode()


def odt(title: str, text: str) -> bytes:
    return documents.odt(f"<text:h>{escape(title)}</text:h><text:p>{escape(text)}</text:p>")
