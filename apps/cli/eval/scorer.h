/* How well a stream predicts tokens that arrive one by one, and how far it is from exact attention. */
#ifndef LW_CLI_SCORER_H
#define LW_CLI_SCORER_H

#include <longwave/stream.h>

#include "cli/args/options.h"

typedef struct cli_scorer {
    /* The stream under test, then the exact one if there is one. */
    size_t stream_count;
    lw_stream *streams[2];
    float *logits[2]; /* (LW_BLOCK, vocab_size) */
    size_t vocab_size;

    uint64_t last;     /* how many tokens to score at the end; 0 scores all but the first */
    uint64_t expected; /* tokens in all, for the progress line; 0 if unknown */

    /* Tokens not yet fed. Until the text ends, any of the newest `last` may turn out to be scored. */
    lw_token *queue;
    size_t queued;
    size_t capacity;
    uint64_t position;

    /* Sums over the scored tokens, in nats. */
    uint64_t scored;
    double loss[2];
    double divergence;
} cli_scorer;

/* Close the scorer whether or not this succeeds. */
lw_status cli_scorer_open(cli_scorer *out, const lw_model *model, const cli_settings *settings);
void cli_scorer_close(cli_scorer *scorer);

lw_status cli_scorer_push(cli_scorer *scorer, lw_token token);

/* Ends the text, which must have had more than `last` tokens, and at least two. */
lw_status cli_scorer_finish(cli_scorer *scorer);

#endif
