"""The Debian package, unpacked and not installed."""

import gzip
import re
import shutil
from pathlib import Path

import lesson
import papers
import pytest
from installing import BUILD, reply, run
from library import PROGRAM
from machine import Machine, files_of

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


@pytest.fixture(scope="module")
def machine(package, usr, tmp_path_factory):
    """It has the package and all that that depends on, and nothing that is only recommended."""

    def names(field):
        return re.findall(r"(?:^|[,|] )([\w.+-]+)", field)

    fields = "${db:Status-Status}\t${Package}\t${Pre-Depends}, ${Depends}\n"
    rows = [line.split("\t") for line in run("dpkg-query", "--show", f"--showformat={fields}").splitlines()]
    depends = {name: names(field) for status, name, field in rows if status == "installed"}
    needed, pending = set(), set(names(run("dpkg-deb", "--field", package, "Depends")))
    while pending:
        needed |= pending
        pending = {each for name in pending for each in depends[name] if each in depends} - needed

    machine = Machine(tmp_path_factory.mktemp("debian"))
    machine.add(files_of(*needed))
    shutil.copytree(usr, machine.path("/usr"), symlinks=True, dirs_exist_ok=True)
    return machine


def test_apt_would_install_it(package):
    assert "Inst longwave" in run("apt-get", "install", "--simulate", "--reinstall", package)


def test_the_first_lesson_works(machine, smollm, certificate):
    shutil.copy(certificate, machine.path("/etc/ssl/certs/ca-certificates.crt"))
    with lesson.open_hub(smollm, certificate) as hub:
        machine.variables["HF_ENDPOINT"] = hub.url
        lesson.follow(machine)


def test_it_reads_documents(machine):
    papers.check_folder(machine.run("longwave", "extract", papers.write_folder(machine.home / "papers")))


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
