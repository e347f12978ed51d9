#ifndef LW_STREAM_STREAM_H
#define LW_STREAM_STREAM_H

#include "stream/budget.h"
#include "stream/passages.h"
#include "stream/recorder.h"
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

    lw_recorder recorder;
    lw_passages *passages; /* in the recall slots; NULL if there are no slots */

    size_t fed; /* in the call that is running; see feed.c */
};

/* A new stream with no tape. */
lw_status lw_stream_allocate(lw_stream **out, const lw_model *model, const lw_budget *budget, uint64_t seed);

lw_status lw_stream_check_unspoiled(const lw_stream *stream);

#endif
