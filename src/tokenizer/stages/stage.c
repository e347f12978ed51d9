#include "tokenizer/stages/stage.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"

void *lw_stage_prepend(lw_stage **chain, const lw_stage_methods *methods, size_t bytes)
{
    lw_stage *stage = lw_alloc(1, bytes);
    if (stage) {
        *stage = (lw_stage){methods, *chain};
        *chain = stage;
    }
    return stage;
}

void lw_stages_free(lw_stage *chain)
{
    while (chain) {
        lw_stage *stage = chain;
        chain = stage->next;
        if (stage->methods->release) {
            stage->methods->release(stage);
        }
        free(stage);
    }
}

/* A last stage that keeps what it is given. */
typedef struct keeper {
    lw_stage stage;
    char *room;
    size_t used;
} keeper;

lw_status lw_normalizer_prepend(lw_stage **chain, const lw_normalizer *normalizer)
{
    LW_TRY(lw_spacer_prepend(chain, normalizer->spacing));
    return normalizer->nfc ? lw_nfc_prepend(chain) : LW_OK;
}

static lw_status keeper_write(lw_stage *stage, const char *text, size_t length, lw_span_kind kind)
{
    (void)kind;
    keeper *self = (keeper *)stage;
    if (length > LW_MAX_ADDED_BYTES - self->used) {
        return LW_FAIL(LW_ERROR_FORMAT, "an added token is longer than %d bytes once it is normalised",
                       LW_MAX_ADDED_BYTES);
    }
    memcpy(self->room + self->used, text, length);
    self->used += length;
    return LW_OK;
}

static lw_status keeper_cut(lw_stage *stage, lw_cut cut)
{
    (void)stage;
    (void)cut;
    return LW_OK;
}

static lw_status run(lw_stage **chain, lw_string text, const lw_normalizer *normalizer)
{
    LW_TRY(lw_normalizer_prepend(chain, normalizer));
    LW_TRY(lw_stage_write(*chain, text.text, text.length, LW_SPAN_TEXT));
    return lw_stage_cut(*chain, LW_CUT_PIECE);
}

lw_status lw_normalize(lw_string *text, char room[LW_MAX_ADDED_BYTES], const lw_normalizer *normalizer)
{
    static const lw_stage_methods methods = {keeper_write, keeper_cut, NULL, NULL};
    lw_stage *chain = NULL;
    keeper *result = lw_stage_prepend(&chain, &methods, sizeof *result);
    if (!result) {
        return LW_ERROR_MEMORY;
    }
    result->room = room;
    lw_status status = run(&chain, *text, normalizer);
    *text = (lw_string){room, result->used};
    lw_stages_free(chain);
    return status;
}
