/* How vocabulary files write the bytes of a token. */
#ifndef LW_TOKENIZER_SPELLING_H
#define LW_TOKENIZER_SPELLING_H

#include <longwave/common.h>

/* U+2581, which SentencePiece writes for a space. */
#define LW_SPACE_MARK "\xE2\x96\x81"

enum {
    LW_SPACE_MARK_BYTES = 3
};

typedef struct lw_string {
    const char *text;
    size_t length;
} lw_string;

typedef enum lw_alphabet {
    LW_ALPHABET_BYTE_LEVEL,    /* one printable character for each byte: a space is U+0120 */
    LW_ALPHABET_SENTENCEPIECE, /* text, with the space mark; merging starts from characters, not bytes */
    LW_ALPHABET_RAW            /* the bytes themselves */
} lw_alphabet;

/* Appends the bytes that a spelling stands for, which are no more than its own. Returns false if it strays
 * from the alphabet. */
bool lw_unspell(char *out, size_t *used, lw_alphabet alphabet, lw_string spelling);

/* The byte that a SentencePiece name such as <0x0A> stands for, or -1. */
int lw_named_byte(lw_string name);

static inline bool lw_starts_with_space_mark(const char *text, size_t length)
{
    return length >= LW_SPACE_MARK_BYTES && text[0] == LW_SPACE_MARK[0] && text[1] == LW_SPACE_MARK[1] &&
           text[2] == LW_SPACE_MARK[2];
}

#endif
