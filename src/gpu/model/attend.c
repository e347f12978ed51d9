/* The GPU back end's attention, in a step. */
#include "base/error.h"
#include "gpu/model/states.h"

size_t lw_gpu_attention_bytes(const lw_wave_shape *shapes, size_t count, size_t threads)
{
    (void)threads;
    size_t bytes = 0;
    for (const lw_wave_shape *shape = shapes; shape < shapes + count; shape++) {
        if (shape->layers > 0) {
            bytes = lw_max(bytes, lw_max(lw_gpu_read_bytes(shape, LW_BLOCK), lw_gpu_settle_bytes(shape)));
        }
    }
    return bytes;
}

static lw_status reserve_for(lw_gpu_model *m, const lw_wave_shape *shapes, size_t count)
{
    return lw_gpu_grow(&m->attention, m->gpu, lw_gpu_attention_bytes(shapes, count, 0),
                       "attention's working space");
}

lw_status lw_gpu_reserve(lw_backend *backend, const lw_wave_shape *shapes)
{
    return reserve_for((lw_gpu_model *)backend, shapes, LW_LAYER_KINDS);
}

lw_status lw_gpu_widen_state(lw_backend *backend, lw_state *state, size_t window)
{
    lw_gpu_wave *wave = &((lw_gpu_state *)state)->kinds[LW_LAYER_FULL];
    if (!wave->layers || wave->layers->shape.window >= window) {
        return LW_OK;
    }
    lw_wave_shape wider = wave->layers->shape;
    wider.window = window;
    LW_TRY(reserve_for((lw_gpu_model *)backend, &wider, 1));
    return lw_gpu_rehouse((lw_gpu_state *)state, LW_LAYER_FULL, window,
                          "exact attention, which grows with the input");
}

lw_status lw_gpu_wait(lw_backend *backend, size_t *refusals)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    uint32_t marks[LW_STEP_ROWS];
    lw_gpu_release_product(m);
    LW_TRY(lw_gpu_read(m->gpu, marks, m->refusals, sizeof marks));
    bool any = false;
    for (size_t row = 0; row < LW_STEP_ROWS; row++) {
        refusals[row] = marks[row] ? (size_t)(uint32_t)~marks[row] + 1 : 0;
        any = any || marks[row];
    }
    if (any) {
        lw_gpu_clear(m->gpu, m->refusals, sizeof marks);
    }
    return LW_OK;
}

/* The device folds while the host chooses the next token. */
void lw_gpu_settle_state(lw_backend *backend, lw_state *state)
{
    const lw_gpu_model *m = (lw_gpu_model *)backend;
    const lw_gpu_state *s = (lw_gpu_state *)state;
    for (const lw_gpu_wave *wave = s->kinds; wave < s->kinds + LW_LAYER_KINDS; wave++) {
        if (wave->layers) {
            lw_gpu_wave_settle(wave, m->attention.data);
        }
    }
    (void)lw_gpu_flush(m->gpu);
}

static lw_status read_into(lw_backend *backend, lw_state *state, size_t layer, size_t first_row, size_t rows,
                           lw_part into)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    const lw_gpu_state *s = (lw_gpu_state *)state;
    lw_gpu_reading reading = {
        .layer = s->places[layer],
        .into = into,
        .tokens = {lw_gpu_row(m, LW_ATTENDED, first_row), lw_gpu_row(m, LW_QUERIES, first_row),
                   m->lengths[LW_QUERIES], lw_gpu_row(m, LW_KEYS, first_row),
                   lw_gpu_row(m, LW_VALUES, first_row), m->lengths[LW_KEYS], rows},
        .next = m->attended + first_row * m->lengths[LW_ATTENDED] / LW_GROUP,
        .refusal = m->refusals + first_row,
        .name = (uint32_t)layer,
    };
    lw_gpu_release_product(m);
    lw_gpu_wave_read(&s->kinds[m->setup.config->layer_kinds[layer]], &reading, m->attention.data);
    m->has_attended = true; /* a step's parts cover all its rows */
    return LW_OK;
}

lw_status lw_gpu_attend(lw_backend *backend, lw_state *state, size_t layer, size_t first_row, size_t rows)
{
    return read_into(backend, state, layer, first_row, rows, LW_PART_WINDOW);
}

lw_status lw_gpu_recall(lw_backend *backend, lw_state *state, size_t layer, size_t first_row, size_t rows)
{
    return read_into(backend, state, layer, first_row, rows, LW_PART_RECALL);
}
