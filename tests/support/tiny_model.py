"""A tiny LLaMA with seeded random weights, and its forward pass in numpy to check the program against."""

import json
import random
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

LAYERS = 2
HIDDEN = 128
FEED_FORWARD = 192
HEADS = 2
KV_HEADS = 1
HEAD_SIZE = 64
VOCABULARY = 384
TRAINED_LENGTH = 4096
ROPE_BASE = 10_000.0
EPSILON = 1e-5

SPECIAL_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
BOS, START, END = range(3)
NO_END = {str(token): -100 for token in (BOS, END)}  # a logit_bias with which a sampled reply never ends

CHAT_TEMPLATE = (
    "{% for message in messages %}"
    "{{'<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>' + '\n'}}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)

WORDS = (
    "the a of and to in that was long wave tide shore harbour lantern keeper night morning ship sailed "
    "waited counted remembered letter window garden winter quietly never always café naïve before after"
)

Floats = NDArray[np.float64]


def prose(lines: int, seed: int = 0) -> str:
    """Lines of ten random words: about 15 tokens each."""
    draw = random.Random(seed)
    words = WORDS.split()
    return "".join(" ".join(draw.choices(words, k=10)).capitalize() + ".\n" for _ in range(lines))


def chat_markup(role: str, content: str) -> str:
    return f"<|im_start|>{role}\n{content}<|im_end|>\n"


OPEN_REPLY = "<|im_start|>assistant\n"


def write_tokenizer(folder: Path, with_bos: bool, extra_text: str = "") -> None:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=SPECIAL_TOKENS,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([prose(500), extra_text], trainer)
    assert tokenizer.get_vocab_size() == VOCABULARY
    if with_bos:
        tokenizer.post_processor = processors.TemplateProcessing(
            single=f"{SPECIAL_TOKENS[BOS]} $A", special_tokens=[(SPECIAL_TOKENS[BOS], BOS)]
        )
    tokenizer.save(str(folder / "tokenizer.json"))

    settings = {
        "bos_token": SPECIAL_TOKENS[BOS],
        "eos_token": SPECIAL_TOKENS[END],
        "add_bos_token": with_bos,
        "chat_template": CHAT_TEMPLATE,
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


def write_weights(folder: Path) -> None:
    draw = np.random.default_rng(0)

    def matrix(outputs: int, inputs: int) -> Floats:
        return draw.normal(0, inputs**-0.5, (outputs, inputs))

    def norm() -> Floats:
        return draw.uniform(0.5, 1.5, HIDDEN)

    # Special tokens get a logit of 0 while others reach about 6, so that a greedy reply never ends by itself.
    head = 2 * matrix(VOCABULARY, HIDDEN)
    head[: len(SPECIAL_TOKENS)] = 0
    tensors = {
        "model.embed_tokens.weight": 4 * matrix(VOCABULARY, HIDDEN),
        "model.norm.weight": norm(),
        "lm_head.weight": head,
    }
    for layer in range(LAYERS):
        parts = {
            "input_layernorm": norm(),
            "self_attn.q_proj": 2 * matrix(HEADS * HEAD_SIZE, HIDDEN),
            "self_attn.k_proj": matrix(KV_HEADS * HEAD_SIZE, HIDDEN),
            "self_attn.v_proj": matrix(KV_HEADS * HEAD_SIZE, HIDDEN),
            "self_attn.o_proj": matrix(HIDDEN, HEADS * HEAD_SIZE),
            "post_attention_layernorm": norm(),
            "mlp.gate_proj": matrix(FEED_FORWARD, HIDDEN),
            "mlp.up_proj": matrix(FEED_FORWARD, HIDDEN),
            "mlp.down_proj": matrix(HIDDEN, FEED_FORWARD),
        }
        tensors |= {f"model.layers.{layer}.{name}.weight": value for name, value in parts.items()}
    save_file(
        {name: value.astype(np.float32) for name, value in tensors.items()}, folder / "model.safetensors"
    )


def write_model(folder: Path, with_bos: bool = False) -> Path:
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "hidden_act": "silu",
        "num_hidden_layers": LAYERS,
        "hidden_size": HIDDEN,
        "intermediate_size": FEED_FORWARD,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KV_HEADS,
        "vocab_size": VOCABULARY,
        "max_position_embeddings": TRAINED_LENGTH,
        "rope_theta": ROPE_BASE,
        "rms_norm_eps": EPSILON,
        "tie_word_embeddings": False,
        "bos_token_id": BOS,
        "eos_token_id": END,
    }
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    write_tokenizer(folder, with_bos)
    write_weights(folder)
    return folder


def make_parrot(folder: Path, text: str) -> None:
    """Changes a model so that it says the text, as one new token, whatever it has read."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_tokens([text])
    tokenizer.save(str(folder / "tokenizer.json"))
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"vocab_size": VOCABULARY + 1}))

    tensors = {name: np.zeros_like(value) for name, value in load_file(folder / "model.safetensors").items()}
    tensors["model.norm.weight"] += 1
    tensors["model.embed_tokens.weight"] = np.ones((VOCABULARY + 1, HIDDEN), np.float32)
    tensors["lm_head.weight"] = np.zeros((VOCABULARY + 1, HIDDEN), np.float32)
    tensors["lm_head.weight"][VOCABULARY] = 1
    save_file(tensors, folder / "model.safetensors")


def encode(folder: Path, text: str) -> list[int]:
    """As `tokenizers` does it: special tokens are matched, and the BOS is added if the model has one."""
    return list(Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids)


def decode(folder: Path, ids: list[int]) -> str:
    return str(Tokenizer.from_file(str(folder / "tokenizer.json")).decode(ids))


def log_softmax(x: Floats) -> Floats:
    shifted = x - x.max(-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(-1, keepdims=True)))


def hidden_states(folder: Path, ids: list[int]) -> Floats:
    """The output head's input for each token, by exact attention."""
    weights = {
        name: value.astype(np.float64) for name, value in load_file(folder / "model.safetensors").items()
    }
    angles = np.outer(np.arange(len(ids)), ROPE_BASE ** (-np.arange(0, HEAD_SIZE, 2) / HEAD_SIZE))
    mask = np.triu(np.full((len(ids), len(ids)), -np.inf), 1)

    def linear(x: Floats, name: str) -> Floats:
        return np.asarray(x @ weights[f"{name}.weight"].T)

    def normalise(x: Floats, name: str) -> Floats:
        return np.asarray(x / np.sqrt((x * x).mean(-1, keepdims=True) + EPSILON) * weights[f"{name}.weight"])

    def heads(x: Floats) -> Floats:
        split = x.reshape(len(ids), -1, HEAD_SIZE).swapaxes(0, 1)
        return split.repeat(HEADS // len(split), axis=0)

    def rotate(x: Floats) -> Floats:
        turned = (x[..., : HEAD_SIZE // 2] + 1j * x[..., HEAD_SIZE // 2 :]) * np.exp(1j * angles)
        return np.concatenate([turned.real, turned.imag], -1)

    x = weights["model.embed_tokens.weight"][ids]
    for layer in (f"model.layers.{i}" for i in range(LAYERS)):
        h = normalise(x, f"{layer}.input_layernorm")
        q, k, v = (heads(linear(h, f"{layer}.self_attn.{part}_proj")) for part in "qkv")
        scores = rotate(q) @ rotate(k).swapaxes(1, 2) / np.sqrt(HEAD_SIZE) + mask
        mixed = (np.exp(log_softmax(scores)) @ v).swapaxes(0, 1).reshape(len(ids), -1)
        x = x + linear(mixed, f"{layer}.self_attn.o_proj")

        h = normalise(x, f"{layer}.post_attention_layernorm")
        gate, up = (linear(h, f"{layer}.mlp.{part}_proj") for part in ("gate", "up"))
        x = x + linear(gate / (1 + np.exp(-gate)) * up, f"{layer}.mlp.down_proj")
    return normalise(x, "model.norm")


def log_probabilities(folder: Path, ids: list[int]) -> Floats:
    """(tokens, vocabulary): what follows each token."""
    return log_softmax(
        hidden_states(folder, ids) @ load_file(folder / "model.safetensors")["lm_head.weight"].T
    )
