/* Finds added tokens in the text: the leftmost, and of those the longest. */
#include <string.h>

#include "base/error.h"
#include "base/utf8.h"
#include "tokenizer/stages/stage.h"
#include "tokenizer/stages/unicode.h"

enum {
    BUFFER_BYTES = 8 * LW_MAX_ADDED_BYTES,
    STRIP_BYTES = 256 /* the most white space that a token takes from its left, where it must be held back */
};

typedef struct matcher {
    lw_stage stage;
    const lw_vocabulary *vocabulary;
    const lw_added_list *list;
    lw_batch *batch;
    bool stripping; /* white space still belongs to the token before it */
    size_t used;
    char text[BUFFER_BYTES];
    uint8_t kinds[BUFFER_BYTES]; /* the lw_span_kind of each byte */
} matcher;

/* The first of the items from `low` to `high` whose byte at `depth` is at least `byte`. */
static size_t first_from(const lw_added *items, size_t low, size_t high, size_t depth, unsigned byte)
{
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((uint8_t)items[middle].text[depth] < byte) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Walks the sorted list as a trie. Returns false if more text could make a longer match. */
static bool longest_at(const lw_added **found, const matcher *self, size_t start)
{
    const lw_added *items = self->list->items;
    size_t low = 0;
    size_t high = self->list->count;
    bool trusted = true;
    for (size_t depth = 0; low < high; depth++) {
        if (start + depth == self->used) {
            return false;
        }
        unsigned byte = (uint8_t)self->text[start + depth];
        trusted = trusted && self->kinds[start + depth] == LW_SPAN_TEMPLATE;
        low = first_from(items, low, high, depth, byte);
        high = first_from(items, low, high, depth, byte + 1);
        for (; low < high && items[low].length == depth + 1; low++) {
            if (trusted || !lw_vocabulary_is(self->vocabulary, items[low].token, LW_TOKEN_MARKUP)) {
                *found = &items[low];
            }
        }
    }
    return true;
}

/* Hands text on in runs of one kind, which a second matcher still needs to know. */
static lw_status pass_on(const matcher *self, size_t from, size_t to)
{
    while (from < to) {
        size_t end = from + 1;
        while (end < to && self->kinds[end] == self->kinds[from]) {
            end++;
        }
        LW_TRY(
            lw_stage_write(self->stage.next, self->text + from, end - from, (lw_span_kind)self->kinds[from]));
        from = end;
    }
    return LW_OK;
}

/* Where the white space that ends at `at` starts, but not before `from`. */
static size_t strip_left(const matcher *self, size_t from, size_t at)
{
    size_t start = at;
    while (start > from) {
        size_t before = lw_utf8_fit(self->text, start, start - 1);
        if (at - before > STRIP_BYTES || !lw_unicode_is_space(lw_utf8_code(self->text + before))) {
            break;
        }
        start = before;
    }
    return start;
}

static lw_status scan(matcher *self, bool ended)
{
    size_t passed = 0;
    size_t at = 0;
    while (at < self->used) {
        const lw_added *found = NULL;
        if (self->list->starts[(uint8_t)self->text[at]] && !longest_at(&found, self, at) && !ended) {
            break;
        }
        if (found) {
            LW_TRY(pass_on(self, passed, found->strips_left ? strip_left(self, passed, at) : at));
            LW_TRY(lw_stage_cut(self->stage.next, LW_CUT_TOKEN));
            LW_TRY(lw_batch_push(self->batch, found->token));
            at += found->length;
            passed = at;
            self->stripping = found->strips_right;
            continue;
        }
        self->stripping = self->stripping && lw_unicode_is_space(lw_utf8_code(self->text + at));
        at += lw_utf8_length(self->text[at]);
        passed = self->stripping ? at : passed;
    }
    if (self->list->strips_left && !ended) {
        at = strip_left(self, passed, at);
    }
    LW_TRY(pass_on(self, passed, at));
    self->used -= at;
    memmove(self->text, self->text + at, self->used);
    memmove(self->kinds, self->kinds + at, self->used);
    return LW_OK;
}

static lw_status matcher_write(lw_stage *stage, const char *text, size_t length, lw_span_kind kind)
{
    matcher *self = (matcher *)stage;
    while (length > 0) {
        size_t taken = lw_utf8_fit(text, length, BUFFER_BYTES - self->used);
        memcpy(self->text + self->used, text, taken);
        memset(self->kinds + self->used, (int)kind, taken);
        self->used += taken;
        text += taken;
        length -= taken;
        LW_TRY(scan(self, false));
    }
    return LW_OK;
}

static void matcher_reset(lw_stage *stage)
{
    matcher *self = (matcher *)stage;
    self->used = 0;
    self->stripping = false;
}

static lw_status matcher_cut(lw_stage *stage, lw_cut cut)
{
    LW_TRY(scan((matcher *)stage, true));
    matcher_reset(stage);
    return lw_stage_cut(stage->next, cut);
}

lw_status lw_matcher_prepend(lw_stage **chain, const lw_vocabulary *vocabulary, size_t pass, lw_batch *batch)
{
    static const lw_stage_methods methods = {matcher_write, matcher_cut, matcher_reset, NULL};
    if (vocabulary->added[pass].count == 0) {
        return LW_OK;
    }
    matcher *self = lw_stage_prepend(chain, &methods, sizeof *self);
    if (!self) {
        return LW_ERROR_MEMORY;
    }
    self->vocabulary = vocabulary;
    self->list = &vocabulary->added[pass];
    self->batch = batch;
    return LW_OK;
}
