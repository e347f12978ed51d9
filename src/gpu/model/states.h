/* The GPU back end's attention states. One begins in the host's memory, and moves to the device only if it is
 * to run. Snapshots therefore take none of the device's memory, and outlive a failure of it. */
#ifndef LW_GPU_MODEL_STATES_H
#define LW_GPU_MODEL_STATES_H

#include "gpu/attention/wave.h"
#include "gpu/model/parts.h"

/* What an lw_state is here. */
typedef struct lw_gpu_state {
    size_t layers;
    lw_wave *waves;                    /* those of one kind lie together */
    size_t *places;                    /* of each layer, among those of its kind */
    lw_gpu_wave kinds[LW_LAYER_KINDS]; /* with no layers if the model has none */
    lw_pages on_host[LW_LAYER_KINDS];
    bool is_on_device; /* the memory of a kind then has its heads, and after them its RoPE table */
} lw_gpu_state;

/* Gives exact attention another window. A narrower one loses tokens. */
lw_status lw_gpu_rehouse(lw_gpu_state *state, lw_layer_kind kind, size_t window, const char *purpose);

#endif
