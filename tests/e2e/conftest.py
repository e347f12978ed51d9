"""Fixtures for tests that use the program as a user does."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
import sanitizers
import tiny_model
from hub_user import NAME, User
from library import PROGRAM
from mock_hub import Hub
from program import Program
from safetensors.numpy import load_file


@pytest.fixture(scope="session", autouse=True)
def sanitizer_logs(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    folder = tmp_path_factory.mktemp("sanitizers")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in sanitizers.settings(folder).items():
            patch.setenv(name, value)
        yield folder
    sanitizers.assert_silent(folder)  # a server that several tests share stops after the last


@pytest.fixture(autouse=True)
def no_sanitizer_report(sanitizer_logs: Path) -> Iterator[None]:
    yield
    sanitizers.assert_silent(sanitizer_logs)


def pytest_runtest_setup(item: pytest.Function) -> None:
    if sanitizers.is_sanitized(PROGRAM):
        if marker := item.get_closest_marker("unsanitized"):
            pytest.skip(f"not under sanitizers: {marker.args[0]}")
        if "smollm" in item.fixturenames:
            pytest.skip("not under sanitizers: a real model is too slow")


@pytest.fixture(scope="session")
def tiny_with_bos(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tiny_model.write_model(tmp_path_factory.mktemp("tiny_with_bos"), with_bos=True)


@pytest.fixture
def tiny_copy(tiny: Path, tmp_path: Path) -> Path:
    """A copy that the test may damage."""
    return Path(shutil.copytree(tiny, tmp_path / "model"))


@pytest.fixture(scope="session")
def engine(longwave: Program, tiny: Path) -> Program:
    """The program with the tiny model, on one thread."""
    return Program(longwave.path, "-m", tiny, "-t", 1)


@pytest.fixture(scope="session")
def actor(longwave: Program, scripted_model: Path) -> Program:
    """The same with the scripted model."""
    return Program(longwave.path, "-m", scripted_model, "-t", 1)


@pytest.fixture(scope="session")
def story(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A text of about 1,500 of the tiny model's tokens."""
    path = tmp_path_factory.mktemp("texts") / "story.txt"
    path.write_text(tiny_model.prose(100), encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def endless_book(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A text that is long enough to be interrupted."""
    path = tmp_path_factory.mktemp("texts") / "endless.txt"
    path.write_text(tiny_model.prose(100) * 2000, encoding="utf-8")
    return path


@pytest.fixture
def state(tmp_path: Path) -> Path:
    """A path for --state, in a folder of its own."""
    (tmp_path / "states").mkdir()
    return tmp_path / "states" / "state"


@pytest.fixture
def gain(tiny: Path) -> bytes:
    """Some of the tiny model's weights, as they lie in memory."""
    weights = load_file(tiny / "model.safetensors")["model.layers.0.post_attention_layernorm.weight"]
    return weights.astype("float32").tobytes()


@pytest.fixture
def published(tiny: Path) -> dict[str, bytes]:
    """The files of the model that `hub` starts with. A module may have others."""
    return {path.name: path.read_bytes() for path in tiny.iterdir()}


@pytest.fixture
def hub(published: dict[str, bytes]) -> Iterator[Hub]:
    with Hub() as hub:
        hub.publish(NAME, published)
        yield hub


@pytest.fixture
def user(longwave: Program, hub: Hub, tmp_path: Path) -> User:
    return User(longwave, hub, tmp_path)


@pytest.fixture
def extract(longwave, tmp_path):
    """The text of a document, from its name and its bytes."""

    def text_of(name, data, *options):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return longwave("extract", f"./{name}", *options, cwd=tmp_path).stdout.decode().replace("[./", "[")

    return text_of
