"""The checks of the design in scripts/, on a small tree that each test spoils in one way."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"


def function(name: str, body: str = "", start: str = "void") -> str:
    return f"{start} {name}(void)\n{{\n    {body}\n}}\n"


TABLE = """| folder | job |
| --- | --- |
| `include/longwave/` | the API |
| `src/base/` | errors |
| `src/hub/` | downloads; not part of the library |
| `src/model/` | weights |
| `apps/cli/` | the program |
"""

TREE = {
    "docs/architecture.md": TABLE,
    "include/longwave/model.h": "void lw_load(void);\nvoid lw_free(void);\n",
    "src/base/error.h": "void lw_fail(void);\nvoid lw_fail_fast(void);\n#define FAIL(how) lw_fail_##how()\n",
    "src/base/error.c": function("lw_fail", 'puts("lw_load"); /* lw_load */') + function("lw_fail_fast"),
    "src/hub/hub.h": "void lw_pull(void);\n",
    "src/hub/hub.c": '#include "base/error.h"\n' + function("lw_pull", "FAIL(fast);"),
    "src/model/model.h": "#include <longwave/model.h>\n",
    "src/model/load/model.c": function("lw_load", "lw_fail();")
    + function("lw_free")
    + "const int lw_sizes[2] = {1};\n",
    "apps/cli/console.h": "extern const int lw_sizes[];\n",
    "apps/cli/main.c": '#include "hub/hub.h"\n' + function("main", "lw_pull(); return lw_sizes[0];", "int"),
}


def findings(script: str, root: Path, additions: dict[str, str]) -> list[str]:
    for name in TREE | additions:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(TREE.get(name, "") + additions.get(name, ""))
    finished = subprocess.run([sys.executable, SCRIPTS / script, root], capture_output=True, text=True)
    *lines, _ = finished.stdout.splitlines()
    assert (finished.returncode, finished.stderr) == (1 if lines else 0, "")
    return lines


@pytest.mark.parametrize("script", ["layers.py", "type_names.py", "unused.py"])
def test_a_sound_tree_passes(script: str, tmp_path: Path) -> None:
    assert findings(script, tmp_path, {}) == []


@pytest.mark.parametrize(
    ("file", "text", "finding"),
    [
        (
            "src/base/a.h",
            '\n#include "model/model.h"',
            "a.h:2: includes src/model/model.h, but src/model/ comes",
        ),
        ("src/base/a.cl", '#  include "../model/model.h"', "but src/model/ comes after src/base/"),
        ("src/base/deep/a.c", "#include <model/model.h>", "but src/model/ comes after src/base/"),
        ("src/model/a.c", '#include "hub/hub.h"', "but src/hub/ is not part of the library"),
        ("src/model/a.c", '#include "cli/console.h"', "but apps/cli/ is not part of the library"),
        ("src/base/a.c", "void lw_load(void);", "a.c: uses lw_load, but src/model/ comes after src/base/"),
        ("src/base/a.c", "extern const int lw_sizes[];", "a.c: uses lw_sizes, but src/model/ comes after"),
        (
            "include/longwave/a.h",
            "void lw_pull(void);",
            "uses lw_pull, but src/hub/ is not part of the library",
        ),
        ("src/new/a.c", "", "src/new/: the table in docs/architecture.md lacks it"),
        ("docs/architecture.md", "| `src/gone/` | nothing |\n", "there is no src/gone/"),
    ],
)
def test_a_use_against_the_table_fails(file: str, text: str, finding: str, tmp_path: Path) -> None:
    [line] = findings("layers.py", tmp_path, {file: text})
    assert finding in line


@pytest.mark.parametrize(
    ("source", "test", "finding"),
    [
        (function("lw_spare"), "", "is not used"),
        ("int lw_spare;\n", "", "is not used"),
        (function("lw_spare"), "lw_spare();", "is used only by tests"),
        (function("lw_spare") + function("user", "lw_spare();", "static void"), "", "could be static"),
    ],
)
def test_a_needless_name_fails(source: str, test: str, finding: str, tmp_path: Path) -> None:
    additions = {"src/base/a.h": "void lw_spare(void);", "src/base/a.c": source, "tests/a.c": test}
    assert findings("unused.py", tmp_path, additions) == [f"src/base/a.c: lw_spare {finding}"]


def test_an_inline_function_that_nothing_calls_fails(tmp_path: Path) -> None:
    additions = {"src/base/a.h": function("lw_spare", start="static inline void")}
    assert findings("unused.py", tmp_path, additions) == ["src/base/a.h: lw_spare is not used"]


@pytest.mark.parametrize(
    "second",
    [
        "typedef struct lw_mark {\n    int line;\n} lw_mark;\n",
        "struct lw_mark {\n    int line;\n};\n",
        "typedef enum {\n    LW_ON, /* or */\n\n    LW_OFF\n} lw_mark;\n",
        "typedef const char *lw_mark;\n",
        "typedef float lw_mark __attribute__((vector_size(16)));\n",
        "typedef void (*lw_mark)(void *user);\n",
    ],
)
@pytest.mark.parametrize("file", ["apps/cli/b.c", "src/model/b.cl", "src/model/b.h"])
def test_a_type_that_is_defined_twice_fails(file: str, second: str, tmp_path: Path) -> None:
    additions = {"src/base/a.h": "typedef int lw_mark;\n", file: second}
    [line] = findings("type_names.py", tmp_path, additions)
    assert set(line.removeprefix("lw_mark is defined in ").split(" and ")) == set(additions)


def test_an_opaque_type_and_variables_of_no_named_type_pass(tmp_path: Path) -> None:
    variable = "static struct {\n    int count;\n} found;\n"
    additions = {
        "src/base/a.h": "typedef struct lw_mark lw_mark;\n",
        "src/base/a.c": "struct lw_mark {\n    int line;\n};\n" + variable,
        "src/base/b.c": variable,
    }
    assert findings("type_names.py", tmp_path, additions) == []
