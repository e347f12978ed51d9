"""An installation of the build folder. Set LONGWAVE if its program is not build/longwave."""

from pathlib import Path

import pytest
from installing import BUILD, run


@pytest.fixture(scope="session")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Staged under DESTDIR, then moved to a path with a space. A file that named its prefix would fail."""
    folder = tmp_path_factory.mktemp("installed")
    # With a component named, the manifest of a real installation is left alone.
    run("cmake", "--install", BUILD, "--prefix", "/opt/gone", "--component", "Unspecified", DESTDIR=folder)
    return (folder / "opt" / "gone").rename(folder / "long wave")


@pytest.fixture(scope="session")
def certificate(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """That of a server on loopback, with its key."""
    path = tmp_path_factory.mktemp("certificate") / "hub.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=hub"
    path.write_text(
        run(*command.split(), "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "-", "-out", "-")
    )
    return path
