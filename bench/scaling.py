#!/usr/bin/env python3
"""Checks that ten times the input costs about ten times the time.

Each case runs the program on an input of size 1, n and 10 n. A time is the least CPU time of the repeats,
less that at size 1. It fails if a ratio is nearer to a square's than to a line's.
"""

import argparse
import contextlib
import io
import json
import os
import random
import resource
import statistics
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from benchlib import documents, inputs
from benchlib.engine import Longwave
from benchlib.inputs import Record, word
from benchlib.server import serving
from benchlib.system import BENCH, BenchError, run

WORST_RATIO = 10**1.5
LEAST_SECONDS = 0.002  # a smaller difference between two runs is noise
SMALL_STATE = ("-t", 1, "--window", 128, "--cells", 128, "--read", "all")
TEKKEN = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|"
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|"
    r"\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)

Work = Callable[[], object]


@dataclass(frozen=True)
class Rig:
    """The program, and a fresh copy of the least model. Its methods give the work that is timed."""

    engine: Longwave
    model: Path

    def call(self, *words: str | int | Path, fails_with: str = "") -> Work:
        def work() -> None:
            try:
                run([self.engine.program, *words])
            except BenchError as error:
                if not fails_with or fails_with not in str(error):
                    raise

        return work

    def file(self, text: str, encoding: str = "utf-8") -> Path:
        (self.model / "text").write_bytes(text.encode(encoding))
        return self.model / "text"

    def run(self, *words: str | int | Path) -> Work:
        return self.call("run", "-m", self.model, *SMALL_STATE, "-n", 1, *words)

    def tokenize(self, tokenizer: Record | None, text: str = "a", encoding: str = "utf-8") -> Work:
        if tokenizer:
            inputs.write_json(self.model / "tokenizer.json", tokenizer)
        return self.call("tokenize", "-m", self.model, "-f", self.file(text, encoding))

    def read(self, name: str, data: bytes) -> Work:
        (self.model / name).write_bytes(data)
        return self.call("extract", self.model / name)

    def gguf(self, keys: Record, tensors: int = 0) -> Work:
        """With tensors, the whole header is read before the model is refused."""
        path = self.model / "model.gguf"
        path.write_bytes(inputs.gguf_header(inputs.GGUF_KEYS | keys, {word(i): [0] for i in range(tensors)}))
        if tensors:
            return self.call("info", "-m", path, fails_with="is no part of")
        return self.call("tokenize", "-m", path, "a")

    def post(self, body: Record, template: str = inputs.TEMPLATE) -> Work:
        (self.model / "chat_template.jinja").write_text(template)

        def work() -> None:
            with serving(self.engine, ["-m", self.model, *SMALL_STATE]) as server:
                path = "/v1/chat/completions" if "messages" in body else "/v1/completions"
                server.post(path, {"max_tokens": 1, "temperature": 0} | body)

        return work


def words(count: int) -> list[str]:
    return [word(i) for i in range(count)]


def prose(length: int) -> str:
    draw = random.Random(0)
    lines = (" ".join(map(word, draw.choices(range(5000), k=12))) + ".\n" for _ in range(2000))
    return repeated("".join(lines), length)


def repeated(unit: str, length: int) -> str:
    return (unit * (length // len(unit) + 1))[:length]


def chat(count: int, content: str = "Hello.") -> Record:
    return {
        "messages": [{"role": ("user", "assistant")[i % 2], "content": content} for i in range(count | 1)]
    }


def merging(count: int, **more: list[str]) -> Record:
    """Each token is an earlier one and a letter."""
    tokens = words(count)
    return inputs.tokenizer(tokens, [[token[:-1], token[-1]] for token in tokens], **more)


def config(rig: Rig, value: object) -> Work:
    inputs.write_json(rig.model / "config.json", inputs.CONFIG | {"more": value})
    return rig.run("a")


def layers(rig: Rig, n: int) -> Work:
    inputs.write_model(rig.model, layers=n)
    return rig.run("--raw", "a")


def tensors(rig: Rig, n: int, shards: int = 1) -> Work:
    spare = [{inputs.spare_tensor(i): [0] for i in range(first, n, shards)} for first in range(shards)]
    inputs.write_shards(rig.model, [inputs.model_shapes(), *spare])
    return rig.run("a")


def sentencepiece(rig: Rig, pieces: int, text: str) -> Work:
    inputs.write_sentencepiece(rig.model, ["▁", "▁▁", *"abcdefghijklmnopqrstuvwxyz", *words(pieces)])
    return rig.tokenize(None, text)


def text_of(unit: str, rig: Rig, n: int) -> Work:
    tokenizer = merging(1000, patterns=[TEKKEN], added=["<a>", "<" * 100 + ">"])
    tokenizer["added_tokens"][0]["lstrip"] = True
    return rig.tokenize(tokenizer | {"normalizer": {"type": "NFC"}}, repeated(unit, n))


def template(rig: Rig, source: str) -> Work:
    return rig.post(chat(1), source + inputs.TEMPLATE)


def over_messages(source: str, rig: Rig, n: int) -> Work:
    """The model reads only the last message."""
    return rig.post(chat(n, "Some words. " * 10), source + "{{ messages[-1].content }}")


def stops(rig: Rig, n: int, length: int, tokens: int) -> Work:
    """The reply is always about to complete each of them."""
    return rig.post({"prompt": "a", "max_tokens": tokens, "stop": ["a" * length + f"b{i}" for i in range(n)]})


def biases(rig: Rig, n: int) -> Work:
    inputs.write_model(rig.model, vocabulary=256 + 200_000)
    tokenizer = inputs.tokenizer(merges=["a a"])
    tokenizer["model"]["vocab"]["aa"] = 200_255
    inputs.write_json(rig.model / "tokenizer.json", tokenizer)
    return rig.post({"prompt": "a", "max_tokens": 20, "logit_bias": {str(i + 1): -1 for i in range(n)}})


def saved(rig: Rig, n: int) -> Work:
    rig.run("-f", rig.file(prose(n)), "--state", rig.model / "state")()
    return rig.run("--state", rig.model / "state", "--read-only", " ".join(words(30)))


def listing(rig: Rig, n: int) -> Work:
    files = [{"rfilename": f"{word(i)}-Q8_0.gguf"} for i in range(n)]
    body = json.dumps({"sha": "0" * 40, "siblings": files}).encode()

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body)

    def work() -> None:
        with HTTPServer(("127.0.0.1", 0), Hub) as hub:
            threading.Thread(target=hub.handle_request, daemon=True).start()
            os.environ.update(HF_ENDPOINT=f"http://127.0.0.1:{hub.server_port}", no_proxy="127.0.0.1")
            os.environ.update(HF_HOME=str(rig.model), HF_HUB_CACHE="", HF_HUB_OFFLINE="", HF_TOKEN="")
            rig.call("pull", "a/b:F16", fails_with="has no F16")()

    return work


def gather(start: str, step: str) -> str:
    return (
        f"{{% set ns = namespace(all={start}) %}}"
        f"{{% for m in messages %}}{{% set ns.all = ns.all {step} %}}{{% endfor %}}"
    )


# By name: n, and what makes the work for a size.
def tree(width: int, rig: Rig, n: int) -> Work:
    for i in range(n):
        folder = rig.model / "tree" / str(i // width)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{word(i)}.txt").write_text(f"This is file {i}.\n" * 50)
    (rig.model / "tree" / ".gitignore").write_text("*.o\nbuild/\n")
    return rig.run("-f", rig.model / "tree", "--read", "skim", "Why?")


def pages(rig: Rig, n: int) -> Work:
    return rig.read("a.pdf", documents.pdf([documents.lines_at([" ".join(words(12))] * 55)] * n))


CASES: dict[str, tuple[int, Callable[[Rig, int], Work]]] = {
    "JSON: keys": (25_000, lambda rig, n: config(rig, dict.fromkeys(words(n), 0))),
    "JSON: long numbers": (15_000, lambda rig, n: config(rig, [10**20] * n)),
    "JSON: one string of escapes": (190_000, lambda rig, n: config(rig, "\\" * n)),
    "model: layers": (100, layers),
    "safetensors: tensors": (6_000, tensors),
    "safetensors: shards of 120 tensors": (51, lambda rig, n: tensors(rig, 120 * n, n)),
    "GGUF: long keys": (400, lambda rig, n: rig.gguf({word(i).rjust(500, "a"): 0 for i in range(n)})),
    "GGUF: tensors": (6_500, lambda rig, n: rig.gguf({}, n)),
    "GGUF: tokens": (50_000, lambda rig, n: rig.gguf({"tokenizer.ggml.tokens": words(n)})),
    "hub: files in a list": (10_000, listing),
    "tokenizer.json: tokens and merges": (30_000, lambda rig, n: rig.tokenize(merging(n))),
    "tokenizer.json: one merge again": (
        50_000,
        lambda rig, n: rig.tokenize(inputs.tokenizer(["aa"], ["a a"] * n)),
    ),
    "tokenizer.json: added tokens": (10_000, lambda rig, n: rig.tokenize(inputs.tokenizer(added=words(n)))),
    "tokenizer.model: pieces": (50_000, lambda rig, n: sentencepiece(rig, n, "a")),
    "PDF: pages": (100, pages),
    "DOCX: paragraphs": (
        20_000,
        lambda rig, n: rig.read("a.docx", documents.docx("".join(map(documents.paragraph, words(n))))),
    ),
    "ODT: headings": (20_000, lambda rig, n: rig.read("a.odt", documents.odt("<text:h>Title</text:h>" * n))),
    "EPUB: chapters": (
        1_000,
        lambda rig, n: rig.read("a.epub", documents.epub(dict.fromkeys(words(n), "<p>Text"))),
    ),
    "HTML: cells": (50_000, lambda rig, n: rig.read("a.html", b"<table>" + b"<tr><td>a<td>b" * n)),
    "HTML: one paragraph": (400_000, lambda rig, n: rig.read("a.html", b"word " * n)),
    "folder: files, 20 in each": (1_000, partial(tree, 20)),
    "folder: files, all in one": (1_000, partial(tree, 10**6)),
    "text: prose": (200_000, lambda rig, n: rig.tokenize(merging(5000), prose(n))),
    "text: UTF-16": (200_000, lambda rig, n: rig.tokenize(merging(5000), prose(n), "utf-16")),
    "text: one word": (200_000, partial(text_of, "a")),
    "text: one word in capitals": (200_000, partial(text_of, "A")),
    "text: one number": (200_000, partial(text_of, "1")),
    "text: spaces": (200_000, partial(text_of, " ")),
    "text: spaces and line ends": (200_000, partial(text_of, " \r\n\t")),
    "text: combining marks": (50_000, partial(text_of, "\u0301\u0323")),
    "text: nearly an added token": (20_000, partial(text_of, "<")),
    "text: one word, SentencePiece": (100_000, lambda rig, n: sentencepiece(rig, 1000, "a" * n)),
    "text: spaces, SentencePiece": (100_000, lambda rig, n: sentencepiece(rig, 1000, " " * n)),
    "template: comments": (100_000, lambda rig, n: template(rig, "{#" + "#" * n + "#}")),
    "template: tags": (4_000, lambda rig, n: template(rig, "{% set a = 1 %}" * n)),
    "template: adjacent strings": (10_000, lambda rig, n: template(rig, "{% set a = " + "'ab' " * n + "%}")),
    "template: a loop": (10_000, lambda rig, n: template(rig, f"{{% for i in range({n}) %}}{{% endfor %}}")),
    "template: sorting": (
        5_000,
        lambda rig, n: template(rig, f"{{% set a = range({n}) | reverse | sort %}}"),
    ),
    "template: messages gathered in a string": (4_000, partial(over_messages, gather("''", "~ m.content"))),
    "template: messages gathered in a list": (4_000, partial(over_messages, gather("[]", "+ [m]"))),
    "template: messages filtered": (
        4_000,
        partial(
            over_messages, "{% set a = messages | map(attribute='content') | map('trim') | join | tojson %}"
        ),
    ),
    "run: prose": (20_000, lambda rig, n: rig.run("-f", rig.file(prose(n)), "a")),
    "run: prose that is skimmed": (
        200_000,
        lambda rig, n: rig.run("-f", rig.file(prose(n)), "--read", "skim", "a"),
    ),
    "run: one line of one word": (20_000, lambda rig, n: rig.run("-f", rig.file("a" * n), "a")),
    "run: empty lines": (20_000, lambda rig, n: rig.run("-f", rig.file("a" + "\n" * n), "a")),
    "run: files": (300, lambda rig, n: rig.run(*[f"-f{rig.file('a')}"] * n, "a")),
    "run: the prompt": (12_000, lambda rig, n: rig.run(prose(n))),
    "run: the reply": (3_000, lambda rig, n: rig.run("a", "-n", n, "--json")),
    "run: the tape of a state file": (100_000, saved),
    "server: messages": (200, lambda rig, n: rig.post(chat(n))),
    "server: parts with sources": (
        2_000,
        lambda rig, n: rig.post(
            {"messages": [{"role": "user", "content": [{"type": "text", "text": "a\n", "source": "b"}] * n}]}
        ),
    ),
    "server: token ids": (20_000, lambda rig, n: rig.post({"prompt": [1] * n})),
    "server: logit biases": (20_000, biases),
    "server: stop strings": (6, lambda rig, n: stops(rig, n, 100, 3000)),
    "server: a stop string's length": (100, lambda rig, n: stops(rig, 16, n, 3000)),
}


def seconds(work: Work) -> float:
    """Of the processes that it starts."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    work()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(engine: Longwave, make: Callable[[Rig, int], Work], size: int, repeats: int) -> float:
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stderr(io.StringIO()):
        work = make(Rig(engine, inputs.write_model(Path(scratch))), size)
        return min(seconds(work) for _ in range(repeats))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run the cases whose names have one of these")
    parser.add_argument("--build", type=Path, default=BENCH.parent / "build", help="the program's folder")
    parser.add_argument("-r", "--repeats", type=int, default=3)
    given = parser.parse_args()
    chosen = [name for name in CASES if any(part in name for part in given.only or [""])]
    if not chosen:
        parser.error("no case has such a name")

    print("| input | n | ms at n | ms at 10 n | ratio |\n" + "| --- " * 5 + "|", flush=True)
    ratios = {}
    for name in chosen:
        n, make = CASES[name]
        try:
            base, *times = (measure(Longwave(given.build), make, k, given.repeats) for k in (1, n, 10 * n))
        except (BenchError, OSError) as error:
            raise SystemExit(f"{name}: {error}") from error
        small, large = (max(time - base, 0) for time in times)
        ratio = "too quick"
        if small >= LEAST_SECONDS or large > WORST_RATIO * LEAST_SECONDS:
            ratios[name] = large / max(small, LEAST_SECONDS)
            ratio = f"{ratios[name]:.1f}"
        print(f"| {name} | {n:,} | {1e3 * small:.1f} | {1e3 * large:.1f} | {ratio} |", flush=True)

    if ratios:
        worst = max(ratios, key=ratios.__getitem__)
        print(f"\nOf {len(ratios)} ratios, the median is {statistics.median(ratios.values()):.1f}", end=" ")
        print(f"and the worst {ratios[worst]:.1f} ({worst}).")
        raise SystemExit(ratios[worst] > WORST_RATIO)


if __name__ == "__main__":
    main()
