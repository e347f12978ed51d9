"""The least documents that can be posted to the server."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from xml.sax.saxutils import escape

# An encrypted DOCX is an Office container of the old kind.
LOCKED_DOCX = bytes.fromhex("D0CF11E0A1B11AE1") + bytes(600)


def pdf(pages: Sequence[str]) -> bytes:
    """The lines of a page have no brackets. A page with none is like one of a scan."""
    kids = " ".join(f"{4 + 2 * i} 0 R" for i in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} /MediaBox [0 0 612 792] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    for page in pages:
        drawn = f"BT /F 10 Tf 12 TL 72 700 Td {' '.join(f'({line}) Tj T*' for line in page.splitlines())} ET"
        objects += [
            f"<< /Type /Page /Parent 2 0 R /Resources << /Font << /F 3 0 R >> >> "
            f"/Contents {len(objects) + 2} 0 R >>",
            f"<< /Length {len(drawn)} >>\nstream\n{drawn}\nendstream",
        ]
    text, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(text)}\n%%EOF\n"
    return (text + table + trailer).encode("cp1252")


def html(sections: Sequence[tuple[str, str]]) -> bytes:
    """Each is a title and lines."""
    body = "".join(
        f"<h1>{escape(title)}</h1>" + "".join(f"<p>{escape(line)}</p>" for line in text.splitlines())
        for title, text in sections
    )
    return f"<!doctype html><html><body>{body}</body></html>".encode()


def zipped(files: Mapping[str, str]) -> bytes:
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return out.getvalue()


def odt(title: str, text: str) -> bytes:
    spaces = " ".join(
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ["office", "text"]
    )
    body = f'<text:h text:outline-level="1">{escape(title)}</text:h><text:p>{escape(text)}</text:p>'
    content = f"<office:body><office:text>{body}</office:text></office:body>"
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.text",
            "content.xml": f"<office:document-content {spaces}>{content}</office:document-content>",
        }
    )
