#include <math.h>

#include "base/error.h"
#include "operators/checks.h"
#include "operators/team.h"

/* Only their type and shape. */
static lw_status check_frequencies(const lw_view *view, size_t size)
{
    lw_view like = {.rank = 1, .shape = {size / 2}};
    return lw_view_check_like(view, "frequencies", LW_FLOATS | 1 << LW_ITEM_F64, &like);
}

lw_status lw_frequencies_read(lw_rope *rope, const lw_view *view, size_t size)
{
    LW_TRY(check_frequencies(view, size));
    long double frequencies[LW_MAX_PAIRS] = {0};
    for (size_t i = 0; i < size / 2; i++) {
        lw_row at = lw_row_from(lw_view_row(view, 0), i);
        if (at.item == LW_ITEM_F64) {
            frequencies[i] = *(const double *)at.data;
        } else {
            float frequency = 0;
            lw_row_load(&frequency, at, 1, 1);
            frequencies[i] = frequency;
        }
        if (!(frequencies[i] >= 0 && frequencies[i] <= (float)M_PI)) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "frequencies must be from 0 to pi, not %Lg", frequencies[i]);
        }
    }
    lw_rope_init(rope, size, frequencies);
    return LW_OK;
}

enum {
    RUN = 16, /* tokens whose angles are made at once, for all heads */
    CYCLES_PER_ITEM = 2
};

typedef struct rope_job {
    const lw_torus_rope *call;
    lw_view positions; /* with every batch axis of x */
    lw_team team;
    lw_rope rope;
    size_t tokens;
    size_t runs; /* in a sequence */
} rope_job;

static uint64_t position_at(lw_row positions, size_t token)
{
    const void *at = lw_row_from(positions, token).data;
    return (uint64_t)(positions.item == LW_ITEM_I32 ? *(const int32_t *)at : *(const int64_t *)at);
}

/* `padded` is zero outside the pairs, and stays so. */
static void rotate_row(const rope_job *j, lw_row out, lw_row x, const lw_angles *angles, float *padded)
{
    size_t pairs = j->rope.head_size / 2;
    size_t half = j->rope.width / 2;
    if (pairs == half) {
        lw_row_load(padded, x, 1, 2 * pairs);
        lw_rope_rotate(padded, &j->team.kernels, &j->rope, padded, angles);
        lw_row_store(out, padded, j->call->scale, 2 * pairs);
        return;
    }
    lw_row_load(padded, x, 1, pairs);
    lw_row_load(padded + half, lw_row_from(x, pairs), 1, pairs);
    lw_rope_rotate(padded, &j->team.kernels, &j->rope, padded, angles);
    lw_row_store(out, padded, j->call->scale, pairs);
    lw_row_store(lw_row_from(out, pairs), padded + half, j->call->scale, pairs);
}

static void rotate_runs(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const rope_job *j = context;
    lw_angles angles[RUN];
    float padded[LW_MAX_HEAD_WIDTH] = {0};
    for (size_t run = begin; run < end; run++) {
        size_t first = run % j->runs * RUN;
        size_t count = lw_min(RUN, j->tokens - first);
        lw_row positions = lw_view_row(&j->positions, run / j->runs);
        for (size_t t = 0; t < count; t++) {
            uint64_t position = position_at(positions, first + t);
            lw_rope_angles(&angles[t], &j->team.kernels, &j->rope,
                           j->call->inverse ? 0 - position : position);
        }
        lw_view x = lw_view_part(j->call->x, 3, run / j->runs);
        lw_view out = lw_view_part(j->call->out, 3, run / j->runs);
        for (size_t head = 0; head < x.shape[0]; head++) {
            for (size_t t = 0; t < count; t++) {
                rotate_row(j, lw_view_row_at(&out, head, first + t), lw_view_row_at(&x, head, first + t),
                           &angles[t], padded);
            }
        }
    }
}

/* Gives `positions` the batch axes of `x`, with a stride of 0 where it lacks one or has size 1. */
static lw_status spread_positions(lw_view *out, const lw_view *positions, const lw_view *x)
{
    LW_TRY(lw_view_check(positions, "positions", LW_INTEGERS, 1));
    lw_view like = *x;
    like.rank = x->rank - 2;
    like.shape[like.rank - 1] = lw_view_size(x, 2);
    *out = (lw_view){.data = positions->data, .item = positions->item, .rank = like.rank};
    for (size_t back = 1; back <= like.rank; back++) {
        size_t axis = like.rank - back;
        size_t size = lw_view_size(positions, back);
        bool spread = size == 1 && back > 1;
        if (positions->rank > like.rank || (!spread && size != like.shape[axis])) {
            return lw_view_check_like(positions, "positions", LW_INTEGERS, &like);
        }
        out->shape[axis] = like.shape[axis];
        out->strides[axis] = spread ? 0 : positions->strides[positions->rank - back];
    }
    return LW_OK;
}

lw_status lw_torus_rope_check(lw_view *positions, const lw_torus_rope *call)
{
    LW_TRY(lw_view_check(call->x, "x", LW_FLOATS, 3));
    size_t size = lw_view_size(call->x, 1);
    if (size % 2 != 0 || size > LW_MAX_HEAD_WIDTH) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "x must have an even head size of at most %d, not %zu",
                       LW_MAX_HEAD_WIDTH, size);
    }
    if (!isfinite(call->scale)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "scale must be finite, not %g", call->scale);
    }
    LW_TRY(spread_positions(positions, call->positions, call->x));
    LW_TRY(check_frequencies(call->frequencies, size));
    return lw_view_check_like(call->out, "out", LW_FLOATS, call->x);
}

lw_status lw_torus_rope_apply(const lw_torus_rope *call)
{
    rope_job j = {.call = call};
    LW_TRY(lw_torus_rope_check(&j.positions, call));
    LW_TRY(lw_frequencies_read(&j.rope, call->frequencies, lw_view_size(call->x, 1)));
    j.tokens = lw_view_size(call->x, 2);

    size_t items = lw_view_count(call->x, 0);
    j.runs = items > 0 ? lw_ceil_div(j.tokens, RUN) : 0;
    LW_TRY(lw_team_choose(&j.team, call->threads, CYCLES_PER_ITEM * (double)items));
    lw_team_run(&j.team, lw_view_count(call->x, 3) * j.runs, 1, rotate_runs, &j);
    return LW_OK;
}
