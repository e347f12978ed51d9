/* The guide's work. Its weights and its rule stay on the host; the passes over the output head, which cost
 * the most, are on the device. */
#include "base/error.h"
#include "gpu/model/model.h"

static const lw_gpu_kernel soften = LW_GPU_KERNEL(lw_model_program, soften, lw_surprise_arguments);
static const lw_gpu_kernel surprise = LW_GPU_KERNEL(lw_model_program, surprise, lw_surprise_arguments);
static const lw_gpu_kernel centres = LW_GPU_KERNEL(lw_model_program, centres, lw_matrix_arguments);

static void carve(lw_gpu_guiding *g, lw_carver *device, lw_carver *host, const lw_config *config)
{
    size_t tokens = lw_round_up(config->vocab, LW_PANEL);
    size_t items = LW_BLOCK * lw_residual_floats(config);
    g->biases = lw_carve(device, tokens, sizeof(float));
    g->expected = lw_carve(device, tokens, sizeof(float));
    g->host_rows = lw_carve(host, items, sizeof(float));
    g->host_steered = lw_carve(host, items, sizeof(float));
    g->host_expected = lw_carve(host, tokens, sizeof(float));
    g->host_scratch = lw_carve(host, lw_guide_scratch_floats(config->hidden), sizeof(float));
}

size_t lw_gpu_guide_bytes(const lw_config *config)
{
    lw_carver measure = {0};
    carve(&(lw_gpu_guiding){0}, &measure, &measure, config);
    return measure.used;
}

lw_status lw_gpu_reserve_guide(lw_backend *backend)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    lw_gpu_guiding *g = &m->guiding;
    if (!g->host_memory.data) {
        lw_carver device = {0};
        lw_carver host = {0};
        carve(g, &device, &host, m->setup.config);
        LW_TRY(lw_gpu_grow(&g->memory, m->gpu, device.used, "the guide's working space"));
        LW_TRY(lw_pages_claim(&g->host_memory, host.used, "the guide's working space"));
        carve(g, &(lw_carver){.base = g->memory.data}, &(lw_carver){.base = g->host_memory.data},
              m->setup.config);
    }
    return LW_OK;
}

static lw_guide_crew crew_of(const lw_gpu_model *m)
{
    return (lw_guide_crew){m->setup.kernels, m->setup.pool};
}

bool lw_gpu_steer(lw_backend *backend, lw_guide *guide, const lw_token *tokens, size_t untaught,
                  size_t first_row, size_t rows)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    const lw_gpu_guiding *g = &m->guiding;
    size_t bytes = rows * guide->width * sizeof(float);
    lw_gpu_convert_rows(
        m, &(lw_projection){LW_RESIDUAL, &m->setup.weights->final_norm, first_row, .rows = rows}, false);
    if (lw_gpu_read(m->gpu, g->host_rows, m->converted, bytes) != LW_OK ||
        !lw_guide_see(g->host_steered, guide->width, guide,
                      &(lw_guide_rows){g->host_rows, tokens, untaught, rows}, crew_of(m))) {
        return false;
    }
    lw_gpu_write(m->gpu, lw_gpu_row(m, LW_RESIDUAL, first_row), g->host_steered, bytes);
    return true;
}

/* From rows of LW_UPDATE to the same rows of `converted`. */
static void find_errors(lw_gpu_model *m, const lw_guide *guide, size_t first, size_t count)
{
    const lw_matrix *head = &m->setup.weights->head;
    lw_gpu_project(&m->backend, &(lw_projection){.from = LW_UPDATE,
                                                 .first_row = first,
                                                 .rows = count,
                                                 .matmuls = {{head, LW_LOGITS, NULL}},
                                                 .cap = m->setup.config->logit_cap});
    lw_gpu_release_matmul(m);
    lw_surprise_arguments logits = {NULL,
                                    m->buffers[LW_LOGITS],
                                    m->guiding.biases,
                                    m->guiding.expected,
                                    .rows = (uint32_t)count,
                                    .length = (uint32_t)m->lengths[LW_LOGITS],
                                    .vocab = (uint32_t)guide->vocab};
    lw_gpu_run(m->gpu, &(lw_gpu_launch){&soften, count, LW_GPU_THREADS, .arguments = &logits});
    lw_gpu_run(m->gpu, &(lw_gpu_launch){&surprise, lw_ceil_div(guide->vocab, LW_GPU_THREADS), LW_GPU_THREADS,
                                        &logits, guide->answers + first, count * sizeof(lw_token)});
    lw_matrix_arguments arguments = lw_gpu_matrix_arguments(head);
    arguments.given = m->buffers[LW_LOGITS];
    arguments.out = (float *)m->converted + first * guide->width;
    arguments.rows = (uint32_t)count;
    lw_gpu_run(m->gpu, &(lw_gpu_launch){&centres, count * guide->width / LW_GROUP, LW_CENTRE_THREADS,
                                        .arguments = &arguments});
}

bool lw_gpu_learn(lw_backend *backend, lw_guide *guide)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    const lw_gpu_guiding *g = &m->guiding;
    size_t row_bytes = guide->lessons * guide->width * sizeof(float);
    size_t token_bytes = m->lengths[LW_LOGITS] * sizeof(float);
    lw_guide_steer(g->host_steered, guide->width, guide, guide->states, guide->lessons, crew_of(m));
    lw_gpu_write(m->gpu, m->buffers[LW_UPDATE], g->host_steered, row_bytes);
    lw_gpu_write(m->gpu, g->biases, guide->biases, token_bytes);
    lw_gpu_clear(m->gpu, g->expected, token_bytes);
    for (size_t first = 0; first < guide->lessons; first += LW_LOGIT_ROWS) {
        find_errors(m, guide, first, lw_min(LW_LOGIT_ROWS, guide->lessons - first));
    }
    return lw_gpu_read(m->gpu, g->host_rows, m->converted, row_bytes) == LW_OK &&
           lw_gpu_read(m->gpu, g->host_expected, g->expected, token_bytes) == LW_OK &&
           lw_guide_learn(guide, g->host_rows, g->host_expected, g->host_scratch, crew_of(m));
}
