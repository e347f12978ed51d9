#include "kernels/convert.h"
#include "kernels/install.h"

static void gemm_plain(const lw_gemm *g)
{
    for (size_t i = 0; i < g->rows && !g->accumulate; i++) {
        memset(g->c + i * g->c_stride, 0, g->columns * sizeof(float));
    }
    for (size_t panel = 0; panel * LW_PANEL < g->columns; panel++) {
        size_t width = lw_min(LW_PANEL, g->columns - panel * LW_PANEL);
        for (size_t k = 0; k < g->depth; k++) {
            float b[LW_PANEL];
            for (size_t j = 0; j < width; j++) {
                b[j] = lw_float_at(g->b, g->b_type, panel * g->b_panel + k * g->b_step + j);
            }
            for (size_t i = 0; i < g->rows; i++) {
                float a = g->b_type == LW_BYTES ? (float)g->shorts[i].items[k] * g->shorts[i].scale
                                                : g->a[i * g->a_stride + k * g->a_step];
                float *c = g->c + i * g->c_stride + panel * LW_PANEL;
                for (size_t j = 0; j < width; j++) {
                    c[j] += a * b[j];
                }
            }
        }
    }
}

void lw_install_gemm_plain(lw_kernels *table)
{
    table->gemm = gemm_plain;
}
