/* From logits to a token. */
#ifndef LW_STREAM_SAMPLING_SAMPLER_H
#define LW_STREAM_SAMPLING_SAMPLER_H

#include <longwave/stream.h>

#include "base/memory.h"
#include "model/model.h"
#include "stream/sampling/history.h"

typedef struct lw_sampler {
    const lw_kernels *kernels;
    uint64_t random;
    lw_pages scratch; /* lw_sampler_bytes() */
} lw_sampler;

size_t lw_sampler_bytes(size_t vocab);

/* The caller's settings, or the model's own if they are NULL; checked. */
lw_status lw_sampling_read(lw_sampling *out, const lw_sampling *given, const lw_model *model);

/* Draws one random number unless the temperature is 0. The logits are finite. */
lw_token lw_sampler_choose(lw_sampler *sampler, const lw_sampling *settings, const lw_history *history,
                           const float *logits, size_t count);

typedef struct lw_token_filter {
    bool (*allows)(void *user, lw_token token);
    void *user;
} lw_token_filter;

/* The same among the tokens that a filter allows, in place of the last choice: it leaves the random numbers
 * as that did. -1 if there are none. */
lw_token lw_sampler_choose_again(lw_sampler *sampler, const lw_sampling *settings, const lw_history *history,
                                 const float *logits, size_t count, lw_token_filter filter);

/* Draws what a choice would. */
void lw_sampler_skip(lw_sampler *sampler, const lw_sampling *settings);

/* How many of the greatest logits decide the choice, or 0 if any may. */
size_t lw_sampling_shortlist(const lw_sampling *settings);

#endif
