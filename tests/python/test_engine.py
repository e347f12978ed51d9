"""Models and raw streams, against a NumPy forward pass, `tokenizers` and the program."""

import itertools
import json
import logging
import shutil

import gguf_writer
import longwave
import numpy as np
import pytest
import tiny_model
from program import DEVICE

SMALL = {"window": 128, "cells": 128}
PROMPT = "The café waited"


def started(model, **options):
    stream = model.stream(**options)
    stream.read(PROMPT)
    return stream


def test_logits_are_those_of_the_formula(tiny):
    text = tiny_model.prose(10)
    ids = tiny_model.encode(tiny, text)
    stream = longwave.Model(tiny, weights="f32", threads=1).stream(attention="exact")
    assert stream.logits is None
    stream.read(text)
    expected = tiny_model.log_probabilities(tiny, ids)[-1]
    np.testing.assert_allclose(tiny_model.log_softmax(stream.logits), expected, atol=2e-2)
    assert stream.info.tokens == stream.info.exact_tokens == len(ids)


def test_a_device_says_what_the_cpu_says(tiny):
    models = [longwave.Model(tiny, weights="f32", threads=1, device=name) for name in (None, DEVICE)]
    assert [model.info.device for model in models] == ["cpu", DEVICE]
    wanted, got = (started(model, **SMALL).logits for model in models)
    np.testing.assert_allclose(got, wanted, atol=2e-2)
    with pytest.raises(longwave.DeviceError, match=f"there is no device {DEVICE}:99"):
        longwave.Model(tiny, device=f"{DEVICE}:99")
    with pytest.raises(ValueError, match="device"):
        longwave.Model(tiny, device="abacus")


def test_text_tokens_and_files_give_the_same_bits(engine, story, tmp_path):
    text = story.read_text(encoding="utf-8")
    (tmp_path / "windows.txt").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    streams = [engine.stream(**SMALL) for _ in range(4)]
    streams[0].read(text)
    streams[1].read_tokens(iter(engine.encode(text)))
    streams[2].read_file(story)
    streams[3].read_file(tmp_path / "windows.txt")
    info = streams[0].info
    assert info.folded_tokens > 0
    assert info.tokens == info.exact_tokens + info.folded_tokens == info.tape_tokens
    for stream in streams[1:]:
        np.testing.assert_array_equal(stream.logits, streams[0].logits)


def test_the_tokenizer_agrees_with_tokenizers(tmp_path):
    folder = tiny_model.write_model(tmp_path, with_bos=True)
    model = longwave.Model(folder, threads=1)
    text = "naïve \0 🌊<|im_end|>"
    ids = tiny_model.encode(folder, text)
    assert model.encode(text, special=True, bos=True) == ids
    assert tiny_model.END not in model.encode(text)
    assert model.decode(model.encode(text)) == text
    assert model.decode(np.array(ids)) == "naïve \0 🌊"
    assert (model.encode(""), model.decode([])) == ([], "")

    stream = model.stream()
    stream.read(text, special=True)
    stream.read(text, special=True)
    assert stream.info.tokens == 2 * len(ids) - 1


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, []),
        ({"temperature": 0.9, "top_k": 50, "top_p": 0.9}, ["--temp=0.9", "--top-k=50", "--top-p=0.9"]),
        ({"temperature": 2, "min_p": 0.1}, ["--temp=2", "--min-p=0.1"]),
        ({"presence_penalty": 1, "frequency_penalty": 2}, ["--presence-penalty=1", "--frequency-penalty=2"]),
        ({"stop": ["e", "never said"]}, ["--stop=e", "--stop=never said"]),
    ],
)
def test_replies_are_the_programs(engine, program, options, flags):
    expected = json.loads(program("run", "--raw", "--json", "-n", 40, "--seed=7", *flags, PROMPT))
    stream = started(engine, seed=7)
    reply = stream.generate(max_tokens=40, **options)
    assert reply.finish is None
    assert "".join(reply) == reply.text == expected["text"]
    assert (reply.tokens, reply.finish) == (expected["tokens"], expected["finish"])
    assert stream.info.tokens == expected["prompt_tokens"] + len(reply.tokens)


def test_a_bias_can_end_a_reply(engine):
    reply = started(engine).generate(logit_bias={tiny_model.END: 100})
    assert (reply.text, reply.tokens, reply.finish) == ("", [], "end")


def test_an_abandoned_reply_leaves_the_stream_after_its_last_piece(engine):
    whole = started(engine).generate(max_tokens=30)
    assert whole.text

    stream = started(engine)
    first = stream.generate()
    start = "".join(itertools.islice(first, 5))
    rest = stream.generate(max_tokens=30 - len(first.tokens))
    assert rest.text
    assert first.tokens + rest.tokens == whole.tokens

    with pytest.raises(RuntimeError, match="gone on"):
        next(first)
    first.close()
    assert (first.text, first.finish) == (start, "cancelled")


def test_recall_names_the_file_and_line(engine, story):
    stream = engine.stream(**SMALL)
    stream.read_file(story)
    (passage,) = [found for found in stream.recall("Who had the quartz jug?") if "zebra" in found.text]
    assert passage.source == str(story)
    assert passage.first_line <= 21 <= passage.last_line
    assert engine.stream(recall=False).info.recall == "off"


def test_a_snapshot_brings_back_the_random_numbers(engine, story):
    stream = engine.stream(**SMALL)
    stream.read_file(story)
    snapshot = stream.snapshot()

    def sample(**options):
        stream.restore(snapshot)
        return stream.generate(max_tokens=150, temperature=1, **options).text

    assert sample() == sample() != sample(seed=1) == sample(seed=1)
    later = stream.snapshot()
    stream.restore(snapshot)
    with pytest.raises(ValueError, match="stale"):
        stream.restore(later)
    with pytest.raises(ValueError, match="another stream's"):
        engine.stream(**SMALL).restore(snapshot)


def test_a_saved_stream_goes_on_as_an_unbroken_one(engine, program, story, tmp_path):
    options = {"max_tokens": 20, "temperature": 1, "frequency_penalty": 1}
    stream = engine.stream(memory="400K", seed=3)
    stream.read_file(story)
    assert stream.generate(**options).text
    stream.save(tmp_path / "state")
    loaded = engine.load_stream(tmp_path / "state")
    assert loaded.info.tokens == stream.info.tokens

    expected = stream.generate(**options).text
    assert loaded.generate(**options).text == expected
    words = ["--state", tmp_path / "state", "-n", 20, "--temp=1", "--frequency-penalty=1"]
    assert json.loads(program("run", "--json", *words))["text"] == expected


def test_state_files_are_refused_with_the_cause(engine, tiny, story, tmp_path):
    path = tmp_path / "state"
    started(engine).save(path)
    with pytest.raises(ValueError, match=r"holds raw text: use load_stream"):
        engine.load_chat(path)
    with pytest.raises(ValueError, match="weights"):
        longwave.Model(tiny, weights="f32", threads=1).load_stream(path)
    with pytest.raises(OSError, match="missing"):
        engine.load_stream(tmp_path / "missing")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(longwave.FormatError, match="state"):
        engine.load_stream(path)

    before = story.read_bytes()
    with pytest.raises((OSError, ValueError, longwave.Error), match="story"):
        started(engine).save(story)
    assert story.read_bytes() == before


def test_a_gguf_file_runs_as_its_folder_does(tiny, tmp_path):
    (path,) = gguf_writer.write(tiny, tmp_path / "tiny.gguf")
    models = [longwave.Model(path, threads=1), longwave.Model(tiny, weights="f32", threads=1)]
    assert models[0].info.weights == "f32"
    assert models[0].info.layers == tiny_model.LAYERS
    assert len({started(model).generate(max_tokens=20).text for model in models}) == 1


def test_a_hub_name_is_fetched_and_answers(smollm):
    chat = longwave.Model("HuggingFaceTB/SmolLM2-135M-Instruct", threads=1).chat()
    reply = chat.send("What is the capital of France?", max_tokens=12)
    assert "Paris" in reply.text


@pytest.mark.parametrize("kind", ["stream", "chat"])
def test_a_file_is_decoded_as_named_or_refused_unread(engine, tmp_path, kind):
    text = "The tide came in.\n" * 1000 + "Он ждал."
    path = tmp_path / "old.txt"
    path.write_text(text, encoding="utf-8")
    expected, named = getattr(engine, kind)(), getattr(engine, kind)()
    expected.read_file(path)

    path.write_text(text, encoding="koi8-r")
    with pytest.raises(longwave.FormatError, match=r'old\.txt.* offset 18000 .*encoding="UTF-8//IGNORE"'):
        named.read_file(path)
    with pytest.raises(ValueError, match="no encoding 'klingon'"):
        named.read_file(path, encoding="klingon")
    named.read_file(path, encoding="koi8-r")
    assert named.info.tokens == expected.info.tokens
    assert named.logits.tolist() == expected.logits.tolist()


def test_what_the_program_would_say_is_logged(engine, tmp_path, caplog):
    (tmp_path / "old.txt").write_bytes(PROMPT.encode("cp1252"))
    with caplog.at_level(logging.WARNING, "longwave"):
        engine.stream().read_file(tmp_path / "old.txt", encoding="UTF-8//IGNORE")
        stream = engine.stream(tape_folder=tmp_path / "missing")
    assert stream.info.recall == "failed"
    assert "old.txt" in caplog.messages[0]
    assert "; tape_folder puts the tape elsewhere" in caplog.messages[1]


def test_the_models_own_settings_serve_where_none_are_given(engine, tiny, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "model")
    settings = {"temperature": 0.7, "top_k": 20, "repetition_penalty": 1.2}
    (folder / "generation_config.json").write_text(json.dumps(settings))
    own = longwave.Model(folder, threads=1)

    def said(model, **options):
        return model.chat(seed=3).send("Hello", max_tokens=30, **options).text

    assert said(own) == said(engine, **settings) != said(engine)
    assert said(own, temperature=0, repetition_penalty=1) == said(engine)


def test_a_reply_that_loops_is_stopped(engine):
    reply = engine.chat().send("Hello", logit_bias={70: 100})
    assert reply.text
    assert reply.finish == "loop"
    assert 1024 < len(reply.tokens) < 1100


def test_a_stream_whose_tape_failed_is_saved_only_on_request(engine, tmp_path):
    stream = engine.stream(tape_folder=tmp_path / "missing")
    stream.read("Hello")
    with pytest.raises(OSError, match="could then never recall"):
        stream.save(tmp_path / "state")
    assert not (tmp_path / "state").exists()
    stream.save(tmp_path / "state", without_tape=True)
    assert engine.load_stream(tmp_path / "state").info.tokens == stream.info.tokens


def test_a_reply_with_drafts_can_be_left_anywhere(engine):
    for length in range(40, 52):
        logits = []
        for draft in True, False:
            stream = engine.stream(window=128, cells=128)
            stream.read(" the" * 300)
            reply = stream.generate(logit_bias={engine.encode(" the")[0]: 100}, draft=draft)
            for _ in range(length):
                next(reply)
            stream.read(" tide")
            logits.append(stream.logits)
        np.testing.assert_array_equal(*logits)
