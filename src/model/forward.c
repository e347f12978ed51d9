/* The forward pass. The tokens of all the parts are rows of the same buffers, so each matrix is read once. */
#include <assert.h>

#include "attention/sight.h"
#include "base/error.h"
#include "model/head.h"

typedef struct step {
    const lw_model *model;
    lw_backend *device;
    const lw_backend_ops *ops;
    lw_step_part *parts;
    const lw_step_part *end;
    size_t rows;
    lw_status status; /* of the last part that failed */
} step;

/* NULL for a role that the model lacks, or of which the shard has no part. */
static const lw_matrix *optional(const lw_matrix *layer, lw_role role)
{
    return layer[role].data ? &layer[role] : NULL;
}

lw_status lw_step_refuse(lw_step_part *part, size_t layer, lw_status status)
{
    part->failed = true;
    part->refusal = layer + 1;
    return LW_FAIL(status, "layer %zu: %s", layer, lw_last_error());
}

static void attend(step *s, size_t layer)
{
    const lw_matrix *w = s->model->weights.layers[layer].of;
    if (!optional(w, LW_ROLE_QUERY)) {
        return;
    }
    lw_projection inputs = {.from = LW_RESIDUAL,
                            .norm = &w[LW_ROLE_ATTENTION_NORM],
                            .rows = s->rows,
                            .products = {{&w[LW_ROLE_QUERY], LW_QUERIES, optional(w, LW_ROLE_QUERY_BIAS)},
                                         {&w[LW_ROLE_KEY], LW_KEYS, optional(w, LW_ROLE_KEY_BIAS)},
                                         {&w[LW_ROLE_VALUE], LW_VALUES, optional(w, LW_ROLE_VALUE_BIAS)}}};
    s->ops->project(s->device, &inputs);
    if (optional(w, LW_ROLE_QUERY_NORM)) {
        s->ops->rectify_heads(s->device, &w[LW_ROLE_QUERY_NORM], &w[LW_ROLE_KEY_NORM], s->rows);
    }
    size_t row = 0;
    for (lw_step_part *part = s->parts; part < s->end; row += part->count, part++) {
        if (part->failed) {
            continue;
        }
        lw_status status = (part->recalled ? s->ops->recall : s->ops->attend)(s->device, part->state, layer,
                                                                              row, part->count);
        if (status != LW_OK) {
            s->status = lw_step_refuse(part, layer, status);
        }
    }
}

static void project_update(const step *s, lw_buffer from, const lw_matrix *matrix)
{
    if (!matrix->data) {
        s->ops->clear(s->device, LW_UPDATE, s->rows);
        return;
    }
    s->ops->project(s->device,
                    &(lw_projection){.from = from, .rows = s->rows, .products = {{matrix, LW_UPDATE, NULL}}});
}

static lw_status finish_layer(const step *s, size_t layer)
{
    const lw_matrix *w = s->model->weights.layers[layer].of;
    project_update(s, LW_ATTENDED, &w[LW_ROLE_OUTPUT]);
    LW_TRY(s->ops->reduce_and_add(s->device, optional(w, LW_ROLE_OUTPUT_BIAS),
                                  optional(w, LW_ROLE_OUTPUT_NORM), s->rows));

    lw_projection inputs = {.from = LW_RESIDUAL,
                            .norm = &w[LW_ROLE_FEED_FORWARD_NORM],
                            .rows = s->rows,
                            .products = {{&w[LW_ROLE_GATE], LW_GATES, optional(w, LW_ROLE_GATE_BIAS)},
                                         {&w[LW_ROLE_UP], LW_UPS, optional(w, LW_ROLE_UP_BIAS)}}};
    if (optional(w, LW_ROLE_GATE)) {
        s->ops->project(s->device, &inputs);
        s->ops->gate(s->device, s->rows);
    }
    project_update(s, LW_GATES, &w[LW_ROLE_DOWN]);
    return s->ops->reduce_and_add(s->device, optional(w, LW_ROLE_DOWN_BIAS), optional(w, LW_ROLE_DOWN_NORM),
                                  s->rows);
}

/* After the last layer's attention, nothing more of a token is kept unless its logits are wanted, or a guide
 * must see it. Moves those rows to the front, and notes where each one's logits go. */
static void keep_wanted_rows(step *s, lw_head_row *kept)
{
    size_t row = 0;
    s->rows = 0;
    for (lw_step_part *part = s->parts; part < s->end; row += part->count, part++) {
        size_t first_scored = part->count - part->logit_rows;
        for (size_t i = part->guide ? 0 : first_scored; i < part->count; i++, s->rows++) {
            s->ops->copy_row(s->device, LW_RESIDUAL, s->rows, LW_RESIDUAL, row + i);
            s->ops->copy_row(s->device, LW_ATTENDED, s->rows, LW_ATTENDED, row + i);
            float *logits = i < first_scored || !part->logits
                                ? NULL
                                : part->logits + (i - first_scored) * s->model->config.vocab;
            kept[s->rows] = (lw_head_row){part, logits};
        }
    }
}

static lw_status run_layers(step *s)
{
    size_t last = s->model->config.layers - 1;
    for (size_t layer = 0; layer < last; layer++) {
        attend(s, layer);
        LW_TRY(finish_layer(s, layer));
    }
    attend(s, last);
    lw_head_row kept[LW_STEP_ROWS];
    keep_wanted_rows(s, kept);
    if (s->rows > 0) {
        LW_TRY(finish_layer(s, last));
    }
    if (s->rows > 0 && !s->model->shard.lacks_ends && lw_head_run(s->model, kept, s->rows) != LW_OK) {
        s->status = LW_ERROR_NUMERIC;
    }
    return LW_OK;
}

static lw_status wait_for_device(step *s)
{
    size_t refusals[LW_STEP_ROWS];
    LW_TRY(s->ops->wait(s->device, refusals));
    size_t row = 0;
    for (lw_step_part *part = s->parts; part < s->end; row += part->count, part++) {
        if (refusals[row] > 0) {
            s->status = lw_step_refuse(part, refusals[row] - 1, lw_wave_refuse());
        }
    }
    return LW_OK;
}

lw_status lw_model_step(const lw_model *model, lw_step_part *parts, size_t count)
{
    step s = {model, model->backend, model->backend->ops, parts, parts + count, 0, LW_OK};
    for (const lw_step_part *part = parts; part < s.end; s.rows += part->count, part++) {
        assert(s.rows + part->count <= LW_STEP_ROWS && part->logit_rows <= part->count);
        s.ops->embed(s.device, &model->weights.embedding, part->tokens, s.rows, part->count);
    }

    lw_status of_all = run_layers(&s);
    lw_status of_device = s.ops->wait ? wait_for_device(&s) : LW_OK;
    of_all = of_device == LW_OK ? of_all : of_device;
    for (lw_step_part *part = parts; part < s.end; part++) {
        part->failed = part->failed || of_all != LW_OK;
        if (!part->failed && !part->recalled && part->state) {
            s.ops->settle_state(s.device, part->state);
        }
        bool learns = !part->failed && part->ends_block && part->guide && part->guide->lessons > 0;
        if (learns && !s.ops->learn(s.device, part->guide)) {
            s.status = LW_FAIL(LW_ERROR_NUMERIC, "the guide: its weights are not finite");
            part->failed = true;
        }
    }
    return of_all == LW_OK ? s.status : of_all;
}
