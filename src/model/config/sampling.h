/* The settings for sampling that a model's makers give with it. */
#ifndef LW_MODEL_CONFIG_SAMPLING_H
#define LW_MODEL_CONFIG_SAMPLING_H

#include <longwave/common.h>

typedef enum lw_sampling_key {
    LW_KEY_TEMPERATURE,
    LW_KEY_TOP_K,
    LW_KEY_TOP_P,
    LW_KEY_MIN_P,
    LW_KEY_PRESENCE_PENALTY,
    LW_KEY_FREQUENCY_PENALTY,
    LW_KEY_REPETITION_PENALTY,
    LW_SAMPLING_KEYS
} lw_sampling_key;

typedef struct lw_model_sampling {
    bool has[LW_SAMPLING_KEYS];
    double values[LW_SAMPLING_KEYS];
} lw_model_sampling;

struct lw_gguf;

/* From the GGUF file or, if that is NULL, from the folder. A value that cannot be used is refused. */
lw_status lw_model_sampling_read(lw_model_sampling *out, const struct lw_gguf *gguf, const char *folder);

#endif
