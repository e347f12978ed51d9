/* Every output is one chain of fused multiply-adds over k, or an exact sum, so the shape of the tile cannot
 * change it. */
#include "kernels/simd/simd.h"

enum {
    PREFETCH_DISTANCE = 2048,       /* bytes; the hardware alone stops at each 4 KB */
    BYTES_PREFETCH_DISTANCE = 8192, /* about a tile of cells, whose columns are not read in order */
    TILE_ROWS = 6,
    WIDE_ROWS = TILE_ROWS * GEMM_VECTORS / PANEL_VECTORS /* this few leave registers for a whole panel */
};

INLINE vf load_b(const uint8_t *b, lw_type type)
{
    if (type == LW_F32) {
        return (vf)vu_load(b);
    }
    if (type == LW_BYTES) {
        return vf_load_bytes(b);
    }
    return type == LW_F16 ? vf_load_f16(b) : vf_load_bf16(b);
}

typedef struct gemm_shape {
    lw_type type;
    size_t rows;
    size_t vectors;
    bool streams; /* B is read once, so it probably comes from memory */
} gemm_shape;

INLINE void tile(const lw_gemm *g, size_t row, size_t column, gemm_shape shape)
{
    size_t item = lw_traits(shape.type).block_bytes;
    const uint8_t *b = (const uint8_t *)g->b + (column / LW_PANEL * g->b_panel + column % LW_PANEL) * item;
    const float *a = g->a + row * g->a_stride;
    float *c = g->c + row * g->c_stride + column;
    size_t c_stride = g->c_stride;

    vf sums[TILE_ROWS][PANEL_VECTORS];
    UNROLL
    for (size_t i = 0; i < shape.rows; i++) {
        UNROLL
        for (size_t v = 0; v < shape.vectors; v++) {
            sums[i][v] = g->accumulate ? vf_load(c + i * c_stride + v * LANES) : (vf){0};
        }
    }
    for (size_t k = g->depth; k > 0; k--, a += g->a_step, b += g->b_step * item) {
        if (shape.streams) {
            prefetch(b, PREFETCH_DISTANCE, shape.vectors * LANES * item);
        }
        /* The shorter side of the tile stays in registers while the longer one goes by. */
        UNROLL
        for (size_t n = 0; n < shape.rows * shape.vectors; n++) {
            size_t i = shape.rows < shape.vectors ? n % shape.rows : n / shape.vectors;
            size_t v = shape.rows < shape.vectors ? n / shape.rows : n % shape.vectors;
            sums[i][v] =
                vf_fma(vf_splat(a[i * g->a_stride]), load_b(b + v * LANES * item, shape.type), sums[i][v]);
        }
    }
    UNROLL
    for (size_t i = 0; i < shape.rows; i++) {
        UNROLL
        for (size_t v = 0; v < shape.vectors; v++) {
            vf_store(c + i * c_stride + v * LANES, sums[i][v]);
        }
    }
}

INLINE void strip_rows(const lw_gemm *g, size_t row, size_t column, size_t width, size_t rows, lw_type type)
{
    size_t vectors = rows <= WIDE_ROWS ? PANEL_VECTORS : GEMM_VECTORS;
    gemm_shape shape = {type, rows, lw_min(vectors, width / LANES), rows < TILE_ROWS};
    for (size_t within = 0; within < width; within += shape.vectors * LANES) {
        tile(g, row, column + within, shape);
    }
}

/* All rows of a panel, or of its first half. */
INLINE void strip(const lw_gemm *g, size_t column, size_t width, lw_type type)
{
    size_t row = 0;
    for (; row + TILE_ROWS <= g->rows; row += TILE_ROWS) {
        strip_rows(g, row, column, width, TILE_ROWS, type);
    }
    UNROLL
    for (size_t rest = 1; rest < TILE_ROWS; rest++) {
        if (g->rows - row == rest) {
            strip_rows(g, row, column, width, rest, type);
        }
    }
}

INLINE void gemm_of_type(const lw_gemm *g, lw_type type)
{
    for (size_t column = 0; column + LW_PANEL <= g->columns; column += LW_PANEL) {
        strip(g, column, LW_PANEL, type);
    }
}

static void NAMED(gemm_f32)(const lw_gemm *g)
{
    gemm_of_type(g, LW_F32);
    if (g->columns % LW_PANEL != 0) {
        strip(g, g->columns - LW_HALF_PANEL, LW_HALF_PANEL, LW_F32);
    }
}

static void NAMED(gemm_f16)(const lw_gemm *g)
{
    gemm_of_type(g, LW_F16);
}

static void NAMED(gemm_bf16)(const lw_gemm *g)
{
    gemm_of_type(g, LW_BF16);
}

#if defined(HAS_DOT16)
/* Two vectors across. */
INLINE void short_tile(const lw_gemm *g, const lw_short_row *a, float *c, const uint8_t *b, size_t rows,
                       bool streams)
{
    size_t step = g->b_step;
    vi sums[DOT16_ROWS][2] = {0};
    for (size_t k = 0; k < g->depth; k += 2, b += 2 * step) {
        if (streams) {
            prefetch(b, BYTES_PREFETCH_DISTANCE, 1);
            prefetch(b, BYTES_PREFETCH_DISTANCE + step, 1);
        }
        vi pairs[2];
        dot16_load(pairs, b, b + step);
        UNROLL
        for (size_t n = 0; n < 2 * rows; n++) {
            sums[n / 2][n % 2] =
                vi_settle(dot16_add(sums[n / 2][n % 2], pairs[n % 2], vi_splat_word(a[n / 2].items + k)));
        }
    }
    UNROLL
    for (size_t i = 0; i < rows; i++) {
        dot16_finish(sums[i]);
        vf_store(c + i * g->c_stride, vf_from_ints(sums[i][0]) * a[i].scale);
        vf_store(c + i * g->c_stride + LANES, vf_from_ints(sums[i][1]) * a[i].scale);
    }
}

static void NAMED(gemm_bytes)(const lw_gemm *g)
{
    for (size_t row = 0; row < g->rows; row += DOT16_ROWS) {
        size_t rows = lw_min(DOT16_ROWS, g->rows - row);
        for (size_t column = 0; column < g->columns; column += (size_t)2 * LANES) {
            const uint8_t *b = (const uint8_t *)g->b + column / LW_PANEL * g->b_panel + column % LW_PANEL;
            UNROLL
            for (size_t size = 1; size <= DOT16_ROWS; size++) {
                if (rows == size) {
                    short_tile(g, g->shorts + row, g->c + row * g->c_stride + column, b, size, row == 0);
                }
            }
        }
    }
}
#else
static void NAMED(gemm_bytes)(const lw_gemm *g)
{
    float a[TILE_ROWS][LW_MOST_SHORTS];
    lw_gemm part = *g;
    part.a = a[0];
    part.a_stride = LW_MOST_SHORTS;
    part.a_step = 1;
    for (size_t row = 0; row < g->rows; row += TILE_ROWS) {
        part.c = g->c + row * g->c_stride;
        part.rows = lw_min(TILE_ROWS, g->rows - row);
        for (size_t i = 0; i < part.rows; i++) {
            for (size_t k = 0; k < g->depth; k++) {
                a[i][k] = (float)g->shorts[row + i].items[k] * g->shorts[row + i].scale;
            }
        }
        gemm_of_type(&part, LW_BYTES);
    }
}
#endif

static void gemm(const lw_gemm *g)
{
    static void (*const by_type[])(const lw_gemm *) = {[LW_F32] = NAMED(gemm_f32),
                                                       [LW_F16] = NAMED(gemm_f16),
                                                       [LW_BF16] = NAMED(gemm_bf16),
                                                       [LW_BYTES] = NAMED(gemm_bytes)};
    by_type[g->b_type](g);
}

void NAMED(lw_install_gemm)(lw_kernels *table)
{
    table->gemm = gemm;
}
