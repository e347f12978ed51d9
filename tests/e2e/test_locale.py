"""The program, the library and the Python package, where numbers and capitals are written otherwise."""

import json
import os
import subprocess
import sys
from pathlib import Path

import gguf_writer
import library
import pytest
import tiny_model
from hub_user import NAME, User
from mock_hub import Hub
from program import PATIENCE, Program

# A decimal comma; that, and an "I" that is not the capital of "i"; a decimal point of two bytes.
LOCALES = ["de_DE.ISO-8859-1", "tr_TR.ISO-8859-9", "ps_AF.UTF-8"]

TEMPLATE = "{{ 0.5 + 1 }} {{ 'IRIS'.lower() }} " + tiny_model.CHAT_TEMPLATE

HOST = """
import json, locale, sys
import library, longwave

folder, name, template = sys.argv[1:]
locale.setlocale(locale.LC_ALL, "")
points = set()
look = lambda *_: points.add(locale.localeconv()["decimal_point"])
logits = library.logits(folder, [5, 6, 7], 384, threads=1).tolist()
model = longwave.Model(name, threads=1, on_progress=look)
chat = model.chat(memory="1.5MIB", chat_template=template)
chat.read_file(template, encoding="utf-8//ignore")
reply = chat.send("The caf\\xe9?", max_tokens=8, temperature=0.5, seed=1)
text = "".join(reply)
look()
print(json.dumps({"points": list(points), "result": [logits, chat.info.window, chat.info.tokens, text]}))
"""


@pytest.fixture(scope="module", params=LOCALES)
def foreign(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> dict[str, str]:
    """The variables that choose the locale."""
    folder = tmp_path_factory.mktemp("locale")
    language, encoding = request.param.split(".")
    subprocess.run(["localedef", "-i", language, "-f", encoding, folder / request.param], check=True)
    return {"LOCPATH": str(folder), "LC_ALL": request.param}


@pytest.fixture(scope="module")
def template(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("template") / "numbers.jinja"
    path.write_text(TEMPLATE)
    return path


def test_the_program_takes_no_notice(
    engine: Program, story: Path, template: Path, foreign: dict[str, str]
) -> None:
    def output(env: dict[str, str]) -> list[bytes]:
        sampled = ["--temp", 0.5, "--seed", 1, "--memory", "1.5MIB", "--chat-template", template]
        reply = engine("run", "The café?", "-n", 8, *sampled, env=env).stdout
        return [reply, engine("eval", "ppl", "-f", story, "--tokens", 64, env=env).stdout.splitlines()[0]]

    assert output(foreign) == output({"LC_ALL": "C"})


def test_nor_does_the_library_when_its_host_has_set_one(
    user: User, hub: Hub, tiny: Path, template: Path, foreign: dict[str, str]
) -> None:
    hub.publish(NAME, {"tiny-IT.gguf": gguf_writer.write(tiny, user.home / "a.gguf")[0].read_bytes()})
    paths = os.pathsep.join([str(library.ROOT / "python"), str(Path(library.__file__).parent)])

    def output(env: dict[str, str]) -> dict[str, list[object]]:
        command = [sys.executable, "-c", HOST, tiny, f"{NAME}:it", template]
        env = user.whole_env() | {"PYTHONPATH": paths} | env
        return json.loads(subprocess.check_output(command, env=env, timeout=PATIENCE))

    got = output(foreign)
    assert got["points"] in ([","], ["\N{ARABIC DECIMAL SEPARATOR}"])
    assert got["result"] == output({"LC_ALL": "C"})["result"]
