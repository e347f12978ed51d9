"""Documents, and sources that open at their passage."""

import gzip

import pytest
import uploads
from chat_page import ChatPage
from tiny_model import prose

FACT = "The zebra hid the key.\n"
QUESTION = "Where is the zebra?"
PAGES = [prose(30, seed) for seed in range(14)]
PAGES[7] = prose(9, 20) + FACT + prose(9, 21)

IS_IN_VIEW = """
const box = (selector) => document.querySelector(selector).getBoundingClientRect();
const [mark, view] = [box("#viewer mark"), box("#viewer-scroller")];
return mark.top >= view.top && mark.top < view.bottom;
"""


def open_source(page):
    """Opens the passage that has the fact, and gives its name."""
    page["details:not(.reasoning) summary"].click()
    [number] = [i for i, text in enumerate(page.texts("figure blockquote"), 1) if "zebra hid" in text]
    page[f"figure:nth-of-type({number}) button"].click()
    assert "".join(page.texts("#viewer mark")) == page.texts("figure blockquote")[number - 1]
    assert page.script(IS_IN_VIEW)
    assert page["#viewer-title"].text == page.texts("figcaption")[number - 1]
    return page["#viewer-title"].text


def test_a_pdf_is_answered_as_by_run_and_opens_at_its_page(page, engine, tmp_path):
    report = tmp_path / "report.pdf"
    report.write_bytes(uploads.pdf(PAGES))
    page.attach(report)
    page.ask(QUESTION)
    expected = engine.json("run", "-n", 8, "-f", report, QUESTION)
    assert page.said == expected["text"]
    assert page.legend["tokens"] == expected["prompt_tokens"] + 8

    page.reload()
    assert page.texts("summary")[0].endswith(" from report.pdf")
    assert open_source(page) == "report.pdf, page 8"
    assert "page 8" in page.texts(".place")
    assert "page 1" not in page.texts(".place")
    for more in [page["#viewer-earlier"], page["#viewer-later"]]:
        while more.is_displayed():
            more.click()
    assert page.texts(".place") == [f"page {n}" for n in range(1, 15)]
    page.script("document.querySelectorAll('.place').forEach((label) => label.remove())")
    assert page.texts("#viewer-text")[0].split() == "".join(PAGES).split()


def test_a_source_names_its_heading_though_another_has_the_same(page, tmp_path):
    sections = [("Notes", prose(20)), ("Ships", prose(20, 1)), ("Notes", PAGES[7]), ("Tides", prose(80, 2))]
    (tmp_path / "a, page 1.html").write_bytes(uploads.html(sections))
    page.attach(tmp_path / "a, page 1.html")
    page.ask(QUESTION)
    assert open_source(page) == "a, page 1.html, § Notes"
    assert page.texts(".place")[:3] == ["§ Notes", "§ Ships", "§ Notes"]


@pytest.mark.parametrize("name", ["notes.txt", "notes.txt.gz"])
def test_a_source_in_plain_text_has_lines(page, tmp_path, name):
    text = "".join(PAGES[5:]).encode()
    (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    page.attach(tmp_path / name)
    page.ask(QUESTION)
    assert open_source(page).startswith(f"{name}, lines ")
    assert PAGES[5] in page.texts("#viewer-text")[0]


def test_a_source_in_the_chat_opens_its_message(page):
    page.ask("the tide")
    page.script("document.getElementById('message').value = arguments[0]", PAGES[7] + prose(80))
    page.ask("")
    page.ask(QUESTION)
    page.script("document.querySelectorAll('article:not(:last-child) details').forEach((e) => e.remove())")
    assert open_source(page) == "turn 2 (user)"
    assert page.texts("#viewer-text")[0].startswith(PAGES[7])


def test_what_cannot_be_read_is_told(page, tmp_path):
    files = {
        "scan.pdf": uploads.pdf([""]),
        "locked.docx": uploads.LOCKED_DOCX,
        "cut.odt": uploads.odt("Tides", FACT)[:90],
        "mixed.pdf": uploads.pdf(["", FACT]),
        "tides.odt": uploads.odt("Tides", FACT),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    page.attach(*(tmp_path / name for name in files))
    scan, locked, cut = page.problem.splitlines()
    assert scan.startswith("scan.pdf: the PDF has no text")
    assert locked.startswith("locked.docx: the file is encrypted")
    assert cut.startswith("cut.odt: the file is damaged")
    assert page.draft == ("", ["mixed.pdf", "tides.odt"])
    assert "no text on 1 of its 2 pages" in page.texts("#attached .hint")[0]


def test_a_document_under_a_governor_with_a_key(browser, serve, tmp_path):
    (tmp_path / "report.pdf").write_bytes(uploads.pdf(PAGES[6:]))
    with serve("--workers", 1, "--standby", 0, "--api-key", "s3cret") as server:
        page = ChatPage(browser).open(server.url)
        page.wait(page["#key"].is_displayed)
        page["#key"].send_keys("s3cret")
        page["#settings .primary"].click()
        page.configure(temperature=0, max_tokens=4)
        page.attach(tmp_path / "report.pdf")
        page.ask(QUESTION)
    assert open_source(page) == "report.pdf, page 2"
