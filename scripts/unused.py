"""Finds the C functions and variables that only tests use, or nothing, and those that could be static.

The compiler does the same for a C file's static names. The public API counts as used.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import c_code

PROGRAMS = ("bench", "examples")


def count_names(codes: dict[Path, str]) -> Counter[str]:
    return Counter(name for code in codes.values() for name in c_code.NAME.findall(code))


def findings(root: Path) -> Iterator[str]:
    def read(*folders: str) -> dict[Path, str]:
        return {file: c_code.read(root / file) for file in c_code.files(root, *folders)}

    product = read(*c_code.PRODUCT)
    mentions = count_names(product) + count_names(read(*PROGRAMS))
    tested = count_names(read("tests"))
    python = " ".join(path.read_text(encoding="utf-8") for path in (root / "python").rglob("*.py"))
    exported = {"main", *count_names(read("include")), *c_code.NAME.findall(python)}
    prefixes = {prefix for code in product.values() for prefix in re.findall(r"(\w+_)##", code)}

    def is_pasted(name: str) -> bool:
        """As lw_gpu_##name makes lw_gpu_glu_forward of glu_forward."""
        return any(name.startswith(prefix) and name[len(prefix) :] in mentions for prefix in prefixes)

    for file, code in product.items():
        if file.suffix != ".c":
            unused = (name for name in c_code.local_functions(code) if mentions[name] == 1)
            yield from (f"{file}: {name} is not used" for name in unused)
            continue
        own = count_names({file: code})
        for name in c_code.global_names(code):
            # One mention elsewhere is its declaration.
            if name in exported or mentions[name] - own[name] > 1 or is_pasted(name):
                continue
            if own[name] == 1:
                yield f"{file}: {name} is {'used only by tests' if tested[name] else 'not used'}"
            elif not tested[name]:
                yield f"{file}: {name} could be static"


if __name__ == "__main__":
    sys.exit(c_code.check(__doc__, findings))
