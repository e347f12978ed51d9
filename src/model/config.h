/* The shape of a model, whatever file it came from. */
#ifndef LW_MODEL_CONFIG_H
#define LW_MODEL_CONFIG_H

#include <longwave/common.h>

/* Limits, above what real models need. They keep every product of sizes far from overflow. */
enum {
    LW_MAX_LAYERS = 1024,
    LW_MAX_WIDTH = 1 << 18, /* hidden, feed-forward, and heads * head size */
    LW_MAX_HEADS = 1024,
    LW_MAX_HEAD_SIZE = 256,
    LW_MAX_VOCAB = 1 << 21,
    LW_MAX_TRAINED_LENGTH = 1 << 30
};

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
    double rope_base; /* at least 1 */
    bool gelu;        /* the gate is tanh GELU, not SiLU */
    bool tied;        /* one matrix is both the embedding and the output head */
} lw_config;

#endif
