"""The wheel, built from the source archive and installed where the checkout cannot be seen."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]


def run(*command, cwd=None, check=True, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    finished = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=1200)
    assert not check or finished.returncode == 0, finished.stdout + finished.stderr
    return finished


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    make_archive = f"from scikit_build_core.build import build_sdist; build_sdist({str(folder)!r})"
    run(sys.executable, "-c", make_archive, cwd=ROOT)
    (made,) = folder.glob("*.tar.gz")
    return made


@pytest.fixture(scope="module")
def wheel(archive, tmp_path_factory):
    """Only the compiler's optimisation, which takes most of the time, is left out."""
    folder = tmp_path_factory.mktemp("wheel")
    options = [
        "--no-build-isolation",
        "--no-deps",
        "--no-cache-dir",
        "--config-settings=cmake.build-type=None",
    ]
    run(
        *PIP,
        "wheel",
        *options,
        archive,
        cwd=folder,
        CMAKE_BUILD_PARALLEL_LEVEL=str(len(os.sched_getaffinity(0))),
    )
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """The folder of programs in a new environment."""
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    run(*PIP, "--python", folder / "bin" / "python", "install", "--no-compile", wheel)
    return folder / "bin"


def test_the_source_archive_has_all_the_source_and_nothing_that_was_built(archive):
    def is_source(path):
        return not path.parts[0].startswith((".", "build")) and "__pycache__" not in path.parts

    tops = [path for path in ROOT.iterdir() if is_source(Path(path.name))]
    files = {path.relative_to(ROOT) for top in tops for path in [top, *top.rglob("*")] if path.is_file()}
    with tarfile.open(archive) as opened:
        held = {Path(*Path(each.name).parts[1:]): each.mode for each in opened}
    assert {path for path in held if is_source(path)} == {Path("PKG-INFO"), *filter(is_source, files)}
    assert not [
        path for path in held if path.parts[0].startswith(("build", ".venv")) or path.suffix == ".pyc"
    ]
    assert held[Path("scripts/packages.sh")] & 0o100


def test_one_wheel_serves_every_python_and_needs_only_numpy(wheel, installed):
    assert "-py3-none-linux" in wheel.name
    assert "longwave/py.typed" in zipfile.ZipFile(wheel).namelist()
    code = "from importlib.metadata import distributions as all; print(*sorted(each.name for each in all()))"
    assert run(installed / "python", "-c", code, cwd=installed).stdout.split() == ["longwave", "numpy"]


def test_there_is_one_version(wheel, installed):
    version = wheel.name.split("-")[1]
    code = "import longwave; print(longwave.__version__)"
    assert run(installed / "python", "-c", code, cwd=installed).stdout.split() == [version]
    assert run(installed / "longwave", "--version").stdout.split() == ["longwave", version]


def test_the_readmes_example_and_the_command_run(installed, tiny, story, tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    # A folder wins over the hub, so the example runs as it is, on the tiny model.
    name = re.search(r'Model\("(.*?)"', example)[1]
    shutil.copytree(tiny, tmp_path / name)
    shutil.copy(story, tmp_path / "book.txt")
    question = re.search(r'send\("(.*?)"', example)[1]
    command = [installed / "longwave", "run", "-m", name, "-f", "book.txt", question]

    # Random weights may never end a reply, so the token that is the last to appear in one does.
    tokens = json.loads(run(*command, "-n", "400", "--json", cwd=tmp_path).stdout)["tokens"]
    (tmp_path / name / "generation_config.json").write_text(
        json.dumps({"eos_token_id": max(tokens, key=tokens.index)})
    )
    printed = run(installed / "python", "-c", example, cwd=tmp_path).stdout
    reply = run(*command, cwd=tmp_path).stdout
    assert len(reply) > 100
    assert printed.startswith(reply.removesuffix("\n"))


@pytest.mark.parametrize("extra", ["jax"])
def test_a_missing_extra_is_named(installed, extra):
    finished = run(installed / "python", "-c", f"import longwave.{extra}", cwd=installed, check=False)
    assert f"longwave[{extra}]" in finished.stderr.splitlines()[-1]


def test_a_missing_system_library_names_the_packages(wheel, installed, tmp_path):
    zipfile.ZipFile(wheel).extractall(tmp_path)
    (library,) = (tmp_path / "longwave").glob("*.so")
    library.write_bytes(library.read_bytes().replace(b"libyajl.so", b"libgone.so"))
    message = run(installed / "python", "-c", "import longwave", cwd=tmp_path, check=False).stderr
    assert "ImportError: libgone.so" in message
    assert "apt-get install libjansson-dev" in message
