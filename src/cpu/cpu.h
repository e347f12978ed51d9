/* The back end that runs on the CPU's kernels and threads: its kind, and what its files share. */
#ifndef LW_CPU_CPU_H
#define LW_CPU_CPU_H

#include "model/backend.h"

extern const lw_backend_kind lw_cpu_backend;

enum {
    LW_CPU_SHORTLIST = 8, /* for more, so much must be scored again that a coarse head saves nothing */
    LW_ROW_GRAIN = 8      /* rows of light work that are worth handing to another thread */
};

typedef struct lw_rows {
    float *data;
    size_t length; /* padded with zeros to a multiple of LW_PANEL */
    size_t stride;
} lw_rows;

/* All zeros until a stream has a guide. */
typedef struct lw_cpu_guiding {
    lw_pages memory;
    lw_matrix transposed; /* of the output head */
    lw_codes *codes;      /* of LW_LOGITS */
    float *errors;
    float *expected;
    float *scratch;
} lw_cpu_guiding;

typedef struct lw_cpu {
    lw_backend backend;
    lw_backend_setup setup;
    lw_wave_engine *attention;

    lw_pages scratch;
    lw_rows buffers[LW_BUFFERS];
    /* Free between calls. In a projection, its input: times the norm weight; the norm's scale for each row;
     * quantised. */
    lw_rows normed;
    float *scales;
    lw_codes *codes;

    lw_cpu_guiding guiding;
} lw_cpu;

static inline float *lw_row_of(const lw_rows *rows, size_t row)
{
    return rows->data + row * rows->stride;
}

/* RMSNorm. Returns the scale that `out` still lacks. */
static inline float lw_cpu_rms_norm(float *out, const lw_cpu *cpu, const float *x,
                                    const lw_matrix *norm_weight)
{
    return cpu->setup.kernels->rms_norm(out, x, (const float *)norm_weight->data, norm_weight->columns,
                                        cpu->setup.config->norm_epsilon);
}

void lw_cpu_project(lw_backend *backend, const lw_projection *projection);

/* One panel of a quantised projection, for one row. The last projection must have had the same input. */
void lw_cpu_project_panel(const lw_cpu *cpu, const lw_projection *projection, size_t row, size_t panel);
void lw_cpu_shortlist(lw_backend *backend, const lw_projection *projection, const size_t *wanted);

size_t lw_cpu_guide_scratch_bytes(const lw_config *config);
lw_status lw_cpu_reserve_guide(lw_backend *backend);
bool lw_cpu_steer(lw_backend *backend, lw_guide *guide, const lw_token *tokens, size_t untaught,
                  size_t first_row, size_t rows);
bool lw_cpu_learn(lw_backend *backend, lw_guide *guide);

lw_status lw_cpu_create_state(lw_state **out, lw_backend *backend, const lw_wave_shape *shapes);
void lw_cpu_free_state(lw_state *state);
void lw_cpu_reset_state(lw_state *state);
lw_status lw_cpu_copy_state(lw_state *to, const lw_state *from);
void lw_cpu_place_state(lw_state *state, uint64_t tokens);
lw_status lw_cpu_visit_head(lw_state *state, size_t head, bool fills, lw_head_visitor visitor, void *user);
lw_status lw_cpu_visit_deltas(lw_state *state, lw_delta_visitor visitor, void *user);
lw_status lw_cpu_mix(lw_backend *backend, lw_state *state, size_t layer, size_t first_row, size_t rows);
lw_status lw_cpu_reserve(lw_backend *backend, const lw_wave_shape *shapes);
lw_status lw_cpu_widen_state(lw_backend *backend, lw_state *state, size_t window);
void lw_cpu_settle_state(lw_backend *backend, lw_state *state);
void lw_cpu_begin_draft(lw_backend *backend, lw_state *state, size_t count, float *memory);
void lw_cpu_end_draft(lw_backend *backend, lw_state *state, size_t kept);
lw_status lw_cpu_attend(lw_backend *backend, lw_state *state, size_t layer, size_t first_row, size_t rows);

#endif
