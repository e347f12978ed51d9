#include "kernels/install.h"
#include "kernels/scalar.h"

enum {
    HALF_GROUP = LW_GROUP / 2
};

static float group_dot(const lw_weight_group *w, const lw_codes *x)
{
    float total = 0;
    for (size_t half = 0; half < 2; half++) {
        int32_t sum = 0;
        int32_t inputs = 0;
        for (size_t i = half * HALF_GROUP; i < (half + 1) * HALF_GROUP; i++) {
            sum += w->q[i] * x->q[i];
            inputs += x->q[i];
        }
        total += (float)sum * w->scale[half] - (float)inputs * w->minimum[half];
    }
    return total * x->scale;
}

static void matmul_plain(const lw_matmul *p)
{
    size_t groups = lw_ceil_div(p->matrix->columns, LW_GROUP);
    for (size_t row = p->first_panel * LW_PANEL; row < p->end_panel * LW_PANEL; row++) {
        for (size_t t = 0; t < p->tokens; t++) {
            p->out[t * p->out_stride + row] = 0;
        }
        for (size_t group = 0; group < groups; group++) {
            lw_weight_group w = lw_matrix_get_group(p->matrix, row, group);
            for (size_t t = 0; t < p->tokens; t++) {
                p->out[t * p->out_stride + row] += group_dot(&w, &p->codes[t * groups + group]);
            }
        }
    }
}

static void quantise_plain(lw_codes *out, const float *x, size_t length)
{
    for (; length > 0; length -= LW_GROUP, x += LW_GROUP, out++) {
        float extents[LW_GROUP + HALF_GROUP];
        memcpy(extents, x, LW_GROUP * sizeof(float));
        for (size_t i = 0; i < HALF_GROUP; i++) {
            extents[LW_GROUP + i] = x[2 * i] + x[2 * i + 1];
        }
        float largest = lw_largest_magnitude(extents, LW_COUNT(extents));
        float factor = lw_code_factor(127, largest);
        *out = (lw_codes){.scale = largest / 127};
        for (size_t i = 0; i < LW_GROUP; i++) {
            out->q[i] = (int8_t)lw_round_to_int(x[i] * factor);
            int16_t *half = &out->debts[i / HALF_GROUP][i % 4 / 2];
            int16_t *whole = &out->debts[2][i % 4 / 2];
            *half = (int16_t)(*half - out->q[i]);
            *whole = (int16_t)(*whole - out->q[i]);
        }
        out->sum = out->scale * (float)-(out->debts[2][0] + out->debts[2][1]);
    }
}

void lw_install_matmul_plain(lw_kernels *table)
{
    table->matmul = matmul_plain;
    table->quantise = quantise_plain;
}
