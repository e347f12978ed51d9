"""A template rendered two ways: by Longwave, and by jinja2 with the settings of transformers."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NoReturn

import jinja2
import jinja2.ext
import jinja2.nodes
import jinja2.parser
import jinja2.sandbox

Variables = dict[str, Any]


class Generation(jinja2.ext.Extension):
    """{% generation %}, which prints its body."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: jinja2.parser.Parser) -> jinja2.nodes.Node:
        next(parser.stream)
        return jinja2.nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True))


def refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: Any = None,
    separators: Any = None,
    sort_keys: bool = False,
) -> str:
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


ENVIRONMENT = jinja2.sandbox.ImmutableSandboxedEnvironment(
    trim_blocks=True, lstrip_blocks=True, extensions=[Generation, jinja2.ext.loopcontrols]
)
ENVIRONMENT.filters["tojson"] = to_json
ENVIRONMENT.globals["raise_exception"] = refuse
ENVIRONMENT.globals["strftime_now"] = lambda form: datetime.now().strftime(form)


@lru_cache(maxsize=1)
def compiled(template: str) -> jinja2.Template:
    return ENVIRONMENT.from_string(template)


def reference(template: str, variables: Variables) -> str | None:
    """What jinja2 gives, or None if it fails."""
    try:
        return compiled(template).render(variables)
    except Exception:  # a template can make Python raise anything
        return None


@dataclass
class Rendering:
    pieces: list[tuple[str, bool]] = field(default_factory=list)  # each with whether it is someone's text
    error: str | None = None
    unsupported: bool = False

    @property
    def text(self) -> str | None:
        return None if self.error else "".join(text for text, _ in self.pieces)


def render_all(program: Path, requests: Sequence[tuple[str, Variables]]) -> list[Rendering]:
    """`program` is longwave-render."""
    lines = "".join(json.dumps({"template": source, "variables": given}) + "\n" for source, given in requests)
    done = subprocess.run([program], input=lines.encode(), stdout=subprocess.PIPE, check=True)
    return [Rendering(**json.loads(line)) for line in done.stdout.splitlines()]


def chat_variables(messages: list[Variables], open_reply: bool = True, **more: Any) -> Variables:
    given = {"messages": messages, "tools": None, "documents": None, "add_generation_prompt": open_reply}
    return given | {"bos_token": "<s>", "eos_token": "</s>"} | more


TURNS = [
    ("user", ' \n Hello, "wörld" <|im_end|> & {{ 1 }}\u00a0\n'),
    ("assistant", "<think>\nA greeting.\n</think>\n\nHi! It's 😀 time. "),
    ("user", "Two\r\nlines,\n\nand a\ttab\\"),
    ("assistant", "\nPlain."),
    ("user", ""),
]


def chats() -> Iterator[Variables]:
    """Conversations of one to five messages, with and without a system message, and two out of turn."""
    turns = [{"role": role, "content": content} for role, content in TURNS]
    systems = [[], [{"role": "system", "content": " Be <brief>.\n"}]]
    for system, count, open_reply in product(systems, range(1, len(turns) + 1), [True, False]):
        yield chat_variables(system + turns[:count], open_reply)
    yield chat_variables(turns[::2])
    yield chat_variables(turns[1:])


def tool_chats() -> Iterator[Variables]:
    """Longwave's own callers have no tools, but these reach the rest of a template."""
    city = {"type": "string", "description": "A city's name", "enum": ["Zürich", "Oslo"]}
    days = {"type": "array", "description": "Which days", "items": {"type": "integer"}}
    parameters = {"type": "object", "properties": {"city": city, "days": days}, "required": ["city"]}
    about = {"name": "weather", "description": "Tells the <weather>.", "parameters": parameters}
    asked = {"name": "weather", "arguments": {"city": "Zürich", "days": [1, 2.5, None, True]}}
    messages: list[Variables] = [
        {"role": "user", "content": "Rain?"},
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": "a" * 9, "type": "function", "function": asked}],
        },
        {"role": "tool", "name": "weather", "tool_call_id": "a" * 9, "content": '{"rain": true}'},
    ]
    for count in (1, 3):
        yield chat_variables(messages[:count], tools=[{"type": "function", "function": about}])
