/* Quantised matmuls. One token or a few are bound by memory, and unpack their weights in registers as they
 * stream by. Prefill is bound by arithmetic, and its tokens share weights unpacked into the first-level
 * cache. Both go through add_group(), group after group, so they agree to the bit. */

/* With a check on every access, or every instruction emulated, this file takes GCC minutes to unroll. */
#if defined(__SANITIZE_ADDRESS__) || defined(LW_EMULATE_AVX512)
#define KEEP_ALL_ROLLED
#endif

#include "kernels/simd/unpack.h"

enum {
    STRIP_VECTORS = 2,
    STRIP_ROWS = STRIP_VECTORS * LANES,
    CHUNK_GROUPS = 20, /* unpacked at a time: about 24 KB */
    BAND_PANELS = 8,   /* that take turns on a chunk of activations while it is in the second-level cache */
    STRETCH_GROUPS = 8,
    STRETCH_LEAD = 4096,    /* bytes that are prefetched beyond the next stretch */
    FEWEST_FOR_BURSTS = 20, /* tokens that leave a tile so little to prefetch that it can ask at once */
    STREAM_LEAD = 512       /* bytes that are prefetched in each of decode's streams */
};

typedef struct tile_shape {
    lw_type type;
    size_t tokens;
    size_t vectors;
    bool unpacked;
} tile_shape;

/* One group of some vectors of rows: unpacked, or else as it lies in its panel. */
typedef struct group_source {
    const unpacked *unpacked;
    const uint8_t *block;
    size_t group;
    size_t first_vector;
} group_source;

INLINE block_view rows_of(group_source w, size_t v, lw_type type)
{
    return view_block(w.block, (w.first_vector + v) * LANES, type);
}

/* The integer sums over the columns of a group that share scale `part`, for each token and vector of rows. */
INLINE void sum_part(vi *sums, group_source w, const lw_codes *x, size_t x_stride, size_t part,
                     tile_shape shape)
{
    code_form form = form_of(shape.type);
    UNROLL
    for (size_t n = 0; n < shape.tokens * shape.vectors; n++) {
        vi debts = vi_splat_word(x[n / shape.vectors * x_stride].debts[form.scales == 1 ? 2 : part]);
        vi start = form.offset_log2 ? dot_start(debts, form.offset_log2) : (vi){0};
        sums[n] = form.eight_bit ? dot8_start(debts) : start;
    }
    size_t words = GROUP_WORDS / form.scales;
    UNROLL
    for (size_t step = 0; step < words; step++) {
        /* Where i and i + 4 are nibbles of one word, they come together. */
        size_t i = has_paired_nibbles(shape.type) ? step / 2 + step % 2 * 4 : part * words + step;
        UNROLL
        for (size_t n = 0; n < shape.tokens * shape.vectors; n++) {
            vi four = vi_splat_word(x[n / shape.vectors * x_stride].q + 4 * i);
            size_t v = n % shape.vectors;
            vi codes = shape.unpacked ? w.unpacked[v].codes[i]
                                      : codes_at(rows_of(w, v, shape.type), w.group, i, shape.type);
            sums[n] =
                vi_settle(form.eight_bit ? dot8_add(sums[n], codes, four) : dot_add(sums[n], codes, four));
        }
    }
}

/* Over the columns that share bias `part`. */
INLINE vf sum_of_inputs(const lw_codes *x, size_t part, code_form form)
{
    if (form.scales == 1) {
        return vf_splat(x->sum);
    }
    return vf_from_ints(dot_finish(dot_start(vi_splat_word(x->debts[part]), 0))) * -x->scale;
}

/* totals[t * vectors + v] += (vector v of w) . x[t * x_stride] */
INLINE void add_group(vf *totals, group_source w, const lw_codes *x, size_t x_stride, tile_shape shape)
{
    code_form form = form_of(shape.type);
    UNROLL
    for (size_t part = 0; part < form.scales; part++) {
        vi sums[MATMUL_TOKENS * STRIP_VECTORS];
        sum_part(sums, w, x, x_stride, part, shape);
        UNROLL
        for (size_t n = 0; n < shape.tokens * shape.vectors; n++) {
            size_t v = n % shape.vectors;
            const lw_codes *token = &x[n / shape.vectors * x_stride];
            vf sum = vf_from_ints(form.eight_bit ? sums[n] : dot_finish(sums[n]));
            vf scale = shape.unpacked ? w.unpacked[v].scale[part]
                                      : scale_at(rows_of(w, v, shape.type), w.group, part, shape.type);
            totals[n] = vf_fma(sum, scale * token->scale, totals[n]);
            if (form.biased) {
                vf bias = shape.unpacked ? w.unpacked[v].bias[part]
                                         : bias_at(rows_of(w, v, shape.type), w.group, part, shape.type);
                totals[n] = vf_fma(bias, sum_of_inputs(token, part, form), totals[n]);
            }
            totals[n] = (vf)vi_settle((vi)totals[n]);
        }
    }
}

/* One token times `count` panels that lie `apart` panels from each other. Some cores get much more from
 * memory when they read in several places at once. */
INLINE void panels_for_one(const lw_matmul *p, size_t panel, size_t count, size_t apart, lw_type type)
{
    size_t groups = lw_ceil_div(p->matrix->columns, LW_GROUP);
    size_t groups_in_block = lw_traits(type).block_length / LW_GROUP;
    size_t block_bytes = lw_traits(type).block_bytes * LW_PANEL;
    size_t panel_bytes = groups / groups_in_block * block_bytes;
    size_t share = block_bytes / groups_in_block;
    size_t lead =
        STREAM_LEAD + (groups_in_block > 1 ? block_bytes : 0); /* a large block is not read in order */

    vf totals[DECODE_STREAMS][PANEL_VECTORS] = {0};
    const uint8_t *first_block = p->matrix->data + panel * panel_bytes;
    const lw_codes *x = p->codes;
    for (const lw_codes *end = x + groups; x < end; first_block += block_bytes) {
        UNROLL
        for (size_t group = 0; group < groups_in_block; group++, x++) {
            const uint8_t *block = first_block;
            KEEP_ROLLED
            for (size_t i = 0; i < count; i++, block += apart * panel_bytes) {
                prefetch(block, lead + group * share, share);
                /* Or the compiler keeps words for the groups that share them, and runs out of registers. */
                __asm__ volatile("" : "+r"(block), "+r"(x));
                add_group(totals[i], (group_source){.block = block, .group = group}, x, 0,
                          (tile_shape){type, 1, PANEL_VECTORS, false});
            }
        }
    }
    for (size_t i = 0; i < count; i++) {
        memcpy(p->out + (panel + i * apart) * LW_PANEL, totals[i], sizeof totals[i]);
    }
}

INLINE void matmul_for_decode(const lw_matmul *p, lw_type type)
{
    /* Four streams of large blocks would push each other out of the first-level cache. */
    size_t streams =
        lw_traits(type).block_length > LW_GROUP ? lw_ceil_div(DECODE_STREAMS, 2) : DECODE_STREAMS;
    size_t apart = lw_ceil_div(p->end_panel - p->first_panel, streams);
    for (size_t panel = p->first_panel; panel < p->first_panel + apart; panel++) {
        panels_for_one(p, panel, lw_ceil_div(p->end_panel - panel, apart), apart, type);
    }
}

/* Between stretches or chunks of columns, a tile's totals wait in the output. */
INLINE void load_totals(vf *totals, const float *out, size_t stride, size_t tokens, bool is_first)
{
    UNROLL
    for (size_t i = 0; i < tokens * STRIP_VECTORS; i++) {
        totals[i] =
            is_first ? (vf){0} : vf_load(out + i / STRIP_VECTORS * stride + i % STRIP_VECTORS * LANES);
    }
}

INLINE void store_totals(float *out, size_t stride, const vf *totals, size_t tokens)
{
    UNROLL
    for (size_t i = 0; i < tokens * STRIP_VECTORS; i++) {
        vf_store(out + i / STRIP_VECTORS * stride + i % STRIP_VECTORS * LANES, totals[i]);
    }
}

/* A large block, or as many columns in small ones. */
typedef struct stretch {
    const uint8_t *block;
    size_t groups;
    const lw_codes *x;
    float *out;
    bool is_first; /* of its panel */
    size_t first_vector;
    const uint8_t *fetched; /* each group prefetches `pace` more bytes */
    size_t pace;
} stretch;

INLINE void stretch_for_tile(const lw_matmul *p, stretch s, tile_shape shape)
{
    size_t x_stride = lw_ceil_div(p->matrix->columns, LW_GROUP);
    size_t out_stride = p->out_stride;
    bool is_large = lw_traits(shape.type).block_length > LW_GROUP;
    vf totals[MATMUL_TOKENS * STRIP_VECTORS];
    load_totals(totals, s.out, out_stride, shape.tokens, s.is_first);
    size_t count = is_large ? STRETCH_GROUPS : s.groups;
    KEEP_ROLLED
    for (size_t group = 0; group < count; group++, s.fetched += s.pace) {
        for (size_t i = 0; i < s.pace; i += LW_CACHE_LINE) {
            __builtin_prefetch(s.fetched + i);
        }
        size_t skipped = is_large ? 0 : group * lw_traits(shape.type).block_bytes * LW_PANEL;
        add_group(totals, (group_source){NULL, s.block + skipped, is_large ? group : 0, s.first_vector},
                  s.x + group, x_stride, shape);
    }
    store_totals(s.out, out_stride, totals, shape.tokens);
}

/* The tiles take turns on a stretch while it is in the first-level cache, and between them fetch a later one.
 */
INLINE void matmul_for_few(const lw_matmul *p, lw_type type)
{
    size_t groups = lw_ceil_div(p->matrix->columns, LW_GROUP);
    size_t group_bytes = lw_traits(type).block_bytes * LW_PANEL / (lw_traits(type).block_length / LW_GROUP);
    size_t tiles = lw_ceil_div(p->tokens, MATMUL_TOKENS);
    size_t passes = tiles * (PANEL_VECTORS / STRIP_VECTORS);
    stretch s = {lw_panel_data(p->matrix, p->first_panel), .pace = lw_ceil_div(group_bytes, passes)};
    for (size_t panel = p->first_panel; panel < p->end_panel; panel++) {
        for (size_t group = 0; group < groups; group += STRETCH_GROUPS, s.block += s.groups * group_bytes) {
            s.groups = lw_min(STRETCH_GROUPS, groups - group);
            s.is_first = group == 0;
            s.fetched = s.block + STRETCH_GROUPS * group_bytes + STRETCH_LEAD;
            for (size_t tile = 0, token = 0; tile < tiles; tile++) {
                size_t tokens = tiles == 1 ? p->tokens : (p->tokens - token) / (tiles - tile);
                s.x = p->codes + token * groups + group;
                KEEP_ROLLED
                for (s.first_vector = 0; s.first_vector < PANEL_VECTORS; s.first_vector += STRIP_VECTORS) {
                    s.out = p->out + token * p->out_stride + panel * LW_PANEL + s.first_vector * LANES;
                    UNROLL
                    for (size_t size = DECODE_STREAMS > 1 ? 2 : 1; size <= MATMUL_TOKENS; size++) {
                        if (tokens == size) {
                            stretch_for_tile(p, s, (tile_shape){type, size, STRIP_VECTORS, false});
                        }
                    }
                    s.fetched += s.groups * s.pace;
                }
                token += tokens;
            }
        }
    }
}

/* Some columns of a strip of rows, unpacked. */
typedef struct chunk {
    unpacked weights[CHUNK_GROUPS][STRIP_VECTORS];
    size_t row;
    size_t first_group;
    size_t groups;
} chunk;

INLINE const uint8_t *block_of(const lw_matrix *matrix, size_t row, size_t group, lw_type type)
{
    lw_type_traits traits = lw_traits(type);
    size_t block = group / (traits.block_length / LW_GROUP);
    return matrix->data +
           (row / LW_PANEL * lw_row_bytes(type, matrix->columns) + block * traits.block_bytes) * LW_PANEL;
}

INLINE void unpack_chunk(chunk *c, const lw_matrix *matrix, lw_type type)
{
    size_t groups_in_block = lw_traits(type).block_length / LW_GROUP;
    for (size_t i = 0; i < c->groups; i++) {
        size_t group = c->first_group + i;
        const uint8_t *block = block_of(matrix, c->row, group, type);
        for (size_t v = 0; v < STRIP_VECTORS; v++) {
            block_view view = view_block(block, c->row % LW_PANEL + v * LANES, type);
            unpack(&c->weights[i][v], view, group % groups_in_block, type);
        }
    }
}

/* Each group prefetches `pace` more bytes of `next`. */
INLINE void tile(const lw_matmul *p, const chunk *c, size_t token, tile_shape shape, const uint8_t *next,
                 size_t pace)
{
    size_t x_stride = lw_ceil_div(p->matrix->columns, LW_GROUP);
    const lw_codes *x = p->codes + token * x_stride + c->first_group;
    size_t out_stride = p->out_stride;
    float *out = p->out + token * out_stride + c->row;

    vf totals[MATMUL_TOKENS * STRIP_VECTORS];
    load_totals(totals, out, out_stride, shape.tokens, c->first_group == 0);
    for (size_t group = 0, fetched = 0; group < c->groups; group++) {
        for (; fetched < (group + 1) * pace; fetched += LW_CACHE_LINE) {
            __builtin_prefetch(next + fetched, 0, 2);
        }
        add_group(totals, (group_source){.unpacked = c->weights[group]}, x + group, x_stride, shape);
    }
    store_totals(out, out_stride, totals, shape.tokens);
}

/* Meanwhile it fetches the `bytes` at `next`, a little before each tile. */
INLINE void chunk_for_prefill(const lw_matmul *p, const chunk *c, const uint8_t *next, size_t bytes,
                              lw_type type)
{
    size_t share = lw_round_up(lw_ceil_div(bytes * MATMUL_TOKENS, p->tokens), LW_CACHE_LINE);
    size_t fetched = 0;
    size_t token = 0;
    for (; token + MATMUL_TOKENS <= p->tokens; token += MATMUL_TOKENS) {
        for (size_t end = fetched + share; fetched < end; fetched += LW_CACHE_LINE) {
            __builtin_prefetch(next + fetched, 0, 2);
        }
        tile(p, c, token, (tile_shape){type, MATMUL_TOKENS, STRIP_VECTORS, true}, NULL, 0);
    }
    for (; token < p->tokens; token++) {
        tile(p, c, token, (tile_shape){type, 1, STRIP_VECTORS, true}, NULL, 0);
    }
}

/* The same for a few tiles, such as a server's batch. Their bursts of prefetches would be so long as to stall
 * the core, so they fetch as they go. */
INLINE void chunk_for_batch(const lw_matmul *p, const chunk *c, const uint8_t *next, size_t bytes,
                            lw_type type)
{
    size_t pace = lw_ceil_div(bytes, c->groups * p->tokens);
    size_t token = 0;
    for (; token + MATMUL_TOKENS <= p->tokens; token += MATMUL_TOKENS) {
        tile(p, c, token, (tile_shape){type, MATMUL_TOKENS, STRIP_VECTORS, true},
             next + token * c->groups * pace, MATMUL_TOKENS * pace);
    }
    for (; token < p->tokens; token++) {
        tile(p, c, token, (tile_shape){type, 1, STRIP_VECTORS, true}, next + token * c->groups * pace, pace);
    }
}

INLINE void matmul_in_chunks(const lw_matmul *p, lw_type type, bool is_batch)
{
    size_t groups = lw_ceil_div(p->matrix->columns, LW_GROUP);
    size_t even_share = lw_ceil_div(groups, lw_ceil_div(groups, CHUNK_GROUPS));
    chunk c;
    for (size_t band = p->first_panel; band < p->end_panel; band += BAND_PANELS) {
        size_t end_row = lw_min(band + BAND_PANELS, p->end_panel) * LW_PANEL;
        for (c.first_group = 0; c.first_group < groups; c.first_group += even_share) {
            c.groups = lw_min(even_share, groups - c.first_group);
            for (c.row = band * LW_PANEL; c.row < end_row; c.row += STRIP_ROWS) {
                unpack_chunk(&c, p->matrix, type);
                /* This strip's share of the same columns of the next panel. */
                size_t bytes = lw_row_bytes(type, c.groups * LW_GROUP) * STRIP_ROWS;
                const uint8_t *next = block_of(p->matrix, c.row + LW_PANEL, c.first_group, type) +
                                      c.row % LW_PANEL / STRIP_ROWS * bytes;
                if (is_batch) {
                    chunk_for_batch(p, &c, next, bytes, type);
                } else {
                    chunk_for_prefill(p, &c, next, bytes, type);
                }
            }
        }
    }
}

/* Each type gets its own copy of each loop, under a name that a profile can show. */
#define DEFINE_MATMULS(name, type)                                                                           \
    static void NAMED(matmul_decode_##name)(const lw_matmul *p)                                              \
    {                                                                                                        \
        matmul_for_decode(p, type);                                                                          \
    }                                                                                                        \
    static void NAMED(matmul_few_##name)(const lw_matmul *p)                                                 \
    {                                                                                                        \
        matmul_for_few(p, type);                                                                             \
    }                                                                                                        \
    static void NAMED(matmul_prefill_##name)(const lw_matmul *p)                                             \
    {                                                                                                        \
        matmul_in_chunks(p, type, false);                                                                    \
    }                                                                                                        \
    static void NAMED(matmul_batch_##name)(const lw_matmul *p)                                               \
    {                                                                                                        \
        matmul_in_chunks(p, type, true);                                                                     \
    }

DEFINE_MATMULS(q8_0, LW_Q8_0)
DEFINE_MATMULS(q4_0, LW_Q4_0)
DEFINE_MATMULS(q4_1, LW_Q4_1)
DEFINE_MATMULS(q5_0, LW_Q5_0)
DEFINE_MATMULS(q5_1, LW_Q5_1)
DEFINE_MATMULS(q4_k, LW_Q4_K)
DEFINE_MATMULS(q5_k, LW_Q5_K)
DEFINE_MATMULS(q6_k, LW_Q6_K)
DEFINE_MATMULS(q2_k, LW_Q2_K)
DEFINE_MATMULS(q3_k, LW_Q3_K)
DEFINE_MATMULS(iq4_nl, LW_IQ4_NL)
DEFINE_MATMULS(iq4_xs, LW_IQ4_XS)
DEFINE_MATMULS(wide_iq, LW_WIDE_IQ)

#define MATMULS(name)                                                                                        \
    {                                                                                                        \
        DECODE_STREAMS > 1 ? NAMED(matmul_decode_##name) : NAMED(matmul_few_##name),                         \
            NAMED(matmul_few_##name), NAMED(matmul_batch_##name), NAMED(matmul_prefill_##name)               \
    }

static void matmul(const lw_matmul *p)
{
    static void (*const by_type[LW_TYPE_COUNT][4])(const lw_matmul *) = {
        [LW_Q8_0] = MATMULS(q8_0),       [LW_Q4_0] = MATMULS(q4_0),     [LW_Q4_1] = MATMULS(q4_1),
        [LW_Q5_0] = MATMULS(q5_0),       [LW_Q5_1] = MATMULS(q5_1),     [LW_Q4_K] = MATMULS(q4_k),
        [LW_Q5_K] = MATMULS(q5_k),       [LW_Q6_K] = MATMULS(q6_k),     [LW_Q2_K] = MATMULS(q2_k),
        [LW_Q3_K] = MATMULS(q3_k),       [LW_IQ4_NL] = MATMULS(iq4_nl), [LW_IQ4_XS] = MATMULS(iq4_xs),
        [LW_WIDE_IQ] = MATMULS(wide_iq),
    };
    /* Small blocks take little to unpack. */
    size_t few =
        (size_t)FEW_TILES * MATMUL_TOKENS * (lw_traits(p->matrix->type).block_length > LW_GROUP ? 1 : 2);
    size_t loop = p->tokens <= few ? p->tokens > 1 : 2 + (p->tokens >= FEWEST_FOR_BURSTS);
    by_type[p->matrix->type][loop](p);
}

/* Minus the sums of bytes 0 and 1, and of bytes 2 and 3, over four words. */
INLINE void set_debts(int16_t debts[2], const int8_t *q)
{
    typedef int16_t shorts __attribute__((vector_size(16)));
    typedef uint16_t unsigned_shorts __attribute__((vector_size(16)));
    typedef int32_t words __attribute__((vector_size(16)));
    shorts pairs;
    memcpy(&pairs, q, sizeof pairs);
    words sums = (words)(-((shorts)((unsigned_shorts)pairs << 8) >> 8) - (pairs >> 8));
    sums = (words)((shorts)sums + (shorts)(words){sums[2], sums[3], sums[0], sums[1]});
    sums = (words)((shorts)sums + (shorts)(words){sums[1], sums[0], sums[3], sums[2]});
    memcpy(debts, &sums, 2 * sizeof(int16_t));
}

static void NAMED(quantise)(lw_codes *out, const float *x, size_t length)
{
    for (; length > 0; length -= LW_GROUP, x += LW_GROUP, out++) {
        vi magnitudes = {0};
        UNROLL
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            vf values = vf_load(x + v * LANES);
            vf pair_sums = values + (vf)vi_exchange((vi)values, 1);
            magnitudes = vi_max(magnitudes, vi_max((vi)values & INT32_MAX, (vi)pair_sums & INT32_MAX));
        }
        float largest = lw_bits_float((uint32_t)vi_greatest(magnitudes));
        float factor = lw_code_factor(127, largest);
        vi q[PANEL_VECTORS];
        UNROLL
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            q[v] = vf_round_to_ints(vf_load(x + v * LANES) * factor);
        }
        vi_store_32_bytes(out->q, q);
        set_debts(out->debts[0], out->q);
        set_debts(out->debts[1], out->q + LW_GROUP / 2);
        for (size_t i = 0; i < 2; i++) {
            out->debts[2][i] = (int16_t)(out->debts[0][i] + out->debts[1][i]);
        }
        out->scale = largest / 127;
        out->sum = out->scale * (float)-(out->debts[2][0] + out->debts[2][1]);
    }
}

void NAMED(lw_install_matmul)(lw_kernels *table)
{
    table->matmul = matmul;
    table->quantise = NAMED(quantise);
}
