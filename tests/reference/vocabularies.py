"""Real vocabularies in each kind of file, and their makers' own ways to encode with them."""

import base64
import json
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import gguf
import sentencepiece
import tiktoken
from gguf import TokenType
from sentencepiece import sentencepiece_model_pb2
from tokenizers.normalizers import NFC
from tokenizing import project_text
from transformers import GemmaTokenizer, LlamaTokenizer, TokenizersBackend
from transformers.convert_slow_tokenizer import TikTokenConverter

PACKAGES = Path(sys.prefix) / "vocabularies"  # see vocabularies.txt
QWEN_RULE = TikTokenConverter().pattern.replace(r"\p{N}{1,3}", r"\p{N}")
QWEN_ROWS = 151_936


@dataclass
class Family:
    files: dict[str, Path]  # a model's path, by the kind of file that holds the vocabulary
    encode: Callable[[str], list[int]]  # special tokens stay text


def write_gguf(path, tokens, types, **settings):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    for name, value in settings.items():
        getattr(writer, f"add_{name}")(value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def subfolder(folder, name):
    (folder / name).mkdir()
    return folder / name


def with_model_file(folder, source):
    return Path(shutil.copy(source, subfolder(folder, "model") / "tokenizer.model")).parent


def byte_level_files(folder, tokenizer, rule_name, rows=0):
    json_folder = subfolder(folder, "json")
    tokenizer.save(str(json_folder / "tokenizer.json"))
    added = tokenizer.get_added_tokens_decoder()
    tokens = [tokenizer.id_to_token(i) for i in range(tokenizer.get_vocab_size())]
    types = [TokenType.CONTROL if i in added else TokenType.NORMAL for i in range(len(tokens))]
    padding = [f"[PAD{i}]" for i in range(len(tokens), rows)]
    path = write_gguf(
        folder / "model.gguf",
        tokens + padding,
        types + [TokenType.UNUSED] * len(padding),
        tokenizer_model="gpt2",
        tokenizer_pre=rule_name,
        token_merges=[" ".join(pair) for pair in json.loads(tokenizer.to_str())["model"]["merges"]],
    )
    return {"json": json_folder, "gguf": path}


def read_ranks(path):
    return {
        base64.b64decode(text): int(rank) for text, rank in map(bytes.split, path.read_bytes().splitlines())
    }


def from_ranks(ranks, rule, special):
    converter = TikTokenConverter(pattern=rule, extra_special_tokens=special)
    converter.load_tiktoken_bpe = lambda _: ranks  # its own would leave a copy in a cache
    return converter.converted()


def encoder_of(ranks, rule):
    return tiktoken.Encoding("", pat_str=rule, mergeable_ranks=ranks, special_tokens={}).encode_ordinary


def llama3(folder):
    source = PACKAGES / "llama_models/llama3/tokenizer.model"
    ranks, rule = read_ranks(source), TikTokenConverter().pattern
    special = [
        "<|begin_of_text|>",
        "<|end_of_text|>",
        *(f"<|{i}|>" for i in range(6)),
        "<|eom_id|>",
        "<|eot_id|>",
    ]
    files = byte_level_files(folder, from_ranks(ranks, rule, special), "llama-bpe")
    return Family(files | {"model": with_model_file(folder, source)}, encoder_of(ranks, rule))


def qwen(folder):
    ranks = read_ranks(PACKAGES / "qwen_agent/utils/qwen.tiktoken")
    tokenizer = from_ranks(ranks, QWEN_RULE, ["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    tokenizer.normalizer = NFC()
    tokenizer.model.ignore_merges = False
    encode = encoder_of(ranks, QWEN_RULE)
    files = byte_level_files(folder, tokenizer, "qwen2", QWEN_ROWS)
    return Family(files, lambda text: encode(NFC().normalize_str(text)))


def tekken(folder):
    source = PACKAGES / "mistral_common/data/tekken_240718.json"
    data = json.loads(source.read_bytes())
    special, size = data["config"]["default_num_special_tokens"], data["config"]["default_vocab_size"]
    ranks = {
        base64.b64decode(row["token_bytes"]): special + row["rank"] for row in data["vocab"][: size - special]
    }
    names = ["<unk>", "<s>", "</s>", "[INST]", "[/INST]", *(f"<SPECIAL_{i}>" for i in range(5, special))]
    rule = data["config"]["pattern"]
    tokenizer = from_ranks({name.encode(): i for i, name in enumerate(names)} | ranks, rule, names)
    own = Path(shutil.copy(source, subfolder(folder, "model") / "tekken.json")).parent
    return Family(byte_level_files(folder, tokenizer, "tekken") | {"model": own}, encoder_of(ranks, rule))


def sentencepiece_family(folder, source, converter):
    """The GGUF is as llama.cpp's converter leaves it: user-defined pieces have plain spaces."""
    proto = sentencepiece_model_pb2.ModelProto.FromString(source.read_bytes())
    path = write_gguf(
        folder / "model.gguf",
        [p.piece.replace("▁", " ") if p.type == p.USER_DEFINED else p.piece for p in proto.pieces],
        [p.type for p in proto.pieces],
        tokenizer_model="llama",
        token_scores=[p.score for p in proto.pieces],
        add_space_prefix=proto.normalizer_spec.add_dummy_prefix,
        bos_token_id=proto.trainer_spec.bos_id,
    )
    files = {"model": with_model_file(folder, source), "gguf": path, "json": folder / "json"}
    converter.from_pretrained(files["model"]).save_pretrained(files["json"])
    return Family(files, sentencepiece.SentencePieceProcessor(str(source)).encode)


def mistral_v1(folder):
    return sentencepiece_family(folder, PACKAGES / "mistral_common/data/tokenizer.model.v1", LlamaTokenizer)


def mistral_v3(folder):
    source = PACKAGES / "mistral_common/data/mistral_instruct_tokenizer_240323.model.v3"
    return sentencepiece_family(folder, source, TokenizersBackend)


def train(path, **settings):
    with path.open("wb") as file:
        lines = iter(project_text().splitlines()[:4000])
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=lines,
            model_writer=file,
            vocab_size=1200,
            num_threads=1,
            minloglevel=2,
            **settings,
        )
    return path


PLAIN_BPE = {"model_type": "bpe", "normalization_rule_name": "identity", "remove_extra_whitespaces": False}


def gemma(folder):
    """No package has Gemma's own vocabulary, so this is a small one with the same settings."""
    source = train(
        folder / "gemma.model",
        **PLAIN_BPE,
        **{"pad_id": 0, "eos_id": 1, "bos_id": 2, "unk_id": 3, "eos_piece": "<eos>", "bos_piece": "<bos>"},
        add_dummy_prefix=False,
        byte_fallback=True,
        split_digits=True,
        user_defined_symbols=["<start_of_turn>", "<end_of_turn>", "\n", "\n\n", "▁▁", "▁▁▁", "<b>", "</s>"],
    )
    return sentencepiece_family(folder, source, GemmaTokenizer)


FAMILIES = {build.__name__: build for build in (llama3, qwen, tekken, mistral_v1, mistral_v3, gemma)}
