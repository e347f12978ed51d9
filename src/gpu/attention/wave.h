/* Wave attention on a device: attention/wave.h, with the same state. The work is only queued. */
#ifndef LW_GPU_ATTENTION_WAVE_H
#define LW_GPU_ATTENTION_WAVE_H

#include "attention/read/visible.h"
#include "gpu/attention/arguments.h"
#include "gpu/runtime/device.h"

extern const lw_gpu_program lw_attention_program;

/* All the layers of one shape. `layers` is on the host and has the counters; it is laid out by
 * lw_wave_init_by_head(), on the device's memory. */
typedef struct lw_gpu_wave {
    lw_gpu *gpu;
    lw_wave *layers;
    const lw_gpu_rope *rope; /* on the device: one, or one for each layer if the shape has scorings */
} lw_gpu_wave;

void lw_gpu_write_rope(lw_gpu *gpu, lw_gpu_rope *to, const lw_rope *rope);

lw_gpu_shape lw_gpu_shape_of(const lw_gpu_wave *wave);

/* Of the working space that the calls below need, to read up to so many tokens at once, and to settle. They
 * keep nothing there. */
size_t lw_gpu_read_bytes(const lw_wave_shape *shape, size_t tokens);
size_t lw_gpu_settle_bytes(const lw_wave_shape *shape);

typedef struct lw_gpu_reading {
    size_t layer;
    lw_wave_tokens tokens; /* rows of q and out are padded to whole groups, and have no other gaps */
    lw_input_group *next;  /* if not NULL, it gets the output too */

    /* If a token cannot be taken, *refusal is raised to ~name, and the state is poisoned. */
    uint32_t *refusal;
    uint32_t name;

    bool again; /* as lw_wave_read_again(), except that nothing is refused */
} lw_gpu_reading;

void lw_gpu_wave_read(const lw_gpu_wave *wave, const lw_gpu_reading *reading, uint8_t *scratch);
void lw_gpu_wave_settle(const lw_gpu_wave *wave, uint8_t *scratch);

#endif
