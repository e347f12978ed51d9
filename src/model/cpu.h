/* The back end that runs on the CPU's kernels and threads. */
#ifndef LW_MODEL_CPU_H
#define LW_MODEL_CPU_H

#include "model/backend.h"
#include "model/weights.h"

/* All must outlive the back end. */
typedef struct lw_cpu_setup {
    const lw_config *config;
    const lw_shard *shard;
    const lw_kernels *kernels;
    lw_pool *pool;
    const lw_model_weights *weights;
} lw_cpu_setup;

lw_status lw_cpu_create(lw_backend **out, const lw_cpu_setup *setup);

/* Of the buffers that it would allocate. */
size_t lw_cpu_scratch_bytes(const lw_config *config, const lw_shard *shard);

/* And of what the first guide adds. */
size_t lw_cpu_guide_scratch_bytes(const lw_config *config);

#endif
