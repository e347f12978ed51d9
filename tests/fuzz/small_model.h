/* Models far smaller than the tiny one, since a fuzzer loads thousands. */
#ifndef LW_TESTS_SMALL_MODEL_H
#define LW_TESTS_SMALL_MODEL_H

#include <longwave/model.h>

#include "fuzz.h"
#include "model/config.h"

enum {
    FUZZ_VOCAB = 16,
    FUZZ_WEIGHT_BYTES = 1 << 15
};

/* Puts a tokenizer of FUZZ_VOCAB tokens into the folder. It knows the letters a to h. */
void fuzz_place_tokenizer(void);

/* One with that tokenizer, a layer that slides and one that does not. */
lw_model *fuzz_load_model(void);

/* Appends FUZZ_WEIGHT_BYTES that are ordinary numbers in every type. So an input needs only a header. */
void fuzz_append_weights(const char *path);

/* The safetensors header that a config calls for, in bf16. NULL if that takes more than FUZZ_WEIGHT_BYTES. */
json_t *fuzz_list_tensors(const lw_config *config);

#endif
