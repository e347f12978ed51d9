"""The tests do not depend on how they were started, and none can hang for ever."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from program import PATIENCE, Program

ROOT = Path(__file__).resolve().parents[2]


def test_a_program_inherits_default_signals_and_no_input() -> None:
    status = Program(Path("cat"))("/proc/self/status").stdout.decode()
    for mask in re.findall(r"^Sig(?:Ign|Blk):\s*(\w+)$", status, re.MULTILINE):
        assert [number for number in signal.valid_signals() if int(mask, 16) >> (number - 1) & 1] == []
    assert "SigIgn:" in status

    assert Program(Path("readlink"))("/proc/self/fd/0").stdout == b"/dev/null\n"
    with Program(Path("readlink")).start("/proc/self/fd/0") as process:
        assert process.communicate(timeout=PATIENCE)[0] == b"/dev/null\n"


def test_so_it_does_under_nohup_in_a_pipeline() -> None:
    def deafen() -> None:
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    test = f"{__file__}::{test_a_program_inherits_default_signals_and_no_input.__name__}"
    finished = subprocess.run(
        [sys.executable, "-m", "pytest", "-s", "-p", "no:cacheprovider", test],
        input=b"meant for another program",
        env={name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")},
        preexec_fn=deafen,
        capture_output=True,
        timeout=PATIENCE,
    )
    assert finished.returncode == 0, finished.stdout.decode()


def test_a_python_test_has_a_time_limit(request: pytest.FixtureRequest) -> None:
    if request.config.getoption("timeout") == 0:
        pytest.skip("turned off for this run")
    assert signal.getitimer(signal.ITIMER_REAL)[0] > 0


def test_a_c_test_has_a_time_limit(tmp_path: Path) -> None:
    def run(*words: object) -> str:
        return Program(Path(str(words[0])))(*words[1:], cwd=tmp_path).stdout.decode()

    run("cmake", ROOT, "-DLW_KERNELS_ONLY=ON")
    (tmp_path / "CTestTestfile.cmake").write_text("add_test(nothing true)\n")
    assert "timeout computed to be: 1800\n" in run("ctest", "--verbose")
