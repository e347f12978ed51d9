/* Notices, in fixed memory, that a reply has fallen into a loop.
 *
 * A token is stale if it ends an n-gram that the reply has had three times before. That covers a loop of any
 * period, and one that shuffles a few sentences, but not a text that is drafted and then given again. Small
 * models also loop with a counter, so n-grams are compared a second time with all numbers alike. Then only
 * words count, since a table of numbers is no loop. */
#ifndef LW_STREAM_SAMPLING_LOOPS_H
#define LW_STREAM_SAMPLING_LOOPS_H

#include "tokenizer/vocabulary.h"

enum {
    LW_LOOP_NGRAM = 32,
    LW_LOOP_TOKENS = 1024 /* so many stale ones, with nothing new between them, are a loop */
};

typedef struct lw_ngram {
    uint64_t symbols[LW_LOOP_NGRAM];
    size_t count;
} lw_ngram;

typedef struct lw_loops {
    uint8_t *counts; /* of the n-grams, by their hashes */
    lw_ngram exact;
    lw_ngram numbers_alike;
    bool in_number;
    size_t stale;
} lw_loops;

/* Free it whether or not this succeeds. */
lw_status lw_loops_init(lw_loops *out);
void lw_loops_free(lw_loops *loops);

/* Takes the reply's next token and the bytes that it stands for. Returns whether the reply is in a loop. */
bool lw_loops_push(lw_loops *loops, lw_token token, lw_string bytes);

#endif
