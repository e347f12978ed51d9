"""For a program that was built with sanitizers."""

import functools
import os
from pathlib import Path


@functools.cache
def is_sanitized(program: Path) -> bool:
    code = program.read_bytes() if program.is_file() else b""
    return b"__asan_init" in code or b"__tsan_init" in code


def settings(folder: Path) -> dict[str, str]:
    """Every process writes its reports to the folder, so none hides behind a failure that a test expects."""
    # GCC's UndefinedBehaviorSanitizer ignores the path, so there the status must tell.
    common = f"log_path={folder}/report:exitcode=66:allocator_may_return_null=1:print_stacktrace=1"
    names = ["ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"]
    leaks = f"suppressions={Path(__file__).with_name('leaks.txt')}:print_suppressions=0"
    return {name: f"{common}:{os.environ.get(name, '')}" for name in names} | {"LSAN_OPTIONS": leaks}


def assert_silent(folder: Path) -> None:
    """Each report fails one test."""
    reports = ""
    for path in sorted(folder.iterdir()):
        reports += path.read_text(errors="replace")
        path.unlink()
    assert not reports, reports
