"""`generate` and `pipeline` on a patched model."""

import re
import runpy

import families
import library
import longwave
import pytest
import tiny_model
import torch
from patched import CACHE, GEMMA, LLAMA, SMALL, assert_close, build, ids, padded, read
from transformers import AutoTokenizer, DynamicCache, pipeline

WAYS = {
    "greedy": {},
    "sampling": {"do_sample": True, "top_k": 20, "num_return_sequences": 2},
    "beams": {"num_beams": 3, "num_return_sequences": 2},
    "no cache": {"use_cache": False},
    "chunked prefill": {"prefill_chunk_size": 50},
    "guidance": {"guidance_scale": 1.5},
}
MARKS = {"chunked prefill": pytest.mark.newest("it fails without the patch too")}
TINY_TOKENIZER = pytest.mark.newest("it takes the tiny tokenizer for another class")
METHODS = pytest.mark.parametrize("options", [SMALL, {"attention": "taylor"}], ids=["wave", "taylor"])


def generate(model, count=8, **arguments):
    torch.manual_seed(0)
    return model.generate(max_new_tokens=count, **arguments)


@pytest.mark.parametrize("way", [pytest.param(way, marks=MARKS.get(way, ())) for way in WAYS])
def test_a_padded_batch_gets_the_tokens_that_it_got_before(way):
    model = build(GEMMA | {"tie_word_embeddings": False})
    arguments = padded([ids(125), ids(30, seed=1)]) | WAYS[way]
    wanted = generate(model, **arguments)
    assert torch.equal(generate(longwave.patch(model), **arguments), wanted)


def test_gemma_3_with_a_vision_tower_generates_from_text():
    model = build(families.MODELS["gemma3-multimodal"] | families.heads(2, 1, 16))
    arguments = padded([ids(140), ids(30, seed=1)]) | {"output_logits": True, "return_dict_in_generate": True}
    wanted = generate(model, 3, **arguments).logits
    assert_close(generate(longwave.patch(model), 3, **arguments).logits, wanted)


@METHODS
def test_each_beam_keeps_its_own_state_across_a_fold(options):
    model = longwave.patch(build(), **options)
    prompts = [ids(250), ids(122, seed=1)]
    more = {"num_beams": 4, "num_return_sequences": 4, "length_penalty": 0.0, "output_scores": True}
    beams = generate(model, 12, **padded(prompts), **more, return_dict_in_generate=True)
    for index, (row, score) in enumerate(zip(beams.sequences, beams.sequences_scores, strict=True)):
        whole = torch.cat([prompts[index // 4][0], row[-12:]])
        scores = model(whole[None, :-1]).logits[0, -12:].log_softmax(-1)
        assert_close(scores[range(12), row[-12:]].sum(), score, 0.05)


@METHODS
def test_a_returned_cache_goes_on_and_calls_do_not_affect_each_other(options):
    model = longwave.patch(build(), **options)
    batch = padded([ids(270), ids(90, seed=1)])
    first = generate(model, **batch, return_dict_in_generate=True)
    assert torch.equal(generate(model, **batch), first.sequences)

    tokens = torch.cat([first.sequences, ids(20, seed=2).expand(2, -1)], dim=1)
    mask = torch.nn.functional.pad(batch["attention_mask"], (0, 28), value=1)
    turn = {"input_ids": tokens, "attention_mask": mask}
    wanted = generate(model, **turn)
    assert torch.equal(generate(model, **turn, **{CACHE: first[CACHE]}), wanted)
    assert first[CACHE].get_seq_length() == 305
    assert longwave.state_info(first[CACHE], row=1).tokens == 125


def test_a_cached_prefix_can_be_repeated_and_thinned():
    model = longwave.patch(build(), **SMALL)
    with torch.inference_mode():
        _, cache = read(model, torch.cat([ids(260), ids(260, seed=1)]), DynamicCache(config=model.config))
    cache.batch_repeat_interleave(2)
    cache.batch_select_indices(torch.tensor([3, 2]))
    tokens = torch.cat([ids(260, seed=1), ids(5)], dim=1)
    more = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens), "num_beams": 2}
    assert torch.equal(generate(model, **more, **{CACHE: cache}), generate(model, **more))


@TINY_TOKENIZER
def test_a_pipeline_takes_text_past_the_trained_length(tmp_path):
    model = build(LLAMA | {"max_position_embeddings": 256})
    tokenizer = AutoTokenizer.from_pretrained(families.save(model, tmp_path), padding_side="left")
    tokenizer.pad_token = tiny_model.SPECIAL_TOKENS[0]
    pipe = pipeline("text-generation", model=model, tokenizer=tokenizer, max_new_tokens=6, do_sample=False)
    short, long = tiny_model.prose(2), tiny_model.prose(80)
    wanted = pipe(short)

    longwave.patch(pipe.model, **SMALL)
    assert pipe([short, long], batch_size=2) == [wanted, pipe(long)]
    assert longwave.state_info(model).folded_tokens > 512


@TINY_TOKENIZER
def test_the_example_runs(tiny, tmp_path, monkeypatch, capsys):
    (tmp_path / "text").write_text(tiny_model.prose(200))
    monkeypatch.setattr("sys.argv", ["patch_model.py", str(tmp_path / "text"), "--model", str(tiny)])
    runpy.run_path(str(library.ROOT / "examples" / "patch_model.py"), run_name="__main__")
    assert re.search(
        r"\S\s+\d+ tokens exact and [1-9][\d,]+ folded, in [\d,]+ bytes\n$", capsys.readouterr().out
    )
