"""Files: how they are read, their progress, what is recalled from them, and that text stays text."""

import gzip
import json
import os
import random
from pathlib import Path

import pytest
import tiny_model
from chat_page import ChatPage
from limits import limit
from proxy import Proxy, running_proxy
from selenium.webdriver import Keys

TEXT = "The café's \u201cnaïve\u201d keeper paid 5 \u20ac.\n\nОн ждал. \U0001f30a\n"
WESTERN = TEXT.splitlines()[0]
MARKUP = "<img src=x><b>zebra&amp;<script>alert(1)"

SAVED = {
    "empty": b"",
    "mark": TEXT.encode("utf-8-sig"),
    "two marks": ("\ufeff" + TEXT).encode("utf-8-sig"),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "1252": WESTERN.encode("cp1252"),
    "cut off": TEXT.encode()[:-2],
    "beyond Unicode": b"a line\n\xf4\x90\x80\x80",
    "ill-formed": b"a line\n\xc0\x80 \xe0\x9f\x80 \xed\xa0\x80 \xf0\x8f\x80\x80 \xf4\x90\x80\x80 \xe2\x82",
    "broken 16": ("\ufeffa\ud800b\udc00" + TEXT).encode("utf-16-le", "surrogatepass") + b"x",
    "log": b"\x1b[1mbold\x1b[0m\a\b\0\n",
    "about pdf": b"%PDF-1.7 is how such a file starts\n",
    "pdf": b"%PDF-1.4\n1 0 obj\n",
    "zip": b"PK\3\4" + TEXT.encode(),
    "gzip": gzip.compress(TEXT.encode()),
    "html": b" <!DOCTYPE html><p>a &amp; b",
    "png": b"\x89PNG\r\n\x1a\n" + TEXT.encode(),
    "noise": random.Random(0).randbytes(5000),
} | {
    f"{encoding} {bool(mark)}": (mark + TEXT).replace("\n", "\r\n").encode(encoding)
    for encoding in ["utf-16-le", "utf-16-be"]
    for mark in ["", "\ufeff"]
}

READ_ALL = """
    const {readFile} = await import("./reader.js");
    const read = (bytes) => readFile(new File([Uint8Array.from(bytes)], "file"));
    const outcome = (bytes) => read(bytes).then(({text}) => text, () => null);
    return Promise.all(arguments[0].map(outcome));
"""


def test_files_are_read_as_by_the_program(page, longwave, tiny, tmp_path):
    def by_program(data):
        (tmp_path / "file").write_bytes(data)
        finished = longwave("tokenize", "-m", tiny, "--json", "-f", tmp_path / "file", check=False)
        if finished.returncode != 0:
            return None
        return tiny_model.decode(tiny, json.loads(finished.stdout)["ids"])

    read = dict(zip(SAVED, page.script(READ_ALL, [list(data) for data in SAVED.values()]), strict=True))
    expected = {name: by_program(data) for name, data in SAVED.items()}
    assert read == expected | {name: expected[name].rstrip() + "\n\n" for name in ["gzip", "html"]}
    assert (read["utf-16-be True"], read["utf-16-be False"], read["1252"]) == (TEXT, None, None)


@pytest.mark.parametrize(
    ("label", "text"),
    [
        ("shift_jis", "鍵は箱の中にある。"),
        ("gbk", "钥匙在盒子里。"),
        ("koi8-r", "Он ждал."),
        ("utf-16le", TEXT),
    ],
)
def test_another_encoding_is_refused_until_it_is_named(
    page: ChatPage, proxy: Proxy, tmp_path: Path, label: str, text: str
) -> None:
    (tmp_path / "old.txt").write_bytes(text.encode(label))
    (tmp_path / "marked.txt").write_bytes(TEXT.encode("utf-8-sig"))
    page.attach(tmp_path / "old.txt")
    assert page.problem.startswith("old.txt: ")
    assert " in Settings" in page.problem
    assert page.draft == ("", [])

    page.configure(encoding=label)
    page.attach(tmp_path / "old.txt", tmp_path / "marked.txt")
    assert [hint.endswith(f"read as {label}") for hint in page.texts("#attached .hint")] == [True, False]
    page.ask("")
    parts = proxy.bodies[0]["messages"][0]["content"]
    assert [part["text"] for part in parts if part["source"] in ("old.txt", "marked.txt")] == [text, TEXT]


def test_an_encoding_that_the_browser_lacks_is_named(page: ChatPage, tmp_path: Path) -> None:
    (tmp_path / "wide.txt").write_bytes(TEXT.encode("utf-32"))
    (tmp_path / "plain.txt").write_bytes(TEXT.encode())
    page.configure(encoding="klingon")
    page.attach(tmp_path / "wide.txt", tmp_path / "plain.txt")
    assert "wide.txt: This browser cannot decode UTF-32" in page.problem
    assert "plain.txt: This browser cannot decode klingon" in page.problem


def test_several_files_of_which_one_is_refused_and_one_removed(page, proxy, tmp_path):
    files = {"a.txt": b"", "b.pdf": SAVED["pdf"], "c.txt": b"two", "d.txt": "café\0".encode()}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    page.attach(*(tmp_path / name for name in files))
    assert page.problem.startswith("b.pdf: the file is damaged")

    page["[aria-label='Remove c.txt']"].click()
    page.ask("")
    parts = proxy.bodies[0]["messages"][0]["content"]
    assert "".join(part["text"] for part in parts) == "File: a.txt\n\nFile: d.txt\n\ncafé\0"
    named = {part["source"]: part["text"] for part in parts if "source" in part}
    assert named == {
        "a.txt, its name": "File: a.txt\n\n",
        "a.txt": "",
        "d.txt, its name": "File: d.txt\n\n",
        "d.txt": "café\0",
    }
    assert len(page.replies) == 1


def test_a_file_past_the_limit_is_refused_unread(page, tmp_path):
    most = limit("a file on the chat page")
    path = tmp_path / "long.txt"
    path.write_text(TEXT * 1000, encoding="utf-8")
    os.truncate(path, most + 1)
    page.attach(path)
    assert f"files of up to {most >> 20} MiB" in page.problem


@pytest.mark.chromium
def test_a_dropped_file_is_folded_and_recalled(page, engine, tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text(f"{tiny_model.prose(20)}The zebra hid the key.\n{tiny_model.prose(80, seed=1)}".strip())
    drag = {"x": 300, "y": 300, "data": {"items": [], "files": [str(notes)], "dragOperationsMask": 1}}
    for step in ["dragEnter", "dragOver", "drop"]:
        page.browser.execute_cdp_cmd("Input.dispatchDragEvent", drag | {"type": step})
    page.wait(lambda: page.texts("#attached button"))
    assert not page["#drop"].is_displayed()
    page.ask("Where is the zebra?")

    expected = engine.json("run", "-n", 8, "-f", notes, "Where is the zebra?")
    [passage] = expected["recalled"]
    page["summary"].click()
    assert page["figcaption"].text == f"notes.txt, lines {passage['first_line']}\u2013{passage['last_line']}"
    assert "The zebra hid the key." in page["blockquote"].text
    assert page.said == expected["text"]
    assert page.legend["folded"] == expected["folded_tokens"]

    folded, exact, mark = (page[f"#memory-spans .{kind}"].rect for kind in ["folded", "exact", "recalled"])
    assert folded["x"] + folded["width"] == pytest.approx(exact["x"], abs=1)
    assert (mark["x"] - folded["x"]) / folded["width"] == pytest.approx(
        passage["first_token"] / expected["folded_tokens"], abs=0.02
    )


def test_a_long_file_is_skimmed_and_its_passage_has_a_heading(page, engine, tmp_path):
    notes = tmp_path / "notes.md"
    beasts = f"# Beasts\n\n{tiny_model.prose(40, 1)}The zebra hid the key.\n\n"
    notes.write_text(
        f"# Tides\n\n{tiny_model.prose(300)}\n{beasts}# Ships\n\n{tiny_model.prose(700, 2)}".strip()
    )
    page.attach(notes)
    page.ask("Where is the zebra?")

    expected = engine.json("run", "-n", 8, "-f", notes, "Where is the zebra?")
    assert page.legend["skimmed"] == expected["skimmed_tokens"] > 0
    assert "dropped" not in page.legend
    assert page.legend["tokens"] == expected["prompt_tokens"] + 8
    skimmed, mark = (page[f"#memory-spans .{kind}"].rect for kind in ["skimmed", "recalled"])
    assert skimmed["x"] < mark["x"] < skimmed["x"] + skimmed["width"]
    assert "Beasts" in "".join(page.texts("figure .heading"))


def test_the_bar_goes_by_what_the_model_has_to_read(page):
    """A second passes between any two of these, in which the model reads 500 tokens."""
    script = """return import('./progress.js').then(({start, update}) => {
        const byId = (id) => document.getElementById(id);
        let now = 0;
        performance.now = () => now;
        start();
        return arguments[0].map((progress) => {
            update({prompt_tokens: 100500, reused_tokens: 0, ...progress});
            now += 1000;
            return [byId('progress-words').textContent, byId('progress-bar').value];
        });
    })"""
    steps = [("reading", 0, 0, 4500), ("reading", 96_500, 96_000, 4000), ("reading", 97_000, 96_000, 3500)]
    steps += [("reading_all", passed, 96_000, 0) for passed in (0, 500, 1000)]
    keys = ["phase", "read_tokens", "skimmed_tokens", "unread_tokens"]
    shown = page.script(script, [dict(zip(keys, step, strict=True)) for step in steps])
    assert shown[2] == ["Read or skimmed 97,000 of 100,500 tokens, about 7 s left", pytest.approx(2 / 9)]
    assert shown[5] == ["Reading it all: 1,000 of 100,500 tokens, about 3 min left", pytest.approx(2 / 201)]


@pytest.fixture
def reading_all(serve):
    with serve("--read", "all") as server, running_proxy(server.port) as proxy:
        yield proxy


@pytest.mark.parametrize("ending", ["stop", "reload"])
def test_a_huge_file_shows_its_progress_and_stays_out_of_the_document(browser, reading_all, tmp_path, ending):
    page = ChatPage(browser).open(reading_all.url)
    (tmp_path / "huge.txt").write_text(tiny_model.prose(1000) * 50)
    page.attach(tmp_path / "huge.txt")
    page.submit("the keeper")
    page.wait(lambda: page.legend.get("folded"))
    assert 0 < page["#progress-bar"].get_property("position") < 1
    assert page["label[for=progress-bar]"].text.startswith("Read ")
    assert page.script("return document.documentElement.outerHTML.length") < 20_000

    page["#message"].send_keys("and more")
    if ending == "stop":
        page.press(Keys.ESCAPE)
        page.settle()
    else:
        page.reload()
    assert (page.questions, page.draft) == ([], ("the keeper\n\nand more", ["huge.txt"]))


def test_markup_stays_text(browser, serve, tmp_path):
    parrot = tmp_path / "<i>model"
    parrot.mkdir()
    tiny_model.make_parrot(tiny_model.write_model(parrot), f"{MARKUP}!")
    file = tmp_path / f"{MARKUP}.txt"
    file.write_text(f"{tiny_model.prose(5)}{MARKUP}\n{tiny_model.prose(60)}")

    with serve(model=parrot) as server:
        page = ChatPage(browser).open(server.url)
        page.configure(temperature=0, max_tokens=1)
        page.attach(file)
        page.ask(MARKUP)

    assert (page.questions, page.replies) == ([MARKUP], [f"{MARKUP}!".replace("&amp;", "&")])
    for place in [".name", "figcaption", "blockquote"]:
        assert MARKUP in "".join(page.texts(place))
    assert "<i>model" in page["#model"].text
    assert page.texts("b, i, main img, body script") == []
