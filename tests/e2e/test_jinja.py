"""The Jinja subset against jinja2, byte for byte."""

import random
import re
from pathlib import Path

import pytest
import random_jinja
from benchlib.templates import chats, reference, render_all, tool_chats
from program import Program

TEMPLATES = sorted(Path(__file__).with_name("templates").glob("*.jinja"))

# Python warns about the unknown escapes and the odd subscripts that are tested on purpose.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::SyntaxWarning")


@pytest.fixture(scope="module")
def renderer(longwave: Program) -> Path:
    return longwave.path.with_name("longwave-render")


@pytest.mark.parametrize("path", TEMPLATES, ids=lambda path: path.stem)
def test_chats(renderer: Path, path: Path) -> None:
    source = path.read_text(encoding="utf-8")
    cases = [*chats(), *tool_chats()]
    expected = [reference(source, case) for case in cases]
    assert [ours.text for ours in render_all(renderer, [(source, case) for case in cases])] == expected
    assert expected.count(None) < len(cases) / 2


@pytest.mark.parametrize(("start", "item"), [("'a'", "text ~ i"), ("[1, 2, 3]", "[i, missing]")])
def test_sums_that_share_their_start_stay_apart(renderer: Path, start: str, item: str) -> None:
    draw = random.Random(0)
    source = f"{{% set v0 = {start} %}}"
    for i in range(1, 200):
        left = f"v{draw.randrange(max(i - 3, 0), i)}" + draw.choice(["", "", "", "[:-1]", "[1:]"])
        source += f"{{% set i = {i} %}}{{% set v{i} = {left} + ({draw.choice([item, item, 'v0'])}) %}}"
    source += "".join(f"{{{{ v{i} }}}}" for i in range(200))
    expected = reference(source, {"text": "é"})
    assert expected
    assert render_all(renderer, [(source, {"text": "é"})])[0].text == expected


@pytest.mark.parametrize(
    "source",
    [
        "{% set n = namespace(a='') %}"
        "{% for m in all %}{% set n.a = n.a + (m.content ~ '.') %}{% endfor %}{{ n.a }}",
        "{% set n = namespace(a=[]) %}{% for m in all %}{% set n.a = n.a + [m.key] %}{% endfor %}{{ n.a }}",
        "{{ all | sort(attribute='key') | join(attribute='content') }}",
        "{{ all | sort(true, attribute='key') | join(attribute='content') }}",
        "{{ " + "'abc' " * 10_000 + "}}",
    ],
    ids=["a string", "a list", "sorting", "sorting backwards", "adjacent strings"],
)
def test_work_on_many_items_stays_within_the_limits(renderer: Path, source: str) -> None:
    """None would if it took the square of their number."""
    draw = random.Random(0)
    variables = {"all": [{"key": draw.randrange(100), "content": f"Message {i}"} for i in range(9_999)]}
    [ours] = render_all(renderer, [(source, variables)])
    assert ours.error is None
    assert (ours.text or "").split(" ") == (reference(source, variables) or "").split(" ")


def check_random(renderer: Path, sources: list[str]) -> None:
    rendered = 0
    requests = [(source, random_jinja.VARIABLES) for source in sources]
    for source, ours in zip(sources, render_all(renderer, requests), strict=True):
        if ours.unsupported:
            continue
        assert ours.text == reference(source, random_jinja.VARIABLES), (source, ours.error)
        for text, is_marked in ours.pieces:
            assert not re.search("[Жж]" if is_marked else "[Α-ω]", text), (source, ours.pieces)
        rendered += ours.error is None
    assert rendered > 0.7 * len(sources)


def test_random_expressions(renderer: Path) -> None:
    draw = random.Random(0)
    check_random(renderer, ["{{ " + random_jinja.expression(draw) + " }}" for _ in range(1500)])


def test_random_templates(renderer: Path) -> None:
    draw = random.Random(0)
    check_random(renderer, ["{% set ns = namespace() %}" + random_jinja.template(draw) for _ in range(500)])
