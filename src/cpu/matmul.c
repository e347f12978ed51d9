/* Matmuls. The panels of all the matrices that share an input form one loop, so q, k and v cost one
 * barrier. */
#include "cpu/cpu.h"

enum {
    /* Columns of a float panel that stay in the first-level cache while all the rows use them. */
    FLOAT_CHUNK = 128,
    FEW_ROWS = 3,
    /* Panels whose outputs are scaled together, while they are still in cache. */
    RUN_PANELS = 16
};

typedef struct projection_job {
    const lw_cpu *cpu;
    const lw_projection *projection;
    size_t matmuls;
    bool quantised; /* some matrix is */
    size_t groups;  /* in a row of the input */
} projection_job;

static const float *input_row(const projection_job *j, size_t row)
{
    const lw_projection *p = j->projection;
    return p->norm ? lw_row_of(&j->cpu->normed, row)
                   : lw_row_of(&j->cpu->buffers[p->from], p->first_row + row);
}

static void prepare_rows(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const projection_job *j = context;
    const lw_cpu *cpu = j->cpu;
    const lw_projection *p = j->projection;
    for (size_t row = begin; row < end; row++) {
        if (p->norm) {
            cpu->scales[row] =
                lw_cpu_rms_norm(lw_row_of(&cpu->normed, row), cpu,
                                lw_row_of(&cpu->buffers[p->from], p->first_row + row), p->norm);
        }
        if (j->quantised) {
            cpu->setup.kernels->quantise(cpu->codes + row * j->groups, input_row(j, row),
                                         j->groups * LW_GROUP);
        }
    }
}

static void multiply_floats(const projection_job *j, const lw_matrix *matrix, const lw_rows *out,
                            size_t panel)
{
    const lw_projection *p = j->projection;
    size_t chunk = p->rows <= FEW_ROWS ? matrix->columns : FLOAT_CHUNK;
    for (size_t k = 0; k < matrix->columns; k += chunk) {
        j->cpu->setup.kernels->gemm(
            &(lw_gemm){.c = out->data + panel * LW_PANEL,
                       .c_stride = out->stride,
                       .a = input_row(j, 0) + k,
                       .a_stride = p->norm ? j->cpu->normed.stride : j->cpu->buffers[p->from].stride,
                       .a_step = 1,
                       .b = lw_panel_data(matrix, panel) + LW_PANEL * lw_row_bytes(matrix->type, k),
                       .b_type = matrix->type,
                       .b_step = LW_PANEL,
                       .rows = p->rows,
                       .columns = LW_PANEL,
                       .depth = lw_min(chunk, matrix->columns - k),
                       .accumulate = k > 0});
    }
}

static void finish_outputs(const lw_cpu *cpu, const lw_projection *p, size_t matmul, size_t row, size_t first,
                           size_t length)
{
    const lw_kernels *kernels = cpu->setup.kernels;
    const lw_matrix *bias = p->matmuls[matmul].bias;
    float *outputs = lw_row_of(&cpu->buffers[p->matmuls[matmul].to], row) + first;
    float scale = p->norm ? cpu->scales[row] : 1;
    if (bias) {
        kernels->blend(outputs, scale, (const float *)bias->data + first, 1, length);
    } else if (p->norm) {
        kernels->scale(outputs, scale, length);
    }
    if (p->cap > 0) {
        kernels->cap(outputs, p->cap, length);
    }
}

static void multiply(const projection_job *j, size_t matmul, size_t first_panel, size_t end_panel)
{
    const lw_cpu *cpu = j->cpu;
    const lw_projection *p = j->projection;
    const lw_matrix *matrix = p->matmuls[matmul].matrix;
    const lw_rows *out = &cpu->buffers[p->matmuls[matmul].to];
    if (lw_is_quantised(matrix->type)) {
        cpu->setup.kernels->matmul(
            &(lw_matmul){out->data, out->stride, matrix, first_panel, end_panel, cpu->codes, p->rows});
    } else {
        for (size_t panel = first_panel; panel < end_panel; panel++) {
            multiply_floats(j, matrix, out, panel);
        }
    }
    for (size_t row = 0; row < p->rows; row++) {
        finish_outputs(cpu, p, matmul, row, first_panel * LW_PANEL, (end_panel - first_panel) * LW_PANEL);
    }
}

void lw_cpu_project_panel(const lw_cpu *cpu, const lw_projection *projection, size_t row, size_t panel)
{
    const lw_rows *out = &cpu->buffers[projection->matmuls[0].to];
    const lw_codes *codes = cpu->codes + row * (cpu->buffers[projection->from].length / LW_GROUP);
    cpu->setup.kernels->matmul(&(lw_matmul){lw_row_of(out, row), out->stride, projection->matmuls[0].matrix,
                                            panel, panel + 1, codes, 1});
    finish_outputs(cpu, projection, 0, row, panel * LW_PANEL, LW_PANEL);
}

static void multiply_panels(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const projection_job *j = context;
    size_t first = 0;
    for (size_t i = 0; i < j->matmuls; i++) {
        size_t last = first + lw_panel_count(j->projection->matmuls[i].matrix);
        for (size_t at = lw_max(begin, first); at < lw_min(end, last); at += RUN_PANELS) {
            multiply(j, i, at - first, lw_min(at + RUN_PANELS, lw_min(end, last)) - first);
        }
        first = last;
    }
}

void lw_cpu_project(lw_backend *backend, const lw_projection *projection)
{
    const lw_cpu *cpu = (lw_cpu *)backend;
    projection_job j = {cpu, projection, 0, false, cpu->buffers[projection->from].length / LW_GROUP};
    size_t panels = 0;
    for (; j.matmuls < LW_COUNT(projection->matmuls) && projection->matmuls[j.matmuls].matrix; j.matmuls++) {
        panels += lw_panel_count(projection->matmuls[j.matmuls].matrix);
        j.quantised |= lw_is_quantised(projection->matmuls[j.matmuls].matrix->type);
    }
    lw_thread_pool_run(cpu->setup.pool, projection->rows, LW_ROW_GRAIN, prepare_rows, &j);
    lw_thread_pool_run(cpu->setup.pool, panels, 1, multiply_panels, &j);
}
