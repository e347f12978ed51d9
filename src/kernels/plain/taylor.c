#include "kernels/install.h"
#include "kernels/scalar.h"

static void transpose_plain(float *out, size_t out_stride, const float *in, size_t in_stride, size_t rows,
                            size_t columns)
{
    for (size_t i = 0; i < rows; i++) {
        for (size_t j = 0; j < columns; j++) {
            out[j * out_stride + i] = in[i * in_stride + j];
        }
    }
}

static float factor_of(const lw_features *at)
{
    return at->i == at->j && at->i > 0 ? LW_ROOT_HALF : 1;
}

static void advance(lw_features *at)
{
    at->values += LW_PANEL;
    if (++at->j == at->size) {
        at->j = ++at->i;
    }
}

static void expand_plain(const lw_features *features, float *sums, size_t stride, const float *weights)
{
    lw_features at = *features;
    for (size_t f = 0; f < at.count; f++, advance(&at)) {
        for (size_t c = 0; c < LW_PANEL; c++) {
            at.values[c] = at.x[at.i * LW_PANEL + c] * at.x[at.j * LW_PANEL + c] * factor_of(&at);
        }
        if (sums) {
            float sum = 0;
            for (size_t c = 0; c < LW_PANEL; c++) {
                sum += at.values[c] * weights[c];
            }
            sums[f * stride] += sum;
        }
    }
}

static void expand_back_plain(float *x_gradient, const lw_features *features)
{
    lw_features at = *features;
    for (size_t f = 0; f < at.count; f++, advance(&at)) {
        for (size_t c = 0; c < LW_PANEL; c++) {
            float given = at.values[c] * factor_of(&at);
            x_gradient[at.i * LW_PANEL + c] += given * at.x[at.j * LW_PANEL + c];
            x_gradient[at.j * LW_PANEL + c] += given * at.x[at.i * LW_PANEL + c];
        }
    }
}

static void series_plain(float *u, float *slopes, const int32_t *visible, size_t first, size_t rows)
{
    for (size_t i = 0; i < rows * LW_PANEL; i++) {
        bool seen = (int32_t)(first + i / LW_PANEL) < visible[i % LW_PANEL];
        if (slopes) {
            slopes[i] = seen ? slopes[i] * u[i] : 0;
        }
        u[i] = seen ? 0.5F * u[i] * u[i] + 0.5F : 0;
    }
}

void lw_install_taylor_plain(lw_kernels *table)
{
    table->transpose = transpose_plain;
    table->expand = expand_plain;
    table->expand_back = expand_back_plain;
    table->series = series_plain;
}
