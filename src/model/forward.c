/* A step: the forward pass, and then what becomes of each part's state and guide. The tokens of all the parts
 * are rows of the same buffers, so each matrix is read once, in prefill and in a batch of decodes alike. */
#include <assert.h>
#include <math.h>

#include "attention/read/visible.h"
#include "base/error.h"
#include "model/head.h"
#include "model/model.h"

typedef struct step {
    const lw_model *model;
    lw_backend *device;
    const lw_backend_ops *ops;
    lw_step_part *parts;
    const lw_step_part *end;
    size_t rows;      /* of the buffers that are in use */
    lw_status status; /* of the last part that failed */
} step;

/* NULL for a role that the model lacks, or of which the shard has no part. */
static const lw_matrix *optional(const lw_matrix *layer, lw_role role)
{
    return layer[role].data ? &layer[role] : NULL;
}

/* A step may take minutes, so whoever watches for a hang is shown each of its operations. */
static void project(const step *s, const lw_projection *projection)
{
    s->ops->project(s->device, projection);
    lw_fair_lock_advance(s->model->lock);
}

/* Each part has its own state. */
static void read_into_states(step *s, size_t layer,
                             lw_status (*read)(lw_backend *, lw_state *, size_t, size_t, size_t))
{
    bool has_all_rows = layer < lw_layers_with_state(&s->model->config);
    size_t row = 0;
    for (lw_step_part *part = s->parts; part < s->end; part++) {
        size_t rows = has_all_rows ? part->count : lw_head_rows_of(part);
        row += rows;
        if (part->failed || rows == 0) {
            continue;
        }
        lw_status status = read(s->device, part->state, layer, row - rows, rows);
        lw_fair_lock_advance(s->model->lock);
        if (status != LW_OK) {
            s->status = lw_step_refuse(part, layer, status);
        }
    }
}

/* attended = attention(Wq x, Wk x, Wv x), where x = norm(residual) */
static void attend(step *s, size_t layer)
{
    const lw_matrix *w = s->model->weights.layers[layer].of;
    if (!optional(w, LW_ROLE_QUERY)) {
        return;
    }
    lw_layer own = lw_describe_layer(&s->model->config, layer);
    lw_projection inputs = {.from = LW_RESIDUAL,
                            .norm = &w[LW_ROLE_ATTENTION_NORM],
                            .rows = s->rows,
                            .matmuls = {{&w[LW_ROLE_QUERY], LW_QUERIES, optional(w, LW_ROLE_QUERY_BIAS)},
                                        {optional(w, LW_ROLE_KEY), LW_KEYS, optional(w, LW_ROLE_KEY_BIAS)},
                                        {&w[LW_ROLE_VALUE], LW_VALUES, optional(w, LW_ROLE_VALUE_BIAS)},
                                        {optional(w, LW_ROLE_OUTPUT_GATE), LW_OUTPUT_GATES, NULL}}};
    project(s, &inputs);
    if (optional(w, LW_ROLE_QUERY_NORM)) {
        s->ops->rms_norm_heads(s->device, LW_QUERIES, &w[LW_ROLE_QUERY_NORM], own.head_size, s->rows);
    }
    if (optional(w, LW_ROLE_KEY_NORM)) {
        s->ops->rms_norm_heads(s->device, LW_KEYS, &w[LW_ROLE_KEY_NORM], own.head_size, s->rows);
    }
    if (own.source == layer && s->model->config.extras & LW_VALUE_NORM) {
        s->ops->rms_norm_heads(s->device, LW_VALUES, NULL, own.head_size, s->rows);
    }
    read_into_states(s, layer, s->ops->attend);
    if (optional(w, LW_ROLE_OUTPUT_GATE)) {
        s->ops->gate_attended(s->device, s->rows);
    }
}

/* mixed = delta net(x), where x = norm(residual) */
static void mix(step *s, size_t layer)
{
    const lw_matrix *w = s->model->weights.layers[layer].of;
    lw_projection inputs = {.from = LW_RESIDUAL,
                            .norm = &w[LW_ROLE_ATTENTION_NORM],
                            .rows = s->rows,
                            .matmuls = {{&w[LW_ROLE_DELTA_INPUT], LW_DELTA_INPUTS, NULL},
                                        {&w[LW_ROLE_DELTA_GATE], LW_DELTA_GATES, NULL},
                                        {&w[LW_ROLE_DELTA_ALPHA], LW_ALPHAS, NULL},
                                        {&w[LW_ROLE_DELTA_BETA], LW_BETAS, NULL}}};
    project(s, &inputs);
    read_into_states(s, layer, s->ops->mix);
}

/* residual += norm(matrix * from + bias), with the matmul summed over the shards. */
static lw_status add_to_residual(const step *s, lw_buffer from, const lw_matrix *matrix,
                                 const lw_matrix *bias, const lw_matrix *norm)
{
    lw_projection outputs = {.from = from, .rows = s->rows, .matmuls = {{matrix, LW_UPDATE, NULL}}};
    if (matrix) {
        project(s, &outputs);
    } else {
        s->ops->clear(s->device, LW_UPDATE, s->rows);
    }
    return s->ops->reduce_and_add(s->device, bias, norm, s->rows);
}

static void scale(const step *s, lw_buffer buffer, float factor)
{
    s->ops->blend(s->device, (lw_blending){buffer, factor, buffer, 0}, s->rows);
}

/* residual += norm(Wdown (activation(Wgate residual) * the layer's input)) */
static lw_status add_layer_input(const step *s, size_t layer)
{
    const lw_matrix *w = s->model->weights.layers[layer].of;
    project(s, &(lw_projection){.from = LW_RESIDUAL,
                                .rows = s->rows,
                                .matmuls = {{&w[LW_ROLE_INPUT_GATE], LW_INPUT_GATES, NULL}}});
    s->ops->gate_input(s->device, layer, s->rows);
    return add_to_residual(s, LW_INPUT_GATES, &w[LW_ROLE_INPUT_DOWN], NULL, &w[LW_ROLE_INPUT_DOWN_NORM]);
}

/* residual += Wo attended; then residual += Wdown (activation(Wgate x) * Wup x), where x = norm(residual). */
static lw_status finish_layer(const step *s, size_t layer)
{
    const lw_matrix *w = s->model->weights.layers[layer].of;
    bool is_delta = s->model->config.layer_kinds[layer] == LW_LAYER_DELTA;
    LW_TRY(add_to_residual(s, is_delta ? LW_MIXED : LW_ATTENDED,
                           optional(w, is_delta ? LW_ROLE_DELTA_OUTPUT : LW_ROLE_OUTPUT),
                           optional(w, LW_ROLE_OUTPUT_BIAS), optional(w, LW_ROLE_OUTPUT_NORM)));
    lw_projection inputs = {.from = LW_RESIDUAL,
                            .norm = &w[LW_ROLE_FEED_FORWARD_NORM],
                            .rows = s->rows,
                            .matmuls = {{&w[LW_ROLE_GATE], LW_GATES, optional(w, LW_ROLE_GATE_BIAS)},
                                        {&w[LW_ROLE_UP], LW_UPS, optional(w, LW_ROLE_UP_BIAS)}}};
    if (optional(w, LW_ROLE_GATE)) {
        project(s, &inputs);
        s->ops->gate(s->device, s->rows);
    }
    LW_TRY(add_to_residual(s, LW_GATES, optional(w, LW_ROLE_DOWN), optional(w, LW_ROLE_DOWN_BIAS),
                           optional(w, LW_ROLE_DOWN_NORM)));
    LW_TRY(optional(w, LW_ROLE_INPUT_GATE) ? add_layer_input(s, layer) : LW_OK);
    if (optional(w, LW_ROLE_LAYER_SCALE)) {
        scale(s, LW_RESIDUAL, s->model->weights.layers[layer].scale);
    }
    return LW_OK;
}

static void begin_layer(step *s, size_t layer)
{
    if (lw_has_uneven_layers(&s->model->config)) {
        s->ops->enter_layer(s->device, layer);
    }
    (s->model->config.layer_kinds[layer] == LW_LAYER_DELTA ? mix : attend)(s, layer);
}

/* inputs = (norm(W residual / sqrt(hidden)) + table[token] * sqrt(size)) / sqrt(2), for each layer's part */
static lw_status make_layer_inputs(const step *s)
{
    const lw_model_weights *weights = &s->model->weights;
    size_t row = 0;
    for (const lw_step_part *part = s->parts; part < s->end; part++) {
        for (size_t i = 0; i < part->count; i++) {
            LW_TRY(lw_row_table_read(&weights->input_table, part->tokens[i]));
            s->ops->set_row(s->device, LW_INPUT_ROWS, row++, weights->input_table.row);
        }
    }
    size_t size = s->model->config.layer_input_size;
    project(s, &(lw_projection){.from = LW_RESIDUAL,
                                .rows = s->rows,
                                .matmuls = {{&weights->input_projection, LW_INPUTS, NULL}}});
    scale(s, LW_INPUTS, 1 / sqrtf((float)s->model->config.hidden));
    s->ops->rms_norm_heads(s->device, LW_INPUTS, &weights->input_norm, size, s->rows);
    s->ops->blend(s->device, (lw_blending){LW_INPUTS, sqrtf(0.5F), LW_INPUT_ROWS, sqrtf(0.5F * (float)size)},
                  s->rows);
    return LW_OK;
}

/* From the parts' tokens to their logits. It marks a part that fails, and fails itself only if all do. */
static lw_status forward(step *s)
{
    for (const lw_step_part *part = s->parts; part < s->end; s->rows += part->count, part++) {
        assert(s->rows + part->count <= LW_STEP_ROWS && part->logit_rows <= part->count);
        s->ops->embed(s->device, &s->model->weights.embedding, part->tokens, s->rows, part->count);
    }
    const lw_config *config = &s->model->config;
    LW_TRY(config->extras & LW_LAYER_INPUTS ? make_layer_inputs(s) : LW_OK);
    size_t last = lw_layers_with_state(config) - 1;
    for (size_t layer = 0; layer < last; layer++) {
        begin_layer(s, layer);
        LW_TRY(finish_layer(s, layer));
    }
    begin_layer(s, last);
    /* The states now have all that they keep, so only the rows that the head needs go on. */
    lw_head_row kept[LW_STEP_ROWS];
    s->rows = lw_head_keep_rows(kept, s->model, s->parts, s->end);
    if (s->rows == 0) {
        return LW_OK;
    }
    LW_TRY(finish_layer(s, last));
    for (size_t layer = last + 1; layer < config->layers; layer++) {
        begin_layer(s, layer);
        LW_TRY(finish_layer(s, layer));
    }
    if (!s->model->shard.lacks_ends && lw_head_run(s->model, kept, s->rows) != LW_OK) {
        s->status = LW_ERROR_NUMERIC;
    }
    return LW_OK;
}

lw_status lw_step_refuse(lw_step_part *part, size_t layer, lw_status status)
{
    part->failed = true;
    part->refusal = layer + 1;
    return LW_FAIL(status, "layer %zu: %s", layer, lw_last_error());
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

static void conclude(step *s, lw_step_part *part)
{
    if (part->state) {
        s->ops->settle_state(s->device, part->state);
    }
    bool learns = part->ends_block && part->guide && part->guide->lessons > 0;
    if (learns && !s->ops->learn(s->device, part->guide)) {
        s->status = LW_FAIL(LW_ERROR_NUMERIC, "the guide: its weights are not finite");
        part->failed = true;
    }
}

lw_status lw_model_step(const lw_model *model, lw_step_part *parts, size_t count)
{
    step s = {model, model->backend, model->backend->ops, parts, parts + count, 0, LW_OK};
    lw_status of_all = forward(&s);
    lw_status of_device = s.ops->wait ? wait_for_device(&s) : LW_OK;
    of_all = of_device == LW_OK ? of_all : of_device;
    for (lw_step_part *part = parts; part < s.end; part++) {
        part->failed = part->failed || of_all != LW_OK;
        if (!part->failed) {
            conclude(&s, part);
            lw_fair_lock_advance(model->lock);
        }
    }
    return of_all == LW_OK ? s.status : of_all;
}
