"""An installation of the build folder. Set LONGWAVE if its program is not build/longwave."""

from pathlib import Path

import pytest

pytest.register_assert_rewrite("installing")

import tiny_model  # noqa: E402
from installing import BUILD, run  # noqa: E402


@pytest.fixture(scope="session")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Staged under DESTDIR, then moved to a path with a space. A file that named its prefix would fail."""
    folder = tmp_path_factory.mktemp("installed")
    # With a component named, the manifest of a real installation is left alone.
    run("cmake", "--install", BUILD, "--prefix", "/opt/gone", "--component", "Unspecified", DESTDIR=folder)
    return (folder / "opt" / "gone").rename(folder / "long wave")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tiny_model.write_model(tmp_path_factory.mktemp("tiny"))
