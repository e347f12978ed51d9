/* The shape of a model, whatever file it came from. */
#ifndef LW_MODEL_CONFIG_H
#define LW_MODEL_CONFIG_H

#include <longwave/common.h>

#include "attention/terms.h"

/* Limits, above what real models need. They keep every product of sizes far from overflow. */
enum {
    LW_MAX_LAYERS = 1024,
    LW_MAX_WIDTH = 1 << 18, /* hidden, feed-forward, and heads * head size */
    LW_MAX_HEADS = 1024,
    LW_MAX_HEAD_SIZE = 512,
    LW_MAX_VOCAB = 1 << 21,
    LW_MAX_TRAINED_LENGTH = 1 << 30
};

typedef enum lw_layer_kind {
    LW_LAYER_FULL,
    LW_LAYER_SLIDING,
    LW_ATTENTION_KINDS,
    LW_LAYER_DELTA = LW_ATTENTION_KINDS /* it has a delta net instead; never the last */
} lw_layer_kind;

/* How the layers of one kind attend. */
typedef struct lw_attention_config {
    long double frequencies[LW_MAX_HEAD_SIZE / 2]; /* of each RoPE pair, in radians a position: 0 to pi */
    float query_scale;                             /* all that multiplies q . k, YaRN's factor included */
    lw_query_gains gains;
} lw_attention_config;

/* Tensors that only some models have. */
typedef enum lw_extra {
    LW_QKV_BIASES = 1 << 0,
    LW_OUTPUT_BIAS = 1 << 1,
    LW_FEED_FORWARD_BIASES = 1 << 2,
    LW_HEAD_NORMS = 1 << 3,   /* on each head of the queries and keys, before RoPE */
    LW_POST_NORMS = 1 << 4,   /* on what each block adds to the residual */
    LW_OUTPUT_GATE = 1 << 5,  /* what was attended to is multiplied by a sigmoid */
    LW_VALUE_NORM = 1 << 6,   /* on each head, with no weight */
    LW_LAYER_SCALES = 1 << 7, /* on the whole residual, after each layer */
    LW_LAYER_INPUTS = 1 << 8  /* each layer ends with a block that is gated by an embedding of its own */
} lw_extra;

/* Roles that a model's files keep in one tensor. */
typedef enum lw_fusion {
    LW_FUSED_PROJECTIONS = 1 << 0, /* queries, keys and values; and the gate and the up */
    LW_FUSED_DELTA_INPUTS = 1 << 1,
    LW_FUSED_DELTA_RATES = 1 << 2
} lw_fusion;

typedef struct lw_config {
    const char *family; /* a static string */
    size_t layers;
    size_t hidden;
    size_t feed_forward;
    size_t heads; /* a multiple of kv_heads */
    size_t kv_heads;
    size_t head_size; /* even */
    size_t vocab;
    size_t trained_length;
    float norm_epsilon;
    bool gelu;       /* the gate is tanh GELU, not SiLU */
    bool tied;       /* one matrix is both the embedding and the output head */
    unsigned extras; /* a sum of lw_extra */
    float embedding_scale;
    float logit_divisor; /* the final norm's weights are divided by it at load; 0 for none */
    float logit_cap;     /* a logit x becomes cap * tanh(x / cap); 0 for none */
    unsigned fusions;    /* a sum of lw_fusion */

    size_t still_items;                 /* of a head, after those that RoPE turns: even */
    uint8_t layer_kinds[LW_MAX_LAYERS]; /* each an lw_layer_kind */
    lw_attention_config attention[LW_ATTENTION_KINDS];
    bool unrotated[LW_MAX_LAYERS]; /* the layer has no RoPE, whatever its kind */
    float unrotated_query_scale;   /* which lacks YaRN's factor */
    size_t sliding_window;         /* a query in a sliding layer sees this many tokens, itself included */
    float score_cap;               /* a scaled score s becomes cap * tanh(s / cap); 0 for none */
    lw_delta_shape delta;          /* zeros if no layer has one */
    size_t drafting_layers;        /* that a GGUF file has after the last, and that are passed over */

    /* layer.h puts these together for each layer. `head_size` and `kv_heads` are the full layers'. */
    size_t sliding_head_size; /* 0 for the same */
    size_t sliding_kv_heads;
    size_t sharing_layers;     /* the last so many have no keys or values of their own */
    bool doubles_feed_forward; /* in those */
    bool keys_are_values;      /* in full layers, before their norms and RoPE */
    size_t layer_input_size;   /* with LW_LAYER_INPUTS */
} lw_config;

/* Of a token's residual, with its padding. */
static inline size_t lw_residual_floats(const lw_config *config)
{
    return (config->hidden + LW_PANEL - 1) / LW_PANEL * LW_PANEL;
}

#endif
