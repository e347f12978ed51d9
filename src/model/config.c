/* The checks that hold for a config from any kind of file. */
#include "model/config_read.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"

#define MAX_ROPE_BASE 1e30

lw_status lw_config_set_count(size_t *out, int64_t value, size_t limit, const char *file, const char *key)
{
    if (value < 1 || (uint64_t)value > limit) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"%s\" is %" PRId64 ", but must be from 1 to %zu", file, key,
                       value, limit);
    }
    *out = (size_t)value;
    return LW_OK;
}

lw_status lw_config_set_epsilon(lw_config *config, double value, const char *file, const char *key)
{
    if (!(value >= 0 && value <= 1)) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"%s\" is %g, but must be from 0 to 1", file, key, value);
    }
    config->norm_epsilon = (float)value;
    return LW_OK;
}

lw_status lw_config_set_rope_base(lw_config *config, double value, const char *file, const char *key)
{
    if (!(value >= 1 && value <= MAX_ROPE_BASE)) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"%s\" is %g, but must be from 1 to %g", file, key, value,
                       MAX_ROPE_BASE);
    }
    config->rope_base = value;
    lw_attention_config *full = &config->attention[LW_LAYER_FULL];
    for (size_t i = 0; i < config->head_size / 2; i++) {
        full->frequencies[i] = powl(value, -2.0L * (long double)i / (long double)config->head_size);
    }
    full->query_scale = 1 / sqrtf((float)config->head_size);
    return LW_OK;
}

lw_status lw_config_settle_heads(lw_config *config, const char *file)
{
    if (config->kv_heads == 0) {
        config->kv_heads = config->heads;
    }
    if (config->head_size == 0) {
        config->head_size = config->hidden / config->heads;
    }
    if (config->heads % config->kv_heads != 0) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: %zu attention heads cannot share %zu key-value heads evenly",
                       file, config->heads, config->kv_heads);
    }
    if (config->head_size == 0 || config->head_size % 2 != 0 || config->head_size > LW_MAX_HEAD_SIZE) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: the head size is %zu, but must be even and from 2 to %d",
                       file, config->head_size, LW_MAX_HEAD_SIZE);
    }
    _Static_assert(LW_MAX_HEADS * LW_MAX_HEAD_SIZE <= LW_MAX_WIDTH,
                   "all heads together are within the limit");
    return LW_OK;
}

lw_status lw_config_refuse(const char *file, const char *what, const char *key)
{
    return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: %s is not supported (%s)", file, what, key);
}
