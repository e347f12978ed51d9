"""Bytes become text as Python's codecs make it, or are refused with the cure."""

import json
import os
import random
import re
from pathlib import Path

import pytest
import tiny_model
from program import SMALL_STATE, Program, outcome, refusal

JAPANESE = "灯台の鍵は青い箱の中にある。"
RUSSIAN = "Ключ от маяка лежит в синей коробке."
CHINESE = "灯塔的钥匙在蓝色的盒子里。"

# iconv's name, Python's, and a line.
ENCODINGS = [
    ("SHIFT_JIS", "shift_jis", JAPANESE),
    ("CP932", "cp932", JAPANESE),
    ("EUC-JP", "euc_jp", JAPANESE),
    ("ISO-2022-JP", "iso2022_jp", JAPANESE),
    ("ISO-2022-KR", "iso2022_kr", "등대 열쇠는 파란 상자 안에 있다."),
    ("GBK", "gbk", CHINESE),
    ("GB18030", "gb18030", CHINESE + "🌊"),
    ("koi8-r", "koi8_r", RUSSIAN),
    ("WINDOWS-1251", "cp1251", RUSSIAN),
    ("WINDOWS-1252", "cp1252", "“Café,” she said — it cost €5."),
    ("UTF-16LE", "utf-16-le", CHINESE + "🌊"),
    ("UTF-32BE", "utf-32-be", RUSSIAN),
]

COMMANDS = [
    "run -n 1",
    "run -n 1 --each",
    "chat",
    "eval ppl --tokens 64",
    "eval recall --tokens 600 --tasks single --bands 1 --trials 1",
    "bench -p 4 -n 2 -r 1",
]


@pytest.fixture
def tokenize(longwave: Program, tiny: Path) -> Program:
    return Program(longwave.path, "-m", tiny)


def text_read(tokenize: Program, tiny: Path, *args: object, stdin: bytes | None = None) -> str:
    return tiny_model.decode(tiny, tokenize.json("tokenize", *args, stdin=stdin)["ids"])


@pytest.mark.parametrize(("name", "codec", "line"), ENCODINGS, ids=[row[0] for row in ENCODINGS])
def test_a_named_encoding_is_decoded(
    tokenize: Program, tiny: Path, tmp_path: Path, name: str, codec: str, line: str
) -> None:
    draw = random.Random(name)
    text = "".join(line[draw.randrange(len(line)) :] + "\n" for _ in range(3000))  # several reads long
    data = text.replace("\n", "\r\n").encode(codec)
    (tmp_path / "a.txt").write_bytes(data)
    assert text_read(tokenize, tiny, "--encoding", name, "-f", tmp_path / "a.txt") == text
    assert text_read(tokenize, tiny, "--encoding", name, stdin=data) == text


@pytest.mark.parametrize("seed", range(12))
def test_stray_bytes_are_found_and_the_advice_passes_over_them(
    tokenize: Program, tiny: Path, tmp_path: Path, seed: int
) -> None:
    draw = random.Random(seed)
    codec = ["utf-8", "utf-8", "utf-16"][seed % 3]
    data = bytearray("".join(draw.choices("ab \né€🌊", k=20_000)).encode(codec))
    edges = b"\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xd8\xdc\xdf\xe0\xed\xef\xf0\xf4\xf5\xf8\xff"
    for at in [draw.randrange(4, len(data)), 16_384 - draw.randrange(4)] * (seed > 2):
        data[at : at + 8] = draw.choices(edges, k=8)
    data += "🌊".encode(codec)[-4:-1]
    with pytest.raises(UnicodeDecodeError) as failure:
        data.decode(codec)
    path = tmp_path / "app.log"
    path.write_bytes(data)

    for name, words, piped in [(path, ["-f", path], None), ("standard input", [], bytes(data))]:
        finished = tokenize("tokenize", *words, stdin=piped, check=False)
        message = finished.stderr.decode()
        assert finished.returncode == 1
        assert f"{name}: the bytes at offset {failure.value.start} are" in message
        [advice] = re.findall(r"--encoding \S+//IGNORE", message)
        assert text_read(tokenize, tiny, *words, *advice.split(), stdin=piped) == data.decode(codec, "ignore")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_takes_an_encoding(engine: Program, tmp_path: Path, command: str) -> None:
    (tmp_path / "old.txt").write_bytes(f"{RUSSIAN}\n".encode("koi8_r") * 50)
    words = [*command.split(), "-f", tmp_path / "old.txt"]
    refused = engine(*words, check=False)
    assert (refused.returncode, refused.stdout) == (1, b"")
    assert b"old.txt: the bytes at offset 0 are not UTF-8" in refused.stderr
    assert b"passed over" not in engine(*words, "--encoding", "KOI8-R").stderr
    assert engine(*words, "--encoding", "UTF-8//IGNORE").stderr.count(b"passed over") == 1


def test_chat_reads_files_in_the_encoding_and_its_lines_in_utf8(engine: Program, tmp_path: Path) -> None:
    def reply(codec: str, *options: str) -> bytes:
        (tmp_path / "a.txt").write_text(RUSSIAN, encoding=codec)
        return engine("chat", "-n", 12, *options, stdin="/read a.txt\nГде ключ?\n", cwd=tmp_path).stdout

    assert reply("koi8_r", "--encoding", "KOI8-R") == reply("utf-8")


@pytest.mark.parametrize("command", ["run", "chat", "tokenize", "eval ppl", "eval recall", "bench"])
def test_a_late_fault_in_a_file_is_found_before_the_model(
    longwave: Program, tmp_path: Path, command: str
) -> None:
    (tmp_path / "long.txt").write_bytes(b"The tide.\n" * 100_000 + b"\xe9\n")
    finished = longwave(*command.split(), "-m", "./no-model", "-f", tmp_path / "long.txt", check=False)
    assert "offset 1000000 " in refusal(finished, 1)


def test_so_is_one_in_a_redirected_file_or_early_in_a_pipe(longwave: Program, tmp_path: Path) -> None:
    call = ["run", "Why?", "-m", "./no-model"]
    (tmp_path / "long.txt").write_bytes(b"The tide.\n" * 100_000 + b"\xe9\n")
    with (tmp_path / "long.txt").open("rb") as file, longwave.start(*call, stdin=file) as process:
        assert b"offset 1000000 " in process.communicate()[1]
    assert "offset 3 " in refusal(longwave(*call, stdin=b"caf\xe9s\n", check=False), 1)


@pytest.mark.parametrize("lines", [1, 400])
def test_a_state_keeps_all_that_a_pipe_gave_before_its_fault(
    engine: Program, state: Path, lines: int
) -> None:
    good = tiny_model.prose(lines).encode()
    call = ["run", "-q", "-n", 0, *SMALL_STATE, "--state"]
    message = refusal(engine(*call, state, stdin=good + b"\xff and more", check=False), 1)
    assert f"offset {len(good)} " in message
    assert f"is kept in {state}" in message
    engine(*call, state.with_name("whole"), stdin=good)
    assert state.read_bytes() == state.with_name("whole").read_bytes()


@pytest.mark.parametrize("call", ["run", "run Why? --system", "chat --system", "info --system", "tokenize"])
def test_an_argument_that_is_not_utf8_is_refused(longwave: Program, call: str) -> None:
    finished = longwave(*call.split(), os.fsdecode(b"caf\xe9s"), "-m", "./no-model", check=False)
    assert "offset 3 are not UTF-8" in refusal(finished, 2)


def test_a_template_that_is_not_utf8_is_refused(engine: Program, tmp_path: Path) -> None:
    (tmp_path / "old.jinja").write_bytes(b"caf\xe9 " + tiny_model.CHAT_TEMPLATE.encode())
    message = refusal(engine("run", "Why?", "--chat-template", tmp_path / "old.jinja", check=False), 1)
    assert "old.jinja: the bytes at offset 3 are not UTF-8; convert it" in message


def test_a_mark_wins_so_that_files_may_be_mixed(engine: Program, tmp_path: Path) -> None:
    def result(codecs: list[str], *options: str) -> tuple[int, list[int]]:
        for codec, name in zip(codecs, "ab", strict=True):
            (tmp_path / name).write_text(RUSSIAN, encoding=codec)
        return outcome(engine, "-f", tmp_path / "a", tmp_path / "b", *options)

    assert result(["cp1251", "utf-16"], "--encoding", "CP1251") == result(["utf-8", "utf-8"])


def test_an_encoding_with_nothing_to_decode_is_pointed_out(engine: Program) -> None:
    result = json.loads(engine("run", "Why?", "-n", 0, "--encoding", "GBK", "--json").stdout)
    assert result["warnings"] == ["--encoding has no effect without a file"]
