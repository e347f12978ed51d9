/* The forward pass. The tokens of all the parts are rows of the same buffers, so each matrix is read once. */
#include <assert.h>

#include "base/error.h"
#include "model/model.h"

typedef struct step {
    const lw_model *model;
    lw_backend *device;
    const lw_backend_ops *ops;
    const lw_step_part *parts;
    const lw_step_part *end;
    size_t rows;
} step;

static lw_status attend(const step *s, size_t layer)
{
    const lw_matrix *w = s->model->weights.layers[layer].of;
    s->ops->project(s->device, &(lw_projection){LW_RESIDUAL,
                                                &w[LW_ROLE_ATTENTION_NORM],
                                                0,
                                                s->rows,
                                                {{&w[LW_ROLE_QUERY], LW_QUERIES},
                                                 {&w[LW_ROLE_KEY], LW_KEYS},
                                                 {&w[LW_ROLE_VALUE], LW_VALUES}}});
    size_t row = 0;
    for (const lw_step_part *part = s->parts; part < s->end; row += part->count, part++) {
        lw_status status = s->ops->attend(s->device, part->state, layer, row, part->count);
        if (status != LW_OK) {
            return LW_FAIL(status, "layer %zu: %s", layer, lw_last_error());
        }
    }
    return LW_OK;
}

static lw_status finish_layer(const step *s, size_t layer)
{
    const lw_matrix *w = s->model->weights.layers[layer].of;
    s->ops->project(s->device,
                    &(lw_projection){LW_ATTENDED, NULL, 0, s->rows, {{&w[LW_ROLE_OUTPUT], LW_UPDATE}}});
    LW_TRY(s->ops->reduce_and_add(s->device, s->rows));

    s->ops->project(s->device, &(lw_projection){LW_RESIDUAL,
                                                &w[LW_ROLE_FEED_FORWARD_NORM],
                                                0,
                                                s->rows,
                                                {{&w[LW_ROLE_GATE], LW_GATES}, {&w[LW_ROLE_UP], LW_UPS}}});
    s->ops->gate(s->device, s->rows);
    s->ops->project(s->device, &(lw_projection){LW_GATES, NULL, 0, s->rows, {{&w[LW_ROLE_DOWN], LW_UPDATE}}});
    return s->ops->reduce_and_add(s->device, s->rows);
}

/* After the last layer's attention, nothing more of a token is kept unless its logits are wanted. Moves those
 * rows to the front, and notes where each one's logits go. */
static void keep_wanted_rows(step *s, float **destinations)
{
    size_t row = 0;
    s->rows = 0;
    for (const lw_step_part *part = s->parts; part < s->end; part++) {
        row += part->count - part->logit_rows;
        for (size_t i = 0; i < part->logit_rows; i++, row++, s->rows++) {
            s->ops->move_row(s->device, LW_RESIDUAL, row, s->rows);
            s->ops->move_row(s->device, LW_ATTENDED, row, s->rows);
            destinations[s->rows] = part->logits + i * s->model->config.vocab;
        }
    }
}

static lw_status write_logits(const step *s, float *const *destinations)
{
    const lw_model_weights *w = &s->model->weights;
    for (size_t first = 0; first < s->rows; first += LW_LOGIT_ROWS) {
        size_t rows = lw_min(LW_LOGIT_ROWS, s->rows - first);
        s->ops->project(s->device,
                        &(lw_projection){LW_RESIDUAL, &w->final_norm, first, rows, {{&w->head, LW_LOGITS}}});
        for (size_t row = 0; row < rows; row++) {
            if (!s->ops->get_logits(destinations[first + row], s->device, row)) {
                return LW_FAIL(LW_ERROR_NUMERIC,
                               "layer %zu, or the output head after it: the logits are not finite",
                               s->model->config.layers - 1);
            }
        }
    }
    return LW_OK;
}

lw_status lw_model_step(const lw_model *model, const lw_step_part *parts, size_t count)
{
    step s = {model, model->backend, model->backend->ops, parts, parts + count, 0};
    for (const lw_step_part *part = parts; part < s.end; s.rows += part->count, part++) {
        assert(s.rows + part->count <= LW_STEP_ROWS && part->logit_rows <= part->count);
        s.ops->embed(s.device, &model->weights.embedding, part->tokens, s.rows, part->count);
    }

    size_t last = model->config.layers - 1;
    for (size_t layer = 0; layer < last; layer++) {
        LW_TRY(attend(&s, layer));
        LW_TRY(finish_layer(&s, layer));
    }
    LW_TRY(attend(&s, last));
    float *destinations[LW_STEP_ROWS];
    keep_wanted_rows(&s, destinations);
    if (s.rows > 0) {
        LW_TRY(finish_layer(&s, last));
        LW_TRY(write_logits(&s, destinations));
    }

    for (const lw_step_part *part = parts; part < s.end; part++) {
        s.ops->settle_state(s.device, part->state);
    }
    return LW_OK;
}
