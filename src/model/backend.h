/* What the forward pass asks of a device. It never touches a buffer or a state itself. */
#ifndef LW_MODEL_BACKEND_H
#define LW_MODEL_BACKEND_H

#include "attention/delta.h"
#include "attention/wave.h"
#include "guide/guide.h"
#include "model/load/weights.h"

enum {
    LW_STEP_ROWS = LW_BLOCK, /* tokens in a step, over all its streams */
    LW_LOGIT_ROWS = 32,      /* rows of LW_LOGITS */
    LW_MOST_SHORTLIST = 64,
    LW_MOST_DRAFT = 11,
    LW_ROW_GAP = LW_CACHE_LINE / sizeof(float)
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

    /* These have no length in a model that has no use for them. */
    LW_OUTPUT_GATES,
    LW_DELTA_INPUTS,
    LW_DELTA_GATES,
    LW_ALPHAS,
    LW_BETAS,
    LW_MIXED,      /* a delta net's output */
    LW_INPUTS,     /* of all the layers */
    LW_INPUT_ROWS, /* what their table adds */
    LW_INPUT_GATES,
    LW_BUFFERS
} lw_buffer;

/* Rows [first_row, first_row + rows) of a buffer, times up to four matrices, into the first rows of others.
 */
typedef struct lw_projection {
    lw_buffer from;
    const lw_matrix *norm; /* the weight of the RMSNorm that comes first, or NULL */
    size_t first_row;
    size_t rows;
    struct {
        const lw_matrix *matrix; /* NULL ends the list */
        lw_buffer to;
        const lw_matrix *bias; /* or NULL */
    } matmuls[4];
    float cap;         /* an output x becomes cap * tanh(x / cap); 0 for none */
    size_t candidates; /* for shortlist(): only the first this many outputs can be chosen */
} lw_projection;

typedef struct lw_blending {
    lw_buffer to;
    float keep;
    lw_buffer from;
    float factor;
} lw_blending;

/* The tokens with the greatest logits, the likeliest first. With a count of 0, they were not picked out. */
typedef struct lw_shortlist {
    size_t count;
    lw_token tokens[LW_MOST_SHORTLIST];
} lw_shortlist;

/* Gets all the layers of one kind. Of their heads, only this one is sure to be in the host's memory. */
typedef void (*lw_head_visitor)(void *user, const lw_wave *layers, size_t head);

/* Gets the states of all the delta nets, layer after layer, in the host's memory. */
typedef void (*lw_delta_visitor)(void *user, float *states, size_t count);

/* One sequence's state, for all layers: its KV cache, and its delta nets' states. */
typedef struct lw_state lw_state;

typedef struct lw_backend lw_backend;

typedef struct lw_backend_ops {
    void (*free)(lw_backend *backend);
    /* NULL if the weights stay in the host's memory. */
    lw_matrix_mover move_matrix;

    /* A failure of the device that is known already; NULL if it cannot fail. It needs no lock. */
    lw_status (*check)(lw_backend *backend);

    /* These do not need the model's lock: they may run beside a step, on other states. `shapes` has each kind
     * of layer. */
    lw_status (*create_state)(lw_state **out, lw_backend *backend, const lw_wave_shape *shapes);
    /* Moves a state to where it can run, once; NULL if any can. After a failure it can only be freed. */
    lw_status (*admit_state)(lw_state *state);
    void (*free_state)(lw_state *state);
    void (*reset_state)(lw_state *state);
    /* Between states that were made with the same shapes. It can fail, and then poisons `to`, only if one of
     * them has been widened, or with its device. */
    lw_status (*copy_state)(lw_state *to, const lw_state *from);
    /* Sets a new state's counters, so that its heads can be loaded. */
    void (*place_state)(lw_state *state, uint64_t tokens);
    /* Shows the visitor one KV head, for each kind of layer that has it. It only reads, unless it `fills` a
     * new state. */
    lw_status (*visit_head)(lw_state *state, size_t head, bool fills, lw_head_visitor visitor, void *user);
    /* Likewise, in a model that has delta nets. */
    lw_status (*visit_deltas)(lw_state *state, lw_delta_visitor visitor, void *user);

    /* The rest are called with that lock held. This one makes working space to run states of these shapes.
     */
    lw_status (*reserve)(lw_backend *backend, const lw_wave_shape *shapes);
    /* For exact attention, in full layers. After a failure the state is still good for its old window. */
    lw_status (*widen_state)(lw_backend *backend, lw_state *state, size_t window);
    /* After a step's last layer; NULL if nothing is ever left running. It reports a failure of the device,
     * and what attend() could not know yet: for a part that starts at some row, refusals[row] is 0, or 1 +
     * the first layer that refused its tokens. */
    lw_status (*wait)(lw_backend *backend, size_t *refusals);
    /* After that. */
    void (*settle_state)(lw_backend *backend, lw_state *state);

    /* NULL if it takes no drafts. Before a step: the state's last so many tokens in it may be taken back. It
     * needs lw_draft_floats() to remember them by, and is not settled until the second call. */
    void (*begin_draft)(lw_backend *backend, lw_state *state, size_t count, float *memory);
    void (*end_draft)(lw_backend *backend, lw_state *state, size_t kept);

    /* Gives the buffers the lengths of a layer's rows, for the calls that follow, in a model whose layers
     * differ in those. */
    void (*enter_layer)(lw_backend *backend, size_t layer);
    /* Into rows of LW_RESIDUAL, times the config's scale. */
    void (*embed)(lw_backend *backend, const lw_matrix *embedding, const lw_token *tokens, size_t first_row,
                  size_t rows);
    void (*project)(lw_backend *backend, const lw_projection *projection);
    /* RMSNorm on each run of `size` items, in place. The weight may be NULL. */
    void (*rms_norm_heads)(lw_backend *backend, lw_buffer buffer, const lw_matrix *weight, size_t size,
                           size_t rows);
    /* From rows of LW_QUERIES, LW_KEYS and LW_VALUES to LW_ATTENDED. In a layer with no keys of its own, the
     * rows are those of the last tokens that the state has read. */
    lw_status (*attend)(lw_backend *backend, lw_state *state, size_t layer, size_t first_row, size_t rows);
    /* to = keep * to + factor * from, for buffers whose rows have one length. They may be the same. */
    void (*blend)(lw_backend *backend, lw_blending blending, size_t rows);
    /* LW_INPUT_GATES = activation(LW_INPUT_GATES) * the layer's part of LW_INPUTS */
    void (*gate_input)(lw_backend *backend, size_t layer, size_t rows);
    /* LW_ATTENDED *= sigmoid(LW_OUTPUT_GATES) */
    void (*gate_attended)(lw_backend *backend, size_t rows);
    /* A delta net: from rows of LW_DELTA_INPUTS, LW_DELTA_GATES, LW_ALPHAS and LW_BETAS to LW_MIXED. */
    lw_status (*mix)(lw_backend *backend, lw_state *state, size_t layer, size_t first_row, size_t rows);
    /* LW_GATES = activation(LW_GATES) * LW_UPS */
    void (*gate)(lw_backend *backend, size_t rows);
    /* Calls the shard's hook on LW_UPDATE, then LW_RESIDUAL += norm(LW_UPDATE + bias). Either may be NULL.
     * Both need the sum of all shards, so neither can be part of the projection. */
    lw_status (*reduce_and_add)(lw_backend *backend, const lw_matrix *bias, const lw_matrix *norm,
                                size_t rows);
    void (*clear)(lw_backend *backend, lw_buffer buffer, size_t rows);
    /* Between buffers whose rows have one length. */
    void (*copy_row)(lw_backend *backend, lw_buffer to, size_t to_row, lw_buffer from, size_t from_row);
    /* To and from the host, with the row's padding. */
    void (*get_row)(float *out, lw_backend *backend, lw_buffer buffer, size_t row);
    void (*set_row)(lw_backend *backend, lw_buffer buffer, size_t row, const float *values);
    /* project() for the output head, with at most the back end's `longest_shortlist` for each row. Only a
     * row's `wanted` greatest logits need be right, if the others are less than those. */
    void (*shortlist)(lw_backend *backend, const lw_projection *projection, const size_t *wanted);
    /* Copies a row of LW_LOGITS to the host, plus `biases` unless NULL. Returns whether all are finite. */
    bool (*get_logits)(float *out, lw_backend *backend, size_t row, const float *biases);
    /* The same after shortlist(). */
    bool (*get_shortlist)(float *out, lw_shortlist *list, lw_backend *backend, size_t row);

    /* Makes the working space for the next two, which return false if a value is not finite. */
    lw_status (*reserve_guide)(lw_backend *backend);
    /* Shows the guide some tokens and their rows of LW_RESIDUAL, which become the output head's input. The
     * first `untaught` tokens make no lessons. */
    bool (*steer)(lw_backend *backend, lw_guide *guide, const lw_token *tokens, size_t untaught,
                  size_t first_row, size_t rows);
    /* Learns the guide's lessons, and overwrites the buffers. */
    bool (*learn)(lw_backend *backend, lw_guide *guide);
} lw_backend_ops;

/* A back end's own struct starts with this. */
struct lw_backend {
    const lw_backend_ops *ops;
    size_t longest_shortlist;
    size_t layer; /* the last that was entered */
};

/* All must outlive the back end. The weights are described, and are read after it is made. */
typedef struct lw_backend_setup {
    const lw_config *config;
    const lw_shard *shard;
    const lw_kernels *kernels;
    lw_thread_pool *pool;
    const lw_model_weights *weights;
} lw_backend_setup;

/* What is known of a back end before there is one. */
typedef struct lw_backend_kind {
    lw_status (*create)(lw_backend **out, const lw_backend_setup *setup, const char *device);
    bool uses_coarse_head;

    /* The working space of a step; what reserve() adds; and what reserve_guide() does. */
    size_t (*scratch_bytes)(const lw_config *config, const lw_shard *shard);
    size_t (*attention_bytes)(const lw_wave_shape *shapes, size_t count, size_t threads);
    size_t (*guide_bytes)(const lw_config *config);
} lw_backend_kind;

/* Of a row of a buffer in one layer, without its padding. */
static inline size_t lw_buffer_length_in(const lw_config *config, const lw_shard *shard, lw_buffer buffer,
                                         size_t layer)
{
    lw_layer own = lw_describe_layer(config, layer);
    size_t kv = shard->kv_heads * own.kv_heads / config->kv_heads * own.head_size;
    size_t queries = kv * (config->heads / own.kv_heads);
    size_t columns = shard->columns * (own.feed_forward / config->feed_forward);
    const size_t lengths[LW_BUFFERS] = {
        [LW_RESIDUAL] = config->hidden,
        [LW_QUERIES] = queries,
        [LW_KEYS] = kv,
        [LW_VALUES] = kv,
        [LW_ATTENDED] = queries,
        [LW_GATES] = columns,
        [LW_UPS] = columns,
        [LW_UPDATE] = config->hidden,
        [LW_LOGITS] = config->vocab,
        [LW_OUTPUT_GATES] = config->extras & LW_OUTPUT_GATE ? queries : 0,
        [LW_DELTA_INPUTS] = lw_axis_length(config, LW_AXIS_DELTA_CHANNELS, layer),
        [LW_DELTA_GATES] = lw_axis_length(config, LW_AXIS_DELTA_VALUES, layer),
        [LW_ALPHAS] = config->delta.value_heads,
        [LW_BETAS] = config->delta.value_heads,
        [LW_MIXED] = lw_axis_length(config, LW_AXIS_DELTA_VALUES, layer),
        [LW_INPUTS] = lw_axis_length(config, LW_AXIS_LAYER_INPUTS, layer),
        [LW_INPUT_ROWS] = lw_axis_length(config, LW_AXIS_LAYER_INPUTS, layer),
        [LW_INPUT_GATES] = config->layer_input_size,
    };
    return lengths[buffer];
}

/* The most in any layer. */
static inline size_t lw_buffer_length(const lw_config *config, const lw_shard *shard, lw_buffer buffer)
{
    size_t most = 0;
    for (size_t layer = 0; layer < config->layers; layer++) {
        most = lw_max(most, lw_buffer_length_in(config, shard, buffer, layer));
    }
    return most;
}

/* What a layer needs of a drafted token, to keep it or take it back: its queries, or a delta net's inputs. */
static inline size_t lw_draft_row_floats(const lw_config *config, const lw_shard *shard)
{
    return lw_max(lw_buffer_length(config, shard, LW_QUERIES),
                  lw_delta_channels(&config->delta) + (size_t)2 * config->delta.value_heads);
}

/* A copy of one delta net's state, and then such rows. */
static inline size_t lw_draft_floats(const lw_config *config, const lw_shard *shard)
{
    return lw_delta_floats(&config->delta) +
           config->layers * LW_MOST_DRAFT * lw_draft_row_floats(config, shard);
}

/* From one row to the next in what a reduce hook gets, whatever the back end. */
static inline size_t lw_shard_row_floats(const lw_config *config)
{
    return lw_residual_floats(config) + LW_ROW_GAP;
}

/* The longest of those that a matmul takes. */
static inline size_t lw_widest_input(const lw_config *config, const lw_shard *shard)
{
    size_t mixed =
        lw_max(lw_buffer_length(config, shard, LW_ATTENDED), lw_buffer_length(config, shard, LW_MIXED));
    return lw_max(lw_max(config->hidden, config->layer_input_size),
                  lw_max(mixed, lw_buffer_length(config, shard, LW_GATES)));
}

/* Of all the delta nets of one state. */
static inline size_t lw_delta_state_bytes(const lw_config *config)
{
    return lw_count_layers(config, LW_LAYER_DELTA) * lw_delta_floats(&config->delta) * sizeof(float);
}

static inline lw_delta_weights lw_delta_weights_of(const lw_backend_setup *setup, size_t layer)
{
    const lw_matrix *w = setup->weights->layers[layer].of;
    return (lw_delta_weights){(const float *)w[LW_ROLE_DELTA_FILTER].data,
                              (const float *)w[LW_ROLE_DELTA_BIAS].data,
                              (const float *)w[LW_ROLE_DELTA_RATE].data,
                              (const float *)w[LW_ROLE_DELTA_NORM].data, setup->config->norm_epsilon};
}

#endif
