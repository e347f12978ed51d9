/* Matmuls for decode and small batches. A work group takes a panel, and its threads share the groups of
 * columns. A panel's outputs are one group of the next matmul's input, so all that lies between two matmuls
 * happens here: RMSNorm's scale, the bias, the gate or the residual, and quantising. */

FUNCTION void add_quantised(float sums[4], const weight_group *w, const GLOBAL lw_input_group *x,
                            uint32_t type)
{
    four_words codes[2] = {load_16(x->codes), load_16(x->codes + 16)};
    two_words terms = load_8(&x->scale);
    int32_t inputs[2] = {0, 0};
    UNROLL for (uint32_t j = 0; j < 8; j++)
    {
        inputs[j / 4] = dot_bytes(EACH_BYTE(1), codes[j / 4].at[j % 4], inputs[j / 4]);
    }
    UNROLL for (uint32_t r = 0; r < 4; r++)
    {
        int32_t dots[2] = {0, 0};
        UNROLL for (uint32_t j = 0; j < 8; j++)
        {
            uint32_t side = has_two_scales(type) ? j / 4 : 0;
            dots[side] = dot_bytes(w->words[j].at[r], codes[j / 4].at[j % 4], dots[side]);
        }
        float dot = (float)dots[0] * w->scales[0][r];
        if (has_two_scales(type)) {
            dot += (float)dots[1] * w->scales[1][r];
        }
        if (type == LW_Q2_K) {
            dot -= (float)inputs[0] * w->minimums[0][r] + (float)inputs[1] * w->minimums[1][r];
        }
        sums[r] += dot * float_of_bits(terms.at[0]);
        if (has_one_minimum(type)) {
            sums[r] -= w->minimums[0][r] * float_of_bits(terms.at[1]);
        }
    }
}

/* `inputs` has each token's groups. */
FUNCTION void add_group(float sums[][4], const GLOBAL uint8_t *panel, uint32_t group, uint32_t columns,
                        const GLOBAL lw_input_group *const *inputs, uint32_t type, uint32_t tokens)
{
    uint32_t quad = THREAD % LW_QUADS;
    if (is_quantised(type)) {
        weight_group w = read_group(type, panel, group, quad);
        UNROLL for (uint32_t t = 0; t < tokens; t++)
        {
            add_quantised(sums[t], &w, inputs[t] + group, type);
        }
        return;
    }
    _Pragma("unroll 4") for (uint32_t first = 0; first < LW_GROUP; first += 4)
    {
        four_floats w[4];
        UNROLL for (uint32_t i = 0; i < 4; i++)
        {
            /* The input's padding is zeros, so any column will do there. */
            w[i] = read_column(type, panel, min(group * LW_GROUP + first + i, columns - 1), quad);
        }
        UNROLL for (uint32_t t = 0; t < tokens; t++)
        {
            four_words x = load_16(inputs[t][group].values + first);
            UNROLL for (uint32_t i = 0; i < 16; i++)
            {
                sums[t][i % 4] += w[i / 4].at[i % 4] * float_of_bits(x.at[i / 4]);
            }
        }
    }
}

/* One row's sum over some octets of threads. */
FUNCTION float total_of(const LOCAL float *partial, uint32_t first_octet, uint32_t octets)
{
    float total = 0;
    UNROLL_8 for (uint32_t octet = first_octet; octet < first_octet + octets; octet++)
    {
        total += partial[octet * LW_PANEL + THREAD % LW_WARP];
    }
    return total;
}

#define OF_MATRIX(field, index) ((index) == 0 ? a->field[0] : (index) == 1 ? a->field[1] : a->field[2])

/* `partials` is [tokens][THREADS * 4]. In a gated matmul, each half of the threads has a matrix. */
FUNCTION void multiply(const lw_matmul_arguments *a, LOCAL float *crew, LOCAL float *partials, uint32_t type,
                       uint32_t tokens)
{
    uint32_t passes = ceil_div(a->tokens, tokens);
    uint32_t first_token = GROUP % passes * tokens;
    uint32_t panel = GROUP / passes;
    uint32_t matrix = panel < a->panels[0] ? 0 : panel < a->panels[0] + a->panels[1] ? 1 : 2;
    panel -= (matrix > 0 ? a->panels[0] : 0) + (matrix > 1 ? a->panels[1] : 0);
    bool is_gated = a->ending == LW_ENDING_GATED;
    uint32_t octets = THREADS / LW_QUADS >> is_gated;
    const GLOBAL uint8_t *first = OF_MATRIX(weights, matrix) + (uint64_t)panel * a->panel_bytes;
    const GLOBAL uint8_t *second = is_gated ? a->weights[1] + (uint64_t)panel * a->panel_bytes : first;
    fetch_soon(first, a->early_bytes);
    fetch_soon(second, is_gated ? a->early_bytes : 0);
    await();

    /* Warp t will finish token t. What it needs for that is on its way while the panel is read. */
    uint32_t groups = ceil_div(a->columns, LW_GROUP);
    uint32_t warp = THREAD / LW_WARP;
    bool finishes = warp < tokens && first_token + warp < a->tokens;
    uint32_t token = finishes ? first_token + warp : first_token;
    uint32_t row = panel * LW_PANEL + THREAD % LW_WARP;
    GLOBAL float *out = OF_MATRIX(outputs, matrix) + token * OF_MATRIX(panels, matrix) * LW_PANEL + row;
    float offset = finishes && OF_MATRIX(biases, matrix) ? OF_MATRIX(biases, matrix)[row] : 0;
    float residual = finishes && a->ending == LW_ENDING_ADDED ? *out : 0;
    float norm_weight = finishes && a->next_norm_weight ? a->next_norm_weight[row] : 1;
    float squares = 0;
    _Pragma("unroll 4") for (uint32_t group = THREAD % LW_WARP; finishes && a->is_normed && group < groups;
                             group += LW_WARP)
    {
        squares += a->input[token * groups + group].squares;
    }

    const GLOBAL lw_input_group *inputs[LW_MATMUL_TOKENS];
    float sums[LW_MATMUL_TOKENS][4] = {{0}};
    UNROLL for (uint32_t t = 0; t < tokens; t++)
    {
        inputs[t] = a->input + min(first_token + t, a->tokens - 1) * groups;
    }
    const GLOBAL uint8_t *own = THREAD / LW_QUADS < octets ? first : second;
    for (uint32_t group = THREAD / LW_QUADS % octets; group < groups; group += octets) {
        add_group(sums, own, group, a->columns, inputs, type, tokens);
    }
    let_next_begin();
    UNROLL for (uint32_t t = 0; t < tokens; t++)
    {
        put_4(partials + (t * THREADS + THREAD) * 4, sums[t]);
    }
    SYNC();

    squares = warp_sum(crew, squares);
    float x = 0;
    if (finishes) {
        const LOCAL float *partial = partials + warp * THREADS * 4;
        float scale = a->is_normed ? rms_norm_scale(squares, a->columns, a->epsilon) : 1;
        x = total_of(partial, 0, octets) * scale + offset;
        if (is_gated) {
            float up = total_of(partial, octets, octets) * scale + (a->biases[1] ? a->biases[1][row] : 0);
            x = activation(x, a->is_gelu) * up;
        }
        x = (a->cap > 0 ? capped(x, a->cap) : x) + residual;
        *out = x;
    }
    make_input(crew, finishes && a->next ? a->next + token * a->panels[0] + panel : 0, x, norm_weight);
}

#define MATMUL(name, type, tokens, threads, least_groups)                                                    \
    KERNEL_FOR(name, threads, least_groups)                                                                  \
    {                                                                                                        \
        BEGIN_EARLY(lw_matmul_arguments);                                                                    \
        SHARED float partials[(tokens) * (threads)*4];                                                       \
        multiply(&a, crew, partials, type, tokens);                                                          \
    }

#define MATMULS(name, type, least_groups)                                                                    \
    MATMUL(matmul_decode_##name, type, 1, LW_MATMUL_THREADS, least_groups)                                   \
    MATMUL(matmul_batch_##name, type, LW_MATMUL_TOKENS, LW_GPU_THREADS, 1)

MATMULS(f32, LW_F32, 1)
MATMULS(f16, LW_F16, 2)
MATMULS(bf16, LW_BF16, 2)
MATMULS(q8_0, LW_Q8_0, FEWER_ON_BLACKWELL(2))
MATMULS(q4_0, LW_Q4_0, 2)
MATMULS(q4_1, LW_Q4_1, 2)
MATMULS(q5_0, LW_Q5_0, FEWER_ON_BLACKWELL(2))
MATMULS(q5_1, LW_Q5_1, FEWER_ON_BLACKWELL(2))
MATMULS(q4_k, LW_Q4_K, 1)
MATMULS(q5_k, LW_Q5_K, 1)
MATMULS(q6_k, LW_Q6_K, 1)
MATMULS(q2_k, LW_Q2_K, 1)
MATMULS(q3_k, LW_Q3_K, 1)
MATMULS(iq4_nl, LW_IQ4_NL, 1)
MATMULS(iq4_xs, LW_IQ4_XS, 1)
MATMULS(wide_iq, LW_WIDE_IQ, 1)
