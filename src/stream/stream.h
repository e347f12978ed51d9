#ifndef LW_STREAM_STREAM_H
#define LW_STREAM_STREAM_H

#include "stream/budget.h"
#include "stream/sampler.h"

struct lw_stream {
    const lw_model *model;
    lw_budget budget;
    lw_state *state;
    uint64_t tokens;
    bool spoiled; /* a step failed half-way */

    lw_pages memory; /* of the logits and the sampler */
    float *logits;
    bool has_logits;
    uint64_t seed;
    lw_sampler sampler;

    size_t fed; /* in the call that is running; see feed.c */
};

#endif
