"""The installed program, headers and libraries, as someone else's build uses them."""

import re
import shlex
import shutil

import pytest
from installing import BUILD, QUESTION, reply, run
from library import PROGRAM, ROOT

TEXT = "Ada kept the lighthouse.\n"

PROJECT = """
cmake_minimum_required(VERSION 3.18)
project(user C)
find_package(longwave 0.1 REQUIRED)
add_executable(shared ask.c)
target_link_libraries(shared PRIVATE longwave::longwave)
add_executable(static ask.c)
target_link_libraries(static PRIVATE longwave::static)
"""


@pytest.fixture(scope="module")
def libraries(prefix):
    (shared,) = prefix.rglob("liblongwave.so.1")
    return shared.parent


def ask(example, tiny, folder, **environment):
    state = folder / "state"
    state.unlink(missing_ok=True)
    return run(example, tiny, "-", QUESTION, state, stdin=TEXT, **environment)


@pytest.fixture(scope="module")
def answer(tiny, tmp_path_factory):
    """That of the example in the build folder."""
    printed = ask(BUILD / "examples" / "ask", tiny, tmp_path_factory.mktemp("ask"))
    assert len(printed) > 100
    return printed


def needs_the_shared_library(program):
    return "[liblongwave.so.1]" in run("readelf", "--dynamic", program)


def test_the_program_runs(prefix, tiny, tmp_path):
    assert reply(prefix / "bin" / "longwave", tiny, tmp_path) == reply(PROGRAM, tiny, tmp_path) != "\n"
    assert (prefix / "share/doc/longwave/LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()


@pytest.mark.parametrize(
    ("request_", "is_shared"), [("longwave", True), ("longwave-static", False), ("--static longwave", False)]
)
def test_pkg_config_links_the_example(libraries, tiny, answer, tmp_path, request_, is_shared):
    flags = run(
        "pkg-config", "--cflags", "--libs", *request_.split(), PKG_CONFIG_PATH=libraries / "pkgconfig"
    )
    if "--static" in request_:  # whose users pick the archive themselves
        flags = flags.replace("-llongwave", "-l:liblongwave.a")
    run("cc", ROOT / "examples" / "ask.c", "-o", tmp_path / "ask", *shlex.split(flags))
    assert needs_the_shared_library(tmp_path / "ask") == is_shared
    assert ask(tmp_path / "ask", tiny, tmp_path, LD_LIBRARY_PATH=libraries) == answer


def test_find_package_links_the_example(prefix, tiny, answer, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    shutil.copy(ROOT / "examples" / "ask.c", tmp_path)
    run("cmake", "-S", ".", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    for kind in ["shared", "static"]:
        assert needs_the_shared_library(tmp_path / "build" / kind) == (kind == "shared")
        assert ask(tmp_path / "build" / kind, tiny, tmp_path) == answer


@pytest.mark.parametrize(("library", "table"), [("liblongwave.so", "--dynamic"), ("liblongwave.a", "-g")])
def test_only_the_public_functions_are_visible(prefix, libraries, library, table):
    headers = "".join(path.read_text() for path in (prefix / "include" / "longwave").iterdir())
    declared = set(re.findall(r"^LW_API [^(]*?(lw_\w+)\(", headers, re.MULTILINE))
    assert set(run("nm", table, "--defined-only", "-j", libraries / library).split()) == declared


@pytest.mark.parametrize("standard", ["c99", "c11", "c++11", "c++20"])
def test_each_header_compiles_alone_and_so_do_its_initialisers(prefix, tmp_path, standard):
    compiler, suffix = ("c++", ".cpp") if "++" in standard else ("cc", ".c")
    sources = []
    for header in (ROOT / "include" / "longwave").iterdir():
        macros = re.findall(r"^#define (LW_\w+)_INIT\b(?!\()", header.read_text(), re.MULTILINE)
        uses = "".join(f"{name.lower()} a_{name.lower()} = {name}_INIT;\n" for name in macros)
        sources.append(tmp_path / (header.stem + suffix))
        sources[-1].write_text(f"#include <longwave/{header.name}>\n" * 2 + uses)
    warnings = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    run(compiler, f"-std={standard}", *warnings, "-fsyntax-only", "-I", prefix / "include", *sources)


def test_a_program_in_c_plus_plus_links(prefix, libraries, tmp_path):
    source = "#include <cstdio>\n#include <longwave/longwave.h>\nint main() { std::puts(lw_version()); }"
    flags = ["-I", prefix / "include", "-L", libraries, "-llongwave"]
    run("c++", "-x", "c++", "-", "-o", tmp_path / "version", *flags, stdin=source)
    version = run(tmp_path / "version", LD_LIBRARY_PATH=libraries)
    assert run(PROGRAM, "--version") == f"longwave {version}"
    assert run("pkg-config", "--modversion", "longwave", PKG_CONFIG_PATH=libraries / "pkgconfig") == version
