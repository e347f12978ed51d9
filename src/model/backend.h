/* What the forward pass asks of a device. It never touches a buffer or a state itself. */
#ifndef LW_MODEL_BACKEND_H
#define LW_MODEL_BACKEND_H

#include "archive/archive.h"
#include "attention/wave.h"
#include "field/guide.h"
#include "model/config.h"
#include "model/shard.h"

enum {
    LW_STEP_ROWS = LW_BLOCK, /* tokens in a step, over all its streams */
    LW_LOGIT_ROWS = 32,      /* rows of LW_LOGITS */
    LW_MOST_SHORTLIST = 8    /* for more, so much must be scored again that a coarse head saves nothing */
};

/* Each has one row for each token of a step. */
typedef enum lw_buffer {
    LW_RESIDUAL,
    LW_QUERIES,
    LW_KEYS,
    LW_VALUES,
    LW_ATTENDED,
    LW_GATES,
    LW_UPS,
    LW_UPDATE, /* what a block adds to the residual */
    LW_LOGITS,
    LW_BUFFERS
} lw_buffer;

/* Rows [first_row, first_row + rows) of a buffer, times up to three matrices, into the first rows of others.
 */
typedef struct lw_projection {
    lw_buffer from;
    const lw_matrix *norm; /* the gain of the rectifier that comes first, or NULL */
    size_t first_row;
    size_t rows;
    struct {
        const lw_matrix *matrix; /* NULL ends the list */
        lw_buffer to;
        const lw_matrix *bias; /* or NULL */
    } products[3];
    float cap;         /* an output x becomes cap * tanh(x / cap); 0 for none */
    size_t candidates; /* for shortlist(): only the first this many outputs can be chosen */
} lw_projection;

/* One sequence's attention state, for all layers. */
typedef struct lw_state lw_state;

typedef struct lw_backend lw_backend;

typedef struct lw_backend_ops {
    void (*free)(lw_backend *backend);

    /* These need no turn: they may run beside a step, on other states. `shapes` has each kind of layer. */
    lw_status (*create_state)(lw_state **out, lw_backend *backend, const lw_wave_shape *shapes);
    void (*free_state)(lw_state *state);
    void (*reset_state)(lw_state *state);
    /* Empties the recall slots. */
    void (*forget)(lw_state *state);
    /* Between states that were made with the same shapes. It can fail, and then spoils `to`, only if one of
     * them has been widened. */
    lw_status (*copy_state)(lw_state *to, const lw_state *from);
    /* Sets a new state's counters, so that its heads can be loaded. */
    void (*place_state)(lw_state *state, uint64_t tokens, size_t recalled);
    /* Saves or loads one KV head of all the layers, in the form that docs/state.md gives. Saving only reads.
     */
    void (*archive_head)(lw_archive *archive, lw_state *state, size_t head);

    /* The rest are called in the caller's turn. This one makes working space to run states of these shapes.
     */
    lw_status (*reserve)(lw_backend *backend, const lw_wave_shape *shapes);
    /* For exact attention, in full layers. After a failure the state is still good for its old window. */
    lw_status (*widen_state)(lw_backend *backend, lw_state *state, size_t window);
    /* After a step's last layer. */
    void (*settle_state)(lw_backend *backend, lw_state *state);

    /* Into rows of LW_RESIDUAL, times the config's scale. */
    void (*embed)(lw_backend *backend, const lw_matrix *embedding, const lw_token *tokens, size_t first_row,
                  size_t rows);
    void (*project)(lw_backend *backend, const lw_projection *projection);
    /* RMSNorm on each head of LW_QUERIES and LW_KEYS, in place. */
    void (*rectify_heads)(lw_backend *backend, const lw_matrix *query_gain, const lw_matrix *key_gain,
                          size_t rows);
    /* From rows of LW_QUERIES, LW_KEYS and LW_VALUES to LW_ATTENDED. */
    lw_status (*attend)(lw_backend *backend, lw_state *state, size_t layer, size_t first_row, size_t rows);
    /* The same, but the tokens go to the recall slots. */
    lw_status (*recall)(lw_backend *backend, lw_state *state, size_t layer, size_t first_row, size_t rows);
    /* LW_GATES = activation(LW_GATES) * LW_UPS */
    void (*gate)(lw_backend *backend, size_t rows);
    /* Calls the shard's hook on LW_UPDATE, then LW_RESIDUAL += norm(LW_UPDATE + bias). Either may be NULL.
     * Both need the sum of all shards, so neither can be part of the projection. */
    lw_status (*reduce_and_add)(lw_backend *backend, const lw_matrix *bias, const lw_matrix *norm,
                                size_t rows);
    /* Between buffers whose rows have one length. */
    void (*copy_row)(lw_backend *backend, lw_buffer to, size_t to_row, lw_buffer from, size_t from_row);
    /* To and from the host, with the row's padding. */
    void (*get_row)(float *out, lw_backend *backend, lw_buffer buffer, size_t row);
    void (*set_row)(lw_backend *backend, lw_buffer buffer, size_t row, const float *values);
    /* project() for the output head of a model that has a coarse one. Only a row's `wanted` greatest logits
     * need be right, if the others are less than those. */
    void (*shortlist)(lw_backend *backend, const lw_projection *projection, const size_t *wanted);
    /* Copies a row of LW_LOGITS to the host, plus `biases` unless NULL. Returns whether all are finite. */
    bool (*get_logits)(float *out, lw_backend *backend, size_t row, const float *biases);

    /* Makes the working space for the next two, which return false if a value is not finite. */
    lw_status (*reserve_guide)(lw_backend *backend);
    /* Shows the guide some tokens and their rows of LW_RESIDUAL, which become the output head's input. The
     * first `untaught` tokens make no lessons. */
    bool (*steer)(lw_backend *backend, lw_guide *guide, const lw_token *tokens, size_t untaught,
                  size_t first_row, size_t rows);
    /* Learns the guide's lessons, and spoils the buffers. */
    bool (*learn)(lw_backend *backend, lw_guide *guide);
} lw_backend_ops;

/* A back end's own struct starts with this. */
struct lw_backend {
    const lw_backend_ops *ops;
};

#endif
