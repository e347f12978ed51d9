"""Makes, in a build folder, the wheel that carries its libraries, pdftotext and certificates.

`make wheel` runs this, in an environment that has requirements.txt.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import certifi
import licences

HERE = Path(__file__).resolve().parent
COMMAND = "_longwave_command"

# auditwheel leaves it to the system, but small systems lack it. Only pdftotext loads it.
EXPAT = "libexpat.so.1"


def run(*command: object) -> str:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # auditwheel runs patchelf
    words = [str(word) for word in command]
    finished = subprocess.run(words, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    if finished.returncode != 0:
        sys.exit(f"{finished.stdout}{finished.stderr}{' '.join(words)} has failed")
    return finished.stdout


def only(folder: Path, pattern: str = "*") -> Path:
    (found,) = folder.glob(pattern)
    return found


def unpack(wheel: Path) -> Path:
    run("wheel", "unpack", "--dest", wheel.parent / "unpacked", wheel)
    return only(wheel.parent / "unpacked")


def pack(tree: Path) -> Path:
    run("wheel", "pack", "--dest-dir", tree.parent, tree)
    return only(tree.parent, "*.whl")


def libraries_of(*binaries: Path) -> dict[str, Path]:
    """All that the loader would load for them, by soname."""
    return {name: Path(path) for name, path in re.findall(r"(\S+) => (/.*) \(0x", run("ldd", *binaries))}


def marked_of(build: Path) -> Path:
    """The script that is compiled into the program, for the chat page."""
    (path,) = re.findall(r"(?m)^LW_MARKED:\w+=(.*)", (build / "CMakeCache.txt").read_text())
    return Path(path)


def gather(build: Path, pdftotext: Path, folder: Path) -> Path:
    """The tree of a wheel that still needs the system's libraries."""
    options = ["--no-deps", "--no-build-isolation", "--wheel-dir", folder]
    settings = ["--config-settings=wheel.cmake=false", "--config-settings=wheel.platlib=true"]
    run("pip", "wheel", *options, *settings, HERE.parents[1])
    tree = unpack(only(folder))
    run("cmake", "--install", build, "--component", "wheel", "--strip", "--prefix", tree)
    shutil.copy(pdftotext, tree / "longwave")
    shutil.copy(certifi.where(), tree / "longwave" / "cacert.pem")
    shutil.copy(HERE / f"{COMMAND}.py", tree)
    scripts = f"[console_scripts]\nlongwave = {COMMAND}:main\n"
    (only(tree, "*.dist-info") / "entry_points.txt").write_text(scripts)
    return tree


def repair(tree: Path, folder: Path) -> tuple[Path, list[Path]]:
    """The tree with its libraries, and the files that those are copies of."""
    package = tree / "longwave"
    needed = libraries_of(package / "longwave", package / "pdftotext", only(package, "*.so"))
    run("auditwheel", "repair", "--wheel-dir", folder, pack(tree))
    repaired = unpack(only(folder))
    libraries = repaired / "longwave.libs"
    if EXPAT in needed:
        shutil.copy(needed[EXPAT], libraries / EXPAT)

    # auditwheel puts a digest into the name of each copy.
    originals = {name: path for path in needed.values() for name in (path.name, path.resolve().name)}
    return repaired, [originals[re.sub(r"-[0-9a-f]{8}(?=\.)", "", copy.name)] for copy in libraries.iterdir()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder, in which the target wheel_program is built")
    build = parser.parse_args().build.resolve()
    if not shutil.which("dpkg-query"):
        sys.exit("This wheel needs Debian or Ubuntu, for the licences. `pip install .` works anywhere.")
    # The system's own goes first, since its licence can be found.
    pdftotext = Path(shutil.which("pdftotext", path=os.defpath) or sys.exit("poppler-utils is not installed"))

    with tempfile.TemporaryDirectory() as scratch:
        tree = gather(build, pdftotext, Path(scratch, "plain"))
        tree, libraries = repair(tree, Path(scratch, "repaired"))
        licences.add([pdftotext, marked_of(build), *libraries], only(tree, "*.dist-info"))
        wheel = pack(tree)
        for earlier in build.glob("longwave-*.whl"):
            earlier.unlink()
        print(shutil.move(wheel, build))


if __name__ == "__main__":
    main()
