"""Reads the project's C without a compiler, so that a check sees every platform's code at once.

It relies on clang-format's layout: only what is at file scope starts in the first column.
"""

import argparse
import re
from collections.abc import Callable, Iterable
from pathlib import Path

PRODUCT = ("include", "src", "apps", "python")
NAME = re.compile(r"\b[A-Za-z_]\w*")

_TEXT = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)
_LOCAL = "(?:static|INLINE|FUNCTION)"  # the last two are the SIMD and the GPU kernels' `static inline`
_TYPE = r"\w[\w\s*]*[\s*]"
_FUNCTION = r"\([^;{}]*\)\n\{"
_VARIABLE = r"(?:\[[^\]]*\])*(?: =|;)"


def files(root: Path, *folders: str) -> list[Path]:
    """The C and the GPU kernels in these folders, relative to the root."""
    found = (path for folder in folders for path in (root / folder).rglob("*"))
    return sorted(path.relative_to(root) for path in found if path.suffix in (".c", ".h", ".cl"))


def read(path: Path) -> str:
    """The file without its comments and strings. Lines keep their numbers."""
    return _TEXT.sub(lambda text: "\n" * text[0].count("\n"), path.read_text(encoding="utf-8"))


def global_names(code: str) -> list[str]:
    """The functions and variables that a C file gives to the linker, unless a macro names them."""
    pattern = rf"^(?!{_LOCAL}|typedef|extern){_TYPE}([a-z]\w*)(?:{_FUNCTION}|{_VARIABLE})"
    return re.findall(pattern, code, re.MULTILINE)


def local_functions(code: str) -> list[str]:
    return re.findall(rf"^{_LOCAL} {_TYPE}([a-z]\w*){_FUNCTION}", code, re.MULTILINE)


def check(description: str | None, find: Callable[[Path], Iterable[str]]) -> int:
    """Prints the findings in the tree that the command line names, and gives the exit status."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("root", type=Path, nargs="?", default=Path(__file__).resolve().parents[1])
    found = list(find(parser.parse_args().root))
    print(*found, f"{parser.prog}: {len(found)} findings", sep="\n")
    return 1 if found else 0
