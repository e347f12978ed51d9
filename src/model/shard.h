/* Tensor parallel inference. A shard is the part of a model that one process runs: some KV heads with their
 * query heads, and some feed-forward columns. */
#ifndef LW_MODEL_SHARD_H
#define LW_MODEL_SHARD_H

#include "model/config.h"

/* An all-reduce: replaces `count` floats with their sum over all shards. */
typedef lw_status (*lw_reduce_fn)(void *user, float *values, size_t count);

typedef struct lw_shard {
    size_t first_kv_head;
    size_t kv_heads;
    size_t first_column;
    size_t columns;
    lw_reduce_fn reduce; /* after both output projections; NULL if this is the only shard */
    void *user;
    bool lacks_ends; /* another shard has the embedding, the final norm and the output head */
} lw_shard;

/* A model whose layers differ in their sizes is never divided. */
static inline bool lw_shard_is_whole(const lw_shard *shard, const lw_config *config)
{
    return shard->kv_heads == config->kv_heads && shard->columns == config->feed_forward;
}

/* As evenly as the stored weights can be cut. A shard but the first may get no heads, or no columns. */
struct lw_model_files;
void lw_shards_divide(lw_shard *out, size_t count, const struct lw_model_files *files);

#endif
