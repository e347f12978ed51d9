"""Columns, rows and paragraphs, from where a PDF's words stand."""

import random
import textwrap

import pytest
from benchlib.documents import lines_at, pdf
from tiny_model import prose


def test_columns_are_read_one_after_the_other(extract):
    left, right = (" ".join(prose(12, seed=seed).split()) for seed in (1, 2))
    page = lines_at(textwrap.wrap(left, 38), 60) + lines_at(textwrap.wrap(right, 38), 320)
    assert extract("a.pdf", pdf([page])).split()[3:] == f"{left} {right}".split()


def test_a_table_in_a_pdf_keeps_its_rows_and_empty_cells(extract):
    columns = [["Berth", "North", "East"], ["Length", "210 m", ""], ["Owner", "Aster", "Corvid"]]
    page = "".join(lines_at(column, 72 + 150 * i) for i, column in enumerate(columns))
    rows = "| Berth | Length | Owner |\n| North | 210 m | Aster |\n| East | | Corvid |\n"
    assert extract("a.pdf", pdf([page])).endswith(rows)


def test_a_word_that_a_line_splits_is_joined(extract):
    lines = [
        "The harbour was dredged by the munici-",
        "pality in the year of the great north-",
        "West storm.",
    ]
    assert "the municipality in the year of the great north-West storm." in extract(
        "a.pdf", pdf([lines_at(lines)])
    )


def test_a_sentence_goes_on_under_a_hanging_bullet(extract):
    rest = [
        "MIME type, unless some other rule is heavier",
        "than this one is, or is the longer of the two",
        "of them.",
    ]
    page = lines_at(["* Any file whose name matches will be given this"]) + lines_at(rest, 90, 747)
    assert "given this MIME type" in extract("a.pdf", pdf([page]))


@pytest.mark.parametrize(("maker", "word"), [("pdfTeX", "thirdparty"), ("Microsoft Word", "third-party")])
def test_a_word_processor_s_hyphen_is_the_word_s_own(extract, maker, word):
    lines = ["The lease is open to every one of the third-", "party firms that are named in the annex here."]
    assert word in extract("a.pdf", pdf([lines_at(lines)], f"/Info << /Producer ({maker}) >>"))


def drawn(rows, widths, padding, is_centred):
    """A table whose cells wrap at so many letters."""
    page, top = "", 760
    for row in rows:
        cells = [textwrap.wrap(text, width) for text, width in zip(row, widths, strict=True)]
        height = max(map(len, cells))
        for i, cell in enumerate(cells):
            page += lines_at(
                cell,
                40 + sum(6 * width + 20 for width in widths[:i]),
                top - is_centred * 6 * (height - len(cell)),
            )
        top -= 12 * height + padding
    return page


def marked_up(rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


TERMS = [
    ["Party", "Duty", "Deadline", "Penalty"],
    [
        "The supplier of the pumps",
        "Deliver all forty pumps to the north warehouse, packed as agreed",
        "14 March",
        "Two percent of the price",
    ],
    ["Buyer", "Pay the first instalment", "Within thirty days of the signing", "None"],
    [
        "The inspector whom both appoint",
        "Test every pump under full load and write a report",
        "1 May",
        "Loss of the fee",
    ],
    ["Carrier", "Insure the goods", "Before loading", "5,000 euros"],
]


@pytest.mark.parametrize(("padding", "is_centred"), [(0, False), (5, False), (5, True)])
def test_a_cell_of_several_lines_is_one_cell(extract, padding, is_centred):
    page = drawn(TERMS, [15, 20, 15, 15], padding, is_centred)
    assert extract("a.pdf", pdf([page])).endswith(marked_up(TERMS))


@pytest.mark.parametrize("padding", [0, 6])
def test_a_table_of_prose_is_not_read_as_two_columns(extract, padding):
    rng = random.Random(padding)
    words = prose(200).lower().replace(".", "").split()
    rows = [
        [" ".join(rng.sample(words, count)).capitalize() for count in rng.sample([18, 30], 2)]
        for _ in range(6)
    ]
    assert extract("a.pdf", pdf([drawn(rows, [40, 40], padding, False)])).endswith(marked_up(rows))


@pytest.mark.parametrize("seed", range(6))
def test_two_columns_of_paragraphs_are_not_read_as_a_table(extract, seed):
    rng = random.Random(seed)
    texts = [
        [" ".join(prose(rng.randint(3, 7), seed=rng.random()).split()) for _ in range(5)] for _ in range(2)
    ]
    page = "".join(
        lines_at([line for text in column for line in [*textwrap.wrap(text, 40), ""]], x)
        for column, x in zip(texts, (40, 320), strict=True)
    )
    assert extract("a.pdf", pdf([page])).split()[3:] == " ".join(texts[0] + texts[1]).split()


@pytest.mark.parametrize(
    "rows",
    [
        [["Name", "Type"], ["size", "int"], ["mode", "enum"]],
        [["Option", "Effect"], ["-v", "says much more"], ["-q", "says much less"]],
        [["From", "To"], ["9 March 2030", "1 March 2017"], ["8 March 1991", "3 March 1995"]],
        [["Total assets", "100", "200"], ["net of tax", "101", "201"], ["Net income", "102", "202"]],
    ],
)
def test_rows_of_one_line_stay_apart(extract, rows):
    assert extract("a.pdf", pdf([drawn(rows, [15] * len(rows[0]), 0, False)])).endswith(marked_up(rows))


def test_cells_that_stand_close_are_told_apart(extract):
    rows = [["Berth 1", "Aster"], ["Berth 2", "Corvid"], ["Berth 3", "Borealis"]]
    page = "".join(
        lines_at(column, x) for column, x in zip(zip(*rows, strict=True), (72, 125.5), strict=True)
    )
    assert extract("a.pdf", pdf([page])).endswith(marked_up(rows))


@pytest.mark.parametrize("turn", ["0 1 -1 0 800 0", "0 -1 1 0 -200 700"])
def test_a_table_on_its_side_is_turned(extract, turn):
    assert extract("a.pdf", pdf([f"{turn} cm {drawn(TERMS, [15, 20, 15, 15], 5, False)}"])).endswith(
        marked_up(TERMS)
    )
