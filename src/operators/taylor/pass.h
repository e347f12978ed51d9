/* Taylor attention and its gradients are three passes of one kind (see chunk.h), so no pass stores a state
 * for each chunk. With g the gradient of `out`, the loads are y = (1, v) for a key, and
 * y = (-g . out, g) / total for a query.
 *
 *   pass                order       writers   readers   sums              slopes
 *   forward             first on    keys      queries   out and totals
 *   queries' gradient   first on    keys      queries                     q's gradient
 *   keys' gradient      last back   queries   keys      v's gradient      k's gradient
 *
 * The last one's state is the gradient of the others'. This file moves a pass's data between the caller's
 * arrays and a chunk. */
#ifndef LW_OPERATORS_TAYLOR_PASS_H
#define LW_OPERATORS_TAYLOR_PASS_H

#include "operators/operators.h"
#include "operators/taylor/chunk.h"

typedef enum lw_pass_kind {
    LW_PASS_FORWARD,
    LW_PASS_QUERIES,
    LW_PASS_KEYS
} lw_pass_kind;

typedef struct lw_pass {
    lw_pass_kind kind;
    const lw_taylor *call;
    const lw_taylor_gradients *gradients; /* NULL in the forward pass */
    const lw_view *first_state;           /* may be NULL */
    const lw_view *last_state;            /* may be NULL */
    size_t tokens;
    size_t group;   /* query heads for each KV head */
    size_t writers; /* for each token: 1 or `group` */
    size_t readers;
} lw_pass;

/* What a thread works with. A unit is one KV head of one sequence. */
typedef struct lw_desk {
    const lw_pass *pass;
    lw_chunk chunk;
    float *x_rows; /* [32][x_items - 1] */
    float *y_rows; /* [32][row_stride] */
    float *spare;  /* [32][the wider of those] */
    float *out_row;

    /* The unit's part of each array, as [heads][tokens][items]. */
    lw_view q, k, v, out, totals, mask;
    lw_view q_gradient, k_gradient, v_gradient, out_gradient;
} lw_desk;

lw_pass lw_pass_describe(lw_pass_kind kind, const lw_taylor *call, const lw_taylor_gradients *gradients);

/* For chunks of up to `tokens`. The memory must be zeroed. */
void lw_desk_carve(lw_desk *desk, lw_carver *carver, const lw_pass *pass, const lw_kernels *kernels,
                   size_t tokens);
void lw_desk_turn_to(lw_desk *desk, size_t unit);

/* A chunk is `count` tokens from `first`, counted in the order of the pass. */
void lw_desk_load_writers(lw_desk *desk, size_t first, size_t count);
void lw_desk_load_readers(lw_desk *desk, size_t first, size_t count);
void lw_desk_store_results(lw_desk *desk, size_t first);

#endif
