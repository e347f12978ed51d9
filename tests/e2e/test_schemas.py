"""A reply under a schema fits it, whatever the model would like to say."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

import pytest
import random_schemas
from limits import limit
from program import SMALL_STATE, Program, refusal
from serving import CHAT, TEXT, Server, assistant, said, serve, user
from tiny_model import encode

PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string", "maxLength": 5}, "age": {"enum": [7, 70]}},
    "required": ["name", "age"],
    "additionalProperties": False,
}


@pytest.fixture(scope="module")
def server(engine: Program) -> Iterator[Server]:
    with serve(engine.command("serve", *SMALL_STATE)) as running:
        yield running


def under(schema: object) -> dict[str, object]:
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "it", "schema": schema}}}


def complaint(server: Server, schema: object) -> str:
    answer = server.ask(CHAT, {"messages": [user("Go")], **under(schema)})
    assert answer.status == 400, answer.body
    return answer.json()["error"]["message"]


def test_random_weights_keep_to_random_schemas(server: Server, tiny: Path) -> None:
    closers = {str(encode(tiny, closer)[0]): 4 for closer in '"}],'}
    finished = 0
    for seed in range(300):
        schema = random_schemas.schema(seed)
        body = {"prompt": "Go", "max_tokens": 400, "temperature": 1.5, "seed": seed, "n": 3}
        answer = server.ask(TEXT, body | {"logit_bias": closers} | under(schema))
        if answer.status == 400:
            assert "cannot be enforced" in answer.body.decode() or "no value" in answer.body.decode()
            continue
        assert answer.status == 200, (schema, answer.body)
        for choice in answer.json()["choices"]:
            if choice["finish_reason"] == "stop":
                random_schemas.validator(schema).validate(json.loads(choice["text"]))
                finished += 1
    assert finished > 750


def test_an_object_with_few_keys_has_no_dead_end(server: Server, tiny: Path) -> None:
    schema = {"type": "object", "properties": {"x1": {"const": 1}}, "additionalProperties": False}
    schema["patternProperties"] = {"^(x[0-2]|é)?$": {"type": "integer", "minimum": 1, "maximum": 1}}
    eager = {"logit_bias": {str(encode(tiny, "}")[0]): -50}, "temperature": 2, "max_tokens": 500}
    for choice in server.post(TEXT, prompt="Go", n=20, seed=1, **eager, **under(schema))["choices"]:
        assert sorted(key for key, _ in json.loads(choice["text"], object_pairs_hook=list)) == [
            "",
            "x0",
            "x1",
            "x2",
            "é",
        ]


def test_a_value_can_be_written_just_if_it_fits(server: Server) -> None:
    """It is given as the start of the reply, in a list, so that a number has its end."""
    verdicts = []
    for seed in range(150):
        inner = random_schemas.schema(seed)
        schema = {"$defs": inner.pop("$defs"), "type": "array", "items": inner}
        draw = random.Random(seed)
        for item in (random_schemas.value(draw, 1) for _ in range(12)):
            text = json.dumps([item], ensure_ascii=False)
            body = {"messages": [user("Go"), assistant(text)], "max_tokens": 1} | under(schema)
            answer = server.ask(CHAT, body)
            if b"cannot be enforced" in answer.body:
                break
            fits = random_schemas.validator(schema).is_valid([item])
            may_be_out_of_order = fits and isinstance(item, dict) and len(item) > 1
            assert may_be_out_of_order or answer.status == (200 if fits else 400), (schema, text, answer.body)
            verdicts.append(fits)
    assert min(verdicts.count(True), verdicts.count(False)) > 100


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"type": "array", "uniqueItems": True}, "'uniqueItems'"),
        ({"type": "string", "pattern": "(a)\\1"}, "'pattern'"),
        ({"type": "string", "pattern": "a(?=b)"}, "'pattern'"),
        ({"type": "string", "format": "regex"}, "'format'"),
        ({"$ref": "https://example.org/schema.json"}, "nothing is fetched"),
        ({"$dynamicRef": "#a"}, "'$dynamicRef'"),
        ({"type": "text"}, "'type'"),
        ({"type": "string", "minLength": "3"}, "'minLength'"),
        ({"type": "integer", "minimum": 3, "maximum": 2}, "no value"),
        ({"type": "object", "required": ["a"], "properties": {"a": {"$ref": "#"}}}, "no value"),
        ({"$ref": "#"}, "deep"),
        ({"type": "string", "pattern": "^[ab]*a[ab]{40}$"}, "schema"),
    ],
)
def test_what_cannot_be_enforced_is_refused(server: Server, schema: object, words: str) -> None:
    assert words in complaint(server, schema)


def test_a_schema_has_limits_of_size_and_depth(server: Server) -> None:
    most = int(limit("a schema"))
    assert server.chat([user("Go")], **under({"type": "null", "title": "a" * (most - 100)}))
    assert f"more than {most} bytes" in complaint(server, {"type": "null", "title": "a" * most})

    def nested(levels: int) -> dict[str, object]:
        steps = {
            f"{i}": {"type": "array", "minItems": 1, "items": {"$ref": f"#/$defs/{i + 1}"}}
            for i in range(levels)
        }
        return {"$ref": "#/$defs/0", "$defs": steps | {f"{levels}": {"type": "null"}}}

    depth = int(limit("nesting of a reply under a schema"))
    assert server.chat([user("Go")], **under(nested(depth)))
    assert f"at most {depth} levels" in complaint(server, nested(depth + 1))


def test_compiling_has_a_limit(server: Server) -> None:
    most = limit("steps to compile a schema, or all of a request's tools")
    either = [{"anyOf": [{"minLength": i}, {"maxLength": i + 50}, {"type": "null"}]} for i in range(40)]
    assert f"{most} steps" in complaint(server, {"allOf": [*either, {"const": 1}, {"minimum": 2}]})


def test_any_object_will_do_for_json_object(server: Server, tiny: Path) -> None:
    bias = {str(encode(tiny, closer)[0]): 6 for closer in '"}]'}
    for seed in range(10):
        more = {"seed": seed, "temperature": 1, "max_tokens": 2000, "logit_bias": bias}
        reply = server.chat([user("Go")], response_format={"type": "json_object"}, **more)
        assert isinstance(json.loads(said(reply)), dict)


def test_a_cut_reply_says_so_and_a_stream_has_the_same_text(server: Server) -> None:
    assert server.chat([user("Go")], max_tokens=3, **under(PERSON))["choices"][0]["finish_reason"] == "length"
    whole = said(server.chat([user("Go")], max_tokens=200, **under(PERSON)))
    events = server.chat([user("Go")], max_tokens=200, stream=True, **under(PERSON))[:-1]
    assert "".join(event["choices"][0]["delta"].get("content", "") for event in events) == whole
    assert list(json.loads(whole)) == ["name", "age"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_program_gives_the_servers_reply(
    engine: Program, server: Server, tmp_path: Path, encoding: str
) -> None:
    path = tmp_path / "person.json"
    path.write_text(json.dumps(PERSON, indent=2), encoding=encoding, newline="\r\n")
    expected = said(server.chat([user("Go")], max_tokens=200, **under(PERSON)))
    result = engine.json("run", "Go", "--schema", path, *SMALL_STATE)
    assert (result["text"], result["finish"]) == (expected, "end")
    assert expected in engine("chat", "--schema", path, *SMALL_STATE, stdin="Go\n").stdout.decode()


@pytest.mark.parametrize(
    ("text", "cause"), [('{"type": ', "line 1"), ('{"uniqueItems": true}', "uniqueItems")]
)
def test_a_bad_file_is_named(engine: Program, tmp_path: Path, text: str, cause: str) -> None:
    path = tmp_path / "bad.json"
    path.write_text(text)
    message = refusal(engine("run", "Go", "--schema", path, check=False), 1)
    assert str(path) in message
    assert cause in message
