/* Reading an lw_config. What would change a model's results, and is not supported, is refused by name. */
#ifndef LW_MODEL_CONFIG_READ_H
#define LW_MODEL_CONFIG_READ_H

#include "formats/gguf.h"
#include "model/family.h"

enum {
    LW_MAX_CONFIG_BYTES = 4 << 20
};

/* From a config.json written by transformers 4 or 5. */
lw_status lw_config_from_json(lw_config *out, const lw_family **family, const char *path);

/* `vocab` and `tied` are left at 0: in GGUF, the tensors decide them. */
lw_status lw_config_from_gguf(lw_config *out, const lw_family **family, const lw_gguf *gguf);

/* The rest is shared by the two readers. `file` and `key` are for messages. */

/* Stores a count that lies from 1 to `limit`. */
lw_status lw_config_set_count(size_t *out, int64_t value, size_t limit, const char *file, const char *key);

lw_status lw_config_set_epsilon(lw_config *config, double value, const char *file, const char *key);
lw_status lw_config_set_rope_base(lw_config *config, double value, const char *file, const char *key);

/* Fills in kv_heads and head_size where they are 0, and checks that the heads fit together. */
lw_status lw_config_settle_heads(lw_config *config, const char *file);

/* Fails with "<file>: <what> is not supported (<key>)". */
lw_status lw_config_refuse(const char *file, const char *what, const char *key);

#endif
