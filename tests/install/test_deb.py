"""The Debian package, unpacked and not installed."""

import gzip
import re
from pathlib import Path

import pytest
from installing import BUILD, reply, run
from library import PROGRAM

pytestmark = pytest.mark.skipif(not Path("/etc/debian_version").exists(), reason="needs Debian or Ubuntu")


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, cwd=folder)
    (made,) = folder.glob("*.deb")
    return made


@pytest.fixture(scope="module")
def usr(package):
    run("dpkg-deb", "--extract", package, package.parent / "root")
    return package.parent / "root" / "usr"


def test_its_program_runs(usr, tiny, tmp_path):
    assert reply(usr / "bin" / "longwave", tiny, tmp_path) == reply(PROGRAM, tiny, tmp_path) != "\n"


def test_it_depends_on_a_package_for_each_library_that_it_needs(package, usr):
    depends = re.findall(r"(?:^|, )([\w.+-]+)", run("dpkg-deb", "--field", package, "Depends"))
    assert "ca-certificates" in depends
    provided = {Path(line).name for line in run("dpkg", "--listfiles", *depends).splitlines()}
    needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "--dynamic", usr / "bin" / "longwave"))
    assert "libjansson.so.4" in needed
    assert set(needed) <= provided


def test_it_is_stripped(usr):
    for path in [usr / "bin" / "longwave", *usr.rglob("liblongwave.*")]:
        assert ".debug_info" not in run("readelf", "--sections", path), path


def test_it_holds_all_that_is_installed_where_debian_looks(usr, prefix):
    def files(folder):
        return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}

    moved = {
        "share/doc/longwave/LICENSE": "share/doc/longwave/copyright",
        "share/man/man1/longwave.1": "share/man/man1/longwave.1.gz",
        "share/zsh/site-functions/_longwave": "share/zsh/vendor-completions/_longwave",
    }
    assert files(usr) == {moved.get(name, name) for name in files(prefix)}
    assert gzip.decompress((usr / "share/man/man1/longwave.1.gz").read_bytes()).startswith(b".TH LONGWAVE 1")
