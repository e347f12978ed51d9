/* The arguments of the packet rectifier's kernels. */
#ifndef LW_GPU_FIELD_PACKETS_H
#define LW_GPU_FIELD_PACKETS_H

#include "gpu/field/arguments.h"
#include "gpu/operators/layout.h"

typedef struct lw_repair_counts {
    uint32_t rows; /* that are damaged */
    uint32_t matched;
} lw_repair_counts;

typedef struct lw_packets_arguments {
    LW_ARRAY(uint8_t) packets;
    LW_ARRAY(uint8_t) vocabulary;
    LW_ARRAY(const float) ranges;
    LW_ARRAY(float) history;
    LW_ARRAY(uint8_t) repaired;
    LW_ARRAY(lw_repair_counts) tally;
    LW_ARRAY(uint32_t) damage;  /* [rows]: how many values of each */
    LW_ARRAY(uint32_t) damaged; /* the numbers of those rows, in any order */
    LW_ARRAY(float) grids;      /* [groups][2][points] */
    LW_ARRAY(uint32_t) fault;
    uint32_t end_of_arrays;
    uint32_t rows; /* in all the sequences */
    uint32_t length;
    uint32_t width;
    uint32_t tokens; /* in the vocabulary */
    uint32_t depth;  /* rows that a splat looks back */
    uint32_t points;
    uint32_t erases; /* damaged values become NaN */
    uint32_t has_ranges;
    uint32_t has_history;
    uint32_t has_repaired;
    uint32_t flattens;
    float margin;
    float vocabulary_scale;
    float sigma;
    uint32_t unused;
    lw_flow flow;
    lw_layout packets_layout, vocabulary_layout;
} lw_packets_arguments;

#endif
