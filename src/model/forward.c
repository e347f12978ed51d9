/* The forward pass. The tokens of all the parts are rows of the same buffers, so each matrix is read once. */
#include "model/forward.h"

#include <assert.h>

#include "base/error.h"
#include "model/head.h"

/* NULL for a role that the model lacks, or of which the shard has no part. */
static const lw_matrix *optional(const lw_matrix *layer, lw_role role)
{
    return layer[role].data ? &layer[role] : NULL;
}

/* A step may take minutes, so whoever watches for a hang is shown each of its operations. */
static void project(const lw_step *s, const lw_projection *projection)
{
    s->ops->project(s->device, projection);
    lw_turn_advance(s->model->turns);
}

/* attended = attention(Wq x, Wk x, Wv x), where x = norm(residual). Each part has its own state. */
static void attend(lw_step *s, size_t layer)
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
    project(s, &inputs);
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
        lw_turn_advance(s->model->turns);
        if (status != LW_OK) {
            s->status = lw_step_refuse(part, layer, status);
        }
    }
}

/* residual += norm(matrix * from + bias), with the product summed over the shards. */
static lw_status add_to_residual(const lw_step *s, lw_buffer from, const lw_matrix *matrix,
                                 const lw_matrix *bias, const lw_matrix *norm)
{
    lw_projection outputs = {.from = from, .rows = s->rows, .products = {{matrix, LW_UPDATE, NULL}}};
    if (matrix) {
        project(s, &outputs);
    } else {
        s->ops->clear(s->device, LW_UPDATE, s->rows);
    }
    return s->ops->reduce_and_add(s->device, bias, norm, s->rows);
}

/* residual += Wo attended; then residual += Wdown (activation(Wgate x) * Wup x), where x = norm(residual). */
static lw_status finish_layer(const lw_step *s, size_t layer)
{
    const lw_matrix *w = s->model->weights.layers[layer].of;
    LW_TRY(add_to_residual(s, LW_ATTENDED, optional(w, LW_ROLE_OUTPUT), optional(w, LW_ROLE_OUTPUT_BIAS),
                           optional(w, LW_ROLE_OUTPUT_NORM)));
    lw_projection inputs = {.from = LW_RESIDUAL,
                            .norm = &w[LW_ROLE_FEED_FORWARD_NORM],
                            .rows = s->rows,
                            .products = {{&w[LW_ROLE_GATE], LW_GATES, optional(w, LW_ROLE_GATE_BIAS)},
                                         {&w[LW_ROLE_UP], LW_UPS, optional(w, LW_ROLE_UP_BIAS)}}};
    if (optional(w, LW_ROLE_GATE)) {
        project(s, &inputs);
        s->ops->gate(s->device, s->rows);
    }
    return add_to_residual(s, LW_GATES, optional(w, LW_ROLE_DOWN), optional(w, LW_ROLE_DOWN_BIAS),
                           optional(w, LW_ROLE_DOWN_NORM));
}

lw_status lw_forward(lw_step *s)
{
    for (const lw_step_part *part = s->parts; part < s->end; s->rows += part->count, part++) {
        assert(s->rows + part->count <= LW_STEP_ROWS && part->logit_rows <= part->count);
        s->ops->embed(s->device, &s->model->weights.embedding, part->tokens, s->rows, part->count);
    }
    size_t last = s->model->config.layers - 1;
    for (size_t layer = 0; layer < last; layer++) {
        attend(s, layer);
        LW_TRY(finish_layer(s, layer));
    }
    attend(s, last);
    /* The states now have all that they keep, so only the rows that the head needs go on. */
    lw_head_row kept[LW_STEP_ROWS];
    s->rows = lw_head_keep_rows(kept, s->model, s->parts, s->end);
    if (s->rows == 0) {
        return LW_OK;
    }
    LW_TRY(finish_layer(s, last));
    if (!s->model->shard.lacks_ends && lw_head_run(s->model, kept, s->rows) != LW_OK) {
        s->status = LW_ERROR_NUMERIC;
    }
    return LW_OK;
}
