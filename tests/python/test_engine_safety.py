"""No call can crash the interpreter, or keep Ctrl-C or other threads waiting."""

import copy
import gc
import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import longwave
import numpy as np
import pytest
import tiny_model

TEXT = tiny_model.prose(40)


def script(tiny, code):
    """The output of a program with a model on two threads, which must end well and say nothing else."""
    start = f"import longwave, os, signal, threading\nmodel = longwave.Model({str(tiny)!r}, threads=2)\n"
    finished = subprocess.run(
        [sys.executable, "-W", "ignore::DeprecationWarning", "-c", start + textwrap.dedent(code)],
        env=os.environ | {"PYTHONPATH": str(Path(longwave.__file__).parents[1])},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert (finished.returncode, finished.stderr) == (0, "")
    return finished.stdout.split()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m, s: longwave.Model("./a\0b"), ValueError, "name must not contain a NUL"),
        (lambda m, s: longwave.Model("./\ud800"), ValueError, "name has a character"),
        (lambda m, s: longwave.Model(None), TypeError, "name must be a path"),
        (lambda m, s: longwave.Model("./missing"), OSError, "missing"),
        (lambda m, s: longwave.Model(".", threads=2**32 + 1), ValueError, "threads"),
        (lambda m, s: longwave.Model(".", threads=0), ValueError, "^threads"),
        (lambda m, s: longwave.Model(".", weights="q9"), ValueError, "weights must be one of"),
        (lambda m, s: longwave.Model(".", threads=1025), ValueError, "^threads"),
        (lambda m, s: longwave.Model(""), ValueError, "^name cannot be empty"),
        (lambda m, s: longwave.Model(".", device=""), ValueError, "^device cannot be empty"),
        (
            lambda m, s: longwave.Model(".", revision="main"),
            ValueError,
            "^revision is for a model on the hub",
        ),
        (lambda m, s: m.stream(window=0), ValueError, "^window"),
        (lambda m, s: m.stream(memory=0), ValueError, "^memory"),
        (lambda m, s: m.stream(memory="lots"), ValueError, "^memory needs a size"),
        (lambda m, s: m.stream(memory="1M", cells=128), ValueError, "^memory cannot be used with cells$"),
        (lambda m, s: m.stream(tape_limit="1K"), ValueError, "^tape_limit needs at least 65536"),
        (lambda m, s: m.stream(tape_limit=1000), ValueError, "^tape_limit"),
        (lambda m, s: m.stream(tape_folder=""), ValueError, "^tape_folder cannot be empty"),
        (lambda m, s: m.chat(chat_template="missing"), OSError, "^chat_template needs a regular file"),
        (lambda m, s: m.load_chat(""), ValueError, "^path cannot be empty"),
        (lambda m, s: m.stream(window=2**32 + 128), ValueError, "window"),
        (lambda m, s: m.stream(window=-1), ValueError, "window"),
        (lambda m, s: m.stream(window=True), TypeError, "window"),
        (lambda m, s: m.stream(cells=2**31), ValueError, "cells"),
        (lambda m, s: m.stream(memory=2**64 - 1), ValueError, "memory"),
        (lambda m, s: m.stream(memory="1M", window=128), ValueError, "^memory cannot be used with window$"),
        (lambda m, s: m.stream(seed=2**64), ValueError, "seed"),
        (lambda m, s: m.stream(recall="off"), TypeError, "recall"),
        (lambda m, s: m.stream(widow=1), TypeError, "widow"),
        (lambda m, s: m.chat("a\0b"), ValueError, "system"),
        (lambda m, s: m.chat(TEXT * 9), ValueError, "system prompt.*does not fit"),
        (lambda m, s: m.chat().send("\udc80"), ValueError, "message has a lone surrogate"),
        (lambda m, s: m.stream().generate().text, ValueError, "must read a token first"),
        (lambda m, s: m.decode([tiny_model.VOCABULARY]), ValueError, r"tokens\[0\]"),
        (lambda m, s: s.read(b"bytes"), TypeError, "text"),
        (lambda m, s: s.read_file(Path(sys.executable).resolve()), longwave.Error, "text"),
        (lambda m, s: s.read_tokens([5, 2**32 + 5]), ValueError, r"tokens\[1\]"),
        (lambda m, s: s.read_tokens([2**70]), ValueError, r"tokens\[0\]"),
        (lambda m, s: s.read_tokens(np.array([-1])), ValueError, r"tokens\[0\]"),
        (lambda m, s: s.read_tokens([1.5]), TypeError, r"tokens\[0\]"),
        (lambda m, s: s.read_tokens([[1]]), ValueError, "tokens must have one axis"),
        (lambda m, s: s.read_tokens(5), TypeError, "tokens"),
        (lambda m, s: s.generate(max_tokens=-1), ValueError, "max_tokens"),
        (lambda m, s: s.generate(temperature=float("nan")), ValueError, "temperature"),
        (lambda m, s: s.generate(temperature=10**400), ValueError, "temperature"),
        (lambda m, s: s.generate(top_k=2**32), ValueError, "top_k"),
        (lambda m, s: s.generate(stop=""), ValueError, "stop"),
        (lambda m, s: s.generate(stop=["a\0"]), ValueError, "stop"),
        (lambda m, s: s.generate(logit_bias={2**32: 1}), ValueError, "logit_bias"),
        (lambda m, s: s.generate(logit_bias={999: 1}), ValueError, "token 999 has a bias"),
        (lambda m, s: s.restore(None), TypeError, "snapshot"),
        (lambda m, s: copy.copy(s), TypeError, "cannot be copied"),
    ],
)
def test_a_wrong_call_is_named_and_changes_nothing(engine, call, error, message):
    stream = engine.stream()
    stream.read("The tide")
    before = stream.logits
    with pytest.raises(error, match=message):
        call(engine, stream)
    np.testing.assert_array_equal(stream.logits, before)


def test_things_may_be_closed_in_any_order(tiny, engine):
    with longwave.Model(tiny, threads=2) as model:
        stream = model.stream()
    with pytest.raises(ValueError, match="model is closed"):
        model.stream()
    del model
    gc.collect()

    other = engine.stream()
    with stream:
        for each in (stream, other):
            each.read(TEXT)
        np.testing.assert_array_equal(stream.logits, other.logits)
        snapshot, reply = stream.snapshot(), stream.generate()
    stream.close()
    for call in (lambda: stream.info, stream.snapshot, reply.__next__, lambda: stream.restore(snapshot)):
        with pytest.raises(ValueError, match="stream is closed"):
            call()
    snapshot.close()
    with pytest.raises(ValueError, match="snapshot is closed"):
        other.restore(snapshot)


def test_closing_gives_back_the_threads_and_the_tape(tiny):
    def held():
        return [len(list(Path("/proc/self", name).iterdir())) for name in ("task", "fd")]

    gc.collect()
    before = held()
    with longwave.Model(tiny, threads=9) as model, model.stream() as stream:
        stream.read(TEXT)
        during = held()
    assert during[0] >= before[0] + 8
    assert during[1] > before[1]
    assert all(now < then for now, then in zip(held(), during, strict=True))


def test_a_finaliser_finds_its_collected_stream_closed(engine):
    seen = []

    class Owner:
        def __del__(self):
            with pytest.raises(ValueError, match="closed") as raised:
                self.stream.read(TEXT)
            seen.append(raised.type)

    owner = Owner()
    owner.stream, owner.cycle = engine.stream(), owner
    del owner
    gc.collect()
    assert seen == [ValueError]


def test_threads_take_turns_on_a_stream(engine):
    shared, alone = engine.stream(window=128, cells=128), engine.stream(window=128, cells=128)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(shared.read, [TEXT] * 8))
        reply = shared.generate(max_tokens=200)
        list(pool.map(list, [reply] * 4))
    for _ in range(8):
        alone.read(TEXT)
    assert reply.text == alone.generate(max_tokens=200).text


def test_other_threads_run_and_may_close_while_c_waits(engine, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    stream = engine.stream()
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(stream.read_file, tmp_path / "pipe")
        with (tmp_path / "pipe").open("w") as pipe:  # returns once the library has the other end
            stream.close()
            pipe.write(TEXT)
        assert reading.result() is None


def test_a_callback_may_use_other_streams_but_not_its_own(tiny):
    streams = []

    def on_progress(task, done, total):
        if task == "reading" and len(streams) == 2:
            streams.pop().read(TEXT)
            streams[0].read(TEXT)

    model = longwave.Model(tiny, threads=1, on_progress=on_progress)
    own, other = model.stream(), model.stream()
    streams += [own, other]
    with pytest.raises(RuntimeError, match="busy"):
        own.read_tokens([5] * 1000)
    assert (own.info.tokens, other.info.tokens) == (128, len(model.encode(TEXT)))


def test_what_a_callback_raises_comes_after_the_save_and_only_once(tiny, tmp_path):
    def on_progress(task, done, total):
        if task == "saving the state":
            raise KeyError(task)

    model = longwave.Model(tiny, threads=1, on_progress=on_progress)
    stream = model.stream()
    stream.read(TEXT)
    with pytest.raises(KeyError, match="saving"):
        stream.save(tmp_path / "state")
    assert model.load_stream(tmp_path / "state").info.tokens == stream.info.tokens


def test_ctrl_c_stops_loading(tiny):
    class Interrupter:
        calls = 0

        def __call__(self, task, done, total):
            self.calls += 1
            signal.raise_signal(signal.SIGINT)

    interrupter = Interrupter()
    with pytest.raises(KeyboardInterrupt):
        longwave.Model(tiny, on_progress=interrupter)
    assert interrupter.calls == 1


def test_ctrl_c_stops_reading_waiting_and_generating(tiny):
    code = f"""
        signal.signal(signal.SIGALRM, signal.default_int_handler)

        def interrupt(call):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.2)
                call()
            except KeyboardInterrupt:
                print("stopped")

        text = {TEXT!r} * 5000
        stream, chat = model.stream(), model.chat()
        interrupt(lambda: stream.read(text))
        interrupt(lambda: chat.send(text))
        interrupt(lambda: stream.read_file(f"/dev/fd/{{os.pipe()[0]}}"))
        print(stream.info.tokens < 10**6, chat.info.tokens < 10**6)
        print(bool(chat.send("Go on", max_tokens=5).text))

        stream.read("The tide")
        before = stream.info.tokens
        reply = stream.generate(max_tokens=10**9)
        interrupt(lambda: reply.text)
        next(reply)
        print(stream.info.tokens == before + len(reply.tokens))
    """
    assert script(tiny, code) == ["stopped"] * 3 + ["True"] * 3 + ["stopped", "True"]


def test_ctrl_c_at_any_point_of_a_reply_loses_nothing(tiny):
    code = """
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        stream = model.stream(window=128, cells=128)
        stream.read("The tide")
        start = stream.snapshot()

        def reply():
            stream.restore(start)
            return stream.generate(max_tokens=100, temperature=1, seed=1)

        expected = reply()
        assert expected.text
        stops = 0
        while stops < 3000:
            broken = reply()
            while broken.finish is None:
                try:
                    signal.setitimer(signal.ITIMER_REAL, (1 + stops % 300) * 1e-6)
                    broken.text
                    signal.setitimer(signal.ITIMER_REAL, 0)
                except KeyboardInterrupt:
                    stops += 1
            assert (broken.text, broken.tokens) == (expected.text, expected.tokens)
        print("same")
    """
    assert script(tiny, code) == ["same"]


def test_the_child_of_a_fork_needs_its_own_model(tiny):
    code = f"""
        stream = model.stream()
        stream.read({TEXT!r})
        if os.fork() == 0:
            for call in (model.stream, lambda: stream.read("more")):
                try:
                    call()
                except RuntimeError as error:
                    print("fork" in str(error))
            stream.close()
            model.close()
            stream = longwave.Model({str(tiny)!r}, threads=2).stream()
            stream.read({TEXT!r})
        else:
            assert os.wait()[1] == 0
        print(stream.generate(max_tokens=9).text.encode().hex())
    """
    *refused, child, parent = script(tiny, code)
    assert refused == ["True", "True"]
    assert child == parent


def test_the_interpreter_may_exit_during_calls(tiny):
    code = f"""
        def work(stream, started):
            while True:
                stream.read({TEXT!r})
                started.set()

        reply = model.chat().send("Hello")
        next(reply)
        for started in [threading.Event() for _ in range(3)]:
            threading.Thread(target=work, args=(model.stream(), started), daemon=True).start()
            started.wait()
        print("leaving")
    """
    assert script(tiny, code) == ["leaving"]
