"""Another machine: a root folder that has only the files put into it, entered through bubblewrap."""

import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from installing import run
from program import PATIENCE


def libraries_of(*binaries: Path) -> list[Path]:
    return [Path(path) for path in re.findall(r"(/\S+) \(0x", run("ldd", *binaries))]


def files_of(*packages: str) -> list[Path]:
    """What installed packages have, without their documents and translations."""
    listed = [Path(line) for line in run("dpkg", "--listfiles", *packages).splitlines() if line[:1] == "/"]
    return [path for path in listed if path.is_file() and not re.search("/(doc|man|locale)/", str(path))]


class Machine:
    """It starts with glibc and a shell. It shares this machine's network, and the path of its home."""

    def __init__(self, folder: Path) -> None:
        self.root = folder / "root"
        self.home = folder / "home"
        self.home.mkdir()
        self.lent: list[Path] = []  # folders of this machine that it may read
        self.variables = {"PATH": "/usr/bin", "HOME": str(self.home), "LC_ALL": "C.UTF-8"}
        for name in ["bin", "sbin", "lib", "lib64"]:
            (self.root / "usr" / name).mkdir(parents=True)
            (self.root / name).symlink_to(f"usr/{name}")
        tools = [Path("/bin/bash"), Path("/usr/bin/head")]
        self.add([*files_of("libc6"), *tools, *libraries_of(*tools)])

    def path(self, inside: Path | str) -> Path:
        """Where its file lies here."""
        path = self.root / Path(inside).relative_to("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def add(self, files: Iterable[Path]) -> None:
        for file in files:
            if not self.path(file).exists():
                shutil.copy(file, self.path(file))

    def command(self, *words: object, **variables: object) -> list[str]:
        options: list[object] = ["--die-with-parent", "--bind", self.root, "/", "--dev", "/dev"]
        options += ["--bind", "/proc", "/proc", "--ro-bind", "/sys", "/sys", "--tmpfs", "/tmp"]
        options += ["--bind", self.home, self.home, "--chdir", self.home, "--clearenv"]
        for folder in self.lent:
            options += ["--ro-bind", folder, folder]
        for name, value in (self.variables | variables).items():
            options += ["--setenv", name, value]
        return [str(word) for word in ["bwrap", *options, *words]]

    def run(self, *words: object, stdin: str = "", **variables: object) -> str:
        return run(*self.command(*words, **variables), stdin=stdin)

    def fail(self, *words: object, **variables: object) -> str:
        """The standard error of a command that must fail."""
        command = self.command(*words, **variables)
        finished = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
        assert finished.returncode != 0, finished.stdout
        return finished.stderr
