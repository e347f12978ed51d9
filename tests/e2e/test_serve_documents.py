"""POST /v1/documents: a file's text, as parts for a message."""

import gzip
import os
import random
from pathlib import Path
from urllib.parse import urlencode

import pytest
import uploads
from limits import limit
from program import SMALL_STATE
from serving import receive, said, serve, user, wait_until
from tiny_model import prose

AT_ONCE = limit("documents that are read at once")
NAME_BYTES = limit("the name of a posted document")
FACT = "The zebra hid the key.\n"
REPORT = uploads.pdf(
    [prose(20, 1), prose(20, 2), prose(8, 3) + FACT + prose(8, 4), prose(30, 5), prose(30, 6)]
)


def address(name, **more):
    return "/v1/documents?" + urlencode({"name": name, **more})


@pytest.fixture(scope="module")
def server(engine):
    with serve(engine.command("serve", "--body-limit", "100KB", *SMALL_STATE)) as running:
        yield running


@pytest.mark.parametrize("options", [[], ["--workers", 1, "--standby", 0]], ids=["alone", "governor"])
def test_the_parts_get_the_answer_of_run(engine, tmp_path, options):
    (tmp_path / "report.pdf").write_bytes(REPORT)
    expected = engine.json(
        "run", *SMALL_STATE, "-n", 12, "-f", tmp_path / "report.pdf", "Where is the zebra?"
    )
    with serve(engine.command("serve", *SMALL_STATE, *options)) as server:
        read = server.ask(address("report.pdf"), REPORT).json()
        reply = server.chat([user([*read["parts"], {"type": "text", "text": "Where is the zebra?"}])])

    assert [part["source"] for part in read["parts"]] == [f"report.pdf, page {n}" for n in range(1, 6)]
    assert read["warnings"] == []
    [passage] = [one for one in reply["longwave"]["recalled"] if "zebra" in one["text"]]
    assert passage["source"] == "report.pdf, page 3"
    assert (reply["usage"]["prompt_tokens"], said(reply)) == (expected["prompt_tokens"], expected["text"])


@pytest.mark.parametrize(
    ("name", "data", "sources", "words"),
    [
        ('a "b" + c&é.odt', uploads.odt("Tides", 'A "wave" \\ é'), [", § Tides"], 'A "wave" \\ é'),
        ("a.html", uploads.html([("One", "x"), ("<Two>", "y")]), [", § One", ", § <Two>"], "<Two>\n\ny"),
        ("a.txt.gz", gzip.compress("Он\0 ждал.\r\n".encode() + b"a" * 99), [""], "Он\0 ждал.\n"),
        ("a.txt", "é🌊".encode() * 9000, [""], "é🌊" * 9000),
        ("empty.txt", b"", [], ""),
    ],
    ids=["odt", "html", "gzip", "long", "empty"],
)
def test_other_kinds(server, name, data, sources, words):
    parts = server.ask(address(name), data).json()["parts"]
    assert [part["source"] for part in parts] == [name + source for source in sources]
    assert words in "".join(part["text"] for part in parts)


def test_an_encoding_can_be_named(server):
    data = gzip.compress("Он ждал.".encode("koi8-r"))
    assert server.ask(address("a.gz"), data).status == 422
    assert (
        server.ask(address("a.gz", encoding="koi8-r"), data).json()["parts"][0]["text"].strip() == "Он ждал."
    )
    assert server.ask(address("a.gz", encoding="klingon"), data).status == 400


def test_pages_with_no_text_get_a_warning(server):
    read = server.ask(address("a.pdf"), uploads.pdf(["", FACT])).json()
    assert [part["source"] for part in read["parts"]] == ["a.pdf, page 2"]
    assert read["warnings"] == ["a.pdf has no text on 1 of its 2 pages"]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("scan.pdf", uploads.pdf([""]), "scan"),
        ("cut.pdf", REPORT[:60], "damaged"),
        ("empty.epub", b"", "damaged"),
        ("locked.docx", uploads.LOCKED_DOCX, "encrypted"),
        ("noise", random.Random(0).randbytes(5000), "binary"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read(server, name, data, cause):
    answer = server.ask(address(name), data)
    error = answer.json()["error"]
    assert (answer.status, error["code"]) == (422, "unreadable_document")
    assert error["message"].startswith(name)
    assert cause in error["message"].removeprefix(name)


def test_the_name_is_checked(server):
    paths = ["/v1/documents", address(""), "/v1/documents?name=%FF", address("a" * (NAME_BYTES + 1))]
    assert [server.ask(path, b"a").status for path in paths] == [400] * 4
    assert server.ask(address("a" * NAME_BYTES), b"a").status == 200


def test_the_file_and_its_text_must_fit_the_body_limit(server):
    text = prose(4000).encode()
    page = uploads.html([("One", text.decode())])
    for name, data in [
        ("a.txt", text[:150_000]),
        ("a.gz", gzip.compress(text)),
        ("a.html.gz", gzip.compress(page)),
    ]:
        answer = server.ask(address(name), data)
        assert (name, answer.status) == (name, 413)
        assert "--body-limit" in answer.json()["error"]["message"]


def test_it_has_the_guards_of_other_routes(engine):
    key = {"Authorization": "Bearer secret"}
    with serve(engine.command("serve", "--api-key", "secret")) as server:
        tried = [{}, key | {"Origin": "https://example.org"}, key | {"Host": "example.org"}, key]
        assert [server.ask(address("a"), b"a", headers).status for headers in tried] == [401, 403, 403, 200]


def test_slow_documents_hold_nobody_up_and_end_with_their_clients(engine, tmp_path):
    started = tmp_path / "started"
    started.touch()
    (tmp_path / "pdftotext").write_text(f"#!/bin/sh\necho $$ >>'{started}'\nexec sleep 600\n")
    (tmp_path / "pdftotext").chmod(0o755)

    def running():
        return sum(Path("/proc", child).exists() for child in started.read_text().split())

    with serve(engine.command("serve"), env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}) as server:
        waiting = [server.send(address("a.pdf"), REPORT) for _ in range(AT_ONCE)]
        wait_until(lambda: running() == AT_ONCE, "the parsers")
        assert server.chat([user("a")])["choices"]
        assert server.ask(address("a.txt"), b"a").status == 429

        waiting.pop().close()
        wait_until(lambda: server.ask(address("a.txt"), b"a").status == 200, "a free place")
        assert running() == AT_ONCE - 1
        server.stop()
        assert [receive(one).status for one in waiting] == [503] * (AT_ONCE - 1)
        assert running() == 0
