"""What word processors and browsers draw, but do not store as plain text."""

import pytest
from benchlib.documents import docx, epub, odt, paragraph


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def runs(*parts, properties=""):
    """Plain text, or markup."""
    body = "".join(part if part.startswith("<") else run(part) for part in parts)
    return f"<w:p><w:pPr>{properties}</w:pPr>{body}</w:p>"


def raised(text):
    return run(text, '<w:vertAlign w:val="superscript"/>')


def symbol(code, font="Symbol"):
    return f'<w:r><w:sym w:font="{font}" w:char="{code}"/></w:r>'


def field(data):
    return f"<w:r><w:fldChar><w:ffData>{data}</w:ffData></w:fldChar></w:r>"


def box(text):
    return f"<w:r><w:drawing><w:txbxContent>{paragraph(text)}</w:txbxContent></w:drawing></w:r>"


def formula(markup):
    """Braces stand around text."""
    return f"<oMath>{markup.replace('{', '<r><t>').replace('}', '</t></r>')}</oMath>"


def table(*rows):
    cells = ("".join(f"<w:tc>{c if c.startswith('<') else paragraph(c)}</w:tc>" for c in row) for row in rows)
    return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in cells) + "</w:tbl>"


HEADING = '<w:outlineLvl w:val="0"/>'
WORD = {
    "Give 50 μg at −20°, 5±2": runs(
        "Give 50 ", symbol("F06D"), "g at ", symbol("F02D"), "20", symbol("00B0"), ", 5", symbol("F0B1"), "2"
    ),
    "50 μg ≤ Ω": runs(
        "50 ", run("m", '<w:rFonts w:ascii="Symbol"/>'), "g ", run("\uf0a3 W", '<w:rFonts w:ascii="Symbol"/>')
    ),
    "☑ 1�2": runs(symbol("F0FE", "Wingdings"), " 1", symbol("F021", "Wingdings"), "2"),
    "❌": runs(
        '<w:r><w:Choice><w:symEx w:char="274C"/></w:Choice><w:Fallback><w:t>❌</w:t></w:Fallback></w:r>'
    ),
    "10^12, 10^–3, 101_2, note1 25": runs(
        "10",
        raised("1"),
        raised("2"),
        ", 10",
        raised("–3"),
        ", 101",
        run("2", '<w:vertAlign w:val="subscript"/>'),
        ", note",
        raised("1"),
        "25",
    ),
    "Pay 250 in ~~30 long~~ 60 days": runs(
        "Pay ",
        run("100", "<w:vanish/>"),
        run("250 in ", '<w:vanish w:val="0"/>'),
        run("30 ", "<w:strike/>"),
        run("long", '<w:strike/><w:dstrike w:val="false"/>'),
        " 60 days",
    ),
    "☐ Yes ☒ No, Gold": runs(
        field('<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>'),
        " Yes ",
        field('<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>'),
        " No, ",
        field(
            '<w:ddList><w:result w:val="1"/><w:listEntry w:val="Tin"/><w:listEntry w:val="Gold"/></w:ddList>'
        ),
    ),
    "(1)/(2)": runs(formula("<f><num>{1}</num><den>{2}</den></f>")),
    "2[3|√(x)]": runs(
        formula(
            '{2}<d><dPr><begChr val="["/><endChr val="]"/></dPr>'
            "<e>{3}</e><e><rad><deg/><e>{x}</e></rad></e></d>"
        )
    ),
    "∑_(i) 10^(i)": runs(
        formula(
            '<nary><naryPr><chr val="∑"/></naryPr><sub>{i}</sub><sup/>'
            "<e><sSup><e>{10}</e><sup>{i}</sup></sSup></e></nary>"
        )
    ),
    "[a.docx, § Dose 10^6]\n# Dose 10^6[note 1]": runs(
        "Dose 10", raised("6"), '<w:r><w:footnoteReference w:id="2"/></w:r>', properties=HEADING
    ),
    "Draft\n\n[a.docx, § Methods]\n# Methods": runs(box("Draft"), "Methods", properties=HEADING),
    "| Item | Parts | Price |\n| Pump | |\n\n| a | b |\n| | | 90 |": table(
        ["Item", "Parts", "Price"], ["Pump", table(["a", "b"]) + "<w:p/>", "90"]
    ),
}


@pytest.mark.parametrize("text", WORD)
def test_word(extract, text):
    assert extract("a.docx", docx(WORD[text])) == text + "\n"


def level(index, form, pattern, more=""):
    return f'<w:lvl w:ilvl="{index}"><w:numFmt w:val="{form}"/>{more}<w:lvlText w:val="{pattern}"/></w:lvl>'


def item(number, depth=0):
    return f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{number}"/></w:numPr>'


RULES = [
    level(0, "decimal", "%1."),
    '<w:numStyleLink w:val="L"/>',
    level(0, "upperRoman", "Article %1") + level(1, "decimalZero", "%1.%2", "<w:isLgl/>"),
]
NUMBERING = (
    "".join(f'<w:abstractNum w:abstractNumId="{i}">{rule}</w:abstractNum>' for i, rule in enumerate(RULES))
    + "".join(f'<w:num w:numId="{i + 1}"><w:abstractNumId w:val="{i}"/></w:num>' for i in range(3))
    + '<w:num w:numId="4"><w:abstractNumId w:val="0"/>'
    + f'<w:lvlOverride w:ilvl="0">{level(0, "lowerLetter", "(%1)")}</w:lvlOverride></w:num>'
)
DELETED = item(1) + "<w:rPr><w:del/></w:rPr>"
LISTS = {
    "1. a\n2. b": paragraph("a", item(2)) + paragraph("b", item(2)),
    "Article I a\n  1.01 b": paragraph("a", item(3)) + paragraph("b", item(3, 1)),
    "(a) a\n1. b": paragraph("a", item(4)) + paragraph("b", item(1)),
    "1. a\n\n3. b": paragraph("a", item(1)) + runs(properties=item(1)) + paragraph("b", item(1)),
    "1. ab\n2. c": paragraph("a", DELETED)
    + paragraph("b", item(1))
    + runs(properties=DELETED)
    + paragraph("c", item(1)),
    "Side\n\n1. a": runs(box("Side"), "a", properties=item(1)),
}


@pytest.mark.parametrize("text", LISTS)
def test_word_s_lists(extract, text):
    styles = f'<w:style w:styleId="L">{item(1)}</w:style>'
    assert extract("a.docx", docx(LISTS[text], numbering=NUMBERING, styles=styles)) == text + "\n"


def test_a_file_within_a_docx_is_said_to_be_left_out(longwave, tmp_path):
    (tmp_path / "a.docx").write_bytes(docx(paragraph("Cover") + "<w:altChunk/>"))
    assert b"a.docx embeds other files" in longwave("extract", tmp_path / "a.docx").stderr


def listed(attributes, *texts):
    items = "".join(f"<list-item><p>{text}</p></list-item>" for text in texts)
    return f'<list style-name="L" {attributes}>{items}</list>'


LOOKS = {"U": 'text-position="super 58%"', "S": 'text-line-through-style="solid"', "H": 'display="none"'}
STYLES = (
    "".join(f'<style name="{name}"><text-properties {look}/></style>' for name, look in LOOKS.items())
    + '<list-style name="L"><list-level-style-number level="1" num-format="1" num-suffix="."/></list-style>'
)
OPEN = {
    "10^12 ~~30~~ 60": '<p>10<span style-name="U">1</span><span style-name="U">2</span> '
    '<span style-name="S">30</span> '
    '<span style-name="H">1</span>60</p><section display="none"><p>Secret</p></section>',
    "25 came": '<p><frame><svg:title xmlns:svg="s">Figure 1</svg:title></frame>25 came</p>',
    "Draft\n\n[a.odt, § Costs]\n# Costs [note: Net.]": "<h><text-box><p>Draft</p></text-box>"
    "Costs<note><p>Net.</p></note></h>",
    "1. a\n2. b\n\n1. c\n\n3. d": listed('xml:id="x"', "a", "b")
    + listed("", "c")
    + listed('continue-list="x"', "d"),
    "Half is (1)/(2).": '<p>Half is <frame><object href="./Object 1"/><object href="./Chart"/></frame>.</p>',
}


@pytest.mark.parametrize("text", OPEN)
def test_opendocument(extract, text):
    parts = {
        "styles.xml": f"<a>{STYLES}</a>",
        "Object 1/content.xml": "<math><mfrac><mn>1</mn><mn>2</mn></mfrac>"
        "<annotation>1 over 2</annotation></math>",
        "Chart/content.xml": "<chart><p>7</p></chart>",
    }
    assert extract("a.odt", odt(OPEN[text], parts)) == text + "\n"


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        (
            "<style>/* a.b */ i, span.c1 { vertical-align : super }</style>10<span class='c2 c1'>6</span>",
            "10^6",
        ),
        ("<style>.a .b { text-decoration: line-through }</style><i class=b>5</i>", "5"),
        ("<del>30</del><ins>60</ins> <i style='text-decoration:line-through'>9</i>", "~~30~~60 ~~9~~"),
        ("<table><td><s>1</s><td><s>2</s></table>", "| ~~1~~ | ~~2~~ |"),
        ("<math>\n<mn>2</mn>\n<msqrt><msup><mi>x</mi><mn>3</mn></msup></msqrt></math>", "2√(x^(3))"),
    ],
)
def test_html(extract, markup, text):
    assert extract("a.html", markup) == text + "\n"


def test_an_epub_s_style_sheet_raises_an_exponent(extract):
    sheet = {"book/s.css": ".span3 {\n  position: relative;\n  top: -0.33em;\n}"}
    data = epub(
        {"a.xhtml": '10<span class="span3">6</span>'},
        sheet,
        '<item id="s" href="s.css" media-type="text/css"/>',
    )
    assert extract("a.epub", data) == "10^6\n"
