"""Checks that each folder uses only those above it in the table of docs/architecture.md.

A use is an #include, or the name of a function or variable that the other folder defines. The library may
not use a folder whose row says that it is not part of it.
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import c_code

PAGE = "docs/architecture.md"
INCLUDE_FOLDERS = ("include", "src", "apps")
INCLUDE = re.compile(r'\s*#\s*include\s*[<"](.+?)[>"]')


class Layer(NamedTuple):
    rank: int
    folder: Path
    in_library: bool


def read_table(root: Path) -> list[Layer]:
    page = (root / PAGE).read_text(encoding="utf-8")
    table = page[page.index("| folder |") :].split("\n\n")[0]
    return [
        Layer(
            rank,
            Path(folder),
            folder.startswith(("include/", "src/")) and "not part of the library" not in job,
        )
        for rank, (folder, job) in enumerate(re.findall(r"^\| `(.+?/)` \|(.*)", table, re.MULTILINE))
    ]


def layer_of(file: Path, table: list[Layer]) -> Layer | None:
    holders = [layer for layer in table if file.is_relative_to(layer.folder)]
    return max(holders, key=lambda layer: len(layer.folder.parts), default=None)


def includes(root: Path, file: Path) -> Iterator[tuple[int, Path]]:
    """The project's own headers that a file includes, with their lines."""
    for number, line in enumerate((root / file).read_text(encoding="utf-8").split("\n"), 1):
        if match := INCLUDE.match(line):
            tried = (
                Path(os.path.normpath(Path(folder, match[1]))) for folder in (file.parent, *INCLUDE_FOLDERS)
            )
            if header := next((path for path in tried if (root / path).is_file()), None):
                yield number, header


def objection(user: Layer, used: Layer | None) -> str | None:
    if used is None:
        return "which has no place in the table"
    if user.in_library and not used.in_library:
        return f"but {used.folder}/ is not part of the library"
    if used.rank > user.rank:
        return f"but {used.folder}/ comes after {user.folder}/"
    return None


def violations(root: Path) -> Iterator[str]:
    table = read_table(root)
    yield from (f"{PAGE}: there is no {row.folder}/" for row in table if not (root / row.folder).is_dir())

    found = {file: layer_of(file, table) for file in c_code.files(root, *c_code.PRODUCT)}
    for folder in sorted({file.parent for file, layer in found.items() if layer is None}):
        yield f"{folder}/: the table in {PAGE} lacks it"
    layers = {file: layer for file, layer in found.items() if layer}
    codes = {file: c_code.read(root / file) for file in layers}

    # Two folders may each have their own definition of a name. The first one counts.
    homes: dict[str, Layer] = {}
    for file in sorted(layers, key=lambda file: layers[file]):
        for name in c_code.global_names(codes[file]) if file.suffix == ".c" else []:
            homes.setdefault(name, layers[file])
    homes.pop("main", None)

    for file, layer in layers.items():
        for line, header in includes(root, file):
            if why := objection(layer, layer_of(header, table)):
                yield f"{file}:{line}: includes {header}, {why}"
        for name in sorted(homes.keys() & c_code.NAME.findall(codes[file])):
            # The public headers declare what every folder of the library defines.
            is_public = file.is_relative_to("include") and homes[name].in_library
            if not is_public and (why := objection(layer, homes[name])):
                yield f"{file}: uses {name}, {why}"


if __name__ == "__main__":
    sys.exit(c_code.check(__doc__, violations))
