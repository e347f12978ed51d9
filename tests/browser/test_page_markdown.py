"""Replies as Markdown, and copying."""

import pytest

CODE = "all:\n\techo '<b>&amp;'\n\n\t\tdone"
REPLY = f"""# Tides

Some **bold**, *slanted*, ~~old~~ and `a < b &amp;` text: 1 < 2 & \\*3\\* &gt; &#x30;.

3. three
   - inner
4. four

- [x] done

> quoted

| name | height |
| --- | --: |
| *neap* | 2 |

```make
{CODE}
```

See [the table](https://example.org/a?b=1&c=2), <https://example.org/d?e&f> or keeper@example.org.
"""

HOSTILE = """<script>alert(1)</script>

<div onclick="alert(1)">block</div>

An <img src="icon.svg?loaded" onerror="alert(1)"> and <a href="javascript:alert(1)">a tag</a>.
[a](javascript:alert(1)) [b](JaVa&#83;cript:alert(1)) [c](data:text/html,x) [d](/metrics) [e](//example.org)
<javascript:alert(1)> [f][g] ![tide](icon.svg?loaded) ![chart](https://example.org/chart.png)

[g]: vbscript:x

```"><img src=x>
</code><b>code
```
"""

STREAM = """
const {grow, markdownView} = await import("./markdown.js");
const [text, step] = arguments;
const view = document.getElementById("turns").appendChild(markdownView(""));
const [realTimeout, realMarked] = [setTimeout, marked];
let due = null, parsed = 0;
window.setTimeout = (draw) => (due = draw);
const lexer = (source, options) => ((parsed += source.length), realMarked.lexer(source, options));
window.marked = {...marked, lexer};
const add = grow(view);
for (let i = 0; i < text.length; i += step) {
  add(text.slice(i, i + step));
  due();
}
[window.setTimeout, window.marked] = [realTimeout, realMarked];
return [view.innerHTML, markdownView(text).innerHTML, parsed];
"""


def links(page):
    return page.script("return [...document.querySelectorAll('main a')].map((a) => a.href)")


def test_markdown_becomes_elements(page, proxy):
    proxy.say(REPLY)
    page.ask("the *tide*")
    expected = {
        "h3": ["Tides"],
        "strong": ["bold"],
        "em": ["slanted", "neap"],
        "del": ["old"],
        "p code": ["a < b &amp;"],
        "ol[start='3'] ul li": ["inner"],
        "> ul li": ["☑ done"],
        "blockquote": ["quoted"],
        "th": ["name", "height"],
        "td.right": ["2"],
        ".bar span": ["make"],
        "pre": [CODE],
    }
    assert {selector: page.texts(f".markdown {selector}") for selector in expected} == expected
    assert page.texts(".markdown > p")[0].endswith("text: 1 < 2 & *3* > 0.")
    assert links(page) == [
        "https://example.org/a?b=1&c=2",
        "https://example.org/d?e&f",
        "mailto:keeper@example.org",
    ]
    assert page.questions == ["the *tide*"]


def test_html_stays_text_and_nothing_is_loaded(page, proxy):
    proxy.say(HOSTILE)
    page.ask("the tide")
    tags = page.script("return [...document.querySelectorAll('.markdown *')].map((e) => e.localName)")
    assert set(tags) == {"p", "span", "a", "div", "button", "pre", "code"}
    assert links(page) == ["https://example.org/chart.png"]
    for words in [
        "<script>alert(1)</script>",
        '<div onclick="alert(1)">',
        "<img src=",
        "Image: tide",
        "</code><b>",
    ]:
        assert words in page.replies[0]
    assert not any("loaded" in path for path in proxy.paths)


@pytest.mark.parametrize("text", ["> " * 20_000 + "deep", "*a " * 60_000], ids=["deep", "slow"])
def test_a_reply_that_is_too_much_for_the_parser_stays_plain(page, proxy, text):
    proxy.say(text + "\n\n**end**")
    page.ask("the tide")
    assert page.replies == [text + "\n\n**end**"]


def test_a_growing_reply_ends_as_the_whole_one(page):
    grown, whole, _ = page.script(STREAM, f"{REPLY}\n1. a\n\n2. b\n\nTitle\n=====\n\nlast", 1)
    assert grown == whole


def test_a_long_reply_is_not_parsed_again_as_it_grows(page):
    text = f"{REPLY}\n" * 25
    grown, whole, parsed = page.script(STREAM, text, 100)
    assert grown == whole
    assert len(text) <= parsed < 4 * len(text)


@pytest.mark.parametrize("has_clipboard", [True, False], ids=["secure origin", "plain http"])
def test_a_reply_and_its_code_can_be_copied(page, proxy, has_clipboard):
    if not has_clipboard:
        page.script("Object.defineProperty(navigator, 'clipboard', {value: undefined})")
    proxy.say(REPLY)
    page.ask("the tide")
    for selector in [".code .copy", ".foot .copy"]:
        page[selector].click()
        page.wait(lambda selector=selector: page.texts(selector) == ["Copied"])
        page.paste()
    assert page.draft[0] == CODE + REPLY
