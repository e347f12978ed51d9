/* The names that the layout of weights is described in. The GPU's kernels compile this too. */
#ifndef LW_KERNELS_LAYOUT_H
#define LW_KERNELS_LAYOUT_H

enum {
    LW_PANEL = 32, /* rows of a panel; every vector that a kernel sees is padded to a multiple of it */
    LW_GROUP = 32  /* columns that share one activation scale */
};

typedef enum lw_type {
    LW_F32,
    LW_F16,
    LW_BF16,
    LW_BYTES, /* signed, with their scales elsewhere: for attention's cells, never for weights */
    LW_Q8_0,
    LW_Q4_0,
    LW_Q4_1,
    LW_Q5_0,
    LW_Q5_1,
    LW_Q4_K,
    LW_Q5_K,
    LW_Q6_K,
    LW_Q2_K,
    LW_Q3_K,
    LW_IQ4_NL,
    LW_IQ4_XS,
    LW_WIDE_IQ,    /* what those below become in memory: see widen.h */
    LW_TYPE_COUNT, /* of matrices. The rest are only ever in files */

    LW_IQ1_S = LW_TYPE_COUNT,
    LW_IQ1_M,
    LW_IQ2_XXS,
    LW_IQ2_XS,
    LW_IQ2_S,
    LW_IQ3_XXS,
    LW_IQ3_S,
    LW_STORED_TYPE_COUNT
} lw_type;

/* Some types' 4-bit codes stand for levels that are not evenly spaced. */
typedef enum lw_level_set {
    LW_LEVELS_IQ1_IQ2,
    LW_LEVELS_IQ3_XXS,
    LW_LEVELS_IQ3_S,
    LW_LEVELS_IQ4,
    LW_LEVEL_SETS
} lw_level_set;

/* Each set's 16 levels, as the arguments of a macro. Those of IQ1 are in eighths. */
#define LW_EACH_LEVEL_SET(SET)                                                                               \
    SET(8, 25, 43, -7, 1, 9, 0, 0, -8, -25, -43, -9, -1, 7, 0, 0),                                           \
        SET(4, 12, 20, 28, 36, 44, 52, 62, -4, -12, -20, -28, -36, -44, -52, -62),                           \
        SET(1, 3, 5, 7, 9, 11, 13, 15, -1, -3, -5, -7, -9, -11, -13, -15),                                   \
        SET(-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)

#endif
