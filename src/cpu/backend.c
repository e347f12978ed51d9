/* The CPU back end's buffers, and its work on whole rows. */
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "cpu/cpu.h"

/* A cache line between rows keeps a column of them out of one cache set. */
static lw_rows carve_rows(lw_carver *scratch, size_t rows, size_t length)
{
    lw_rows out = {.length = lw_round_up(length, LW_PANEL)};
    out.stride = length > 0 ? out.length + LW_ROW_GAP : 0;
    out.data = lw_carve(scratch, rows * out.stride, sizeof(float));
    return out;
}

static void carve_buffers(lw_cpu *cpu, lw_carver *scratch, const lw_config *config, const lw_shard *shard)
{
    for (lw_buffer i = 0; i < LW_BUFFERS; i++) {
        cpu->buffers[i] = carve_rows(scratch, i == LW_LOGITS ? LW_LOGIT_ROWS : LW_STEP_ROWS,
                                     lw_buffer_length(config, shard, i));
    }
    size_t widest_input = lw_widest_input(config, shard);
    cpu->normed = carve_rows(scratch, LW_STEP_ROWS, config->hidden);
    cpu->scales = lw_carve(scratch, LW_STEP_ROWS, sizeof(float));
    cpu->codes = lw_carve(scratch, LW_STEP_ROWS * lw_ceil_div(widest_input, LW_GROUP), sizeof(lw_codes));
}

static size_t scratch_bytes(const lw_config *config, const lw_shard *shard)
{
    lw_cpu cpu;
    lw_carver measure = {0};
    carve_buffers(&cpu, &measure, config, shard);
    return measure.used;
}

static void embed(lw_backend *backend, const lw_matrix *embedding, const lw_token *tokens, size_t first_row,
                  size_t rows)
{
    const lw_cpu *cpu = (lw_cpu *)backend;
    const lw_rows *residual = &cpu->buffers[LW_RESIDUAL];
    for (size_t i = 0; i < rows; i++) {
        float *row = lw_row_of(residual, first_row + i);
        memset(row, 0, residual->length * sizeof(float)); /* a failed step may have left NaN in the padding */
        lw_matrix_get_row(row, embedding, (size_t)tokens[i]);
        cpu->setup.kernels->scale(row, cpu->setup.config->embedding_scale, residual->length);
    }
}

static void enter_layer(lw_backend *backend, size_t layer)
{
    lw_cpu *cpu = (lw_cpu *)backend;
    backend->layer = layer;
    for (lw_buffer i = LW_QUERIES; i <= LW_UPS; i++) {
        cpu->buffers[i].length =
            lw_round_up(lw_buffer_length_in(cpu->setup.config, cpu->setup.shard, i, layer), LW_PANEL);
    }
}

typedef struct heads_job {
    const lw_cpu *cpu;
    lw_buffer buffer;
    const float *weight;
    size_t size;
} heads_job;

/* Heads lie end to end in a row, so each is copied out to get the padding that the kernels need. */
static void rms_norm_heads_of_rows(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const heads_job *job = context;
    const lw_backend_setup *setup = &job->cpu->setup;
    size_t length = lw_buffer_length_in(setup->config, setup->shard, job->buffer, job->cpu->backend.layer);
    float head[LW_MAX_HEAD_SIZE] = {0};
    float normed[LW_MAX_HEAD_SIZE];
    for (size_t row = begin; row < end; row++) {
        float *heads = lw_row_of(&job->cpu->buffers[job->buffer], row);
        for (size_t first = 0; first < length; first += job->size) {
            memcpy(head, heads + first, job->size * sizeof(float));
            float scale =
                setup->kernels->rms_norm(normed, head, job->weight, job->size, setup->config->norm_epsilon);
            setup->kernels->scale(normed, scale, lw_round_up(job->size, LW_PANEL));
            memcpy(heads + first, normed, job->size * sizeof(float));
        }
    }
}

static void rms_norm_heads(lw_backend *backend, lw_buffer buffer, const lw_matrix *weight, size_t size,
                           size_t rows)
{
    const lw_cpu *cpu = (lw_cpu *)backend;
    float ones[LW_MAX_HEAD_SIZE];
    for (size_t i = 0; !weight && i < LW_MAX_HEAD_SIZE; i++) {
        ones[i] = 1;
    }
    lw_thread_pool_run(cpu->setup.pool, rows, LW_ROW_GRAIN, rms_norm_heads_of_rows,
                       &(heads_job){cpu, buffer, weight ? (const float *)weight->data : ones, size});
}

static void blend(lw_backend *backend, lw_blending b, size_t rows)
{
    const lw_cpu *cpu = (lw_cpu *)backend;
    for (size_t row = 0; row < rows; row++) {
        cpu->setup.kernels->blend(lw_row_of(&cpu->buffers[b.to], row), b.keep,
                                  lw_row_of(&cpu->buffers[b.from], row), b.factor, cpu->buffers[b.to].length);
    }
}

static void gate_input(lw_backend *backend, size_t layer, size_t rows)
{
    const lw_cpu *cpu = (lw_cpu *)backend;
    const lw_rows *gates = &cpu->buffers[LW_INPUT_GATES];
    for (size_t row = 0; row < rows; row++) {
        cpu->setup.kernels->gate(lw_row_of(gates, row),
                                 lw_row_of(&cpu->buffers[LW_INPUTS], row) + layer * gates->length,
                                 gates->length, cpu->setup.config->gelu ? LW_GATE_GELU : LW_GATE_SILU);
    }
}

static void gate_rows(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const lw_cpu *cpu = context;
    const lw_rows *gates = &cpu->buffers[LW_GATES];
    for (size_t row = begin; row < end; row++) {
        cpu->setup.kernels->gate(lw_row_of(gates, row), lw_row_of(&cpu->buffers[LW_UPS], row), gates->length,
                                 cpu->setup.config->gelu ? LW_GATE_GELU : LW_GATE_SILU);
    }
}

static void gate(lw_backend *backend, size_t rows)
{
    lw_cpu *cpu = (lw_cpu *)backend;
    lw_thread_pool_run(cpu->setup.pool, rows, LW_ROW_GRAIN, gate_rows, cpu);
}

static void gate_attended_rows(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const lw_cpu *cpu = context;
    const lw_rows *gates = &cpu->buffers[LW_OUTPUT_GATES];
    for (size_t row = begin; row < end; row++) {
        cpu->setup.kernels->sigmoid_gate(lw_row_of(&cpu->buffers[LW_ATTENDED], row), lw_row_of(gates, row),
                                         gates->length);
    }
}

static void gate_attended(lw_backend *backend, size_t rows)
{
    lw_cpu *cpu = (lw_cpu *)backend;
    lw_thread_pool_run(cpu->setup.pool, rows, LW_ROW_GRAIN, gate_attended_rows, cpu);
}

typedef struct add_job {
    const lw_cpu *cpu;
    const lw_matrix *bias;
    const lw_matrix *norm;
} add_job;

static void add_rows(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const add_job *job = context;
    const lw_cpu *cpu = job->cpu;
    const lw_rows *residual = &cpu->buffers[LW_RESIDUAL];
    for (size_t row = begin; row < end; row++) {
        float *update = lw_row_of(&cpu->buffers[LW_UPDATE], row);
        float scale = 1;
        if (job->bias) {
            cpu->setup.kernels->blend(update, 1, (const float *)job->bias->data, 1, residual->length);
        }
        if (job->norm) {
            float *normed = lw_row_of(&cpu->normed, row);
            scale = lw_cpu_rms_norm(normed, cpu, update, job->norm);
            update = normed;
        }
        cpu->setup.kernels->blend(lw_row_of(residual, row), 1, update, scale, residual->length);
    }
}

static lw_status reduce_and_add(lw_backend *backend, const lw_matrix *bias, const lw_matrix *norm,
                                size_t rows)
{
    lw_cpu *cpu = (lw_cpu *)backend;
    const lw_shard *shard = cpu->setup.shard;
    if (shard->reduce) {
        LW_TRY(
            shard->reduce(shard->user, cpu->buffers[LW_UPDATE].data, rows * cpu->buffers[LW_UPDATE].stride));
    }
    lw_thread_pool_run(cpu->setup.pool, rows, LW_ROW_GRAIN, add_rows, &(add_job){cpu, bias, norm});
    return LW_OK;
}

static void clear(lw_backend *backend, lw_buffer buffer, size_t rows)
{
    const lw_rows *cleared = &((lw_cpu *)backend)->buffers[buffer];
    memset(cleared->data, 0, rows * cleared->stride * sizeof(float));
}

static void get_row(float *out, lw_backend *backend, lw_buffer buffer, size_t row)
{
    const lw_rows *rows = &((lw_cpu *)backend)->buffers[buffer];
    memcpy(out, lw_row_of(rows, row), rows->length * sizeof(float));
}

static void set_row(lw_backend *backend, lw_buffer buffer, size_t row, const float *values)
{
    const lw_rows *rows = &((lw_cpu *)backend)->buffers[buffer];
    memmove(lw_row_of(rows, row), values, rows->length * sizeof(float));
}

static void copy_row(lw_backend *backend, lw_buffer to, size_t to_row, lw_buffer from, size_t from_row)
{
    set_row(backend, to, to_row, lw_row_of(&((lw_cpu *)backend)->buffers[from], from_row));
}

static bool get_logits(float *out, lw_backend *backend, size_t row, const float *biases)
{
    const lw_cpu *cpu = (lw_cpu *)backend;
    float *logits = lw_row_of(&cpu->buffers[LW_LOGITS], row);
    if (biases) {
        cpu->setup.kernels->blend(logits, 1, biases, 1, cpu->buffers[LW_LOGITS].length);
    }
    memcpy(out, logits, cpu->setup.config->vocab * sizeof(float));
    return isfinite(cpu->setup.kernels->dot(logits, logits, cpu->buffers[LW_LOGITS].length));
}

static bool get_shortlist(float *out, lw_shortlist *list, lw_backend *backend, size_t row)
{
    list->count = 0;
    return get_logits(out, backend, row, NULL);
}

static void free_cpu(lw_backend *backend)
{
    lw_cpu *cpu = (lw_cpu *)backend;
    lw_wave_engine_free(cpu->attention);
    lw_pages_free(&cpu->scratch);
    lw_pages_free(&cpu->guiding.memory);
    free(cpu);
}

static const lw_backend_ops cpu_ops = {
    .free = free_cpu,
    .create_state = lw_cpu_create_state,
    .free_state = lw_cpu_free_state,
    .reset_state = lw_cpu_reset_state,
    .copy_state = lw_cpu_copy_state,
    .place_state = lw_cpu_place_state,
    .visit_head = lw_cpu_visit_head,
    .visit_deltas = lw_cpu_visit_deltas,
    .reserve = lw_cpu_reserve,
    .widen_state = lw_cpu_widen_state,
    .settle_state = lw_cpu_settle_state,
    .begin_draft = lw_cpu_begin_draft,
    .end_draft = lw_cpu_end_draft,
    .enter_layer = enter_layer,
    .embed = embed,
    .project = lw_cpu_project,
    .rms_norm_heads = rms_norm_heads,
    .attend = lw_cpu_attend,
    .blend = blend,
    .gate_input = gate_input,
    .gate_attended = gate_attended,
    .mix = lw_cpu_mix,
    .gate = gate,
    .reduce_and_add = reduce_and_add,
    .clear = clear,
    .copy_row = copy_row,
    .get_row = get_row,
    .set_row = set_row,
    .shortlist = lw_cpu_shortlist,
    .get_logits = get_logits,
    .get_shortlist = get_shortlist,
    .reserve_guide = lw_cpu_reserve_guide,
    .steer = lw_cpu_steer,
    .learn = lw_cpu_learn,
};

static lw_status create(lw_backend **out, const lw_backend_setup *setup, const char *device)
{
    (void)device;
    *out = NULL;
    lw_cpu *cpu = lw_alloc(1, sizeof *cpu);
    if (!cpu) {
        return LW_ERROR_MEMORY;
    }
    size_t shortlist = setup->weights->coarse_head.matrix.rows > 0 ? LW_CPU_SHORTLIST : 0;
    *cpu = (lw_cpu){.backend = {.ops = &cpu_ops, .longest_shortlist = shortlist}, .setup = *setup};
    lw_status status = lw_pages_claim(&cpu->scratch, scratch_bytes(setup->config, setup->shard),
                                      "the model's working space");
    if (status == LW_OK) {
        status = lw_wave_engine_create(&cpu->attention, setup->kernels, setup->pool);
    }
    if (status != LW_OK) {
        free_cpu(&cpu->backend);
        return status;
    }
    lw_carver scratch = {.base = cpu->scratch.data};
    carve_buffers(cpu, &scratch, setup->config, setup->shard);
    *out = &cpu->backend;
    return LW_OK;
}

const lw_backend_kind lw_cpu_backend = {
    .create = create,
    .uses_coarse_head = true,
    .scratch_bytes = scratch_bytes,
    .attention_bytes = lw_wave_scratch_bytes,
    .guide_bytes = lw_cpu_guide_scratch_bytes,
};
