"""The jinja2 that the templates are tested against is set up as the one in transformers."""

import jinja2
import pytest
from benchlib.templates import chats, reference, tool_chats
from library import ROOT
from transformers.utils.chat_template_utils import render_jinja_template


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/e2e/templates/*.jinja")), ids=lambda path: path.stem)
def test_it_renders_as_transformers_does(path):
    source = path.read_text(encoding="utf-8")
    for variables in [*chats(), *tool_chats()]:
        others = {name: value for name, value in variables.items() if name != "messages"}
        try:
            [expected], _ = render_jinja_template([variables["messages"]], chat_template=source, **others)
        except jinja2.TemplateError:
            expected = None
        assert reference(source, variables) == expected
