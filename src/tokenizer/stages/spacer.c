/* SentencePiece's view of a text: the space mark for each space, and a dummy one before the first word. */
#include <string.h>

#include "base/error.h"
#include "tokenizer/stages/stage.h"

typedef enum text_place {
    AT_START,
    AFTER_TOKEN,
    INSIDE
} text_place;

typedef struct spacer {
    lw_stage stage;
    lw_spacing spacing;
    text_place place;
} spacer;

static bool needs_dummy(const spacer *self, const char *text, size_t length)
{
    lw_dummy rule = self->place == AT_START ? self->spacing.at_start : self->spacing.after_token;
    bool space = text[0] == ' ' || lw_starts_with_space_mark(text, length);
    return self->place != INSIDE && (rule & (space ? LW_DUMMY_BEFORE_SPACE : LW_DUMMY_BEFORE_WORD)) != 0;
}

static lw_status spacer_write(lw_stage *stage, const char *text, size_t length, lw_span_kind kind)
{
    spacer *self = (spacer *)stage;
    if (needs_dummy(self, text, length)) {
        LW_TRY(lw_stage_write(stage->next, LW_SPACE_MARK, LW_SPACE_MARK_BYTES, kind));
    }
    self->place = INSIDE;
    const char *end = text + length;
    for (const char *space = NULL; (space = memchr(text, ' ', (size_t)(end - text))); text = space + 1) {
        LW_TRY(lw_stage_write(stage->next, text, (size_t)(space - text), kind));
        LW_TRY(lw_stage_write(stage->next, LW_SPACE_MARK, LW_SPACE_MARK_BYTES, kind));
    }
    return lw_stage_write(stage->next, text, (size_t)(end - text), kind);
}

static lw_status spacer_cut(lw_stage *stage, lw_cut cut)
{
    spacer *self = (spacer *)stage;
    if (cut == LW_CUT_TOKEN) {
        self->place = AFTER_TOKEN;
    } else if (self->place == AT_START) {
        self->place = INSIDE;
    }
    return lw_stage_cut(stage->next, cut);
}

static void spacer_reset(lw_stage *stage)
{
    ((spacer *)stage)->place = AT_START;
}

lw_status lw_spacer_prepend(lw_stage **chain, lw_spacing spacing)
{
    static const lw_stage_methods methods = {spacer_write, spacer_cut, spacer_reset, NULL};
    if (!spacing.on) {
        return LW_OK;
    }
    spacer *self = lw_stage_prepend(chain, &methods, sizeof *self);
    if (!self) {
        return LW_ERROR_MEMORY;
    }
    self->spacing = spacing;
    return LW_OK;
}
