/* Weight matrices in memory, and the quantised activations that they multiply.
 *
 * A matrix is cut into panels of 32 rows, and the rows of a panel are interleaved, so that each 32-bit lane
 * of a vector works on one output and no kernel sums across lanes. It takes as many bytes as in a file.
 *
 *   float types:  [column][row]
 *   quantised:    [block] { [half][row] 16 bits, [word][row] 32-bit words }
 *
 * The words keep the file's bit layout, in which four neighbouring weights are the same bits of the four
 * bytes of one word. Only the fifth bits of Q5_0 and Q5_1 are rearranged to follow that rule. Padding is
 * zero. */
#ifndef LW_KERNELS_MATRIX_H
#define LW_KERNELS_MATRIX_H

#include "kernels/types.h"

typedef struct lw_matrix {
    lw_type type;
    size_t rows;
    size_t columns;
    uint8_t *data;
} lw_matrix;

/* 32 activations: x[i] = scale * q[i], with |q[i]| <= 127 and |q[2i] + q[2i + 1]| <= 128. The second bound
 * lets AVX2 add two products with unsigned 8-bit weights in 16 bits, which saves one instruction in four. */
typedef struct lw_codes {
    int8_t q[LW_GROUP];
    float scale;
    float sum; /* of the x[i] */
    /* For kernels that multiply by unsigned weights and take the offset off afterwards: minus the sum of the
     * q[i] with i % 4 < 2 and of the others; over the first 16, the last 16, and all. */
    int16_t debts[3][2];
} lw_codes;

/* 32 weights of one row: w[i] = scale[i / 16] * q[i] - minimum[i / 16]. */
typedef struct lw_weight_group {
    int8_t q[LW_GROUP];
    float scale[2];
    float minimum[2];
} lw_weight_group;

static inline size_t lw_panel_bytes(const lw_matrix *matrix)
{
    return LW_PANEL * lw_row_bytes(matrix->type, matrix->columns);
}

static inline size_t lw_panel_count(const lw_matrix *matrix)
{
    return (matrix->rows + LW_PANEL - 1) / LW_PANEL;
}

static inline uint8_t *lw_panel_data(const lw_matrix *matrix, size_t panel)
{
    return matrix->data + panel * lw_panel_bytes(matrix);
}

/* Fills a panel from 32 rows in the file's layout. */
void lw_matrix_set_panel(const lw_matrix *matrix, size_t panel, const uint8_t *const rows[LW_PANEL]);

/* The meaning of a quantised matrix: columns [32 * group, 32 * group + 32) of a row. */
lw_weight_group lw_matrix_get_group(const lw_matrix *matrix, size_t row, size_t group);

/* Writes `columns` floats. */
void lw_matrix_get_row(float *out, const lw_matrix *matrix, size_t row);

#endif
