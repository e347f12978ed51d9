/* Fast weights before the output head, h' = h + h W, and a bias for each logit, that learn from the text
 * which a stream reads. docs/guide.md has the rule.
 *
 * A lesson is a hidden state and the token that came next. The lessons of a block are learnt together at its
 * end, so what is learnt does not depend on how the tokens were cut into calls. */
#ifndef LW_GUIDE_GUIDE_H
#define LW_GUIDE_GUIDE_H

#include "attention/wave.h"
#include "base/memory.h"
#include "base/thread_pool.h"

typedef struct lw_guide {
    size_t vocab;
    size_t hidden;
    size_t width; /* of each row below: `hidden`, padded with zeros to whole panels */
    lw_pages memory;
    float *weights;       /* [width][width] */
    float *state_moments; /* [width][width]: the mean of h^T h over the lessons so far */
    float *error_moments; /* the same of their errors */
    float *biases;        /* [vocab], padded to whole panels */
    float *evidence;      /* the same: how often a token came or was expected, of late */
    float *states;        /* [LW_BLOCK + 1][width]: those of the lessons, and then the latest token's */

    lw_token answers[LW_BLOCK];
    size_t lessons; /* that wait for the block's end */
    bool has_latest;
    uint64_t learnt;
} lw_guide;

size_t lw_guide_bytes(size_t hidden, size_t vocab);
lw_status lw_guide_create(lw_guide **out, size_t hidden, size_t vocab);
void lw_guide_free(lw_guide *guide);
void lw_guide_reset(lw_guide *guide);
void lw_guide_copy(lw_guide *to, const lw_guide *from);

/* Threads and kernels to work with. */
typedef struct lw_guide_crew {
    const lw_kernels *kernels;
    lw_thread_pool *pool;
} lw_guide_crew;

/* out = h + h W, for rows that are `width` apart in `states`, and `stride` apart in `out`. */
void lw_guide_steer(float *out, size_t stride, const lw_guide *guide, const float *states, size_t rows,
                    lw_guide_crew crew);

/* Tokens, and the hidden states that they led to. The first `untaught` make no lessons. */
typedef struct lw_guide_rows {
    const float *states;
    const lw_token *tokens;
    size_t untaught;
    size_t count;
} lw_guide_rows;

/* Follows and steers them. False, with nothing changed, if a state is not finite. */
bool lw_guide_see(float *out, size_t stride, lw_guide *guide, const lw_guide_rows *rows, lw_guide_crew crew);

size_t lw_guide_scratch_floats(size_t hidden);

/* Learns the lessons that wait, of which there is one at least. `errors` is [lessons][width]: the answer's
 * embedding, less the mean one under the guided prediction. `expected` is [vocab]: the sum of those
 * predictions. False if a weight is then not finite. */
bool lw_guide_learn(lw_guide *guide, const float *errors, const float *expected, float *scratch,
                    lw_guide_crew crew);

#endif
