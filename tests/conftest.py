"""Fixtures for every folder of tests."""

import os
import signal
import sys
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

pytest.register_assert_rewrite("failover", "hub_user", "installing", "limits", "program", "serving")

import scripted  # noqa: E402
import tiny_model  # noqa: E402
from library import PROGRAM  # noqa: E402
from program import Program  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def _plain_inheritance() -> None:
    """What a test starts has default signals and no input, however pytest itself was started.

    nohup ignores SIGHUP, and a shell ignores SIGINT and SIGQUIT in a background job. That outlasts exec(),
    but a handler does not. So one that does nothing keeps this process deaf, and no other.
    """
    os.environ.pop("LONGWAVE_MODEL", None)
    restored_by_subprocess = {signal.SIGPIPE, signal.SIGXFSZ}
    for number in signal.valid_signals() - restored_by_subprocess:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # some tests interrupt this very process
    signal.pthread_sigmask(signal.SIG_SETMASK, [])

    if sys.stdin is sys.__stdin__:  # under -s, where a debugger still needs it
        sys.stdin = os.fdopen(os.dup(0))
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)


@pytest.fixture(scope="session")
def longwave() -> Program:
    """The program under test. Set LONGWAVE if it is not build/longwave."""
    if not PROGRAM.is_file():
        pytest.exit(f"{PROGRAM} is missing: run make, or set LONGWAVE", returncode=1)
    return Program(PROGRAM)


@pytest.fixture(scope="session")
def smollm() -> Path:
    """The folder of a real model."""
    files = ["*.json", "*.safetensors", "*.jinja"]
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    return Path(snapshot_download(name, allow_patterns=files, ignore_patterns=["*/*"]))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The folder of a tiny random model, whose greedy replies never end by themselves."""
    return tiny_model.write_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def scripted_model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The folder of a tiny model that greets, reasons and calls tools."""
    return scripted.write_model(tmp_path_factory.mktemp("scripted"))
