/* The arguments of the kernels that treat each token on its own. */
#ifndef LW_GPU_OPERATORS_POINTWISE_H
#define LW_GPU_OPERATORS_POINTWISE_H

#include "gpu/operators/layout.h"

enum {
    LW_GAIN_COLUMNS = 8, /* that a group sums */
    LW_ROPE_HEADS = 8    /* that share a thread's angles */
};

/* In the backward passes, `out` is its gradient. */
typedef struct lw_glu_arguments {
    LW_ARRAY(uint8_t) out;
    LW_ARRAY(uint8_t) gate;
    LW_ARRAY(uint8_t) up;
    LW_ARRAY(uint8_t) d_gate;
    LW_ARRAY(uint8_t) d_up;
    uint32_t end_of_arrays;
    uint32_t gelu;
    uint64_t sizes[LW_LAYOUT_AXES];
    uint64_t quads; /* in all the rows */
    lw_layout out_layout, gate_layout, up_layout, d_gate_layout, d_up_layout;
} lw_glu_arguments;

typedef struct lw_rectify_arguments {
    LW_ARRAY(uint8_t) out;
    LW_ARRAY(uint8_t) x;
    LW_ARRAY(uint8_t) gain;
    LW_ARRAY(uint8_t) d_x;
    LW_ARRAY(uint8_t) d_gain;
    LW_ARRAY(float) sums; /* [bands][size, padded to 4]: each group's share of the gain's gradient */
    uint32_t end_of_arrays;
    uint32_t size;
    uint32_t bands;
    float epsilon;
    float offset;
    float clip;
    uint64_t rows;
    uint64_t second; /* the sizes of those axes */
    uint64_t third;
    lw_layout out_layout, x_layout, gain_layout, d_x_layout, d_gain_layout;
} lw_rectify_arguments;

typedef struct lw_torus_rope_arguments {
    LW_ARRAY(uint8_t) out;
    LW_ARRAY(uint8_t) x;
    LW_ARRAY(uint8_t) positions;
    LW_ARRAY(uint8_t) frequencies;
    uint32_t end_of_arrays;
    uint32_t pairs;
    uint32_t inverse;
    float scale;
    uint64_t batch;
    uint64_t heads;
    uint64_t tokens;
    lw_layout out_layout, x_layout, positions_layout, frequencies_layout;
} lw_torus_rope_arguments;

#endif
