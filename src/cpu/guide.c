/* The guide's work on the CPU. A prediction's centre of mass is a matmul with the output head's transpose,
 * of which there is a copy in 8 bits once any stream has a guide. */
#include "base/error.h"
#include "cpu/cpu.h"
#include "kernels/convert.h"
#include "kernels/scalar.h"

enum {
    Q8_BLOCK_BYTES = sizeof(lw_f16) + LW_GROUP
};

static void carve(lw_cpu_guiding *g, lw_carver *memory, const lw_config *config)
{
    g->transposed = (lw_matrix){LW_Q8_0, config->hidden, config->vocab, NULL};
    g->transposed.data = lw_carve(memory, lw_panel_count(&g->transposed), lw_panel_bytes(&g->transposed));
    g->codes = lw_carve(memory, LW_LOGIT_ROWS * lw_ceil_div(config->vocab, LW_GROUP), sizeof(lw_codes));
    g->errors = lw_carve(memory, LW_BLOCK * lw_residual_floats(config), sizeof(float));
    g->expected = lw_carve(memory, lw_round_up(config->vocab, LW_PANEL), sizeof(float));
    g->scratch = lw_carve(memory, lw_guide_scratch_floats(config->hidden), sizeof(float));
}

size_t lw_cpu_guide_scratch_bytes(const lw_config *config)
{
    lw_cpu_guiding guiding;
    lw_carver measure = {0};
    carve(&guiding, &measure, config);
    return measure.used;
}

/* out[column][row], for a square of the head. */
static void read_square(float out[LW_PANEL][LW_GROUP], const lw_matrix *head, size_t panel, size_t group)
{
    size_t columns = lw_min(LW_GROUP, head->columns - group * LW_GROUP);
    memset(out, 0, LW_PANEL * sizeof *out);
    if (!lw_is_quantised(head->type)) {
        const uint8_t *first =
            lw_panel_data(head, panel) + LW_PANEL * lw_row_bytes(head->type, group * LW_GROUP);
        lw_row_to_floats((float *)out, first, head->type, columns * LW_PANEL);
        return;
    }
    for (size_t row = 0; row < LW_PANEL; row++) {
        lw_weight_group weights = lw_matrix_get_group(head, panel * LW_PANEL + row, group);
        for (size_t i = 0; i < columns; i++) {
            size_t half = i / LW_HALF_PANEL;
            out[i][row] = weights.scale[half] * (float)weights.q[i] - weights.minimum[half];
        }
    }
}

static void transpose_panels(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const lw_cpu *cpu = context;
    const lw_matrix *transposed = &cpu->guiding.transposed;
    float square[LW_PANEL][LW_GROUP];
    uint8_t blocks[LW_PANEL][Q8_BLOCK_BYTES];
    const uint8_t *rows[LW_PANEL];
    for (size_t panel = begin; panel < end; panel++) {
        for (size_t group = 0; group < lw_panel_count(transposed); group++) {
            read_square(square, &cpu->setup.weights->head, panel, group);
            for (size_t row = 0; row < LW_PANEL; row++) {
                lw_row_from_floats(blocks[row], LW_Q8_0, square[row], LW_GROUP);
                rows[row] = blocks[row];
            }
            uint8_t *place = lw_panel_data(transposed, group) + panel * sizeof blocks;
            lw_matrix_set_panel(&(lw_matrix){LW_Q8_0, LW_PANEL, LW_GROUP, place}, 0, rows);
        }
    }
}

lw_status lw_cpu_reserve_guide(lw_backend *backend)
{
    lw_cpu *cpu = (lw_cpu *)backend;
    lw_cpu_guiding *g = &cpu->guiding;
    if (!g->memory.data) {
        const lw_config *config = cpu->setup.config;
        LW_TRY(lw_pages_claim(&g->memory, lw_cpu_guide_scratch_bytes(config), "the guide's working space"));
        carve(g, &(lw_carver){.base = g->memory.data}, config);
        lw_thread_pool_run(cpu->setup.pool, lw_panel_count(&cpu->setup.weights->head), 1, transpose_panels,
                           cpu);
    }
    return LW_OK;
}

static lw_guide_crew crew_of(const lw_cpu *cpu)
{
    return (lw_guide_crew){cpu->setup.kernels, cpu->setup.pool};
}

bool lw_cpu_steer(lw_backend *backend, lw_guide *guide, const lw_token *tokens, size_t untaught,
                  size_t first_row, size_t rows)
{
    const lw_cpu *cpu = (lw_cpu *)backend;
    const lw_kernels *kernels = cpu->setup.kernels;
    float *states = cpu->guiding.errors; /* free until the guide learns */
    for (size_t row = 0; row < rows; row++) {
        float *state = states + row * guide->width;
        const float *residual = lw_row_of(&cpu->buffers[LW_RESIDUAL], first_row + row);
        kernels->scale(state, lw_cpu_rms_norm(state, cpu, residual, &cpu->setup.weights->final_norm),
                       guide->width);
    }
    const lw_rows *residual = &cpu->buffers[LW_RESIDUAL];
    return lw_guide_see(lw_row_of(residual, first_row), residual->stride, guide,
                        &(lw_guide_rows){states, tokens, untaught, rows}, crew_of(cpu));
}

typedef struct lessons {
    const lw_cpu *cpu;
    const lw_guide *guide;
    size_t first;
    size_t count;
} lessons;

/* From logits to minus their softmax. */
static void weigh_rows(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const lessons *l = context;
    const lw_kernels *kernels = l->cpu->setup.kernels;
    const lw_rows *logits = &l->cpu->buffers[LW_LOGITS];
    for (size_t row = begin; row < end; row++) {
        float *scores = lw_row_of(logits, row);
        kernels->blend(scores, LW_LOG2_E, l->guide->biases, LW_LOG2_E, logits->length);
        for (size_t i = l->cpu->setup.config->vocab; i < logits->length; i++) {
            scores[i] = -INFINITY;
        }
        kernels->scale(scores, -1 / kernels->weigh(scores, 0, logits->length).total, logits->length);
    }
}

static void add_expected(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const lessons *l = context;
    for (size_t row = 0; row < l->count; row++) {
        l->cpu->setup.kernels->blend(l->cpu->guiding.expected + begin * LW_PANEL, 1,
                                     lw_row_of(&l->cpu->buffers[LW_LOGITS], row) + begin * LW_PANEL, -1,
                                     (end - begin) * LW_PANEL);
    }
}

static void quantise_surprises(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const lessons *l = context;
    const lw_rows *logits = &l->cpu->buffers[LW_LOGITS];
    for (size_t row = begin; row < end; row++) {
        float *scores = lw_row_of(logits, row);
        scores[l->guide->answers[l->first + row]] += 1;
        l->cpu->setup.kernels->quantise(l->cpu->guiding.codes + row * (logits->length / LW_GROUP), scores,
                                        logits->length);
    }
}

static void find_centres(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const lessons *l = context;
    const lw_cpu_guiding *g = &l->cpu->guiding;
    size_t width = l->guide->width;
    l->cpu->setup.kernels->matmul(
        &(lw_matmul){g->errors + l->first * width, width, &g->transposed, begin, end, g->codes, l->count});
}

bool lw_cpu_learn(lw_backend *backend, lw_guide *guide)
{
    const lw_cpu *cpu = (lw_cpu *)backend;
    const lw_cpu_guiding *g = &cpu->guiding;
    const lw_rows *steered = &cpu->buffers[LW_UPDATE];
    size_t panels = lw_panel_count(&cpu->setup.weights->head);
    memset(g->expected, 0, panels * LW_PANEL * sizeof(float));
    lw_guide_steer(steered->data, steered->stride, guide, guide->states, guide->lessons, crew_of(cpu));
    for (size_t first = 0; first < guide->lessons; first += LW_LOGIT_ROWS) {
        lessons some = {cpu, guide, first, lw_min(LW_LOGIT_ROWS, guide->lessons - first)};
        lw_cpu_project(backend, &(lw_projection){.from = LW_UPDATE,
                                                 .first_row = first,
                                                 .rows = some.count,
                                                 .matmuls = {{&cpu->setup.weights->head, LW_LOGITS, NULL}},
                                                 .cap = cpu->setup.config->logit_cap});
        lw_thread_pool_run(cpu->setup.pool, some.count, 1, weigh_rows, &some);
        lw_thread_pool_run(cpu->setup.pool, panels, LW_ROW_GRAIN, add_expected, &some);
        lw_thread_pool_run(cpu->setup.pool, some.count, 1, quantise_surprises, &some);
        lw_thread_pool_run(cpu->setup.pool, lw_panel_count(&g->transposed), 1, find_centres, &some);
    }
    return lw_guide_learn(guide, g->errors, g->expected, g->scratch, crew_of(cpu));
}
