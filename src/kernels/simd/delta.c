/* The columns of a delta net's state never meet, so a strip of them stays in the first-level cache for a
 * whole chunk of tokens. One pass over it updates it, reads it with the query, and reads it with the next
 * key. The usual chunked form, with its triangular solve, would round differently from a token on its own. */
#include "kernels/simd/simd.h"

static void NAMED(delta_rule)(const lw_delta_strip *strip)
{
    lw_delta_strip s = *strip; /* a copy that the stores cannot alias */
    vf recalled[PANEL_VECTORS] = {0};
    for (size_t i = 0; i < s.key_size; i++) {
        UNROLL
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            recalled[v] = vf_fma(vf_splat(s.k[i]), vf_load(s.state + i * LW_PANEL + v * LANES), recalled[v]);
        }
    }
    for (size_t t = 0; t < s.tokens; t++, s.q += s.stride, s.k += s.stride, s.v += s.stride) {
        const float *next_k = t + 1 < s.tokens ? s.k + s.stride : s.k;
        vf decay = vf_splat(s.decays[t]);
        vf changes[PANEL_VECTORS];
        vf outs[PANEL_VECTORS] = {0};
        UNROLL
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            changes[v] = s.betas[t] * vf_fma(-decay, recalled[v], vf_load(s.v + v * LANES));
            recalled[v] = (vf){0};
        }
        for (size_t i = 0; i < s.key_size; i++) {
            UNROLL
            for (size_t v = 0; v < PANEL_VECTORS; v++) {
                float *at = s.state + i * LW_PANEL + v * LANES;
                vf updated = vf_fma(vf_splat(s.k[i]), changes[v], decay * vf_load(at));
                vf_store(at, updated);
                outs[v] = vf_fma(vf_splat(s.q[i]), updated, outs[v]);
                recalled[v] = vf_fma(vf_splat(next_k[i]), updated, recalled[v]);
            }
        }
        UNROLL
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            vf_store(s.out + t * s.out_stride + v * LANES, outs[v]);
        }
    }
}

void NAMED(lw_install_delta)(lw_kernels *table)
{
    table->delta_rule = NAMED(delta_rule);
}
