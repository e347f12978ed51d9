"""The licences of what a wheel carries, from the Debian packages that the files came from."""

import importlib.metadata
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

COMMON = Path("/usr/share/common-licenses")

PREFACE = """\
This wheel carries files of the packages below, each under its own licence. A folder named after the package
has the text, and common-licenses has those that the texts refer to.

pdftotext, of Poppler, is under the GPL. It is a separate program, which Longwave runs and does not link.
Whoever passes this wheel on must also offer the source of the packages that are under the GPL or the LGPL.
On the system that made it, `apt-get source SOURCE=VERSION` fetches one. Nothing in them was changed but the
names and search paths of libraries.

"""


def _query(*words: str) -> str:
    return subprocess.run(["dpkg-query", *words], capture_output=True, text=True).stdout


def _owner(file: Path) -> str:
    # dpkg may know a file of /usr/lib as one of /lib, which links to it.
    real = str(file.resolve())
    found = _query("--search", real, real.removeprefix("/usr"))
    owner = re.search(r"^([\w.+:-]+): /", found, re.MULTILINE)
    if not owner:
        sys.exit(f"{file} belongs to no package, so its licence is unknown and a wheel cannot carry it")
    return owner[1]


def _add_package(package: str, folder: Path) -> str:
    name = package.partition(":")[0]
    licence = Path("/usr/share/doc", name, "copyright")
    if not licence.is_file():
        sys.exit(f"{licence} is missing, and the wheel must carry it: reinstall {name} with its documents")
    _copy(licence, folder / name)
    return f"{name}, from " + _query("--show", "--showformat=${source:Package}=${source:Version}", package)


def _add_certifi(folder: Path) -> str:
    certifi = importlib.metadata.distribution("certifi")
    (licence,) = (file for file in certifi.files or [] if file.name == "LICENSE")
    _copy(Path(licence.locate()), folder / "certifi")
    return f"certifi {certifi.version}, the Python package (cacert.pem)"


def _copy(file: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(file, folder / file.name)


def add(carried: Iterable[Path], about: Path) -> None:
    """Puts them into the wheel's dist-info folder, and names them in its metadata."""
    folder = about / "licenses" / "carried"
    lines = [_add_package(package, folder) for package in sorted(set(map(_owner, carried)))]
    lines.append(_add_certifi(folder))
    shutil.copytree(COMMON, folder / COMMON.name)
    (folder / "README").write_text(PREFACE + "\n".join(lines) + "\n")

    files = sorted(path.relative_to(folder.parent) for path in folder.rglob("*") if path.is_file())
    fields = " AND LicenseRef-Carried" + "".join(f"\nLicense-File: {file}" for file in files)
    metadata = (about / "METADATA").read_text(encoding="utf-8")
    metadata = re.sub(r"(?m)^License-Expression: .*", lambda field: field[0] + fields, metadata, count=1)
    (about / "METADATA").write_text(metadata, encoding="utf-8")
