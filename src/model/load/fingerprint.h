/* What a state file is bound to. Files hold these digests, so their recipe, which docs/formats.md gives, can
 * never change. */
#ifndef LW_MODEL_LOAD_FINGERPRINT_H
#define LW_MODEL_LOAD_FINGERPRINT_H

#include <longwave/model.h>

#include "model/load/files.h"

/* It is the same for every shard of a model, once the ranks have joined their digests. */
typedef struct lw_fingerprint {
    uint64_t config;
    uint64_t vocabulary;
    uint64_t weights;       /* every byte as stored, with its place; 0 until they have been read */
    const char *conversion; /* the name of what they become at load, or "gguf"; a static string */

    /* These need only a few KB of each tensor, and so may be the same for two models. */
    uint64_t samples;        /* all that a file of version 1 knows of the weights */
    uint64_t placed_samples; /* the same with their places, for ranks to compare before they load */
    uint64_t label;          /* of the config, the vocabulary, `samples` and the conversion */
} lw_fingerprint;

/* All but `weights`. */
lw_status lw_fingerprint_take(lw_fingerprint *out, const lw_model_files *files, const lw_tokenizer *tokenizer,
                              lw_weights weights);

/* What tells a tensor's rows from the same bytes in another place, or of another type. */
uint64_t lw_fingerprint_seed(lw_role role, size_t layer, lw_type type);

/* The digest of the weights is the sum of this over all rows, so threads and ranks may take them in any
 * order. */
uint64_t lw_fingerprint_row(const void *stored, size_t bytes, uint64_t seed, size_t row);

#endif
