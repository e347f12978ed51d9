/* What a state file is bound to. Files hold these digests, so their recipe, which docs/formats.md gives, can
 * never change. */
#ifndef LW_MODEL_FINGERPRINT_H
#define LW_MODEL_FINGERPRINT_H

#include <longwave/model.h>

#include "model/checkpoint.h"

/* It is the same for every shard of a model. */
typedef struct lw_fingerprint {
    uint64_t config;
    uint64_t vocabulary;
    uint64_t tensors;       /* as stored */
    const char *conversion; /* the name of what they become at load, or "gguf"; a static string */
    uint64_t whole;         /* of all the above */
} lw_fingerprint;

/* Reads a few KB of each tensor. */
lw_status lw_fingerprint_take(lw_fingerprint *out, const lw_checkpoint *checkpoint,
                              const lw_tokenizer *tokenizer, lw_weights weights);

#endif
