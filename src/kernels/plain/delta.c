#include "kernels/install.h"
#include "kernels/scalar.h"

static void delta_rule_plain(const lw_delta_strip *s)
{
    for (size_t t = 0; t < s->tokens; t++) {
        const float *q = s->q + t * s->stride;
        const float *k = s->k + t * s->stride;
        for (size_t column = 0; column < LW_PANEL; column++) {
            float *state = s->state + column;
            float recalled = 0;
            for (size_t i = 0; i < s->key_size; i++) {
                recalled += k[i] * state[i * LW_PANEL];
            }
            float change = s->betas[t] * (s->v[t * s->stride + column] - s->decays[t] * recalled);
            float out = 0;
            for (size_t i = 0; i < s->key_size; i++) {
                state[i * LW_PANEL] = s->decays[t] * state[i * LW_PANEL] + k[i] * change;
                out += q[i] * state[i * LW_PANEL];
            }
            s->out[t * s->out_stride + column] = out;
        }
    }
}

void lw_install_delta_plain(lw_kernels *table)
{
    table->delta_rule = delta_rule_plain;
}
