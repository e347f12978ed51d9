"""The program of `make aarch64`, under qemu, beside this machine's."""

from pathlib import Path

import papers
import pytest
import tiny_model
from library import ROOT
from program import SMALL_STATE, Program, outcome

BUILD = ROOT / "build-aarch64"
QUESTION = "Who kept the lighthouse?"


@pytest.fixture(scope="module")
def arm(tmp_path_factory) -> Path:
    program = BUILD / "whole" / "longwave"
    assert program.read_bytes()[18] == 183  # EM_AARCH64
    script = tmp_path_factory.mktemp("arm") / "longwave"
    script.write_text(
        f'#!/bin/sh\nexec qemu-aarch64 -cpu "${{CPU:-max}}" -L "{BUILD}/sysroot" "{program}" "$@"\n'
    )
    script.chmod(0o755)
    return script


# The second has no dot products, so it gets the plain kernels.
@pytest.mark.parametrize("cpu", ["max", "cortex-a53"])
@pytest.mark.parametrize("weights", ["f32", "q8_0"])
def test_it_answers_alike(arm, longwave, tiny, monkeypatch, cpu, weights):
    monkeypatch.setenv("CPU", cpu)
    words = ["-m", tiny, "--weights", weights, QUESTION]
    expected = outcome(longwave, *words)
    assert len(expected[1]) == 12
    assert outcome(Program(arm), *words) == expected


def test_it_answers_alike_about_a_document(arm, longwave, tiny, tmp_path):
    words = ["-m", tiny, "--weights", "f32", "-f", papers.write_report(tmp_path / "report.pdf"), QUESTION]
    assert outcome(Program(arm), *words) == outcome(longwave, *words)


def test_it_reads_a_folder_of_documents_alike(arm, longwave, tmp_path):
    folder = papers.write_folder(tmp_path / "papers")
    text = Program(arm)("extract", folder).stdout
    papers.check_folder(text.decode())
    assert text == longwave("extract", folder).stdout


def test_each_goes_on_from_the_others_full_state(arm, longwave, tiny, tmp_path):
    def resumed(first, second):
        state = tmp_path / "state"
        state.unlink(missing_ok=True)
        words = ["-m", tiny, "--weights", "f32", *SMALL_STATE, "--state", state]
        assert outcome(first, *words, QUESTION, stdin=tiny_model.prose(40))[0] > 256
        return outcome(second, "--state", state, "And then?")

    assert resumed(Program(arm), longwave) == resumed(longwave, Program(arm)) == resumed(longwave, longwave)
