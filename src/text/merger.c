/* Byte-pair encoding of one piece: merge the pair of lowest rank, leftmost first, until none is left. A heap
 * of candidates over a linked list makes that n log n. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "text/stage.h"

enum {
    NONE = -1
};

typedef struct symbol {
    lw_token token; /* LW_NO_TOKEN once it is merged into the one before */
    int32_t previous;
    int32_t next;
} symbol;

typedef struct merger {
    lw_stage stage;
    const lw_vocabulary *vocabulary;
    lw_batch *batch;
    size_t used;
    size_t candidates;
    char text[LW_MAX_PIECE_BYTES];
    symbol symbols[LW_MAX_PIECE_BYTES];
    /* rank << 32 | position. It starts with one per pair, and each merge takes one out and adds two. */
    uint64_t heap[2 * LW_MAX_PIECE_BYTES];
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
    return token != LW_NO_TOKEN && !lw_vocabulary_is(self->vocabulary, token, LW_TOKEN_SPECIAL);
}

/* Offers the pair that starts at `position`, if there is one and it merges. */
static void propose(merger *self, int32_t position)
{
    if (position == NONE || self->symbols[position].next == NONE) {
        return;
    }
    const symbol *left = &self->symbols[position];
    const lw_merge *merge =
        lw_vocabulary_find_merge(self->vocabulary, left->token, self->symbols[left->next].token);
    if (merge && may_form(self, merge->result)) {
        uint64_t rank = (uint64_t)(merge - self->vocabulary->merges);
        heap_push(self, (rank << 32) | (uint32_t)position);
    }
}

static void apply(merger *self, uint64_t key)
{
    const lw_merge *merge = &self->vocabulary->merges[key >> 32];
    int32_t position = (int32_t)(key & UINT32_MAX);
    symbol *left = &self->symbols[position];
    if (left->token != merge->left || left->next == NONE || self->symbols[left->next].token != merge->right) {
        return; /* an earlier merge took one of the two */
    }
    symbol *right = &self->symbols[left->next];
    left->token = merge->result;
    left->next = right->next;
    right->token = LW_NO_TOKEN;
    if (left->next != NONE) {
        self->symbols[left->next].previous = position;
    }
    propose(self, left->previous);
    propose(self, position);
}

/* One symbol per byte, and returns their count. The neighbours of a dropped byte may merge. */
static int32_t link_bytes(merger *self, size_t length)
{
    const lw_vocabulary *vocabulary = self->vocabulary;
    int32_t count = 0;
    bool after_unknown = false;
    for (size_t i = 0; i < length; i++) {
        lw_token token = vocabulary->byte_tokens[(uint8_t)self->text[i]];
        bool unknown = token == LW_NO_TOKEN;
        if (unknown && !(after_unknown && vocabulary->fuse_unknown)) {
            token = vocabulary->unknown;
        }
        after_unknown = unknown;
        if (token != LW_NO_TOKEN) {
            self->symbols[count] = (symbol){token, count - 1, count + 1};
            count++;
        }
    }
    if (count > 0) {
        self->symbols[count - 1].next = NONE;
    }
    return count;
}

static lw_status merger_cut(lw_stage *stage)
{
    merger *self = (merger *)stage;
    size_t length = self->used;
    if (length == 0) {
        return LW_OK;
    }
    self->used = 0;
    if (self->vocabulary->ignore_merges) {
        lw_token whole = lw_vocabulary_find(self->vocabulary, self->text, length);
        if (may_form(self, whole)) {
            return lw_batch_push(self->batch, whole);
        }
    }
    int32_t count = link_bytes(self, length);
    for (int32_t position = 0; position < count; position++) {
        propose(self, position);
    }
    while (self->candidates > 0) {
        apply(self, heap_pop(self));
    }
    for (int32_t position = count > 0 ? 0 : NONE; position != NONE; position = self->symbols[position].next) {
        LW_TRY(lw_batch_push(self->batch, self->symbols[position].token));
    }
    return LW_OK;
}

static lw_status merger_write(lw_stage *stage, const char *text, size_t length, lw_span_kind kind)
{
    (void)kind;
    merger *self = (merger *)stage;
    while (length > 0) {
        if (self->used == LW_MAX_PIECE_BYTES) {
            LW_TRY(merger_cut(stage));
        }
        size_t taken = lw_min(length, LW_MAX_PIECE_BYTES - self->used);
        memcpy(self->text + self->used, text, taken);
        self->used += taken;
        text += taken;
        length -= taken;
    }
    return LW_OK;
}

static void merger_reset(lw_stage *stage)
{
    ((merger *)stage)->used = 0;
}

static void merger_destroy(lw_stage *stage)
{
    free(stage);
}

lw_status lw_merger_prepend(lw_stage **chain, const lw_vocabulary *vocabulary, lw_batch *batch)
{
    static const lw_stage_methods methods = {merger_write, merger_cut, merger_reset, merger_destroy};
    merger *self = lw_alloc(1, sizeof *self);
    if (!self) {
        return LW_ERROR_MEMORY;
    }
    self->stage = (lw_stage){&methods, *chain};
    self->vocabulary = vocabulary;
    self->batch = batch;
    *chain = &self->stage;
    return LW_OK;
}
