/* The GPU back end's work on whole rows. */
#include "base/error.h"
#include "gpu/model/model.h"

#define ROWS_KERNEL(name) LW_GPU_KERNEL(lw_model_program, name, lw_rows_arguments)

static const lw_gpu_kernel embed = LW_GPU_KERNEL(lw_model_program, embed, lw_matrix_arguments);
static const lw_gpu_kernel copy_items = ROWS_KERNEL(copy_items);
static const lw_gpu_kernel finish_items = ROWS_KERNEL(finish_items);
static const lw_gpu_kernel gate_items = ROWS_KERNEL(gate_items);
static const lw_gpu_kernel sigmoid_items = ROWS_KERNEL(sigmoid_items);
static const lw_gpu_kernel blend_items = ROWS_KERNEL(blend_items);
static const lw_gpu_kernel convert_rows = ROWS_KERNEL(convert_rows);
static const lw_gpu_kernel add_rows = ROWS_KERNEL(add_rows);
static const lw_gpu_kernel rms_norm_heads = ROWS_KERNEL(rms_norm_heads);

void lw_gpu_run_on_items(lw_gpu_model *m, const lw_gpu_kernel *kernel, lw_rows_arguments arguments)
{
    lw_gpu_release_matmul(m);
    size_t groups = lw_ceil_div((size_t)arguments.rows * arguments.length, LW_GPU_THREADS);
    lw_gpu_run(m->gpu, &(lw_gpu_launch){kernel, groups, LW_GPU_THREADS, .arguments = &arguments});
}

static void run_on_rows(lw_gpu_model *m, const lw_gpu_kernel *kernel, lw_rows_arguments arguments)
{
    lw_gpu_release_matmul(m);
    arguments.epsilon = m->setup.config->norm_epsilon;
    size_t groups = arguments.rows * lw_max(arguments.heads, 1);
    size_t threads = arguments.heads > 0 ? 2 * LW_WARP : LW_GPU_THREADS;
    lw_gpu_run(m->gpu, &(lw_gpu_launch){kernel, groups, threads, .arguments = &arguments});
}

/* For the first rows of a buffer, as the output. */
static lw_rows_arguments arguments_for(const lw_gpu_model *m, lw_buffer buffer, size_t rows,
                                       const lw_matrix *norm_weight)
{
    return (lw_rows_arguments){.out = m->buffers[buffer],
                               .norm_weight = lw_gpu_vector(norm_weight),
                               .rows = (uint32_t)rows,
                               .length = (uint32_t)m->lengths[buffer],
                               .size = norm_weight ? (uint32_t)norm_weight->columns : 0};
}

void lw_gpu_convert_rows(lw_gpu_model *m, const lw_projection *projection, bool to_bf16)
{
    lw_rows_arguments arguments = arguments_for(m, projection->from, projection->rows, projection->norm);
    arguments.out = m->converted;
    arguments.x = lw_gpu_row(m, projection->from, projection->first_row);
    arguments.option = to_bf16;
    run_on_rows(m, &convert_rows, arguments);
}

void lw_gpu_finish_items(lw_gpu_model *m, lw_buffer buffer, size_t rows, const float *bias, float cap)
{
    lw_rows_arguments arguments = arguments_for(m, buffer, rows, NULL);
    arguments.bias = bias;
    arguments.cap = cap;
    lw_gpu_run_on_items(m, &finish_items, arguments);
}

lw_matrix_arguments lw_gpu_matrix_arguments(const lw_matrix *matrix)
{
    return (lw_matrix_arguments){.weights = matrix->data,
                                 .type = matrix->type,
                                 .panels = (uint32_t)lw_panel_count(matrix),
                                 .panel_bytes = (uint32_t)lw_panel_bytes(matrix),
                                 .columns = (uint32_t)matrix->columns};
}

void lw_gpu_embed(lw_backend *backend, const lw_matrix *embedding, const lw_token *tokens, size_t first_row,
                  size_t rows)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    lw_gpu_release_matmul(m);
    lw_matrix_arguments arguments = lw_gpu_matrix_arguments(embedding);
    arguments.out = lw_gpu_row(m, LW_RESIDUAL, first_row);
    arguments.scale = m->setup.config->embedding_scale;
    lw_gpu_run(m->gpu,
               &(lw_gpu_launch){&embed, rows, LW_GPU_THREADS / 2, &arguments, tokens, rows * sizeof *tokens});
}

void lw_gpu_enter_layer(lw_backend *backend, size_t layer)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    backend->layer = layer;
    for (lw_buffer i = LW_QUERIES; i <= LW_UPS; i++) {
        m->lengths[i] = lw_round_up(lw_buffer_length_in(m->setup.config, m->setup.shard, i, layer), LW_GROUP);
    }
}

void lw_gpu_rms_norm_heads(lw_backend *backend, lw_buffer buffer, const lw_matrix *weight, size_t size,
                           size_t rows)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    lw_rows_arguments arguments = arguments_for(m, buffer, rows, weight);
    arguments.size = (uint32_t)size;
    arguments.heads =
        (uint32_t)(lw_buffer_length_in(m->setup.config, m->setup.shard, buffer, backend->layer) / size);
    run_on_rows(m, &rms_norm_heads, arguments);
}

void lw_gpu_blend(lw_backend *backend, lw_blending blending, size_t rows)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    lw_rows_arguments arguments = arguments_for(m, blending.to, rows, NULL);
    arguments.x = m->buffers[blending.from];
    arguments.keep = blending.keep;
    arguments.factor = blending.factor;
    lw_gpu_run_on_items(m, &blend_items, arguments);
}

void lw_gpu_gate_input(lw_backend *backend, size_t layer, size_t rows)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    lw_rows_arguments arguments = arguments_for(m, LW_INPUT_GATES, rows, NULL);
    arguments.x = m->buffers[LW_INPUTS] + layer * arguments.length;
    arguments.size = (uint32_t)m->lengths[LW_INPUTS];
    arguments.option = m->setup.config->gelu;
    lw_gpu_run_on_items(m, &gate_items, arguments);
}

void lw_gpu_gate(lw_backend *backend, size_t rows)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    if (!lw_gpu_end_with_gate(m, rows)) {
        lw_rows_arguments arguments = arguments_for(m, LW_GATES, rows, NULL);
        arguments.x = m->buffers[LW_UPS];
        arguments.size = arguments.length;
        arguments.option = m->setup.config->gelu;
        lw_gpu_run_on_items(m, &gate_items, arguments);
    }
}

void lw_gpu_gate_attended(lw_backend *backend, size_t rows)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    lw_rows_arguments arguments = arguments_for(m, LW_ATTENDED, rows, NULL);
    arguments.x = m->buffers[LW_OUTPUT_GATES];
    lw_gpu_run_on_items(m, &sigmoid_items, arguments);
    m->has_attended = false;
}

/* The hook's rows have gaps. */
static lw_status reduce(lw_gpu_model *m, size_t rows)
{
    size_t length = m->lengths[LW_UPDATE];
    size_t stride = lw_shard_row_floats(m->setup.config);
    float *values = m->host_update;
    lw_gpu_release_matmul(m);
    LW_TRY(lw_gpu_read(m->gpu, values, m->buffers[LW_UPDATE], rows * length * sizeof(float)));
    for (size_t row = rows; row-- > 0;) {
        memmove(values + row * stride, values + row * length, length * sizeof(float));
        memset(values + row * stride + length, 0, LW_ROW_GAP * sizeof(float));
    }
    LW_TRY(m->setup.shard->reduce(m->setup.shard->user, values, rows * stride));
    for (size_t row = 1; row < rows; row++) {
        memmove(values + row * length, values + row * stride, length * sizeof(float));
    }
    lw_gpu_write(m->gpu, m->buffers[LW_UPDATE], values, rows * length * sizeof(float));
    return LW_OK;
}

lw_status lw_gpu_reduce_and_add(lw_backend *backend, const lw_matrix *bias, const lw_matrix *norm,
                                size_t rows)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    LW_TRY(m->setup.shard->reduce ? reduce(m, rows) : LW_OK);
    if (norm || !lw_gpu_end_with_add(m, bias, rows)) {
        lw_rows_arguments arguments = arguments_for(m, LW_RESIDUAL, rows, norm);
        arguments.x = m->buffers[LW_UPDATE];
        arguments.bias = lw_gpu_vector(bias);
        run_on_rows(m, &add_rows, arguments);
    }
    return LW_OK;
}

void lw_gpu_clear_rows(lw_backend *backend, lw_buffer buffer, size_t rows)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    lw_gpu_release_matmul(m);
    lw_gpu_clear(m->gpu, m->buffers[buffer], rows * m->lengths[buffer] * sizeof(float));
}

/* A kernel, unlike the runtime's copy, leaves a step in one graph. */
void lw_gpu_copy_row(lw_backend *backend, lw_buffer to, size_t to_row, lw_buffer from, size_t from_row)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    lw_rows_arguments arguments = arguments_for(m, to, 1, NULL);
    arguments.out = lw_gpu_row(m, to, to_row);
    arguments.x = lw_gpu_row(m, from, from_row);
    if (arguments.out != arguments.x) {
        lw_gpu_run_on_items(m, &copy_items, arguments);
        m->has_attended = m->has_attended && to != LW_ATTENDED;
    }
}

void lw_gpu_get_row(float *out, lw_backend *backend, lw_buffer buffer, size_t row)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    lw_gpu_release_matmul(m);
    (void)lw_gpu_read(m->gpu, out, lw_gpu_row(m, buffer, row), m->lengths[buffer] * sizeof(float));
}

void lw_gpu_set_row(lw_backend *backend, lw_buffer buffer, size_t row, const float *values)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    lw_gpu_release_matmul(m);
    lw_gpu_write(m->gpu, lw_gpu_row(m, buffer, row), values, m->lengths[buffer] * sizeof(float));
    m->has_attended = m->has_attended && buffer != LW_ATTENDED;
}
