/* What a question is about, as the model judges it. */
#ifndef LW_STREAM_RECALL_INTENT_H
#define LW_STREAM_RECALL_INTENT_H

#include <longwave/model.h>

#include "tokenizer/spelling.h"

typedef enum lw_intent {
    LW_INTENT_DETAIL,
    LW_INTENT_START, /* the title, the author, the opening */
    LW_INTENT_END,
    LW_INTENT_SUMMARY,
    LW_INTENT_EVERY, /* a list or a count of all cases */
    LW_INTENT_TALK,  /* nothing in the text */
    LW_INTENTS
} lw_intent;

/* For each intent, the logarithm of how likely the model is to go on with the question, in a list of such
 * questions. Even a small model can tell that, though it cannot name the intent when it is asked to.
 *
 * It reads some 400 tokens in a small stream of its own. `on_progress` may be NULL, and can only cancel. */
lw_status lw_weigh_intents(double out[LW_INTENTS], const lw_model *model, lw_string question,
                           lw_progress_fn on_progress, void *user);

#endif
