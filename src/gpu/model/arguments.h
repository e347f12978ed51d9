/* The arguments of this folder's kernels. Rows of floats are padded with zeros to whole groups, and have no
 * other gaps. */
#ifndef LW_GPU_MODEL_ARGUMENTS_H
#define LW_GPU_MODEL_ARGUMENTS_H

#include "attention/terms.h"
#include "gpu/kernels/input.h"

enum {
    LW_MATMUL_MATRICES = 3,
    LW_MATMUL_TOKENS = 4,    /* that share a pass over a panel, in the kernels for several */
    LW_MATMUL_THREADS = 512, /* the most in the kernels for one */
    LW_QUADS = LW_PANEL / 4, /* a thread works on four rows of a panel */
    LW_CENTRE_THREADS = 128,
    LW_RANKED_SHARE = 2048 /* the logits that one work group ranks */
};

/* What a matmul does with its outputs. */
enum {
    LW_ENDING_STORED,
    LW_ENDING_GATED, /* the first matrix's, activated, times the second's */
    LW_ENDING_ADDED  /* to what is there */
};

typedef struct lw_matmul_arguments {
    LW_ARRAY(const lw_input_group) input;
    LW_ARRAY(const uint8_t) weights[LW_MATMUL_MATRICES];
    LW_ARRAY(const float) biases[LW_MATMUL_MATRICES];
    LW_ARRAY(float) outputs[LW_MATMUL_MATRICES];
    LW_ARRAY(lw_input_group) next; /* if not NULL, it gets the first matrix's results too */
    LW_ARRAY(const float) next_norm_weight;
    uint32_t end_of_arrays;
    uint32_t panels[LW_MATMUL_MATRICES];
    uint32_t panel_bytes;
    uint32_t early_bytes; /* of each panel, that are asked for ahead of their use */
    uint32_t columns;
    uint32_t tokens;
    uint32_t ending;
    uint32_t is_normed;
    uint32_t is_gelu;
    float epsilon;
    float cap;
    uint32_t padding;
} lw_matmul_arguments;

/* For the kernels that read a matrix of any type in some other way. */
typedef struct lw_matrix_arguments {
    LW_ARRAY(const void) given; /* embed: the tokens, as a note; centres: [rows][panels * 32] of floats */
    LW_ARRAY(const uint8_t) weights;
    LW_ARRAY(void) out;
    uint32_t end_of_arrays;
    uint32_t type;
    uint32_t panels;
    uint32_t panel_bytes;
    uint32_t columns;
    uint32_t rows;      /* centres */
    uint32_t is_narrow; /* unpack: to bf16 */
    float scale;        /* embed */
} lw_matrix_arguments;

/* For the kernels of rows.cl, each of which says what it uses. */
typedef struct lw_rows_arguments {
    LW_ARRAY(void) out;
    LW_ARRAY(const float) x;
    LW_ARRAY(const float) norm_weight;
    LW_ARRAY(const float) bias;
    uint32_t end_of_arrays;
    uint32_t rows;
    uint32_t length; /* padded */
    uint32_t size;   /* of what a norm is for; 0 for no norm */
    uint32_t heads;
    uint32_t option;
    float epsilon;
    float cap;
    float keep;
    float factor;
} lw_rows_arguments;

/* lw_delta_tokens and lw_delta_weights, for one layer's state. */
typedef struct lw_delta_arguments {
    LW_ARRAY(float) state;
    LW_ARRAY(float) inputs;
    LW_ARRAY(const float) gates;
    LW_ARRAY(const float) alphas;
    LW_ARRAY(const float) betas;
    LW_ARRAY(float) out;
    LW_ARRAY(const float) filter;
    LW_ARRAY(const float) biases;
    LW_ARRAY(const float) rates;
    LW_ARRAY(const float) norm_weight;
    LW_ARRAY(uint32_t) refusal; /* is raised to ~layer_name if the tokens cannot be taken */
    uint32_t end_of_arrays;
    lw_delta_shape shape;
    uint32_t layer_name;
    uint32_t tokens;
    uint32_t head_stride;
    float epsilon;
    uint32_t padding;
} lw_delta_arguments;

typedef struct lw_shortlist_arguments {
    LW_ARRAY(const float) logits; /* NULL in the second round, which ranks the winners of the first */
    LW_ARRAY(uint64_t) ranks;
    LW_ARRAY(uint64_t) winners; /* `wanted` from each work group */
    uint32_t end_of_arrays;
    uint32_t count;
    uint32_t share; /* of each work group */
    uint32_t wanted;
} lw_shortlist_arguments;

typedef struct lw_surprise_arguments {
    LW_ARRAY(const int32_t) answers; /* a note */
    LW_ARRAY(float) logits;
    LW_ARRAY(const float) biases;
    LW_ARRAY(float) expected;
    uint32_t end_of_arrays;
    uint32_t rows;
    uint32_t length;
    uint32_t vocab;
} lw_surprise_arguments;

#endif
