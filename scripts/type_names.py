"""Checks that no two files define a type of the same name.

Then any two headers can be included together, and a debugger or a search finds the type that was meant.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import c_code

DEFINITIONS = (
    r"^(?:typedef )?(?:struct|union|enum) (\w+) \{",
    r"^typedef [^;{]*\{\n(?:[ #].*\n|\n)*\} (\w+);",
    r"^typedef [^;{(]*\(\*(\w+)\)",
    # `typedef struct a a;` only declares a type, which some C file then defines.
    r"^typedef (?!struct |union )[\w *]*[ *](\w+)(?:\[\w+\])*(?: __attribute__.*)?;",
)


def findings(root: Path) -> Iterator[str]:
    homes: defaultdict[str, set[str]] = defaultdict(set)
    for file in c_code.files(root, *c_code.PRODUCT):
        code = c_code.read(root / file)
        for pattern in DEFINITIONS:
            for name in re.findall(pattern, code, re.MULTILINE):
                homes[name].add(str(file))
    for name, files in sorted(homes.items()):
        if len(files) > 1:
            yield f"{name} is defined in {' and '.join(sorted(files))}"


if __name__ == "__main__":
    sys.exit(c_code.check(__doc__, findings))
