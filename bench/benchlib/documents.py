"""The smallest PDF, DOCX, ODT and EPUB files that hold what they are given."""

import io
import zipfile
from collections.abc import Iterable, Mapping

Parts = Mapping[str, str | bytes]

WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
OFFICE = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "text", "table")
)


def lines_at(lines: Iterable[str], x: int = 72, y: int = 760, size: int = 10) -> str:
    """Operators that draw lines downwards from a point."""
    escaped = (line.replace("\\", "\\\\").replace("(", "\\(").replace(")", "\\)") for line in lines)
    return "".join(
        f"BT /F {size} Tf {x} {y - 1.2 * size * i} Td ({line}) Tj ET\n" for i, line in enumerate(escaped)
    )


def pdf(pages: list[str], trailer: str = "") -> bytes:
    """Each page is its operators."""
    kids = " ".join(f"{4 + 2 * i} 0 R" for i in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Count {len(pages)} /Kids [{kids}] /MediaBox [0 0 612 792] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Courier /Encoding /WinAnsiEncoding >>",
    ]
    for page in pages:
        fonts = "/Resources << /Font << /F 3 0 R >> >>"
        objects.append(f"<< /Type /Page /Parent 2 0 R {fonts} /Contents {len(objects) + 2} 0 R >>")
        objects.append(f"<< /Length {len(page)} >>\nstream\n{page}\nendstream")
    body, table = bytearray(b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n"), ["0000000000 65535 f \n"]
    for number, text in enumerate(objects, 1):
        table.append(f"{len(body):010} 00000 n \n")
        body += f"{number} 0 obj\n{text}\nendobj\n".encode("cp1252")
    end = f"trailer\n<< /Size {len(table)} /Root 1 0 R {trailer} >>\nstartxref\n{len(body)}\n%%EOF\n"
    return bytes(body) + f"xref\n0 {len(table)}\n{''.join(table)}{end}".encode()


def package(parts: Parts) -> bytes:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return data.getvalue()


def paragraph(text: str, properties: str = "") -> str:
    return f"<w:p><w:pPr>{properties}</w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>"


def docx(body: str, prolog: str = "", **parts: str) -> bytes:
    """Each of `parts`, such as `styles`, is what its root holds."""
    parts["document"] = f"<w:body>{body}</w:body>"
    return package(
        {f"word/{key}.xml": f"{prolog}<w:{key} {WORD}>{xml}</w:{key}>" for key, xml in parts.items()}
    )


def odt(body: str, more: Parts | None = None) -> bytes:
    content = f"<office:body><office:text>{body}</office:text></office:body>"
    root = f"<office:document-content {OFFICE}>{content}</office:document-content>"
    return package({"content.xml": root, **(more or {})})


def epub(chapters: Mapping[str, str | None], more: Parts | None = None, items: str = "") -> bytes:
    """`chapters` has the bodies by their addresses, in the order of the spine; None for an absent one."""
    items += "".join(f'<item id="c{i}" href="{name}"/>' for i, name in enumerate(chapters))
    spine = "".join(f'<itemref idref="c{i}"/>' for i in range(len(chapters)))
    pages = {f"book/{name}": f"<html><body>{body}</body></html>" for name, body in chapters.items() if body}
    return package(
        {
            "META-INF/container.xml": '<container><rootfile full-path="book/book.opf"/></container>',
            "book/book.opf": f"<package><manifest>{items}</manifest><spine>{spine}</spine></package>",
            **dict(sorted(pages.items())),
            **(more or {}),
        }
    )
