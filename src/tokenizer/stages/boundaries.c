/* Lets SentencePiece stream. It has no split rule, so a whole book is one piece. But no merge can cross a
 * boundary, a place between two characters that stand side by side in no token, so each side can be merged by
 * itself. Nearly every word ends at one.
 *
 * Space marks turn back into spaces here, which is how the vocabulary has them. */
#include "base/error.h"
#include "base/utf8.h"
#include "tokenizer/stages/stage.h"

typedef struct boundaries {
    lw_stage stage;
    const lw_vocabulary *vocabulary;
    bool has_last;
    uint32_t last; /* the character before */
} boundaries;

static lw_status boundaries_write(lw_stage *stage, const char *text, size_t length, lw_span_kind kind)
{
    boundaries *self = (boundaries *)stage;
    size_t passed = 0;
    for (size_t at = 0; at < length;) {
        size_t bytes = lw_utf8_length(text[at]);
        bool space = lw_starts_with_space_mark(text + at, bytes);
        uint32_t character = space ? ' ' : lw_utf8_code(text + at);
        bool boundary = self->has_last && !lw_vocabulary_may_join(self->vocabulary, self->last, character);
        if (boundary || space) {
            LW_TRY(lw_stage_write(stage->next, text + passed, at - passed, kind));
            passed = at;
        }
        if (boundary) {
            LW_TRY(lw_stage_cut(stage->next, LW_CUT_BOUNDARY));
        }
        if (space) {
            LW_TRY(lw_stage_write(stage->next, " ", 1, kind));
            passed += bytes;
        }
        self->has_last = true;
        self->last = character;
        at += bytes;
    }
    return lw_stage_write(stage->next, text + passed, length - passed, kind);
}

static void boundaries_reset(lw_stage *stage)
{
    ((boundaries *)stage)->has_last = false;
}

static lw_status boundaries_cut(lw_stage *stage, lw_cut cut)
{
    boundaries_reset(stage);
    return lw_stage_cut(stage->next, cut);
}

lw_status lw_boundaries_prepend(lw_stage **chain, const lw_vocabulary *vocabulary)
{
    static const lw_stage_methods methods = {boundaries_write, boundaries_cut, boundaries_reset, NULL};
    boundaries *self = lw_stage_prepend(chain, &methods, sizeof *self);
    if (!self) {
        return LW_ERROR_MEMORY;
    }
    self->vocabulary = vocabulary;
    return LW_OK;
}
