/* From a caller's options to the size of a stream's state. */
#ifndef LW_STREAM_BUDGET_H
#define LW_STREAM_BUDGET_H

#include <longwave/stream.h>

#include "model/model.h"

typedef struct lw_budget {
    lw_attention attention;
    lw_wave_shape shape; /* the leading one; for exact attention, the window is the present capacity */
    bool guided;
    size_t recall_slots; /* 0 without recall */
} lw_budget;

/* The options, and those for recall, have all their fields. */
lw_status lw_budget_resolve(lw_budget *out, const lw_model *model, const lw_stream_options *options);

/* Whether two of one model are the same, but for exact attention's capacity and the number of slots. */
bool lw_budget_equal(const lw_budget *one, const lw_budget *other);

/* Of a stream's logits, its history and its residual. */
size_t lw_budget_logit_bytes(const lw_model *model);

/* What lw_stream_allocate() takes. */
uint64_t lw_budget_copy_bytes(const lw_model *model, const lw_budget *budget);

/* For a stream that has recall. 0 is the default. */
lw_status lw_budget_choose_slots(lw_budget *budget, const lw_model *model, size_t slots);

/* How far back the state can tell on what the model says, in tokens. A longer text is skimmed. */
size_t lw_budget_reach(const lw_budget *budget);

/* The window with which a stream holds this many tokens. Only exact attention's ever changes. */
size_t lw_budget_window_for(const lw_budget *budget, uint64_t tokens);

lw_status lw_budget_report(lw_stream_info *out, const lw_model *model, const lw_budget *budget,
                           uint64_t tokens, uint64_t skimmed);

#endif
