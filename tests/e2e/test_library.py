"""The C library, on a real model."""

import subprocess
import sys
from pathlib import Path

import library
import numpy as np
import pytest
from tokenizers import Tokenizer

VOCABULARY = 49152

# A process of its own, which has not yet loaded the library.
JANSSON_HOST = """
import ctypes, sys
import library

def allocator():
    functions = ctypes.c_void_p(), ctypes.c_void_p()
    ctypes.CDLL("libjansson.so.4").json_get_alloc_funcs(*map(ctypes.byref, functions))
    return [function.value for function in functions]

before = allocator()
library.logits(sys.argv[1], [5, 6, 7], 384, threads=1)
assert allocator() == before
"""


@pytest.fixture(scope="module")
def ids(smollm):
    return Tokenizer.from_file(str(smollm / "tokenizer.json")).encode(library.own_prose()).ids


def test_bits_do_not_depend_on_blocks_or_threads_past_several_folds(smollm, ids):
    def run(threads, block):
        return library.logits(
            smollm, ids[:1560], VOCABULARY, "q8_0", "wave", threads, block, window=512, cells=512
        )

    whole = run(1, None)
    for threads, block in [(2, 1), (3, 77), (4, 5)]:
        assert np.array_equal(run(threads, block), whole)


def test_wave_is_exact_until_the_state_is_full(smollm, ids):
    wave, exact = (
        library.logits(smollm, ids[:1280], VOCABULARY, "f32", kind, window=512, cells=512)
        for kind in ["wave", "exact"]
    )
    assert np.array_equal(wave[:640], exact[:640])
    # From there on, tokens that have left the window are held in 8 bits. Cells first merge at 1152.
    truth, tested = (
        x - np.logaddexp.reduce(x, axis=1, keepdims=True)
        for x in (exact[1024:].astype(float), wave[1024:].astype(float))
    )
    divergence = (np.exp(truth) * (truth - tested)).sum(axis=1)
    assert divergence[:128].mean() < 5e-5 < divergence[128:].mean()


def test_q8_0_costs_under_one_percent_of_perplexity(smollm, ids):
    some = ids[:1536]
    f32, q8_0 = (
        library.perplexity(library.logits(smollm, some, VOCABULARY, kind), some) for kind in ["f32", "q8_0"]
    )
    assert q8_0 == pytest.approx(f32, rel=0.01)


def test_the_example_answers_from_far_back_and_chat_goes_on(longwave, smollm, tmp_path):
    example = library.PROGRAM.parent / "examples" / "ask"
    text, state = tmp_path / "notes.txt", tmp_path / "notes.state"
    filler = (library.ROOT / "LICENSE").read_text() * 4  # more than the state holds
    text.write_text(f"The lighthouse keeper's cat is called Marmalade.\n\n{filler}")
    done = subprocess.run(
        [example, smollm, text, "What is the cat called?", state], capture_output=True, check=True
    )
    assert b"Marmalade" in done.stdout
    assert f"recalled {text}, line 1\n".encode() in done.stderr

    chat = longwave("chat", "--state", state, "-n", 30, stdin="/history\nTell me the cat's name again.\n")
    assert b"1 > [notes.txt] What is the cat called?" in chat.stderr
    assert b"Marmalade" in chat.stdout


def test_the_hosts_allocator_for_jansson_stays(tiny):
    subprocess.run([sys.executable, "-c", JANSSON_HOST, tiny], cwd=Path(library.__file__).parent, check=True)
