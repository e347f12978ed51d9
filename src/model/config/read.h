/* Reading an lw_config. What would change a model's results, and is not supported, is refused by name. */
#ifndef LW_MODEL_CONFIG_READ_H
#define LW_MODEL_CONFIG_READ_H

#include "formats/gguf.h"
#include "model/families/family.h"

enum {
    LW_MAX_CONFIG_BYTES = 4 << 20
};

/* From a config.json written by transformers 4 or 5. */
lw_status lw_config_from_json(lw_config *out, const lw_family **family, const char *path);

/* In GGUF the tensors decide `vocab`, `tied` and the biases, and may scale RoPE. That is left undone. */
lw_status lw_config_from_gguf(lw_config *out, const lw_family **family, const lw_gguf *gguf);

/* Divides RoPE's frequencies by a tensor, which is how GGUF holds llama3 scaling and LongRoPE. */
lw_status lw_config_slow_rope(lw_config *config, const lw_tensor *divisors);

#endif
