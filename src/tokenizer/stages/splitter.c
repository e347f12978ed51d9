/* Applies one split rule: each match is a piece, and so is each stretch between two matches.
 *
 * PCRE2's hard partial matching reports when a search has touched the end of what it was given. A match that
 * has not is final, whatever follows. That is why the pieces do not depend on how the text arrives. */
#include <string.h>

#include "base/error.h"
#include "base/utf8.h"
#include "tokenizer/stages/stage.h"

enum {
    BUFFER_BYTES = 2 * LW_MAX_PIECE_BYTES,
    /* Held text longer than this is searched again only once it has doubled, or small writes would take
     * quadratic time. */
    EAGER_BYTES = 64
};

typedef struct splitter {
    lw_stage stage;
    const pcre2_code *pattern;
    pcre2_match_data *match;
    size_t used;
    size_t search_at; /* how much text to gather before the next search */
    bool resumes;     /* the next match is the rest of a piece that overflowed */
    char text[BUFFER_BYTES];
} splitter;

static lw_status pass_on(const splitter *self, size_t from, size_t to)
{
    return lw_stage_write(self->stage.next, self->text + from, to - from, LW_SPAN_TEXT);
}

/* Without its JIT, PCRE2 allocates as it searches. */
static lw_status check_memory(int result)
{
    return result == PCRE2_ERROR_NOMEMORY ? LW_FAIL(LW_ERROR_MEMORY, "not enough memory to split the text")
                                          : LW_OK;
}

/* Moves `*at` past the next match, or else past all that cannot be part of one. */
static lw_status advance(splitter *self, size_t *at, size_t end, bool ended)
{
    uint32_t options = PCRE2_NO_UTF_CHECK | (ended ? 0 : PCRE2_PARTIAL_HARD);
    size_t from = *at;
    int result = pcre2_match(self->pattern, (PCRE2_SPTR)self->text, end, from, options, self->match, NULL);
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(self->match);
    if (result == PCRE2_ERROR_NOMATCH || result == PCRE2_ERROR_PARTIAL) {
        *at = result == PCRE2_ERROR_PARTIAL ? bounds[0] : end;
        return pass_on(self, from, *at);
    }
    LW_TRY(check_memory(result));
    if (result < 0) {
        PCRE2_UCHAR message[128];
        pcre2_get_error_message(result, message, sizeof message);
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "the tokenizer's split pattern failed on this text: %s",
                       (const char *)message);
    }
    *at = bounds[1];
    LW_TRY(pass_on(self, from, bounds[0]));
    if (!self->resumes) {
        LW_TRY(lw_stage_cut(self->stage.next, LW_CUT_PIECE));
    }
    self->resumes = false;
    LW_TRY(pass_on(self, bounds[0], bounds[1]));
    return lw_stage_cut(self->stage.next, LW_CUT_PIECE);
}

/* The longest piece allowed, up to `end`, was not enough to settle the match that starts at `*at`. */
static lw_status overflow(splitter *self, size_t *at, size_t end)
{
    size_t from = *at;
    int result =
        pcre2_match(self->pattern, (PCRE2_SPTR)self->text, end, from, PCRE2_NO_UTF_CHECK, self->match, NULL);
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(self->match);
    LW_TRY(check_memory(result));
    if (result >= 0 && bounds[0] == from && bounds[1] == end) {
        /* One long run. Its second half will match as a run too, so the piece goes on from there, uncut. */
        *at += lw_utf8_fit(self->text + from, end - from, LW_MAX_PIECE_BYTES / 2);
        self->resumes = true;
        return pass_on(self, from, *at);
    }
    while (*at < end) {
        LW_TRY(advance(self, at, end, true));
    }
    return LW_OK;
}

static lw_status split(splitter *self, bool ended)
{
    size_t at = 0;
    while (at < self->used) {
        size_t from = at;
        size_t end = at + lw_utf8_fit(self->text + at, self->used - at, LW_MAX_PIECE_BYTES);
        bool last = end == self->used;
        LW_TRY(advance(self, &at, end, ended && last));
        if (at == from && last) {
            break;
        }
        if (at == from) {
            LW_TRY(overflow(self, &at, end));
        }
    }
    self->used -= at;
    if (at > 0) {
        memmove(self->text, self->text + at, self->used);
    }
    self->search_at = self->used > EAGER_BYTES ? 2 * self->used : 0;
    return LW_OK;
}

static lw_status splitter_write(lw_stage *stage, const char *text, size_t length, lw_span_kind kind)
{
    (void)kind;
    splitter *self = (splitter *)stage;
    while (length > 0) {
        size_t taken = lw_utf8_fit(text, length, BUFFER_BYTES - self->used);
        memcpy(self->text + self->used, text, taken);
        self->used += taken;
        text += taken;
        length -= taken;
        if (length > 0 || self->used >= self->search_at) {
            LW_TRY(split(self, false));
        }
    }
    return LW_OK;
}

static void splitter_reset(lw_stage *stage)
{
    splitter *self = (splitter *)stage;
    self->used = 0;
    self->search_at = 0;
    self->resumes = false;
}

static lw_status splitter_cut(lw_stage *stage, lw_cut cut)
{
    LW_TRY(split((splitter *)stage, true));
    splitter_reset(stage);
    return lw_stage_cut(stage->next, cut);
}

static void splitter_release(lw_stage *stage)
{
    pcre2_match_data_free(((splitter *)stage)->match);
}

lw_status lw_splitter_prepend(lw_stage **chain, const pcre2_code *pattern)
{
    static const lw_stage_methods methods = {splitter_write, splitter_cut, splitter_reset, splitter_release};
    splitter *self = lw_stage_prepend(chain, &methods, sizeof *self);
    if (!self) {
        return LW_ERROR_MEMORY;
    }
    self->pattern = pattern;
    self->match = pcre2_match_data_create(1, NULL);
    return self->match ? LW_OK : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for an encoder");
}
