"""The encoder and the decoder of liblongwave.so, and awkward texts to give them."""

import ctypes
import os
import random
import weakref
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_int32, c_size_t, c_void_p
from functools import cache

from library import LIBRARY, ROOT

TEXT, TEMPLATE = 0, 1
ON_TOKENS = CFUNCTYPE(c_int, c_void_p, POINTER(c_int32), c_size_t)

SAMPLES = {
    "empty": "",
    "cjk": "長い波は海を渡る。长波越过大海，２０２４年。긴 파도가 바다를 건넌다.\u3000𠮷野家",
    "emoji": "👩\u200d👩\u200d👧 🇳🇴 1\ufe0f\u20e3 👍🏽👍🏽!! 🫨\U0001fae9 a😀b",
    "numbers": "3333+777  12 ٣٤٥٦ ½ Ⅻ x²\n\n 1,000,000.5",
    "contractions": "I'm HE'S we'LL it'ſ don''t ’s Việt Vie\u0323\u0302t",
    "spaces": "a  b\t\tc \n \n\r\n\r  d\x85\x85e \u180e\u180ef\xa0\xa0g\x1c\x1dh\u2028\u200b   ",
    "leading space": " a",
    "space marks": "▁a▁▁b ▁ <0x41>",
    "controls": "".join(f"in{chr(code)}g " for code in range(0x100)),
    "special": "<|im_start|>user\n a <|im_end|> <|im_end<|endoftext|>|><|eot_id|><tool> <tool>s<tool",
    "no spaces": "waves" * 30_000,
}


@cache
def project_text():
    patterns = [
        "*.md",
        "docs/*.md",
        "include/*/*.h",
        "src/base/*.[ch]",
        "src/tokenizer/**/*.[ch]",
        "tests/e2e/*.py",
    ]
    paths = sorted(path for pattern in patterns for path in ROOT.glob(pattern))
    return "".join(path.read_text(encoding="utf-8") for path in paths)


@cache
def characters(stop):
    return [chr(code) for code in range(stop) if not 0xD800 <= code < 0xE000]


def random_text(seed, names=("<|im_end|>", "<|eot_id|>", "<tool>"), count=30_000):
    """Characters from everywhere, among the fragments that split rules care about and the given names."""
    rng = random.Random(seed)
    pools = [
        characters(0x80),
        characters(0x3100),
        characters(0x20000),
        [" ", " ", "  ", "▁", "\n", "\r\n", "\t", "'s", "'T", "the", "123", *names],
    ]
    return "".join(rng.choice(rng.choice(pools)) for _ in range(count))


def assert_same(ids, expected):
    """Shows only the first difference: pytest would take minutes to compare two long lists."""
    differing = (i for i, (ours, theirs) in enumerate(zip(ids, expected, strict=False)) if ours != theirs)
    at = next(differing, min(len(ids), len(expected)))
    assert ids[at : at + 8] == expected[at : at + 8], (
        f"from item {at}: {ids[at : at + 8]}, not {expected[at : at + 8]}"
    )


class Vocabulary:
    """The tokenizer of a folder or a GGUF file."""

    def __init__(self, path):
        self.library = ctypes.CDLL(str(LIBRARY))
        self.library.lw_last_error.restype = c_char_p
        self.library.lw_tokenizer_is_end.restype = ctypes.c_bool
        self.handle = c_void_p()
        self.check(self.library.lw_tokenizer_load(byref(self.handle), os.fsencode(path)))
        weakref.finalize(self, self.library.lw_tokenizer_free, self.handle)
        self.size = self.library.lw_tokenizer_size(self.handle)
        self.bos = self.library.lw_tokenizer_bos(self.handle)

    def check(self, status):
        if status != 0:
            raise ValueError(self.library.lw_last_error().decode(errors="replace"))

    def ends(self):
        return [token for token in range(self.size) if self.library.lw_tokenizer_is_end(self.handle, token)]

    def encode_spans(self, spans):
        """Each text is written in pieces of random lengths, which cut through characters too."""
        ids, encoder = [], c_void_p()
        on_tokens = ON_TOKENS(lambda _, tokens, count: ids.extend(tokens[:count]) or 0)
        self.check(self.library.lw_encoder_create(byref(encoder), self.handle, on_tokens, None))
        for text, kind in spans:
            data, at = text.encode(), 0
            rng = random.Random(data)
            while at < len(data):
                piece = data[at : at + rng.randint(1, rng.choice([1, 3, 10, 200]))]
                self.check(self.library.lw_encoder_write(encoder, piece, c_size_t(len(piece)), kind))
                at += len(piece)
        self.check(self.library.lw_encoder_finish(encoder))
        self.library.lw_encoder_free(encoder)
        return ids

    def encode(self, text, kind=TEMPLATE):
        return self.encode_spans([(text, kind)])

    def decode(self, ids):
        """Fails unless each piece is valid UTF-8 by itself."""
        pieces, decoder, text, length = [], c_void_p(), c_void_p(), c_size_t()
        self.check(self.library.lw_decoder_create(byref(decoder), self.handle))
        for token in ids:
            self.check(self.library.lw_decoder_push(byref(text), byref(length), decoder, token))
            pieces.append(ctypes.string_at(text, length.value).decode())
        self.library.lw_decoder_free(decoder)
        return "".join(pieces)
