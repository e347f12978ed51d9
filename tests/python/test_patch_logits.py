"""A patched model against the same one unpatched, and against the engine."""

import copy

import families
import library
import longwave
import pytest
import torch
from patched import GEMMA, LLAMA, SMALL, assert_close, build, ids, padded, read
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer, DynamicCache

IDS = torch.tensor([families.IDS])
ENGINE_ONLY = ("phi", "ministral", "mistral-small", "qwen2.5-vl", "qwen3-vl", "qwen3.5", "gemma4")


@pytest.mark.newest("it lacks some of these families")
@pytest.mark.parametrize("name", [name for name in families.MODELS if name.startswith(ENGINE_ONLY)])
def test_a_family_that_only_the_engine_runs_is_refused_by_name(name):
    model = families.build(families.MODELS[name])
    with pytest.raises(longwave.UnsupportedError, match=f"of type '{families.MODELS[name]['model_type']}'"):
        longwave.patch(model)


@pytest.mark.parametrize("name", [name for name in families.MODELS if not name.startswith(ENGINE_ONLY)])
def test_every_family_is_unchanged_while_its_window_holds_all(name):
    model = build(families.MODELS[name])
    tokens = IDS[:, :450]
    wanted = model(tokens, use_cache=False).logits
    assert_close(longwave.patch(model, window=512)(tokens).logits, wanted)


@pytest.mark.parametrize(
    "name", ["llama3.2", "gemma2-scalar", "gemma3-multimodal", "qwen3-yarn", "smollm3-sliding", "granite"]
)
def test_folding_gives_the_engines_logits(name, tmp_path):
    model = build(families.MODELS[name])
    exact = model(IDS).logits[0]
    engine = torch.tensor(families.logits(families.save(model, tmp_path), attention="wave", **SMALL))
    got = longwave.patch(model, **SMALL)(IDS).logits[0]

    # Rounding may tip a merge the other way, so from the first one on only most logits agree.
    assert_close(got[:256], engine[:256], 0.1)
    assert (got - engine)[256:].abs().mean() < 0.2 * (exact - engine)[256:].abs().mean()


def test_window_attention_gives_the_engines_logits(tmp_path):
    model = build()
    engine = families.logits(families.save(model, tmp_path), attention="window", window=50)
    longwave.patch(model, attention="window", window=50)
    assert_close(model(IDS).logits[0], torch.tensor(engine))
    assert longwave.state_info(model).dropped_tokens == 640 - 50 - 4


def test_a_real_model_is_unchanged_until_full_and_then_has_the_engines_perplexity(smollm):
    model = AutoModelForCausalLM.from_pretrained(smollm, dtype=torch.float32).requires_grad_(False)
    tokens = AutoTokenizer.from_pretrained(smollm)(library.own_prose()[:4000]).input_ids[:400]
    stock = model(torch.tensor([tokens[:160]])).logits[0].double().log_softmax(-1)
    got = longwave.patch(model, window=32, cells=96)(torch.tensor([tokens])).logits[0]

    divergence = (stock.exp() * (stock - got[:160].double().log_softmax(-1))).sum(-1)
    assert divergence[:128].max() < 5e-5  # keys and values are in 16 bits
    assert divergence[128:].max() < 1e-3  # the older tokens are now in 8 bits
    engine = library.logits(smollm, tokens, got.shape[1], attention="wave", threads=1, window=32, cells=96)
    perplexities = [library.perplexity(rows[256:], tokens[256:]) for rows in (got.numpy(), engine)]
    assert perplexities[0] == pytest.approx(perplexities[1], rel=0.005)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_narrow_types_lose_no_more_than_without_the_patch(dtype):
    model = build(GEMMA)
    tokens = ids(200)
    wanted = model(tokens).logits
    stock = model.to(dtype)(tokens).logits
    got = longwave.patch(model)(tokens).logits
    assert got.dtype == dtype
    assert (got - wanted).abs().mean() < 1.2 * (stock - wanted).abs().mean()


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("options", [SMALL, {"attention": "taylor"}], ids=["wave", "taylor"])
def test_each_row_of_a_padded_batch_is_read_as_if_alone(side, options):
    model = longwave.patch(build(GEMMA), **options)
    rows = [ids(length, seed=length) for length in (330, 1, 131)]
    batch = padded(rows, side)
    got = model(**batch).logits
    assert [longwave.state_info(model, row).tokens for row in range(3)] == [330, 1, 131]
    for row, logits, mask in zip(rows, got, batch["attention_mask"], strict=True):
        assert_close(logits[mask == 1], model(row).logits[0])


def test_holes_in_the_mask_and_rows_of_only_padding_are_passed_over():
    model = longwave.patch(build(), **SMALL)
    tokens = ids(300).expand(2, -1)
    mask = torch.stack([torch.arange(300) % 7 != 3, torch.zeros(300, dtype=torch.bool)])
    got = model(tokens, mask).logits
    assert_close(got[0, mask[0]], model(tokens[:1, mask[0]]).logits[0])
    assert not got[~mask].any()


@pytest.mark.parametrize("options", [SMALL, {"attention": "taylor"}], ids=["wave", "taylor"])
def test_a_cache_is_filled_in_place_and_the_cuts_between_calls_do_not_matter(options):
    model = longwave.patch(build(GEMMA), **options)
    tokens = ids(380)
    cache = DynamicCache()
    pieces = [read(model, piece, cache)[0] for piece in tokens.split([100, 1, 27, 1, 200, 51], dim=1)]
    assert_close(torch.cat(pieces, dim=1), model(tokens, use_cache=False).logits)
    assert cache.get_seq_length() == 380


def test_hidden_states_embeddings_tuples_and_a_bare_decoder_work():
    model = build()
    tokens = ids(200)
    wanted = model(tokens, output_hidden_states=True)
    longwave.patch(model)
    got = model(inputs_embeds=model.model.embed_tokens(tokens), output_hidden_states=True, logits_to_keep=2)
    assert_close(got.hidden_states, wanted.hidden_states)
    assert_close(got.logits, wanted.logits[:, -2:])

    decoder = AutoModel.from_config(model.config).eval()
    decoder.load_state_dict(model.model.state_dict())
    hidden, cache = longwave.patch(decoder)(tokens, None, torch.arange(5, 205)[None], return_dict=False)
    assert_close(hidden, wanted.hidden_states[-1])
    assert cache.get_seq_length() == 200


def test_a_long_prompt_is_read_in_blocks_into_a_state_of_one_size():
    model = longwave.patch(build(LLAMA | {"num_hidden_layers": 2, "max_position_embeddings": 512}), **SMALL)
    lengths = []
    model.model.layers[0].register_forward_hook(lambda _, inputs, __: lengths.append(inputs[0].shape[1]))
    model.model.register_forward_hook(lambda _, __, out: lengths.append(out.last_hidden_state.shape[1]))

    _, cache = read(model, ids(1))
    first = longwave.state_info(cache)
    logits, _ = read(model, ids(32767), cache, logits_to_keep=1)
    last = longwave.state_info(cache)
    assert max(lengths) == 128
    assert logits.isfinite().all()
    assert first.state_bytes == last.state_bytes == sum(x.nbytes for x in cache.layers[0].tensors.values())
    assert (first.exact_tokens, first.folded_tokens) == (1, 0)
    assert (last.tokens, last.exact_tokens, last.folded_tokens) == (32768, 44, 32768 - 44)


@pytest.mark.parametrize(
    ("settings", "options", "sizes"),
    [
        (
            {"max_position_embeddings": 8192},
            {},
            (256, 8192 - 256 - 4, 8192),
        ),  # with 4 sinks, the trained length
        ({"max_position_embeddings": 131072}, {}, (1024, 8192 - 1024, 8192 + 4)),
        ({"max_position_embeddings": 512}, {"window": 100}, (100, 408, 512)),
        ({"max_position_embeddings": 256, "rope_scaling": families.yarn_rope()}, SMALL, (40, 100, 1024)),
        ({"model_type": "smollm3", "no_rope_layers": [0, 1, 1]}, SMALL, (40, 100, 4096)),
        ({"model_type": "mistral", "sliding_window": 70}, SMALL, (70, 0, 0)),
        ({"model_type": "mistral", "sliding_window": 4096}, SMALL, (40, 100, 4096)),
    ],
)
def test_the_sizes_are_the_engines(settings, options, sizes):
    info = longwave.state_info(longwave.patch(build(LLAMA | settings), **options))
    assert (info.window, info.cells, info.horizon) == sizes


def test_a_copy_of_a_cache_goes_its_own_way_and_a_reset_one_is_new():
    model = longwave.patch(build(), **SMALL)
    first, cache = read(model, ids(300))
    branch = copy.deepcopy(cache)
    wanted, _ = read(model, ids(150, seed=1), cache)
    assert torch.equal(read(model, ids(150, seed=1), branch)[0], wanted)
    cache.reset()
    assert torch.equal(read(model, ids(300), cache)[0], first)
