#include "model/shard.h"

#include "base/numbers.h"
#include "model/load/files.h"

/* The least count of `width` columns at which every layer's matrix can be cut: between its quantised blocks,
 * and between the groups of its input. */
static size_t unit_of(const lw_model_files *files, lw_role role, size_t width, size_t least_block)
{
    size_t block = least_block;
    for (size_t layer = 0; layer < lw_model_files_config(files)->layers; layer++) {
        block = lw_max(block, lw_traits(lw_model_files_tensor(files, role, layer)->type).block_length);
    }
    size_t unit = 1;
    while (unit * width % block != 0) {
        unit *= 2;
    }
    return unit;
}

/* Where a share starts. The first shares are the larger. */
static size_t start_of(size_t share, size_t shares, size_t length, size_t unit)
{
    size_t units = lw_ceil_div(length, unit);
    return lw_min(length, (share * (units / shares) + lw_min(share, units % shares)) * unit);
}

void lw_shards_divide(lw_shard *out, size_t count, const lw_model_files *files)
{
    const lw_config *config = lw_model_files_config(files);
    size_t heads = unit_of(files, LW_ROLE_OUTPUT, config->heads / config->kv_heads * config->head_size, 1);
    size_t columns = unit_of(files, LW_ROLE_DOWN, 1, LW_GROUP);
    for (size_t i = 0; i < count; i++) {
        out[i] = (lw_shard){.first_kv_head = start_of(i, count, config->kv_heads, heads),
                            .first_column = start_of(i, count, config->feed_forward, columns),
                            .lacks_ends = i > 0};
        out[i].kv_heads = start_of(i + 1, count, config->kv_heads, heads) - out[i].first_kv_head;
        out[i].columns = start_of(i + 1, count, config->feed_forward, columns) - out[i].first_column;
    }
}
