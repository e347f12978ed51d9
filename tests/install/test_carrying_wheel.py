"""The wheel of `make wheel`, on a machine that has Python and none of our packages."""

import email
import os
import re
import sys
import sysconfig
import zipfile
from pathlib import Path

import lesson
import papers
import pytest
from installing import BUILD, run
from library import PROGRAM
from machine import Machine, libraries_of

pytestmark = pytest.mark.skipif(not Path("/etc/debian_version").exists(), reason="needs Debian or Ubuntu")

# A manylinux wheel may take these from the system, and NumPy's does.
EVERYWHERE = {"libstdc++.so.6", "libgcc_s.so.1", "libz.so.1"}

RECALL = """
import longwave
stream = longwave.Model("tiny").stream(window=128, cells=128)
stream.read_file("papers")
stream.read("And so on. " * 100)
print(stream.recall("How many passengers?"))
"""


@pytest.fixture(scope="module")
def wheel():
    made = list(BUILD.glob("longwave-*.whl"))
    assert len(made) == 1, "run make wheel"
    return made[0]


@pytest.fixture(scope="module")
def machine(wheel, tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("wheel"))
    (machine.home / "build").mkdir()
    (machine.home / "build" / wheel.name).symlink_to(wheel)
    python = Path(sys.executable).resolve()
    path = f"{python.parent}:{os.environ['PATH']}"
    script = lesson.after_make("wheel") + "command -v longwave"
    printed = run("bash", "-e", "-c", script, cwd=machine.home, HOME=machine.home, PATH=path, PYTHONPATH="")
    programs = Path(printed.splitlines()[-1]).parent
    assert programs.is_relative_to(machine.home)
    machine.variables["PATH"] = f"{programs}:/usr/bin"

    standard = Path(sysconfig.get_path("stdlib"))
    machine.lent.append(standard)
    machine.add([python, python.with_name("python3")])
    machine.add(libraries_of(python, *standard.glob("lib-dynload/_ctypes.*")))
    machine.add(path for path in libraries_of(Path("/usr/bin/pdftotext")) if path.name in EVERYWHERE)
    return machine


@pytest.fixture(scope="module")
def package(machine):
    (folder,) = machine.home.glob("**/site-packages/longwave")
    return folder


def test_the_machine_cannot_run_the_usual_build(machine):
    machine.add([PROGRAM])
    assert "cannot open shared object file" in machine.fail(PROGRAM, "--version")
    machine.fail("bash", "-c", "command -v cc || command -v pdftotext")
    assert not list(machine.root.rglob("libcurl*"))


def test_the_first_lesson_works(machine, smollm, certificate):
    with lesson.open_hub(smollm, certificate) as hub, pytest.MonkeyPatch.context() as patch:
        patch.setitem(machine.variables, "HF_ENDPOINT", hub.url)
        patch.setitem(machine.variables, "SSL_CERT_FILE", certificate)
        patch.setattr(machine, "lent", [*machine.lent, certificate])
        lesson.follow(machine)


def test_the_command_and_python_read_documents(machine, tiny):
    folder = papers.write_folder(machine.home / "papers")
    papers.check_folder(machine.run("longwave", "extract", folder))

    run("cp", "-r", tiny, machine.home / "tiny")
    assert "412,000" in machine.run("python", "-c", RECALL)


@pytest.mark.parametrize("place", ["/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "carried"])
def test_downloads_find_certificates_away_from_debians_path(machine, package, tiny, certificate, place):
    carried = package / "cacert.pem"
    public = carried.read_text()
    assert public.count("BEGIN CERTIFICATE") > 100
    bundle = carried if place == "carried" else machine.path(place)
    with lesson.open_hub(tiny, certificate) as hub:
        settings = {"HF_ENDPOINT": hub.url, "HF_HOME": "/tmp/cache"}
        assert "cannot verify the certificate" in machine.fail("longwave", "pull", "acme/tiny", **settings)
        try:
            bundle.write_text(public + certificate.read_text())
            machine.run("longwave", "pull", "acme/tiny", **settings)
            machine.run("python", "-c", "import longwave; longwave.Model('acme/tiny')", **settings)
        finally:
            bundle.unlink()
            carried.write_text(public)


def test_it_serves_every_python_and_has_no_mpi(wheel):
    assert "-py3-none-manylinux_" in wheel.name
    assert not [name for name in zipfile.ZipFile(wheel).namelist() if "mpi" in Path(name).name[:6]]


def test_it_has_the_licence_of_every_library_that_it_carries(wheel):
    archive = zipfile.ZipFile(wheel)
    (metadata,) = (name for name in archive.namelist() if name.endswith("/METADATA"))
    listed = email.message_from_bytes(archive.read(metadata)).get_all("License-File")
    assert all(archive.read(metadata.replace("METADATA", f"licenses/{name}")) for name in listed)
    assert {"LICENSE", "carried/certifi/LICENSE", "carried/common-licenses/GPL-2"} <= set(listed)

    packages = [Path(name).parent.name for name in listed if name.endswith("/copyright")]
    assert "libjs-marked" in packages
    covered = {Path(line).name for line in run("dpkg", "--listfiles", *packages).splitlines()}
    carried = [Path(name).name for name in archive.namelist() if re.match(r"longwave\.libs/.", name)]
    assert len(carried) > 20
    assert {"pdftotext", *(re.sub(r"-\w{8}\.", ".", name) for name in carried)} <= covered
