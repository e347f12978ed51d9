/* From the last layer's rows to logits. Rows that need the output head in the same way share a pass over it.
 */
#include "model/head.h"

#include "base/error.h"

typedef enum way {
    WHOLE,
    SHORTLISTED,
    STEERED, /* the rows have been through the final norm and a guide */
    WAYS
} way;

static way way_of(const lw_model *model, const lw_step_part *part)
{
    if (part->guide) {
        return STEERED;
    }
    return part->shortlist > 0 && model->backend->longest_shortlist > 0 ? SHORTLISTED : WHOLE;
}

static lw_status fail(const lw_model *model, lw_step_part *part)
{
    part->failed = true;
    return LW_FAIL(LW_ERROR_NUMERIC, "layer %zu, or the output head after it: the logits are not finite",
                   model->config.layers - 1);
}

/* Whether the logits are finite. */
static bool fetch(lw_backend *device, way chosen, const lw_head_row *to, size_t row)
{
    const lw_step_part *part = to->part;
    if (chosen != SHORTLISTED) {
        return device->ops->get_logits(to->logits, device, row, part->guide ? part->guide->biases : NULL);
    }
    device->ops->get_row(to->residual, device, LW_UPDATE, row);
    return device->ops->get_shortlist(to->logits, part->listed, device, row);
}

/* For the first rows of LW_UPDATE. */
static lw_status pass(const lw_model *model, way chosen, const lw_head_row *rows, size_t count)
{
    lw_backend *device = model->backend;
    lw_projection projection = {.from = LW_UPDATE,
                                .norm = chosen == STEERED ? NULL : &model->weights.final_norm,
                                .rows = count,
                                .matmuls = {{&model->weights.head, LW_LOGITS, NULL}},
                                .cap = model->config.logit_cap,
                                .candidates = model->candidates};
    size_t wanted[LW_LOGIT_ROWS];
    for (size_t i = 0; i < count; i++) {
        wanted[i] = rows[i].part->shortlist;
    }
    if (chosen == SHORTLISTED) {
        device->ops->shortlist(device, &projection, wanted);
    } else {
        device->ops->project(device, &projection);
    }
    lw_status status = LW_OK;
    for (size_t i = 0; i < count; i++) {
        if (!rows[i].part->failed && !fetch(device, chosen, &rows[i], i)) {
            status = fail(model, rows[i].part);
        }
    }
    return status;
}

static lw_status write_logits(const lw_model *model, way chosen, const lw_head_row *rows, size_t count)
{
    lw_head_row gathered[LW_LOGIT_ROWS];
    size_t held = 0;
    lw_status status = LW_OK;
    for (size_t row = 0; row < count; row++) {
        if (rows[row].logits && !rows[row].part->failed && way_of(model, rows[row].part) == chosen) {
            model->backend->ops->copy_row(model->backend, LW_UPDATE, held, LW_RESIDUAL, row);
            gathered[held++] = rows[row];
        }
        if (held == LW_LOGIT_ROWS || (held > 0 && row + 1 == count)) {
            status = pass(model, chosen, gathered, held) == LW_OK ? status : LW_ERROR_NUMERIC;
            held = 0;
        }
    }
    return status;
}

size_t lw_head_keep_rows(lw_head_row *kept, const lw_model *model, lw_step_part *parts,
                         const lw_step_part *end)
{
    lw_backend *device = model->backend;
    size_t row = 0;
    size_t count = 0;
    for (lw_step_part *part = parts; part < end; row += part->count, part++) {
        size_t first_scored = part->count - part->logit_rows;
        for (size_t i = part->count - lw_head_rows_of(part); i < part->count; i++, count++) {
            device->ops->copy_row(device, LW_RESIDUAL, count, LW_RESIDUAL, row + i);
            device->ops->copy_row(device, LW_ATTENDED, count, LW_ATTENDED, row + i);
            if (model->config.extras & LW_LAYER_INPUTS) {
                device->ops->copy_row(device, LW_INPUTS, count, LW_INPUTS, row + i);
            }
            bool scored = i >= first_scored && part->logits;
            kept[count] = (lw_head_row){.part = part};
            if (scored) {
                kept[count].logits = part->logits + (i - first_scored) * model->config.vocab;
                kept[count].residual =
                    part->shortlist > 0
                        ? part->residual + (i - first_scored) * lw_residual_floats(&model->config)
                        : NULL;
            }
        }
    }
    return count;
}

lw_status lw_head_run(const lw_model *model, const lw_head_row *rows, size_t count)
{
    lw_backend *device = model->backend;
    lw_status status = LW_OK;
    for (size_t row = 0; row < count; row++) {
        lw_step_part *part = rows[row].part;
        if (part->failed || (row > 0 && part == rows[row - 1].part)) {
            continue;
        }
        if (part->guide &&
            !device->ops->steer(device, part->guide, part->tokens, part->untaught, row, part->count)) {
            status = fail(model, part);
        }
    }
    for (way chosen = WHOLE; chosen < WAYS; chosen++) {
        status = write_logits(model, chosen, rows, count) == LW_OK ? status : LW_ERROR_NUMERIC;
    }
    return status;
}

lw_status lw_model_complete_logits(float *logits, const lw_model *model, const float *residual)
{
    lw_head_row row = {.part = &(lw_step_part){0}};
    row.logits = logits;
    lw_fair_lock_acquire(model->lock);
    model->backend->ops->set_row(model->backend, LW_UPDATE, 0, residual);
    lw_status status = pass(model, WHOLE, &row, 1);
    size_t refusals[LW_STEP_ROWS];
    lw_status of_device =
        model->backend->ops->wait ? model->backend->ops->wait(model->backend, refusals) : LW_OK;
    lw_fair_lock_release(model->lock);
    return of_device == LW_OK ? status : of_device;
}
