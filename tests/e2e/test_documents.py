"""Documents, on files that are made here. tests/documents has those of real programs."""

import bz2
import gzip
import json
import lzma
import random
import re
import socket
import struct
import textwrap

import pytest
from benchlib.documents import docx, epub, lines_at, odt, package, paragraph, pdf
from limits import Capped, check, limit
from program import SMALL_STATE, outcome, refusal
from tiny_model import prose
from uploads import LOCKED_DOCX

FACT = "The zebra's umbrella is turquoise."
QUESTION = "Which colour has the zebra's umbrella?"
RUN = ["run", "-n", 3, *SMALL_STATE]
SECRET = "marzipan"


@pytest.fixture
def error(longwave, tmp_path):
    """The line with which a file is refused, or nothing."""

    def error_of(name, data):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        finished = Capped(longwave, 2**33)("extract", name, "-q", cwd=tmp_path, check=False)
        message = refusal(finished, 1) if finished.returncode else ""
        assert not message or f" {name}: " in message
        return message

    return error_of


def report(pages=12, fact_on=7):
    texts = [textwrap.wrap(prose(12, seed=i), 70) + [FACT] * (i + 1 == fact_on) for i in range(pages)]
    return pdf([lines_at(text) for text in texts])


def sources_of_fact(result):
    return [passage["source"] for passage in result["recalled"] if FACT in passage["text"]]


def pages_of(source):
    first, last = re.fullmatch(r".*report\.pdf, pages? (\d+)(?:-(\d+))?", source).groups()
    return range(int(first), int(last or first) + 1)


def test_a_source_names_its_page_and_no_lines(engine, tmp_path, state):
    (tmp_path / "report.pdf").write_bytes(report())
    finished = engine(*RUN, "-f", "report.pdf", QUESTION, "--json", cwd=tmp_path)
    [source] = sources_of_fact(json.loads(finished.stdout))
    assert 7 in pages_of(source)
    assert len(pages_of(source)) <= 2
    assert f"recalled   {source}\n" in finished.stderr.decode()

    engine(*RUN, "-f", "report.pdf", "--state", state, cwd=tmp_path)
    [source] = sources_of_fact(engine.json(*RUN, "--state", state, QUESTION))
    assert 7 in pages_of(source)


def test_chat_reads_a_document(engine, tmp_path):
    (tmp_path / "report.pdf").write_bytes(report())
    finished = engine("chat", *RUN[1:], stdin=f"/read report.pdf\n{QUESTION}\n", cwd=tmp_path)
    assert re.search(r"recalled +report.pdf, pages? (6-)?7", finished.stderr.decode())


def test_a_source_names_its_chapter(engine, tmp_path):
    chapters = {f"{i}.xhtml": f"<h1>Part {i}</h1><p>{prose(40, seed=i)}</p>" for i in range(5)}
    chapters["2.xhtml"] = f"<h1>Rain</h1><p>{prose(20)}</p><p>{FACT}</p><p>{prose(20, seed=9)}</p>"
    (tmp_path / "b.epub").write_bytes(epub(chapters))
    assert sources_of_fact(engine.json(*RUN, "-f", tmp_path / "b.epub", QUESTION)) == [
        f"{tmp_path}/b.epub, § Rain"
    ]


def test_the_model_reads_a_document_as_it_reads_its_text(engine, tmp_path):
    (tmp_path / "a.txt").write_text("# Rain\n\nIt fell.\n\n# Sun\n\nIt shone.\n")
    (tmp_path / "a.html").write_text("<h1>Rain</h1><p>It\n  fell.<h1>Sun</h1>It shone.")
    assert outcome(engine, "-f", tmp_path / "a.html", "Why?") == outcome(
        engine, "-f", tmp_path / "a.txt", "Why?"
    )


def test_pages_keep_their_numbers_past_empty_ones(longwave, tmp_path):
    (tmp_path / "a.pdf").write_bytes(pdf([lines_at(["One <b> & two"]), "", lines_at(["Three"])]))
    finished = longwave("extract", "a.pdf", cwd=tmp_path)
    assert finished.stdout == b"[a.pdf, page 1]\nOne <b> & two\n\n[a.pdf, page 3]\nThree\n"
    assert b"no text on 1 of its 3 pages" in finished.stderr


def test_a_file_s_name_is_no_option_of_pdftotext(extract):
    assert extract("-v; touch x.pdf", pdf([lines_at(["Hello"])])).endswith("Hello\n")


def test_without_pdftotext_the_package_is_named(longwave, tmp_path):
    (tmp_path / "a.pdf").write_bytes(report())
    assert "poppler-utils" in refusal(
        longwave("extract", tmp_path / "a.pdf", env={"PATH": "/none"}, check=False), 1
    )


def test_a_docx_has_its_changes_accepted_and_its_lists_and_notes_numbered(extract):
    item = '<w:numPr><w:ilvl w:val="0"/><w:numId w:val="5"/></w:numPr>'
    level = '<w:start w:val="3"/><w:numFmt w:val="lowerRoman"/><w:lvlText w:val="(%1)"/>'
    data = docx(
        paragraph("Terms", '<w:pStyle w:val="Mine"/>')
        + "<w:p><w:r><w:t>Pay </w:t></w:r><w:del><w:r><w:delText>ten</w:delText></w:r></w:del>"
        + '<w:ins><w:r><w:t>two</w:t></w:r></w:ins><w:r><w:footnoteReference w:id="40"/></w:r></w:p>'
        + paragraph("Soon", item)
        + paragraph("In full", item),
        styles='<w:style w:styleId="H"><w:name w:val="heading 2"/></w:style>'
        '<w:style w:styleId="Mine"><w:basedOn w:val="H"/></w:style>',
        numbering=f'<w:abstractNum w:abstractNumId="1"><w:lvl w:ilvl="0">{level}</w:lvl></w:abstractNum>'
        '<w:num w:numId="5"><w:abstractNumId w:val="1"/></w:num>',
        footnotes=f'<w:footnote w:id="40">{paragraph("Euros.")}</w:footnote>',
    )
    assert extract("a.docx", data) == (
        "[a.docx, § Terms]\n## Terms\n\nPay two[note 1]\n\n(iii) Soon\n(iv) In full\n\n"
        "[a.docx, § Notes]\n[note 1] Euros.\n"
    )


def test_an_odt_leaves_out_deletions_and_comments(extract):
    deleted = (
        "<text:tracked-changes><text:deletion><text:p>ten</text:p></text:deletion></text:tracked-changes>"
    )
    comment = "<office:annotation><text:p>Really?</text:p></office:annotation>"
    body = f'{deleted}<text:h text:outline-level="2">Terms</text:h><text:p>Pay {comment}two</text:p>'
    assert extract("a.odt", odt(body)) == "[a.odt, § Terms]\n## Terms\n\nPay two\n"


def test_an_epub_follows_its_spine_and_its_contents_name_chapters_with_no_heading(extract):
    links = '<nav><a href="z.xhtml"><b>The</b> start</a><a href="a.xhtml#late">The end</a></nav>'
    chapters = {"z.xhtml": "<p>First.</p>", "a.xhtml": "<p>Second.</p>"}
    nav = '<item id="n" href="nav.xhtml" properties="nav"/>'
    text = "First.\n\nSecond.\n"
    assert (
        extract("a.epub", epub(chapters, {"book/nav.xhtml": links}, nav)) == f"[a.epub, § The start]\n{text}"
    )
    assert extract("a.epub", epub(chapters, {"book/nav.xhtml": "<nav><a"}, nav)) == text


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<style>p {}</style><script>if (a < b) c()</script><p>A &amp; B&nbsp;&#233;<!-- no -->", "A & B é"),
        ("<pre>def f():\n    return  1</pre>", "def f():\n    return  1"),
        ("<ol start=4><li>a<ul><li>b</ul><li>c</ol>", "4. a\n  - b\n5. c"),
        ("<table><tr><td rowspan=2>a<td>b<tr><td>c</table>", "| a | b |\n| | c |"),
        ("10<sup>6</sup> on the 4<sup>th</sup>", "10^6 on the 4th"),
        (b'<meta charset="iso-8859-1"><p>caf\xe9 \x80', "café €"),
        ("<p>café".encode("utf-16"), "café"),
    ],
)
def test_html(extract, markup, text):
    assert extract("a.html", markup) == text + "\n"


def test_html_in_a_pipe_or_under_another_name_stays_source(engine, extract, tmp_path):
    markup = "<html><p>Hello <?php echo $name ?></p></html>\n"
    assert extract("a.php", markup) == markup
    assert outcome(engine, "Why?", stdin=markup) == outcome(engine, "-f", tmp_path / "a.php", "Why?")


def zstd(data):
    """One raw block."""
    return (
        b"\x28\xb5\x2f\xfd\xa0"
        + struct.pack("<I", len(data))
        + (len(data) * 8 + 1).to_bytes(3, "little")
        + data
    )


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_compressed_files_are_read_as_what_they_hold(extract, error, pack):
    text = prose(300) + "Köln\n"
    assert extract("log.1", pack(text.encode())) == text
    assert extract("a", pack(report())) == extract("a", report())
    assert "damaged" in error("log.1", pack(text.encode())[:-20])


def test_all_members_of_a_gzip_file_are_read_in_the_given_encoding(extract):
    data = gzip.compress(b"K\xf6ln\n") + gzip.compress(b"Bonn\n")
    assert extract("a.gz", data, "--encoding", "LATIN1") == "Köln\nBonn\n"


LOCK = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'1' * 64}> /U <{'2' * 64}> >> /ID [<01> <01>]"
DRM = '<encryption><CipherReference URI="book/a.xhtml"/></encryption>'
SHEET = '<manifest><file-entry full-path="/" media-type="opendocument.spreadsheet"/></manifest>'
REFUSED = {
    "scan.pdf": (pdf(["0 0 100 100 re f"] * 2), "probably a scan"),
    "locked.pdf": (pdf([lines_at(["Hello"])], LOCK), "is encrypted"),
    "cut.pdf": (report()[:60], "is damaged"),
    "empty.pdf": (b"", "it is empty"),
    "locked.docx": (LOCKED_DOCX, "is encrypted"),
    "old.doc": (LOCKED_DOCX, "save it as DOCX"),
    "cut.docx": (docx(paragraph("Hello"))[:-30], "is damaged"),
    "open.docx": (docx("<w:p>"), "is damaged"),
    "blank.docx": (docx("<w:p/>"), "has no text"),
    "locked.odt": (
        odt(
            "",
            more={
                "META-INF/manifest.xml": "<manifest><file-entry><encryption-data/></file-entry></manifest>"
            },
        ),
        "is encrypted",
    ),
    "sheet.ods": (odt("", {"META-INF/manifest.xml": SHEET}), "spreadsheet"),
    "locked.epub": (epub({"a.xhtml": "x"}, {"META-INF/encryption.xml": DRM}), "is encrypted"),
    "lacking.epub": (epub({"a.xhtml": "x", "b.xhtml": None}), "lacks book/b.xhtml"),
    "files.zip": (package({"a.txt": "Hello"}), "unpack it and give its folder"),
    "picture.gz": (gzip.compress(b"\x89PNG\r\n\x1a\n" + bytes(100)), "a PNG image"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_that_cannot_be_read_gets_its_cause(error, name):
    data, cause = REFUSED[name]
    assert cause in error(name, data)


def test_a_document_opens_no_file_and_no_address(longwave, tmp_path):
    (tmp_path / "secret.xhtml").write_text(SECRET)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for target in (tmp_path / "secret.xhtml", f"http://127.0.0.1:{listener.getsockname()[1]}/"):
            prolog = f'<!DOCTYPE x SYSTEM "{target}" [<!ENTITY e SYSTEM "{target}">]>'
            include = f'<include xmlns="http://www.w3.org/2001/XInclude" href="{target}" parse="text"/>'
            files = {
                "a.docx": docx(paragraph(f"Hello &e; {include}"), prolog),
                "a.html": f'{prolog}Hello &e; <iframe src="{target}"></iframe><img src="{target}">'.encode(),
                "a.epub": epub({str(target): None}),
                "b.epub": epub({"../secret.xhtml": None}),
            }
            for name, data in files.items():
                (tmp_path / name).write_bytes(data)
                finished = longwave("extract", name, cwd=tmp_path, check=False)
                assert b"Hello" in finished.stdout or b"lacks" in finished.stderr, name
                assert SECRET.encode() not in finished.stdout + finished.stderr
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_entities_do_not_multiply(longwave, tmp_path):
    entities = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(12))
    (tmp_path / "a.docx").write_bytes(
        docx(paragraph("Hi &e12;"), f'<!DOCTYPE x [<!ENTITY e0 "ha">{entities}]>')
    )
    finished = Capped(longwave)("extract", tmp_path / "a.docx", check=False)
    assert finished.returncode in (0, 1)
    assert b"haha" not in finished.stdout


def test_damaged_documents_give_text_or_one_line(error):
    rng = random.Random(5)
    table = "<w:tbl><w:tr><w:tc><w:gridSpan w:val='2'/>" + paragraph("é") + "</w:tc></w:tr></w:tbl>"
    cells = "<table:table><table:table-row><table:table-cell table:number-columns-repeated='3'><text:p>a"
    sources = [
        ("a.docx", docx, paragraph("A", "<w:outlineLvl w:val='1'/>") + table),
        (
            "a.odt",
            odt,
            cells + "<text:s text:c='4'/></text:p></table:table-cell></table:table-row></table:table>",
        ),
        (
            "a.html",
            str,
            "<h2>é</h2><ol start='3'><li value='2'><table><td colspan='2' rowspan='3'><pre> a</pre>",
        ),
        ("a.pdf", lambda page: pdf([page]), lines_at(["1.", "b-"]) + lines_at(["c", "d"], 200, size=30)),
    ]
    for name, make, source in sources:
        assert error(name, make(source)) == ""
        for _ in range(12):
            number = rng.choice(["0", "-1", "7", "99999", "9" * 30, ""])
            at = rng.choice(list(re.finditer(r"\d+", source)))
            error(name, make(source[: at.start()] + number + source[at.end() :]))


def test_the_ratio_of_a_compressed_file(error):
    free = limit("bytes that unpack at any ratio")
    block = gzip.compress(b"a\n" * (free // 16))
    assert error("a.gz", block * 8) == ""
    assert f"more than {limit('beyond those, the ratio of unpacked to packed')} times" in error(
        "a.gz", block * 800
    )


def claiming(size):
    """A DOCX whose list of parts gives the document this size."""
    data = bytearray(package({"word/document.xml": "<a/>"}))
    struct.pack_into("<I", data, data.index(b"PK\1\2") + 24, size)
    struct.pack_into("<I", data, 22, size)
    return bytes(data)


def test_an_archive_that_says_it_is_too_large_is_not_unpacked(error):
    most = limit("all that a file unpacks to, without pictures")
    assert f"more than {most} bytes" in error("a.docx", claiming(most + 1))
    assert "times its size" in error("a.docx", claiming(most // 2))


def test_an_archive_that_understates_its_size_is_refused(error):
    data = bytearray(package({"word/document.xml": b" " * 2**27}))
    for at in (22, data.index(b"PK\1\2") + 24):
        struct.pack_into("<I", data, at, 100)
    assert re.search("damaged|times its size", error("a.docx", bytes(data)))


def test_entries_of_an_archive(error):
    def attempt(count):
        return error("a.odt", odt("<text:p>a</text:p>", more={f"{i}.png": "" for i in range(count - 1)}))

    check("entries of an archive", attempt, "more than {} entries")


def test_depth_of_html(error):
    # The parser adds html and body.
    check("levels of HTML", lambda n: error("a.html", "<div>" * (n - 2) + "a"), "nested more than {} deep")


def test_styles(error):
    def styles(count):
        return "".join(f'<w:style w:styleId="{i}"/>' for i in range(count))

    def lists(count):
        return "".join(f'<w:abstractNum w:abstractNumId="{i}"/>' for i in range(count))

    text = paragraph("a")
    check("styles", lambda n: error("a.docx", docx(text, styles=styles(n))), "more than {} styles")
    check(
        "styles of list", lambda n: error("a.docx", docx(text, numbering=lists(n))), "more than {} styles of"
    )


def test_nothing_is_left_on_the_disk(longwave, tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "a.gz").write_bytes(gzip.compress(docx(paragraph("Hello"))))
    finished = longwave("extract", tmp_path / "a.gz", env={"TMPDIR": tmp_path / "private"})
    assert finished.stdout == b"Hello\n"
    assert not list((tmp_path / "private").iterdir())
