/* The arithmetic. plain/ is the specification; simd/ is compiled once for each instruction set, over the few
 * primitives in that set's vec.h.
 *
 * Within one table, an output depends only on its own inputs: never on how many rows or tokens share a call.
 * Lengths are multiples of 32 (LW_PANEL) unless a kernel says otherwise. Nothing needs alignment. */
#ifndef LW_KERNELS_KERNELS_H
#define LW_KERNELS_KERNELS_H

#include "base/numbers.h"
#include "kernels/field.h"
#include "kernels/matrix.h"

enum {
    LW_HALF_PANEL = LW_PANEL / 2,
    LW_MOST_SHORTS = 512,
    LW_MOST_CELL_SCORES = 128
};

/* A row of items * scale. Its products with bytes are summed exactly. */
typedef struct lw_short_row {
    _Alignas(64) int16_t items[LW_MOST_SHORTS];
    float scale;
} lw_short_row;

/* C = A B, or C += A B, summed in the order of k.
 *   C[i][j] is c[i * c_stride + j]
 *   A[i][k] is a[i * a_stride + k * a_step]
 *   B[k][j] is b[j / 32 * b_panel + k * b_step + j % 32], of a float type or LW_BYTES
 * `rows` and `depth` may be any number. With LW_F32, `columns` is a multiple of 16.
 *
 * With LW_BYTES, A's rows are the `shorts`, `depth` is even, and nothing is accumulated. */
typedef struct lw_gemm {
    float *c;
    size_t c_stride;
    const float *a;
    size_t a_stride;
    size_t a_step;
    const void *b;
    lw_type b_type;
    size_t b_panel;
    size_t b_step;
    size_t rows;
    size_t columns;
    size_t depth;
    bool accumulate;
    const lw_short_row *shorts;
} lw_gemm;

/* out[t * out_stride + r] = (row r of a quantised matrix) . (token t), for the rows of some panels. */
typedef struct lw_matmul {
    float *out;
    size_t out_stride;
    const lw_matrix *matrix;
    size_t first_panel;
    size_t end_panel;
    const lw_codes *codes; /* [tokens][ceil(columns / 32)] */
    size_t tokens;
} lw_matmul;

typedef enum lw_gate {
    LW_GATE_SILU,
    LW_GATE_GELU /* the tanh form */
} lw_gate;

/* A tile's share of a softmax. Its weights are 2^(score - level). */
typedef struct lw_tile_sums {
    float level; /* near the greatest score, and whole, so that a change of level is an exact power of two */
    float total; /* of the weights */
} lw_tile_sums;

/* Some queries' dot products with the keys of a tile of cells, which become their weights. A score is
 * capped(dot * key_scale) + min(variance_term * (1 - 1 / mass), max_variance_term), in base 2, and its weight
 * counts `mass` times. A dot of -infinity gets no weight. */
typedef struct lw_cell_scores {
    float *scores; /* [rows][LW_MOST_CELL_SCORES] */
    size_t rows;
    size_t length;
    const lw_f16 *key_scales; /* above 0 */
    const lw_f16 *value_scales;
    const float *mass;
    const float *variance_terms; /* one for each row, like the results below */
    float max_variance_term;
    float limit; /* of the cap; 0 for none */
    lw_tile_sums *sums;
    lw_short_row *scaled; /* weight * value_scale, of which the greatest has 13 bits or more */
} lw_cell_scores;

/* Candidates for a merge with one point. The distance to candidate j is
 *   term + terms[j] - scales[0][j] * dots[0][j] - scales[1][j] * dots[1][j],
 * and Ward's cost is that over inverse_weight + inverse_weights[j]. The arrays are padded to whole panels. */
typedef struct lw_partners {
    float term;
    float inverse_weight;
    const float *terms;
    const float *inverse_weights;
    const float *scales[2];
    const float *dots[2];
    size_t count;
} lw_partners;

/* Some of the products x[i] * x[j], i <= j < size, in order, for the 32 points of a panel. Those with
 * i = j > 0 are divided by sqrt(2). Then, with x[0] = 1, all the features of two points have the dot product
 * 1 + s + s^2 / 2, where s is that of the points without their ones. */
typedef struct lw_features {
    float *values;  /* [count][32] */
    const float *x; /* [size][32] */
    size_t size;
    size_t i; /* of the first */
    size_t j;
    size_t count;
} lw_features;

/* A row on its way through RMSNorm: n = clamp(x * scale, -limit, limit), which keeps a NaN. */
typedef struct lw_clipped {
    const float *x;
    const float *gain;
    float scale;
    float limit;
    size_t length;
} lw_clipped;

/* 32 columns of a delta net's matrix S, and the rows of some tokens. For each in turn:
 *   S = decay * S;  S += k (beta * (v - k S))^T;  out = q S */
typedef struct lw_delta_strip {
    float *state; /* [key_size][32] */
    size_t key_size;
    float *out; /* 32 for each token, as for v */
    size_t out_stride;
    const float *q;
    const float *k;
    const float *v;
    size_t stride; /* of those three */
    const float *decays;
    const float *betas;
    size_t tokens;
} lw_delta_strip;

typedef struct lw_kernels {
    const char *name;

    void (*gemm)(const lw_gemm *gemm);
    void (*matmul)(const lw_matmul *matmul);

    /* A group with a value that is not finite gets a scale that is not finite. */
    void (*quantise)(lw_codes *out, const float *x, size_t length);

    /* RMSNorm without its scale: out = x * weight. Returns the scale, for the caller to apply after the
     * matmul that follows. `length` may be any number; the arrays are padded with zeros. */
    float (*rms_norm)(float *out, const float *x, const float *weight, size_t length, float epsilon);

    /* out = n * gain */
    void (*clip)(float *out, const lw_clipped *row);

    /* Turns the gradient of clip()'s output into that of x * scale, and adds to the gain's. */
    void (*clip_back)(float *gradient, float *gain_gradient, const lw_clipped *row);

    /* x = activation(x) * up */
    void (*gate)(float *x, const float *up, size_t length, lw_gate kind);

    /* x = x * sigmoid(gate), or NaN where the gate is not finite. */
    void (*sigmoid_gate)(float *x, const float *gate, size_t length);

    /* Replaces gate()'s inputs with their gradients, given its output's. */
    void (*gate_back)(float *x, float *up, const float *gradient, size_t length, lw_gate kind);

    /* x = limit * tanh(x / limit), or NaN where x is not finite. */
    void (*cap)(float *x, float limit, size_t length);

    /* y = y_factor * y + x_factor * x */
    void (*blend)(float *y, float y_factor, const float *x, float x_factor, size_t length);
    void (*scale)(float *x, float factor, size_t length);
    float (*dot)(const float *a, const float *b, size_t length);
    void (*widen)(float *out, const lw_f16 *x, size_t length);
    void (*narrow)(lw_f16 *out, const float *x, size_t length);

    /* out = 2^(factor * x), for factor * x <= 0. `length` is a multiple of 16. */
    void (*decay)(float *out, const float *x, float factor, size_t length);

    /* A phase of 2^32 is a whole turn. `length` is a multiple of 16. */
    void (*sincos)(float *sines, float *cosines, const uint32_t *phases, size_t length);

    /* Rotates each pair (x[i], x[i + length / 2]) by (cosines[i], sines[i]). `out` may be `x`. */
    void (*rotate)(float *out, const float *x, const float *sines, const float *cosines, size_t length);

    /* Rounds to 32,767 steps of the greatest item. `length` is a multiple of 16. */
    void (*shorten)(lw_short_row *out, const float *x, size_t length);

    /* Replaces base-2 scores with weights. Unless `limit` is 0, it caps those that are finite. */
    lw_tile_sums (*weigh)(float *scores, float limit, size_t length);
    void (*weigh_cells)(const lw_cell_scores *tile);

    /* heat += round((weights[row] * factors[row])^2) for each of the rows, which are `stride` apart, and for
     * squares below 2^22. Integer sums are the same in any order. */
    void (*add_heat)(uint32_t *heat, const float *weights, size_t stride, const float *factors, size_t rows,
                     size_t length);

    /* The first of the candidates whose merge is cheapest, and its cost; or `count` if none costs less than
     * *cost, which may be infinite. */
    size_t (*cheapest)(float *cost, const lw_partners *partners);

    /* out[j][i] = in[i][j]. `rows` and `columns` are multiples of 16. */
    void (*transpose)(float *out, size_t out_stride, const float *in, size_t in_stride, size_t rows,
                      size_t columns);

    /* Makes the values. Unless `sums` is NULL, sums[f * stride] += values[f] . weights, over the points. */
    void (*expand)(const lw_features *features, float *sums, size_t stride, const float *weights);

    /* Takes the values to be the features' gradient, and adds to x's. */
    void (*expand_back)(float *x_gradient, const lw_features *features);

    /* For a tile of [rows][32] scores u = 1 + s: u becomes 1 + s + s^2 / 2, and `slopes`, unless it is NULL,
     * is multiplied by the derivative. In column c, both become 0 from row visible[c] - first on. */
    void (*series)(float *u, float *slopes, const int32_t *visible, size_t first, size_t rows);

    void (*delta_rule)(const lw_delta_strip *strip);

    lw_field_kernels field;
} lw_kernels;

enum {
    LW_MAX_KERNEL_SETS = 4
};

/* The tables that this CPU can run, from the plain one to the fastest. Returns how many. */
size_t lw_kernels_available(lw_kernels out[LW_MAX_KERNEL_SETS]);

/* The fastest, or the one that the environment variable LONGWAVE_KERNELS names. */
lw_status lw_kernels_choose(lw_kernels *out);

#endif
