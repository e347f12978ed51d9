/* What differs from one layer of a model to the next. */
#ifndef LW_MODEL_LAYER_H
#define LW_MODEL_LAYER_H

#include "model/config.h"

typedef struct lw_layer {
    lw_layer_kind kind; /* its mixer; and for attention, its RoPE and the group that its state belongs to */
    size_t head_size;
    size_t kv_heads;
    size_t feed_forward;
    size_t source; /* the layer whose keys and values it reads: itself, or an earlier one of its kind */
} lw_layer;

/* The first so many. The others only read those ones' states. */
static inline size_t lw_layers_with_state(const lw_config *config)
{
    return config->layers - config->sharing_layers;
}

/* Of those. */
static inline size_t lw_count_layers(const lw_config *config, lw_layer_kind kind)
{
    size_t count = 0;
    for (size_t layer = 0; layer < lw_layers_with_state(config); layer++) {
        count += config->layer_kinds[layer] == kind;
    }
    return count;
}

/* Whether their sizes may differ. */
static inline bool lw_has_uneven_layers(const lw_config *config)
{
    return config->sliding_head_size > 0;
}

static inline size_t lw_head_size_of(const lw_config *config, lw_layer_kind kind)
{
    return kind == LW_LAYER_SLIDING && config->sliding_head_size > 0 ? config->sliding_head_size
                                                                     : config->head_size;
}

static inline size_t lw_kv_heads_of(const lw_config *config, lw_layer_kind kind)
{
    return kind == LW_LAYER_SLIDING && config->sliding_kv_heads > 0 ? config->sliding_kv_heads
                                                                    : config->kv_heads;
}

static inline lw_layer lw_describe_layer(const lw_config *config, size_t layer)
{
    lw_layer_kind kind = config->layer_kinds[layer];
    lw_layer out = {kind, lw_head_size_of(config, kind), lw_kv_heads_of(config, kind), config->feed_forward,
                    layer};
    if (layer >= lw_layers_with_state(config)) {
        out.feed_forward *= config->doubles_feed_forward ? 2 : 1;
        for (size_t earlier = 0; earlier < lw_layers_with_state(config); earlier++) {
            out.source = config->layer_kinds[earlier] == kind ? earlier : out.source;
        }
    }
    return out;
}

#endif
