/* A step: the forward pass, and then what becomes of each part's state and guide. */
#include "attention/read/visible.h"
#include "base/error.h"
#include "model/forward.h"

lw_status lw_step_refuse(lw_step_part *part, size_t layer, lw_status status)
{
    part->failed = true;
    part->refusal = layer + 1;
    return LW_FAIL(status, "layer %zu: %s", layer, lw_last_error());
}

static lw_status wait_for_device(lw_step *s)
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

static void conclude(lw_step *s, lw_step_part *part)
{
    if (!part->recalled && part->state) {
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
    lw_step s = {model, model->backend, model->backend->ops, parts, parts + count, 0, LW_OK};
    lw_status of_all = lw_forward(&s);
    lw_status of_device = s.ops->wait ? wait_for_device(&s) : LW_OK;
    of_all = of_device == LW_OK ? of_all : of_device;
    for (lw_step_part *part = parts; part < s.end; part++) {
        part->failed = part->failed || of_all != LW_OK;
        if (!part->failed) {
            conclude(&s, part);
            lw_turn_advance(model->turns);
        }
    }
    return of_all == LW_OK ? s.status : of_all;
}
