/* A BPE vocabulary, whichever file it came from.
 *
 * The file's spelling is undone while loading, so a token's bytes are the text that it stands for. To build
 * one: init, set every token, index, then add the added tokens and the merges or ranks, and seal. Messages
 * name no file: the loader puts its own in front. */
#ifndef LW_TOKENIZER_VOCABULARY_H
#define LW_TOKENIZER_VOCABULARY_H

#include "tokenizer/spelling.h"

enum {
    LW_NO_TOKEN = -1,
    LW_MAX_TOKENS = 1 << 22,
    LW_MAX_MERGES = 1 << 23,
    LW_MAX_TOKEN_BYTES = 1 << 14,
    LW_MAX_ADDED_BYTES = 1024,
    LW_NEIGHBOUR_HASH_BITS = 22
};

/* The tokens that a file marks `normalized` are sought second, in what the others leave. */
enum {
    LW_ADDED_RAW,
    LW_ADDED_NORMALIZED,
    LW_ADDED_PASSES
};

#define LW_NO_RANK UINT32_MAX

typedef enum lw_token_flag {
    LW_TOKEN_PRESENT = 1 << 0, /* ids may have holes */
    LW_TOKEN_SPELLED = 1 << 1, /* written in the alphabet, so that merges can reach it */
    LW_TOKEN_SPECIAL = 1 << 2, /* it has no text, and is markup */
    LW_TOKEN_END = 1 << 3,
    LW_TOKEN_FALLBACK = 1 << 4, /* one byte of a character that has no token */
    LW_TOKEN_ADDED = 1 << 5,
    LW_TOKEN_PROTECTED = 1 << 6,                            /* it has text, but is markup too */
    LW_TOKEN_MARKUP = LW_TOKEN_SPECIAL | LW_TOKEN_PROTECTED /* nobody's words can become it */
} lw_token_flag;

typedef struct lw_entry {
    uint32_t offset; /* in `texts` */
    uint16_t length;
    uint16_t flags;
} lw_entry;

/* Its place in the list of merges is its rank. */
typedef struct lw_merge {
    lw_token left;
    lw_token right;
    lw_token result;
} lw_merge;

/* A token that is matched in the text before that is split. */
typedef struct lw_added {
    const char *text;
    size_t length;
    lw_token token;
    bool strips_left; /* it takes the white space on that side with it */
    bool strips_right;
} lw_added;

typedef struct lw_added_list {
    lw_added *items; /* sorted by text, once sealed */
    size_t count;
    size_t capacity;
    bool starts[256]; /* whether any item begins with this byte */
    bool strips_left; /* whether any item does */
} lw_added_list;

/* Open addressing. A slot holds an index plus one, or 0 if it is empty. */
typedef struct lw_slots {
    uint32_t *slots;
    size_t mask;
    uint64_t seed; /* random, or a file could put all its items in one run of slots */
} lw_slots;

typedef struct lw_vocabulary {
    lw_alphabet alphabet;
    lw_entry *entries;
    size_t size;
    char *texts;
    size_t texts_used;
    size_t texts_capacity;
    lw_slots by_bytes;

    lw_merge *merges;
    size_t merge_count;
    lw_slots by_pair;
    /* Or, with no list of merges, a rank for each token: any two neighbours that make it up may merge. */
    uint32_t *ranks;
    /* For SentencePiece: a bit for the hash of each two characters that are neighbours in some token. */
    uint8_t *neighbours;

    lw_added_list added[LW_ADDED_PASSES];

    lw_token byte_tokens[256]; /* the token for a byte by itself: an ordinary one, or else a fallback */
    lw_token unknown;          /* stands for what has no token; without it, that is dropped */
    bool fuse_unknown;
    bool ignore_merges; /* a piece that is itself a token is taken whole */
} lw_vocabulary;

/* Makes room for ids below `size`, and for `merges` merges. */
lw_status lw_vocabulary_init(lw_vocabulary *vocabulary, lw_alphabet alphabet, size_t size, size_t merges);
void lw_vocabulary_free(lw_vocabulary *vocabulary);

/* `literal` says that the text is what the token stands for, as with added tokens, and not its spelling. */
lw_status lw_vocabulary_set(lw_vocabulary *vocabulary, lw_token token, lw_string text, bool literal);
void lw_vocabulary_index(lw_vocabulary *vocabulary, bool byte_fallback);

/* Fails unless the text is fit to be an added token. */
lw_status lw_added_check(lw_token token, lw_string text);

/* Copies the text. */
lw_status lw_vocabulary_add(lw_vocabulary *vocabulary, lw_added added, size_t pass);

/* In order of rank: two spellings, apart or joined by a space. */
lw_status lw_vocabulary_merge(lw_vocabulary *vocabulary, lw_string left, lw_string right);
lw_status lw_vocabulary_merge_line(lw_vocabulary *vocabulary, lw_string line);

/* After the last. Fails if there were none, though some token can be made in no other way. */
lw_status lw_vocabulary_check_merges(const lw_vocabulary *vocabulary);

void lw_vocabulary_seal(lw_vocabulary *vocabulary);

/* The token for these plain bytes, or LW_NO_TOKEN. */
lw_token lw_vocabulary_find(const lw_vocabulary *vocabulary, const char *bytes, size_t length);

/* The added token with this text, else as lw_vocabulary_find(). */
lw_token lw_vocabulary_find_name(const lw_vocabulary *vocabulary, lw_string name);

/* NULL if the pair does not merge. */
const lw_merge *lw_vocabulary_find_merge(const lw_vocabulary *vocabulary, lw_token left, lw_token right);

static inline size_t lw_neighbour_hash(uint32_t left, uint32_t right)
{
    return (size_t)((((uint64_t)left << 21 | right) * 0x9E3779B97F4A7C15U) >> (64 - LW_NEIGHBOUR_HASH_BITS));
}

/* False only if no token has these two characters side by side. */
static inline bool lw_vocabulary_may_join(const lw_vocabulary *vocabulary, uint32_t left, uint32_t right)
{
    size_t bit = lw_neighbour_hash(left, right);
    return (vocabulary->neighbours[bit / 8] >> (bit % 8) & 1) != 0;
}

static inline bool lw_vocabulary_holds(const lw_vocabulary *vocabulary, int64_t token)
{
    return token >= 0 && (uint64_t)token < vocabulary->size;
}

static inline bool lw_vocabulary_is(const lw_vocabulary *vocabulary, lw_token token, lw_token_flag flag)
{
    return (vocabulary->entries[token].flags & flag) != 0;
}

static inline void lw_vocabulary_mark(lw_vocabulary *vocabulary, lw_token token, lw_token_flag flag)
{
    vocabulary->entries[token].flags |= (uint16_t)flag;
}

static inline lw_string lw_vocabulary_bytes(const lw_vocabulary *vocabulary, lw_token token)
{
    const lw_entry *entry = &vocabulary->entries[token];
    return (lw_string){vocabulary->texts + entry->offset, entry->length};
}

/* Whether a token of this name is special, whatever its file says. */
bool lw_is_marker(lw_string name);

/* Whether an added token of this name marks calls, results or reasoning. */
bool lw_is_control_name(lw_string name);

/* Lets the special tokens that are known to end a turn end a reply. */
void lw_mark_known_ends(lw_vocabulary *vocabulary);

#endif
