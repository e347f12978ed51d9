/* The arguments of the field's kernels. A stride is in floats, from one row to the next.
 *
 * `fault` starts as 0, and is raised to the complement of the number of each sample, channel or id that is at
 * fault, so that the first one wins. */
#ifndef LW_GPU_FIELD_ARGUMENTS_H
#define LW_GPU_FIELD_ARGUMENTS_H

#include "gpu/kernels/shared.h"

enum {
    LW_SHARED_POINTS = 4096 /* of a row that flows in shared memory */
};

/* Looks for values that are not finite. */
typedef struct lw_scan_arguments {
    LW_ARRAY(uint32_t) fault;
    LW_ARRAY(const float) values;
    uint32_t end_of_arrays;
    uint32_t length;
    uint64_t rows;
    uint64_t stride;
} lw_scan_arguments;

/* out[column][row] (+)= the sum over the terms of a bell or a sine, times what is given. */
typedef struct lw_field_matmul_arguments {
    LW_ARRAY(float) out;
    LW_ARRAY(float) weights; /* a splat's last column, if it has one more than channels */
    LW_ARRAY(float) partial; /* [shares][columns][rows], if the terms are cut into shares */
    LW_ARRAY(const float) given;
    LW_ARRAY(const float) positions;
    uint32_t end_of_arrays;
    uint32_t rows;
    uint32_t columns;
    uint32_t channels;
    uint32_t terms;
    uint32_t shares;
    uint32_t adds;
    uint32_t projects;
    uint32_t ways; /* round the circle that count */
    float factor;  /* of a bell, with distances in turns; or of a mode */
    uint32_t points;
    uint32_t step_fraction; /* 16 more bits of the step */
    uint64_t step;          /* a phase: from point to point, or a quarter of that */
    uint64_t out_stride;
    uint64_t given_stride;
} lw_field_matmul_arguments;

typedef struct lw_flow {
    float speed; /* below which the flow adds no viscosity of its own */
    float time;  /* dt / dx */
} lw_flow;

typedef struct lw_channel_arguments {
    LW_ARRAY(uint32_t) fault;
    LW_ARRAY(float) field;
    LW_ARRAY(float) spare; /* [groups][points], for rows that are too long for shared memory */
    uint32_t end_of_arrays;
    uint32_t channels;
    uint32_t points;
    uint32_t unused;
    lw_flow flow;
    uint64_t stride;
} lw_channel_arguments;

/* The differences: out (+)= x_factor * (east - west of `given`) + y_factor * (north - south of `along`).
 * The update: out = x_factor * out + y_factor * window * given. */
typedef struct lw_point_arguments {
    LW_ARRAY(float) out;
    LW_ARRAY(const float) given;
    LW_ARRAY(const float) along;
    uint32_t end_of_arrays;
    uint32_t channels;
    uint32_t points;
    uint32_t adds;
    float x_factor;
    float y_factor;
    float slope; /* points in each of the window's */
    uint32_t unused;
    uint64_t out_stride;
    uint64_t given_stride;
} lw_point_arguments;

typedef struct lw_codec_arguments {
    LW_ARRAY(uint32_t) fault;
    LW_ARRAY(float) field;
    LW_ARRAY(int32_t) ids;
    uint32_t end_of_arrays;
    uint32_t channels;
    uint32_t points;
    uint32_t tokens;
    uint32_t vocabulary;
    uint32_t base;
    uint32_t digits;
    uint32_t part;
    uint32_t places;
    uint32_t wide;
    uint64_t stride;
} lw_codec_arguments;

#endif
