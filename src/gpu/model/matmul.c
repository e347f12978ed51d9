/* Matmuls. Each is held back for a moment, so that the gate or the addition that follows, and the
 * quantising for the next matmul, become its ending. A layer is then four matmuls and its attention. */
#include "gpu/model/model.h"

enum {
    MOST_ROWS_WITHOUT_BLAS = 32, /* beyond this, unpacking the weights for cuBLAS pays */
    THREADS_FOR_PROCESSOR = 1024,
    EARLY_BYTES = 8 << 20 /* what memory delivers in the pause between two kernels */
};

#define KERNELS(name)                                                                                        \
    {                                                                                                        \
        LW_GPU_KERNEL(lw_model_program, matmul_decode_##name, lw_matmul_arguments),                          \
            LW_GPU_KERNEL(lw_model_program, matmul_batch_##name, lw_matmul_arguments)                        \
    }

/* For one token, and for several. */
static const lw_gpu_kernel kernels[LW_TYPE_COUNT][2] = {
    [LW_F32] = KERNELS(f32),         [LW_F16] = KERNELS(f16),       [LW_BF16] = KERNELS(bf16),
    [LW_Q8_0] = KERNELS(q8_0),       [LW_Q4_0] = KERNELS(q4_0),     [LW_Q4_1] = KERNELS(q4_1),
    [LW_Q5_0] = KERNELS(q5_0),       [LW_Q5_1] = KERNELS(q5_1),     [LW_Q4_K] = KERNELS(q4_k),
    [LW_Q5_K] = KERNELS(q5_k),       [LW_Q6_K] = KERNELS(q6_k),     [LW_Q2_K] = KERNELS(q2_k),
    [LW_Q3_K] = KERNELS(q3_k),       [LW_IQ4_NL] = KERNELS(iq4_nl), [LW_IQ4_XS] = KERNELS(iq4_xs),
    [LW_WIDE_IQ] = KERNELS(wide_iq),
};

static const lw_gpu_kernel prepare = LW_GPU_KERNEL(lw_model_program, prepare, lw_rows_arguments);

/* As many as fill the device once, if the panel has work for them. A warp finishes each token. */
static size_t choose_threads(const lw_gpu *gpu, const lw_matmul_arguments *a, size_t groups)
{
    size_t work = lw_ceil_div(a->columns, LW_GROUP) * LW_QUADS * (a->ending == LW_ENDING_GATED ? 2 : 1);
    size_t room = lw_gpu_likes_threads(gpu) ? lw_gpu_processors(gpu) * THREADS_FOR_PROCESSOR : 0;
    size_t most = lw_min(a->tokens > 1 ? LW_GPU_THREADS : LW_MATMUL_THREADS, lw_gpu_most_threads(gpu));
    size_t threads = (size_t)LW_WARP * (a->tokens > 1 || room > 0 ? LW_MATMUL_TOKENS : 1);
    while (threads < most && threads < work && 2 * threads * groups <= room) {
        threads *= 2;
    }
    return threads;
}

void lw_gpu_release_matmul(lw_gpu_model *m)
{
    lw_matmul_arguments *a = &m->held.arguments;
    if (!m->held.kernel) {
        return;
    }
    size_t panels = (size_t)a->panels[0] + a->panels[1] + a->panels[2];
    size_t groups =
        (a->ending == LW_ENDING_GATED ? a->panels[0] : panels) * lw_ceil_div(a->tokens, LW_MATMUL_TOKENS);
    a->early_bytes =
        a->tokens > LW_MATMUL_TOKENS ? 0 : (uint32_t)lw_min(a->panel_bytes, EARLY_BYTES / panels / 128 * 128);
    lw_gpu_run(m->gpu,
               &(lw_gpu_launch){m->held.kernel, groups, choose_threads(m->gpu, a, groups), .arguments = a});
    m->held.kernel = NULL;
}

/* Whether the held matmul writes just these rows of these buffers. `second` may be NULL. */
static bool holds(const lw_gpu_model *m, const float *first, const float *second, size_t rows)
{
    const lw_matmul_arguments *a = &m->held.arguments;
    return m->held.kernel && a->ending == LW_ENDING_STORED && a->outputs[0] == first &&
           a->outputs[1] == second && !a->outputs[2] && a->tokens == rows && a->cap == 0;
}

bool lw_gpu_end_with_gate(lw_gpu_model *m, size_t rows)
{
    if (!holds(m, m->buffers[LW_GATES], m->buffers[LW_UPS], rows)) {
        return false;
    }
    m->held.arguments.ending = LW_ENDING_GATED;
    m->held.arguments.is_gelu = m->setup.config->gelu;
    return true;
}

bool lw_gpu_end_with_add(lw_gpu_model *m, const lw_matrix *bias, size_t rows)
{
    lw_matmul_arguments *a = &m->held.arguments;
    if (!holds(m, m->buffers[LW_UPDATE], NULL, rows) || a->biases[0]) {
        return false;
    }
    a->ending = LW_ENDING_ADDED;
    a->biases[0] = lw_gpu_vector(bias);
    a->outputs[0] = m->buffers[LW_RESIDUAL];
    return true;
}

static const lw_input_group *find_input(lw_gpu_model *m, const lw_projection *p)
{
    lw_matmul_arguments *held = &m->held.arguments;
    const float *rows = lw_gpu_row(m, p->from, p->first_row);
    lw_input_group *input = m->inputs[held->input == m->inputs[0]];
    if (m->held.kernel && held->ending != LW_ENDING_STORED && held->outputs[0] == rows &&
        held->tokens == p->rows) {
        held->next = input;
        held->next_norm_weight = lw_gpu_vector(p->norm);
        return input;
    }
    if (p->from == LW_ATTENDED && m->has_attended && !p->norm) {
        return m->attended + p->first_row * m->lengths[LW_ATTENDED] / LW_GROUP;
    }
    /* Always the same one, so that all steps are alike. */
    lw_gpu_run_on_items(m, &prepare,
                        (lw_rows_arguments){m->inputs[0], rows, lw_gpu_vector(p->norm),
                                            .rows = (uint32_t)p->rows,
                                            .length = (uint32_t)m->lengths[p->from]});
    return m->inputs[0];
}

void lw_gpu_project(lw_backend *backend, const lw_projection *p)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    if (m->unpacked.data && p->rows > MOST_ROWS_WITHOUT_BLAS) {
        lw_gpu_project_prefill(m, p);
        return;
    }
    const lw_input_group *input = find_input(m, p);
    size_t count = 0;
    for (size_t i = 0; i < LW_COUNT(p->matmuls) && p->matmuls[i].matrix; i++, count++) {
        const lw_matrix *matrix = p->matmuls[i].matrix;
        const lw_gpu_kernel *kernel = &kernels[matrix->type][p->rows > 1];
        if (i == 0 || kernel != m->held.kernel || count == LW_MATMUL_MATRICES) {
            lw_gpu_release_matmul(m);
            m->held = (lw_held_matmul){kernel,
                                       {.input = input,
                                        .panel_bytes = (uint32_t)lw_panel_bytes(matrix),
                                        .columns = (uint32_t)matrix->columns,
                                        .tokens = (uint32_t)p->rows,
                                        .is_normed = p->norm != NULL,
                                        .epsilon = m->setup.config->norm_epsilon,
                                        .cap = p->cap}};
            count = 0;
        }
        lw_matmul_arguments *a = &m->held.arguments;
        a->weights[count] = matrix->data;
        a->biases[count] = lw_gpu_vector(p->matmuls[i].bias);
        a->outputs[count] = m->buffers[p->matmuls[i].to];
        a->panels[count] = (uint32_t)lw_panel_count(matrix);
    }
}
