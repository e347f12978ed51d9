/* All rows share a few directions, which say how common a token is and not what it means. Ids follow
 * frequency, so the means of some bands of ids span those directions. Taking them out does nearly as well as
 * whitening, and needs no table. */
#include "model/likeness.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"

enum {
    BANDS = 8,
    BAND_TOKENS = 16,
    FIRST_SAMPLE = 256 /* the ids below are bytes and special tokens */
};

static_assert((size_t)BAND_TOKENS <= LW_STEP_ROWS && (size_t)LW_LOGIT_ROWS <= LW_STEP_ROWS,
              "rows fit in a step");

typedef struct comparison {
    const lw_model *model;
    size_t width;  /* of a row, with its padding */
    float *basis;  /* [BANDS][width], orthonormal or zero */
    float *row;    /* [width] */
    float *scores; /* [vocab] */
} comparison;

static float dot(const comparison *c, const float *a, const float *b)
{
    return c->model->kernels.dot(a, b, c->width);
}

static void take_out(float *row, const comparison *c, size_t bands)
{
    for (const float *direction = c->basis; direction < c->basis + bands * c->width; direction += c->width) {
        c->model->kernels.blend(row, 1, direction, -dot(c, row, direction), c->width);
    }
}

static void fetch_row(const comparison *c, size_t row)
{
    lw_backend *device = c->model->backend;
    size_t hidden = c->model->config.hidden;
    device->ops->get_row(c->row, device, LW_RESIDUAL, row);
    memset(c->row + hidden, 0, (c->width - hidden) * sizeof(float));
}

static void find_basis(const comparison *c)
{
    const lw_model *model = c->model;
    double last = (double)model->candidates - 1;
    double first = fmin(FIRST_SAMPLE, last / 2);
    for (size_t band = 0; band < BANDS; band++) {
        lw_token tokens[BAND_TOKENS];
        for (size_t i = 0; i < BAND_TOKENS; i++) {
            double share = (double)(band * BAND_TOKENS + i) / (BANDS * BAND_TOKENS);
            tokens[i] = (lw_token)(pow(first, 1 - share) * pow(last, share));
        }
        model->backend->ops->embed(model->backend, &model->weights.head, tokens, 0, BAND_TOKENS);
        float *direction = c->basis + band * c->width;
        for (size_t i = 0; i < BAND_TOKENS; i++) {
            fetch_row(c, i);
            model->kernels.blend(direction, 1, c->row, 1, c->width);
        }
        take_out(direction, c, band);
        float length = sqrtf(dot(c, direction, direction));
        model->kernels.scale(direction, length > 0 ? 1 / length : 0, c->width);
    }
}

static lw_status compare(const comparison *c, const lw_token *tokens, size_t count, lw_likeness_fn on_scores,
                         void *user)
{
    const lw_model *model = c->model;
    lw_backend *device = model->backend;
    find_basis(c);
    device->ops->embed(device, &model->weights.head, tokens, 0, count);
    for (size_t i = 0; i < count; i++) {
        fetch_row(c, i);
        take_out(c->row, c, BANDS);
        device->ops->set_row(device, LW_UPDATE, i, c->row);
    }
    device->ops->project(device, &(lw_projection){.from = LW_UPDATE,
                                                  .rows = count,
                                                  .matmuls = {{&model->weights.head, LW_LOGITS, NULL}}});
    for (size_t i = 0; i < count; i++) {
        if (device->ops->get_logits(c->scores, device, i, NULL)) {
            on_scores(user, i, c->scores);
        }
    }
    size_t refusals[LW_STEP_ROWS];
    return device->ops->wait ? device->ops->wait(device, refusals) : LW_OK;
}

lw_status lw_model_compare_tokens(const lw_model *model, const lw_token *tokens, size_t count,
                                  lw_likeness_fn on_scores, void *user)
{
    assert(count <= LW_LOGIT_ROWS);

    if (count == 0 || !model->backend || model->shard.lacks_ends) {
        return LW_OK;
    }
    size_t width = lw_residual_floats(&model->config);
    lw_fair_lock_acquire(model->lock); /* first, so that one such block exists at a time */
    float *block = lw_alloc((BANDS + 1) * width + model->config.vocab, sizeof(float));
    lw_status status = LW_ERROR_MEMORY;
    if (block) {
        comparison c = {model, width, block, block + BANDS * width, block + (BANDS + 1) * width};
        status = compare(&c, tokens, count, on_scores, user);
        free(block);
    }
    lw_fair_lock_release(model->lock);
    return status;
}
