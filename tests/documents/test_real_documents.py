"""One text as pandoc and LibreOffice save it, and PDF files from Debian's documentation."""

import json
import re
import shutil
import subprocess
import zipfile
from collections import Counter

import pytest
from tiny_model import prose

FACTS = {
    "What is the lighthouse keeper's cat called?": (
        "The lighthouse",
        "The lighthouse keeper’s cat is called Tamarind.",
        "Tamarind",
    ),
    "When was the harbour of Velmora dredged?": (
        "The harbour",
        "The harbour of Velmora was dredged in 1987.",
        "1987",
    ),
}
ROWS = [
    "| North | 210 m | Aster Lines |",
    "| South | 340 m | Borealis Freight |",
    "| East | | Corvid Shipping |",
]
SCRIPTS = [
    "A naïve café in Gdańsk, the officially finest.",
    "Маяк построен давно",
    "::: {dir=rtl}\nשלום עולם Big Ben גדול 123 מאוד\n:::",
]
SAVED = {
    "pandoc": ["docx", "odt", "epub", "html"],
    "office": ["docx", "odt", "epub", "html", "pdf"],
}
each_file = pytest.mark.parametrize("name", [f"{by}/report.{kind}" for by in SAVED for kind in SAVED[by]])


def filler(seed):
    return "\n\n".join(" ".join(prose(8, seed=10 * seed + i).split()) for i in range(6))


def markdown():
    chapters = [
        f"# {title}\n\n{filler(i)}\n\n{fact}\n\n{filler(i + 5)}"
        for i, (title, fact, _) in enumerate(FACTS.values())
    ]
    table = "\n".join(["| Berth | Length | Owner |", "|---|---|---|", *ROWS])
    return "\n\n".join([*chapters, "# Berths", table, *SCRIPTS, filler(3), filler(4)]) + "\n"


def office(source, kind, folder):
    profile = f"-env:UserInstallation={(folder.parent / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", kind, "--outdir", folder, source]
    subprocess.run(command, check=True, capture_output=True)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    root = tmp_path_factory.mktemp("saved")
    (root / "report.md").write_text(markdown(), encoding="utf-8")
    (root / "pandoc").mkdir()
    for kind in SAVED["pandoc"]:
        command = ["pandoc", "-s", "-M", "title=Report", "report.md", "-o", f"pandoc/report.{kind}"]
        subprocess.run(command, cwd=root, check=True)
    for kind in SAVED["office"]:
        office(root / "pandoc" / ("report.odt" if kind == "docx" else "report.docx"), kind, root / "office")
    return root


def extract(longwave, path):
    """The text by its places."""
    pieces = re.split(
        rf"^\[{re.escape(str(path))}, (.*)\]\n", longwave("extract", path).stdout.decode(), flags=re.M
    )
    return dict(zip(["", *pieces[1::2]], pieces[::2], strict=True))


def words(text):
    return re.findall(r"\w+", text.replace("{dir=rtl}", ""))


def poppler_pages(path):
    return subprocess.run(
        ["pdftotext", "-raw", path, "-"], check=True, capture_output=True, text=True
    ).stdout.split("\f")[:-1]


@each_file
def test_the_words_and_rows_are_those_of_the_text(longwave, saved, name):
    text = "".join(extract(longwave, saved / name).values())
    head = {"Report", "Berth", "Length", "Owner"}  # LibreOffice's EPUB lacks a table's head
    assert [word for word in words(text) if word not in head] == [
        word for word in words(markdown()) if word not in head
    ]
    assert "\n".join(ROWS) in text


@each_file
def test_a_real_model_answers_as_from_the_text_and_names_the_place(longwave, smollm, saved, name):
    run = ["run", "-m", smollm, "-n", 24, "--temp", 0, "--window", 256, "--cells", 256, "--json"]
    for question, (title, fact, answer) in FACTS.items():
        result = json.loads(longwave(*run, "-f", name, question, cwd=saved).stdout)
        assert answer in result["text"]
        [source] = [passage["source"] for passage in result["recalled"] if answer in passage["text"]]
        if name.endswith(".pdf"):
            [page] = [i + 1 for i, text in enumerate(poppler_pages(saved / name)) if fact in text]
            assert source.removeprefix(f"{name}, ") in (
                f"page {page}",
                f"pages {page - 1}-{page}",
                f"pages {page}-{page + 1}",
            )
        else:
            assert source == f"{name}, § {title}"


@pytest.mark.parametrize("count", [2, 3])
def test_columns(longwave, saved, tmp_path, count):
    with (
        zipfile.ZipFile(saved / "office/report.docx") as one,
        zipfile.ZipFile(tmp_path / "two.docx", "w") as two,
    ):
        for part in one.namelist():
            two.writestr(
                part,
                one.read(part).replace(
                    b"</w:sectPr>", b'<w:cols w:num="%d" w:space="300"/></w:sectPr>' % count
                ),
            )
    office(tmp_path / "two.docx", "pdf", saved / "columns")
    path = saved / "columns/two.pdf"
    layout = subprocess.run(
        ["pdftotext", "-layout", path, "-"], check=True, capture_output=True, text=True
    ).stdout
    assert len(re.findall(r"\w {3,}\w", layout)) > 40
    text = "".join(extract(longwave, path).values())
    wanted, found = (re.findall(r"[^\W\d]+", each.split("Berths")[0]) for each in (markdown(), text))
    assert found == ["Report", *wanted]


CELLS = [
    "| Party | Duty | Fee |",
    "| The supplier of the pumps and of the valves "
    "| Deliver all forty pumps to the north warehouse, packed as agreed | 14,000 |",
    "| Buyer | Pay the first instalment | 250 |",
    "| The inspector whom both parties appoint "
    "| Test every pump under full load, and write a report on it | 9,100 |",
]


@pytest.mark.parametrize("kind", ["docx", "odt", "pdf"])
def test_long_cells_exponents_and_formulas(longwave, saved, tmp_path, kind):
    table = "\n".join([CELLS[0], "|---|---|--:|", *CELLS[1:]])
    source = f"Give 10^6^ units in ~~30~~ 60 days.\n\n{table}\n\nIt is $\\frac{{1}}{{2}}$.\n"
    subprocess.run(["pandoc", "-o", tmp_path / "a.docx"], input=source, text=True, check=True)
    if kind != "docx":
        office(tmp_path / "a.docx", kind, saved / "cells")
    text = "".join(
        extract(longwave, (tmp_path if kind == "docx" else saved / "cells") / f"a.{kind}").values()
    )
    assert "\n".join(CELLS) in text
    assert "10^6 units" in text
    assert kind == "pdf" or "~~30~~ 60" in text
    assert kind != "docx" or "(1)/(2)" in text


def test_a_password_is_told_from_damage(longwave, saved):
    options = {
        "EncryptFile": {"type": "boolean", "value": "true"},
        "DocumentOpenPassword": {"type": "string", "value": "x"},
    }
    office(saved / "pandoc/report.odt", f"pdf:writer_pdf_Export:{json.dumps(options)}", saved / "locked")
    assert b"is encrypted" in longwave("extract", saved / "locked/report.pdf", check=False).stderr


@pytest.fixture(scope="module")
def manuals(tmp_path_factory):
    """Unpacked by hand, since a container's dpkg often leaves documentation out."""
    if not shutil.which("apt-get"):
        pytest.skip("Debian's packages are not at hand")
    root = tmp_path_factory.mktemp("manuals")
    subprocess.run(["apt-get", "download", "libtasn1-doc", "shared-mime-info"], cwd=root, check=True)
    for package in root.glob("*.deb"):
        subprocess.run(["dpkg-deb", "-x", package, root], check=True)
    return root / "usr/share/doc"


@pytest.mark.parametrize("name", ["libtasn1-doc/libtasn1.pdf", "shared-mime-info/shared-mime-info-spec.pdf"])
def test_each_page_of_a_manual_has_its_words(longwave, manuals, name):
    places = extract(longwave, manuals / name)
    pages = poppler_pages(manuals / name)
    assert len(pages) > 10
    for number, page in enumerate(pages, 1):
        wanted = Counter(re.findall(r"[a-z]{4,}", page.replace("-\n", "")))
        found = Counter(re.findall(r"[a-z]{4,}", places.get(f"page {number}", "")))
        assert (wanted - found).total() <= 0.03 * wanted.total(), number
