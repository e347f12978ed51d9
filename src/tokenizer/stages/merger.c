/* Byte-pair encoding of one piece: merge the pair of lowest rank, leftmost first, until none is left. A heap
 * of candidates over a linked list makes that n log n. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "tokenizer/stages/stage.h"

enum {
    NONE = -1,
    /* Of a piece that overflows, this much is merged again with what follows, which could change it. */
    OVERLAP_BYTES = 2048
};

/* Symbols are indexed by where their text starts. */
typedef struct symbol {
    lw_token token; /* LW_NO_TOKEN for a character that has none */
    int32_t previous;
    int32_t next;    /* for the last one, the length of the text */
    lw_token merged; /* what this and the next would become */
    uint32_t rank;   /* of that merge, or LW_NO_RANK */
} symbol;

typedef struct merger {
    lw_stage stage;
    const lw_vocabulary *vocabulary;
    lw_batch *batch;
    bool partial;       /* some of this piece has gone already */
    bool after_unknown; /* that ended with the unknown token */
    int32_t used;
    size_t candidates;
    char text[LW_MAX_PIECE_BYTES];

    /* These are not zeroed, so only what long pieces have needed is resident. */
    symbol *symbols;
    uint64_t *heap; /* rank << 32 | position. It starts with one per pair, and each merge takes one out and
                       adds two. */
} merger;

static void heap_push(merger *self, uint64_t key)
{
    size_t at = self->candidates++;
    while (at > 0 && self->heap[(at - 1) / 2] > key) {
        self->heap[at] = self->heap[(at - 1) / 2];
        at = (at - 1) / 2;
    }
    self->heap[at] = key;
}

static uint64_t heap_pop(merger *self)
{
    uint64_t least = self->heap[0];
    uint64_t key = self->heap[--self->candidates];
    size_t at = 0;
    for (size_t child = 1; child < self->candidates; child = 2 * at + 1) {
        if (child + 1 < self->candidates && self->heap[child + 1] < self->heap[child]) {
            child++;
        }
        if (self->heap[child] >= key) {
            break;
        }
        self->heap[at] = self->heap[child];
        at = child;
    }
    self->heap[at] = key;
    return least;
}

/* Special tokens come from the matcher alone, so that no user's text can be merged into one. */
static bool may_form(const merger *self, lw_token token)
{
    return token != LW_NO_TOKEN && !lw_vocabulary_is(self->vocabulary, token, LW_TOKEN_MARKUP);
}

static lw_token find(const merger *self, int32_t from, int32_t to)
{
    lw_token token = lw_vocabulary_find(self->vocabulary, self->text + from, (size_t)(to - from));
    return may_form(self, token) ? token : LW_NO_TOKEN;
}

/* Offers the pair that starts at `position`, if there is one and it merges. */
static void propose(merger *self, int32_t position)
{
    const lw_vocabulary *vocabulary = self->vocabulary;
    symbol *left = &self->symbols[position];
    left->rank = LW_NO_RANK;
    if (left->next == self->used) {
        return;
    }
    const symbol *right = &self->symbols[left->next];
    if (vocabulary->ranks) {
        left->merged = find(self, position, right->next);
        left->rank = left->merged != LW_NO_TOKEN ? vocabulary->ranks[left->merged] : LW_NO_RANK;
    } else {
        const lw_merge *merge = lw_vocabulary_find_merge(vocabulary, left->token, right->token);
        if (merge && may_form(self, merge->result)) {
            left->merged = merge->result;
            left->rank = (uint32_t)(merge - vocabulary->merges);
        }
    }
    if (left->rank != LW_NO_RANK) {
        heap_push(self, ((uint64_t)left->rank << 32) | (uint32_t)position);
    }
}

static void apply(merger *self, uint64_t key)
{
    int32_t position = (int32_t)(key & UINT32_MAX);
    symbol *left = &self->symbols[position];
    if (left->rank != key >> 32) {
        return; /* an earlier merge took one of the two */
    }
    symbol *right = &self->symbols[left->next];
    left->token = left->merged;
    left->next = right->next;
    right->rank = LW_NO_RANK;
    if (left->next != self->used) {
        self->symbols[left->next].previous = position;
    }
    if (left->previous != NONE) {
        propose(self, left->previous);
    }
    propose(self, position);
}

/* One symbol per character. Returns the first one's position. */
static int32_t link_characters(merger *self)
{
    int32_t previous = NONE;
    for (int32_t at = 0; at < self->used;) {
        int32_t next = at + (int32_t)lw_utf8_length(self->text[at]);
        self->symbols[at] = (symbol){.token = find(self, at, next), .previous = previous, .next = next};
        previous = at;
        at = next;
    }
    return 0;
}

/* The same for bytes. The neighbours of a dropped byte may merge. */
static int32_t link_bytes(merger *self)
{
    const lw_vocabulary *vocabulary = self->vocabulary;
    int32_t first = self->used;
    int32_t *link = &first;
    int32_t previous = NONE;
    bool after_unknown = false;
    for (int32_t at = 0; at < self->used; at++) {
        lw_token token = vocabulary->byte_tokens[(uint8_t)self->text[at]];
        bool unknown = token == LW_NO_TOKEN;
        if (unknown && !(after_unknown && vocabulary->fuse_unknown)) {
            token = vocabulary->unknown;
        }
        after_unknown = unknown;
        if (token != LW_NO_TOKEN) {
            self->symbols[at] = (symbol){.token = token, .previous = previous, .next = self->used};
            *link = at;
            link = &self->symbols[at].next;
            previous = at;
        }
    }
    return first;
}

/* A character with no token becomes a token for each byte or, failing that, the unknown token. */
static lw_status fall_back(merger *self, int32_t from, int32_t to)
{
    const lw_vocabulary *vocabulary = self->vocabulary;
    bool known = true;
    for (int32_t at = from; at < to; at++) {
        known = known && may_form(self, vocabulary->byte_tokens[(uint8_t)self->text[at]]);
    }
    bool fused = self->after_unknown && vocabulary->fuse_unknown;
    self->after_unknown = !known;
    if (!known) {
        return fused || vocabulary->unknown == LW_NO_TOKEN ? LW_OK
                                                           : lw_batch_push(self->batch, vocabulary->unknown);
    }
    for (int32_t at = from; at < to; at++) {
        LW_TRY(lw_batch_push(self->batch, vocabulary->byte_tokens[(uint8_t)self->text[at]]));
    }
    return LW_OK;
}

/* Merges all that is held, passes on the tokens that start before `limit`, and keeps the text of the rest. */
static lw_status merge(merger *self, int32_t limit)
{
    bool by_characters = self->vocabulary->alphabet == LW_ALPHABET_SENTENCEPIECE;
    int32_t at = by_characters ? link_characters(self) : link_bytes(self);
    for (int32_t position = at; position < self->used; position = self->symbols[position].next) {
        propose(self, position);
    }
    while (self->candidates > 0) {
        apply(self, heap_pop(self));
    }
    for (; at < limit; at = self->symbols[at].next) {
        if (self->symbols[at].token == LW_NO_TOKEN) {
            LW_TRY(fall_back(self, at, self->symbols[at].next));
        } else {
            self->after_unknown = false;
            LW_TRY(lw_batch_push(self->batch, self->symbols[at].token));
        }
    }
    self->used -= at;
    memmove(self->text, self->text + at, (size_t)self->used);
    self->partial = true;
    return LW_OK;
}

static void merger_reset(lw_stage *stage)
{
    merger *self = (merger *)stage;
    self->used = 0;
    self->partial = false;
    self->after_unknown = false;
}

static lw_status merger_cut(lw_stage *stage, lw_cut cut)
{
    merger *self = (merger *)stage;
    if (cut == LW_CUT_BOUNDARY) {
        return merge(self, self->used);
    }
    if (self->used > 0) {
        bool may_be_whole = self->vocabulary->ignore_merges && !self->partial;
        lw_token whole = may_be_whole ? find(self, 0, self->used) : LW_NO_TOKEN;
        LW_TRY(whole != LW_NO_TOKEN ? lw_batch_push(self->batch, whole) : merge(self, self->used));
    }
    merger_reset(stage);
    return LW_OK;
}

static lw_status merger_write(lw_stage *stage, const char *text, size_t length, lw_span_kind kind)
{
    (void)kind;
    merger *self = (merger *)stage;
    while (length > 0) {
        size_t taken = lw_utf8_fit(text, length, (size_t)(LW_MAX_PIECE_BYTES - self->used));
        memcpy(self->text + self->used, text, taken);
        self->used += (int32_t)taken;
        text += taken;
        length -= taken;
        if (length > 0) {
            LW_TRY(merge(self, self->used - OVERLAP_BYTES));
        }
    }
    return LW_OK;
}

static void merger_release(lw_stage *stage)
{
    merger *self = (merger *)stage;
    free(self->symbols);
    free(self->heap);
}

lw_status lw_merger_prepend(lw_stage **chain, const lw_vocabulary *vocabulary, lw_batch *batch)
{
    static const lw_stage_methods methods = {merger_write, merger_cut, merger_reset, merger_release};
    merger *self = lw_stage_prepend(chain, &methods, sizeof *self);
    if (!self) {
        return LW_ERROR_MEMORY;
    }
    self->vocabulary = vocabulary;
    self->batch = batch;
    self->symbols = lw_resize(NULL, LW_MAX_PIECE_BYTES, sizeof *self->symbols);
    self->heap = lw_resize(NULL, 2 * (size_t)LW_MAX_PIECE_BYTES, sizeof *self->heap);
    return self->symbols && self->heap ? LW_OK : LW_ERROR_MEMORY;
}
