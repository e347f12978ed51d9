"""The C API only grows: its functions, constants, layouts and defaults."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator

import library
import pytest
import surface
from pycparser import CParser, c_ast
from pycparser.c_generator import CGenerator

INCLUDE = library.ROOT / "include"
HEADERS = "".join(path.read_text() for path in sorted(INCLUDE.glob("longwave/*.h")))
INITIALISERS = re.findall(r"^#define (LW_\w+)_INIT\b", HEADERS, re.MULTILINE)
SYSTEM_TYPES = ["bool", "size_t", "ptrdiff_t", "int32_t", "uint8_t", "uint32_t", "uint64_t"]

spell = CGenerator().visit


def compiler(source: str, *options: object) -> str:
    command = [*shlex.split(os.environ.get("CC", "cc")), "-I", INCLUDE, *options, "-xc", "-"]
    finished = subprocess.run(command, input=source, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


@pytest.fixture(scope="module")
def nodes(tmp_path_factory: pytest.TempPathFactory) -> list[c_ast.Node]:
    """The headers' declarations, then a variable that is set by each initialiser."""
    empty = tmp_path_factory.mktemp("system")
    for name in re.findall(r"#include <(std\w+\.h)>", HEADERS):
        (empty / name).touch()
    source = "".join(f"typedef int {name};\n" for name in SYSTEM_TYPES) + "#include <longwave/longwave.h>\n"
    source += "".join(f"{name.lower()} {name} = {name}_INIT;\n" for name in INITIALISERS)
    text = compiler(source, "-E", "-P", "-nostdinc", "-I", empty, "-D__attribute__(x)=")
    return CParser().parse(text).ext[len(SYSTEM_TYPES) :]


def structs(nodes: list[c_ast.Node]) -> Iterator[c_ast.Struct]:
    for node in nodes:
        inner = getattr(node.type, "type", node.type)
        if isinstance(inner, c_ast.Struct) and inner.decls:
            yield inner


def declarations(nodes: list[c_ast.Node]) -> Iterator[str]:
    for node in nodes:
        inner = getattr(node.type, "type", node.type)
        if isinstance(inner, c_ast.Enum):
            yield from (f"enum {inner.name or '-'}: {spell(item)}".strip(",\n") for item in inner.values)
        elif isinstance(inner, c_ast.Struct):
            yield f"struct {inner.name}"
        elif not getattr(node, "init", None):
            yield f"{node.name}: {spell(node)}"


def members(nodes: list[c_ast.Node]) -> Iterator[str]:
    """A member's place and type fix its offset. Only a struct that starts with its size may gain one."""
    defaults = {node.name.lower(): node.init.exprs for node in nodes if getattr(node, "init", None)}
    for struct in structs(nodes):
        for place, member in enumerate(struct.decls):
            default = f" = {spell(defaults[struct.name][place])}" if struct.name in defaults else ""
            count = "" if struct.name in defaults else f" of {len(struct.decls)}"
            yield f"struct {struct.name}, {place + 1:2}{count}: {spell(member)}{default}"


def test_the_list_holds(nodes: list[c_ast.Node]) -> None:
    constants = re.findall(r"^#define LW_(?!API)\w+ +[^ \\]\S*", HEADERS, re.MULTILINE)
    surface.hold("c", [*declarations(nodes), *members(nodes), *constants])


def test_a_struct_that_may_grow_ends_in_no_padding(nodes: list[c_ast.Node]) -> None:
    """A member that was added there would not change the size, and be read from old programs' padding."""
    last = {struct.name: struct.decls[-1].name for struct in structs(nodes) if struct.decls[0].name == "size"}
    assert sorted(last) == sorted(name.lower() for name in INITIALISERS)
    checks = [
        f'_Static_assert(offsetof({name}, {end}) + sizeof(({name} *)0)->{end} == sizeof({name}), "{name}");'
        for name, end in last.items()
    ]
    compiler("\n".join(["#include <longwave/longwave.h>", *checks]), "-fsyntax-only")


def test_the_library_exports_the_headers_functions_and_nothing_else(nodes: list[c_ast.Node]) -> None:
    declared = {
        node.name for node in nodes if isinstance(node, c_ast.Decl) and isinstance(node.type, c_ast.FuncDecl)
    }
    command = ["nm", "--dynamic", "--defined-only", library.LIBRARY]
    symbols = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert set(re.findall(r" [^A] (\w+)", symbols)) == declared  # an A is the name of a version
