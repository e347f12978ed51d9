"""Seeded JSON Schemas, and values that may or may not fit them."""

import random
from typing import Any

import jsonschema

KEYS = ["a", "ab", "b", "né", 'q"', "x1"]
PATTERNS = ["^[a-c]{2,4}$", "^x[0-9]$", "b", "^(ab|é)+$", "^[^a]*$", "1$"]
FORMATS = ["date", "date-time", "time", "uuid", "ipv4", "ipv6", "email"]
SCALARS = [None, True, False, 0, 1, -3, 7, 10, 2.5, -0.25, "", "a", "ab", "abc", "x1", "é", "a\nb", "😀"]


def value(draw: random.Random, depth: int = 2) -> Any:
    kind = draw.randrange(4) if depth > 0 else 0
    if kind == 2:
        return [value(draw, depth - 1) for _ in range(draw.randrange(4))]
    if kind == 3:
        return {key: value(draw, depth - 1) for key in draw.sample(KEYS, draw.randrange(4))}
    return draw.choice(SCALARS)


def _some(draw: random.Random, **keywords: Any) -> dict[str, Any]:
    return {name: given for name, given in keywords.items() if draw.random() < 0.4}


def _scalar(draw: random.Random) -> dict[str, Any]:
    low = draw.choice([-5, 0, 1, 0.5])
    return draw.choice(
        [
            {"type": draw.choice(["null", "boolean", ["string", "null"], ["integer", "boolean"]])},
            {"type": "integer"}
            | _some(draw, minimum=low, exclusiveMaximum=12, multipleOf=draw.randint(2, 5)),
            {"type": "number"} | _some(draw, exclusiveMinimum=low, maximum=7),
            {"type": "string", "maxLength": 6} | _some(draw, minLength=2, pattern=draw.choice(PATTERNS)),
            {"type": "string", "format": draw.choice(FORMATS), "maxLength": 40},
            {"enum": [value(draw, 1) for _ in range(3)]},
            {"const": value(draw)},
        ]
    )


def _schema(draw: random.Random, depth: int) -> dict[str, Any]:
    def inner() -> dict[str, Any]:
        return _schema(draw, depth - 1)

    kind = draw.randrange(10) if depth > 0 else 0
    if kind in (2, 3):
        more = _some(draw, minItems=draw.randint(1, 2), prefixItems=[inner()])
        return {"type": "array", "items": inner(), "maxItems": 3} | more
    if kind in (4, 5, 6):
        keys = draw.sample(KEYS, draw.randint(1, 3))
        return {
            "type": "object",
            "properties": {key: inner() for key in keys},
            "additionalProperties": draw.random() < 0.3 and inner(),
        } | _some(
            draw,
            required=keys[: draw.randint(1, 3)],
            patternProperties={"^x[0-9]$": inner()},
            dependentRequired={keys[-1]: keys[:1]},
            maxProperties=3,
        )
    if kind == 7:
        return {draw.choice(["anyOf", "anyOf", "oneOf"]): [inner(), inner()]}
    if kind == 8:
        other = {"not": _scalar(draw)} if draw.random() < 0.5 else {"if": _scalar(draw), "then": inner()}
        return {"allOf": [inner(), other]}
    return {"anyOf": [{"$ref": "#/$defs/tree"}, _scalar(draw)]} if kind == 9 else _scalar(draw)


def schema(seed: int) -> dict[str, Any]:
    draw = random.Random(seed)
    tree = {"type": "array", "items": {"anyOf": [_scalar(draw), {"$ref": "#/$defs/tree"}]}, "maxItems": 2}
    return _schema(draw, 3) | {"$defs": {"tree": tree}}


def validator(of: dict[str, Any]) -> Any:
    kind = jsonschema.Draft202012Validator
    return kind(of, format_checker=kind.FORMAT_CHECKER)
