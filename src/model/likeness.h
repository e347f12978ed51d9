/* How alike tokens are, by their rows of the output head. */
#ifndef LW_MODEL_LIKENESS_H
#define LW_MODEL_LIKENESS_H

#include "model/model.h"

/* `scores` has one for each of the model's candidates, greater for those that are more like tokens[index]. */
typedef void (*lw_likeness_fn)(void *user, size_t index, const float *scores);

/* For at most LW_LOGIT_ROWS tokens, in one pass over the head. It takes the lock, and holds it in the
 * callback. A model that is only described, or a shard without the head, gives no scores. */
lw_status lw_model_compare_tokens(const lw_model *model, const lw_token *tokens, size_t count,
                                  lw_likeness_fn on_scores, void *user);

#endif
