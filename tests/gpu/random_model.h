/* A model with seeded random weights, made in memory on any back end. It has no tokenizer. */
#ifndef LW_TESTS_GPU_RANDOM_MODEL_H
#define LW_TESTS_GPU_RANDOM_MODEL_H

#include "model/model.h"

typedef struct random_recipe {
    lw_config config; /* its RoPE tables and query scales are filled in here */
    lw_type type;
    lw_type value_type; /* of the values' matrix and the output head, which files often keep finer */
} random_recipe;

/* "cpu" runs the plain kernels. Free the model whether or not this succeeds. */
lw_status random_model_create(lw_model **out, const random_recipe *recipe, const char *device);
void random_model_free(lw_model *model);

/* With working space. Only the sizes of `sizes` are used. */
lw_status random_model_state(lw_state **out, const lw_model *model, const lw_wave_shape *sizes);

#endif
