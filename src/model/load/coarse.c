#include "model/load/coarse.h"

#include <math.h>

#include "base/numbers.h"

enum {
    FINE_CODE = 127,
    COARSE_CODE = 7, /* a block's largest weight stays exact, and none is clipped */
    SCALE_BYTES = LW_PANEL * sizeof(lw_f16),
    CODE_BYTES = LW_PANEL * LW_GROUP / 2,
    LEAST_SHARE = 8 /* the head must be one part in so many of what a token reads */
};

bool lw_coarse_head_pays(const lw_matrix *head, size_t token_bytes)
{
    return head->type == LW_Q8_0 && lw_panel_count(head) * lw_panel_bytes(head) >= token_bytes / LEAST_SHARE;
}

void lw_coarse_head_carve(lw_coarse_head *out, lw_carver *memory, const lw_matrix *head)
{
    out->matrix = (lw_matrix){LW_Q4_0, head->rows, head->columns, NULL};
    out->matrix.data = lw_carve(memory, lw_panel_count(head), lw_panel_bytes(&out->matrix));
    out->row_scales = lw_carve(memory, lw_panel_count(head) * LW_PANEL, sizeof(float));
    out->group_scales = lw_carve(memory, lw_ceil_div(head->columns, LW_GROUP), sizeof(float));
}

/* The nearest code, with Q4_0's offset. The sum is never negative. */
static uint8_t coarsen(int8_t code)
{
    enum {
        SHIFT = 12,
        FACTOR = ((COARSE_CODE << SHIFT) + FINE_CODE / 2) / FINE_CODE
    };
    return (uint8_t)((uint16_t)(code * FACTOR + (17 << (SHIFT - 1))) >> SHIFT);
}

/* In both types a byte keeps its place in a word, and the second half of the words become the high nibbles.
 */
static void coarsen_block(uint8_t *restrict out, const uint8_t *restrict in)
{
    lw_f16 scales[LW_PANEL];
    memcpy(scales, in, sizeof scales);
    for (size_t row = 0; row < LW_PANEL; row++) {
        scales[row] = lw_float_to_f16(lw_f16_to_float(scales[row]) * FINE_CODE / COARSE_CODE);
    }
    memcpy(out, scales, sizeof scales);
    const int8_t *codes = (const int8_t *)in + SCALE_BYTES;
    for (size_t i = 0; i < CODE_BYTES; i++) {
        out[SCALE_BYTES + i] = (uint8_t)(coarsen(codes[i]) | coarsen(codes[CODE_BYTES + i]) << 4);
    }
}

typedef struct coarse_job {
    const lw_coarse_head *coarse;
    const lw_matrix *head;
} coarse_job;

static size_t count_groups(const lw_matrix *matrix)
{
    return lw_ceil_div(matrix->columns, LW_GROUP);
}

static float scale_of(const lw_matrix *coarse, size_t row, size_t group)
{
    lw_f16 scale = 0;
    const uint8_t *block = lw_panel_data(coarse, row / LW_PANEL) + group * (SCALE_BYTES + CODE_BYTES);
    memcpy(&scale, block + row % LW_PANEL * sizeof scale, sizeof scale);
    return fabsf(lw_f16_to_float(scale));
}

static void coarsen_panels(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const coarse_job *j = context;
    size_t groups = count_groups(j->head);
    for (size_t block = begin * groups; block < end * groups; block++) {
        coarsen_block(j->coarse->matrix.data + block * (SCALE_BYTES + CODE_BYTES),
                      j->head->data + block * (SCALE_BYTES + 2 * CODE_BYTES));
    }
}

static void bound_rows(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const lw_coarse_head *coarse = ((const coarse_job *)context)->coarse;
    for (size_t row = begin; row < end; row++) {
        float most = 0;
        for (size_t group = 0; group < count_groups(&coarse->matrix); group++) {
            float scale = scale_of(&coarse->matrix, row, group);
            most = scale > most * coarse->group_scales[group] ? scale / coarse->group_scales[group] : most;
        }
        coarse->row_scales[row] = most;
    }
}

void lw_coarse_head_fill(const lw_coarse_head *coarse, const lw_matrix *head, lw_thread_pool *pool)
{
    coarse_job j = {coarse, head};
    lw_thread_pool_run(pool, lw_panel_count(head), 1, coarsen_panels, &j);
    for (size_t row = 0; row < head->rows; row++) {
        for (size_t group = 0; group < count_groups(head); group++) {
            coarse->group_scales[group] += scale_of(&coarse->matrix, row, group) / (float)head->rows;
        }
    }
    lw_thread_pool_run(pool, head->rows, LW_PANEL, bound_rows, &j);
}
