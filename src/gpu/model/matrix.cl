/* The other uses of a matrix. */

/* A work group for each token. */
KERNEL(embed, LW_GPU_THREADS)
{
    BEGIN(lw_matrix_arguments);
    uint32_t token = ((const GLOBAL uint32_t *)a.given)[GROUP];
    const GLOBAL uint8_t *panel = a.weights + (uint64_t)(token / LW_PANEL) * a.panel_bytes;
    uint32_t groups = ceil_div(a.columns, LW_GROUP);
    for (uint32_t group = THREAD; group < groups; group += THREADS) {
        float_group w = read_floats(a.type, panel, group, token % LW_PANEL / 4, a.columns);
        GLOBAL float *out = (GLOBAL float *)a.out + (GROUP * groups + group) * LW_GROUP;
        UNROLL for (uint32_t i = 0; i < LW_GROUP; i++)
        {
            four_floats rows = w.columns[i];
            out[i] = a.scale * (token % 4 < 2 ? (token % 2 ? rows.at[1] : rows.at[0])
                                              : (token % 2 ? rows.at[3] : rows.at[2]));
        }
    }
}

/* For cuBLAS: out[column][row], with whole groups of columns. A thread for each group and quad. */
KERNEL(unpack, LW_GPU_THREADS)
{
    BEGIN(lw_matrix_arguments);
    uint32_t quads = a.panels * LW_QUADS;
    uint32_t group = (GROUP * THREADS + THREAD) / quads;
    uint32_t quad = (GROUP * THREADS + THREAD) % quads;
    if (group * LW_GROUP >= a.columns) {
        return;
    }
    const GLOBAL uint8_t *panel = a.weights + (uint64_t)(quad / LW_QUADS) * a.panel_bytes;
    float_group w = read_floats(a.type, panel, group, quad % LW_QUADS, a.columns);
    UNROLL for (uint32_t i = 0; i < LW_GROUP; i++)
    {
        const float *x = w.columns[i].at;
        uint32_t place = (group * LW_GROUP + i) * quads + quad;
        if (a.is_narrow) {
            two_words narrow = {{two_bf16(x[0], x[1]), two_bf16(x[2], x[3])}};
            store_8((GLOBAL two_words *)a.out + place, narrow);
        } else {
            four_words wide = {
                {bits_of_float(x[0]), bits_of_float(x[1]), bits_of_float(x[2]), bits_of_float(x[3])}};
            store_16((GLOBAL four_words *)a.out + place, wide);
        }
    }
}

/* A matmul with the matrix's transpose. A work group for each row of `given` and group of columns. */
KERNEL(centres, LW_CENTRE_THREADS)
{
    BEGIN(lw_matrix_arguments);
    SHARED float partials[LW_CENTRE_THREADS][LW_GROUP + 1];
    uint32_t row = GROUP % a.rows;
    uint32_t group = GROUP / a.rows;
    const GLOBAL float *shares = (const GLOBAL float *)a.given + row * a.panels * LW_PANEL;
    float sums[LW_GROUP] = {0};
    for (uint32_t quad = THREAD; quad < a.panels * LW_QUADS; quad += THREADS) {
        const GLOBAL uint8_t *panel = a.weights + (uint64_t)(quad / LW_QUADS) * a.panel_bytes;
        float_group w = read_floats(a.type, panel, group, quad % LW_QUADS, a.columns);
        four_words four = load_16(shares + quad * 4);
        UNROLL for (uint32_t i = 0; i < LW_GROUP * 4; i++)
        {
            sums[i / 4] += w.columns[i / 4].at[i % 4] * float_of_bits(four.at[i % 4]);
        }
    }
    UNROLL for (uint32_t i = 0; i < LW_GROUP; i++)
    {
        partials[THREAD][i] = sums[i];
    }
    SYNC();
    if (THREAD < LW_GROUP) {
        float total = 0;
        for (uint32_t thread = 0; thread < THREADS; thread++) {
            total += partials[thread][THREAD];
        }
        ((GLOBAL float *)a.out)[(row * ceil_div(a.columns, LW_GROUP) + group) * LW_GROUP + THREAD] = total;
    }
}
