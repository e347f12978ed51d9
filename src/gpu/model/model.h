/* What the files of the GPU back end share. */
#ifndef LW_GPU_MODEL_MODEL_H
#define LW_GPU_MODEL_MODEL_H

#include "gpu/model/arguments.h"
#include "gpu/model/backend.h"

extern const lw_gpu_program lw_model_program;

/* A matmul that is not queued yet, since the calls that follow may become its ending. */
typedef struct lw_held_matmul {
    const lw_gpu_kernel *kernel; /* NULL if none is held */
    lw_matmul_arguments arguments;
} lw_held_matmul;

/* Device memory that only ever grows. */
typedef struct lw_gpu_space {
    uint8_t *data;
    size_t bytes;
} lw_gpu_space;

/* All zeros until a stream has a guide. */
typedef struct lw_gpu_guiding {
    lw_gpu_space memory;
    float *biases;
    float *expected;
    lw_pages host_memory;
    float *host_rows; /* [LW_BLOCK][hidden] */
    float *host_steered;
    float *host_expected;
    float *host_scratch;
} lw_gpu_guiding;

/* Pointers are to the device's memory unless they say `host`. */
typedef struct lw_gpu_model {
    lw_backend backend;
    lw_backend_setup setup;
    lw_gpu *gpu;

    lw_gpu_space *slabs; /* of weights, each with the bytes that it has left; the list is on the host */
    size_t slab_count;
    size_t moved_bytes;

    lw_gpu_space scratch;
    float *buffers[LW_BUFFERS];
    size_t lengths[LW_BUFFERS];   /* padded */
    lw_input_group *inputs[2];    /* a matmul reads one while it writes the other */
    lw_input_group *attended;     /* LW_ATTENDED as an input */
    bool has_attended;            /* it is up to date */
    void *converted;              /* rows, for cuBLAS or the guide */
    uint64_t *ranks;              /* of one row's logits, and then the first round's winners */
    uint64_t *winners;            /* [LW_LOGIT_ROWS][LW_MOST_SHORTLIST] */
    size_t listed[LW_LOGIT_ROWS]; /* how many each row has */
    uint32_t *refusals;           /* [LW_STEP_ROWS] */
    lw_held_matmul held;

    lw_gpu_space unpacked; /* weights for cuBLAS; empty without that */
    lw_gpu_space attention;
    lw_gpu_guiding guiding;
    float *host_update; /* for a shard's hook */
} lw_gpu_model;

static inline float *lw_gpu_row(const lw_gpu_model *m, lw_buffer buffer, size_t row)
{
    return m->buffers[buffer] + row * m->lengths[buffer];
}

static inline const float *lw_gpu_vector(const lw_matrix *vector)
{
    return vector ? (const float *)vector->data : NULL;
}

/* What was there is lost, but only if this succeeds. */
lw_status lw_gpu_grow(lw_gpu_space *space, lw_gpu *gpu, size_t bytes, const char *purpose);

/* Queues the matmul that is held, if any. It must come before all other work of a step. */
void lw_gpu_release_matmul(lw_gpu_model *m);

/* That, and then a launch with a thread for each item. */
void lw_gpu_run_on_items(lw_gpu_model *m, const lw_gpu_kernel *kernel, lw_rows_arguments arguments);

/* Into `converted`: rows of a buffer, through RMSNorm if there is a norm weight, as bf16 or floats. */
void lw_gpu_convert_rows(lw_gpu_model *m, const lw_projection *projection, bool to_bf16);
void lw_gpu_finish_items(lw_gpu_model *m, lw_buffer buffer, size_t rows, const float *bias, float cap);

/* With all but `given` and `out`. */
lw_matrix_arguments lw_gpu_matrix_arguments(const lw_matrix *matrix);

void lw_gpu_embed(lw_backend *backend, const lw_matrix *embedding, const lw_token *tokens, size_t first_row,
                  size_t rows);
void lw_gpu_enter_layer(lw_backend *backend, size_t layer);
void lw_gpu_rms_norm_heads(lw_backend *backend, lw_buffer buffer, const lw_matrix *weight, size_t size,
                           size_t rows);
void lw_gpu_blend(lw_backend *backend, lw_blending blending, size_t rows);
void lw_gpu_gate_input(lw_backend *backend, size_t layer, size_t rows);
void lw_gpu_gate(lw_backend *backend, size_t rows);
void lw_gpu_gate_attended(lw_backend *backend, size_t rows);
lw_status lw_gpu_reduce_and_add(lw_backend *backend, const lw_matrix *bias, const lw_matrix *norm,
                                size_t rows);
void lw_gpu_clear_rows(lw_backend *backend, lw_buffer buffer, size_t rows);
void lw_gpu_copy_row(lw_backend *backend, lw_buffer to, size_t to_row, lw_buffer from, size_t from_row);
void lw_gpu_get_row(float *out, lw_backend *backend, lw_buffer buffer, size_t row);
void lw_gpu_set_row(lw_backend *backend, lw_buffer buffer, size_t row, const float *values);

void lw_gpu_project(lw_backend *backend, const lw_projection *projection);

/* Each makes that the ending of the held matmul, if it can. */
bool lw_gpu_end_with_gate(lw_gpu_model *m, size_t rows);
bool lw_gpu_end_with_add(lw_gpu_model *m, const lw_matrix *bias, size_t rows);

/* Makes room for cuBLAS, if the device has it. */
lw_status lw_gpu_prepare_prefill(lw_gpu_model *m);
void lw_gpu_project_prefill(lw_gpu_model *m, const lw_projection *projection);

size_t lw_gpu_rank_count(const lw_config *config);
void lw_gpu_shortlist(lw_backend *backend, const lw_projection *projection, const size_t *wanted);
bool lw_gpu_get_shortlist(float *out, lw_shortlist *list, lw_backend *backend, size_t row);
bool lw_gpu_get_logits(float *out, lw_backend *backend, size_t row, const float *biases);

size_t lw_gpu_guide_bytes(const lw_config *config);
lw_status lw_gpu_reserve_guide(lw_backend *backend);
bool lw_gpu_steer(lw_backend *backend, lw_guide *guide, const lw_token *tokens, size_t untaught,
                  size_t first_row, size_t rows);
bool lw_gpu_learn(lw_backend *backend, lw_guide *guide);

size_t lw_gpu_attention_bytes(const lw_wave_shape *shapes, size_t count, size_t threads);
lw_status lw_gpu_create_state(lw_state **out, lw_backend *backend, const lw_wave_shape *shapes);
lw_status lw_gpu_admit_state(lw_state *state);
void lw_gpu_free_state(lw_state *state);
void lw_gpu_reset_state(lw_state *state);
lw_status lw_gpu_copy_state(lw_state *to, const lw_state *from);
void lw_gpu_place_state(lw_state *state, uint64_t tokens);
lw_status lw_gpu_visit_head(lw_state *state, size_t head, bool fills, lw_head_visitor visitor, void *user);
lw_status lw_gpu_visit_deltas(lw_state *state, lw_delta_visitor visitor, void *user);
lw_status lw_gpu_reserve(lw_backend *backend, const lw_wave_shape *shapes);
lw_status lw_gpu_widen_state(lw_backend *backend, lw_state *state, size_t window);
lw_status lw_gpu_wait(lw_backend *backend, size_t *refusals);
void lw_gpu_settle_state(lw_backend *backend, lw_state *state);
lw_status lw_gpu_attend(lw_backend *backend, lw_state *state, size_t layer, size_t first_row, size_t rows);

/* Of a state that runs. */
float *lw_gpu_delta_state(const lw_state *state, size_t layer);
lw_status lw_gpu_mix(lw_backend *backend, lw_state *state, size_t layer, size_t first_row, size_t rows);

#endif
