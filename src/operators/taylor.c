/* Taylor attention's checks. pass.h explains the method. */
#include <math.h>

#include "base/error.h"
#include "operators/checks.h"
#include "operators/sweep.h"

enum {
    F32 = 1 << LW_ITEM_F32
};

/* `view`'s batch axes, then `count` of the given sizes. */
static lw_view batch_and(const lw_view *view, size_t count, size_t first, size_t second, size_t third)
{
    lw_view like = *view;
    like.rank = view->rank - 3 + count;
    like.shape[view->rank - 3] = first;
    like.shape[view->rank - 2] = second;
    like.shape[view->rank - 1] = third;
    return like;
}

static lw_status check_optional(const lw_view *view, const char *name, unsigned items, lw_view like)
{
    return view ? lw_view_check_like(view, name, items, &like) : LW_OK;
}

static lw_status check_heads(const lw_view *view, const char *name)
{
    LW_TRY(lw_view_check(view, name, LW_FLOATS, 3));
    size_t size = lw_view_size(view, 1);
    if (size == 0 || size > LW_TAYLOR_MAX_SIZE) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s must have a head size from 1 to %d, not %zu", name,
                       LW_TAYLOR_MAX_SIZE, size);
    }
    return LW_OK;
}

static lw_view state_shape(const lw_taylor *call)
{
    return batch_and(call->k, 3, lw_view_size(call->k, 3), lw_taylor_features(lw_view_size(call->k, 1)),
                     1 + lw_view_size(call->v, 1));
}

static lw_status check_call(const lw_taylor *call)
{
    LW_TRY(check_heads(call->q, "q"));
    LW_TRY(check_heads(call->k, "k"));
    LW_TRY(check_heads(call->v, "v"));
    if (!isfinite(call->scale)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "scale must be finite, not %g", call->scale);
    }
    size_t heads = lw_view_size(call->q, 3);
    size_t kv_heads = lw_view_size(call->k, 3);
    size_t tokens = lw_view_size(call->q, 2);
    size_t value_size = lw_view_size(call->v, 1);
    lw_view k = batch_and(call->q, 3, kv_heads, tokens, lw_view_size(call->q, 1));
    LW_TRY(lw_view_check_like(call->k, "k", LW_FLOATS, &k));
    if (kv_heads == 0 ? heads != 0 : heads % kv_heads != 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "k has %zu heads, which does not divide the %zu of q", kv_heads,
                       heads);
    }
    lw_view v = batch_and(call->q, 3, kv_heads, tokens, value_size);
    LW_TRY(lw_view_check_like(call->v, "v", LW_FLOATS, &v));
    LW_TRY(check_optional(call->mask, "mask", 1 << LW_ITEM_BOOL, batch_and(call->q, 1, tokens, 0, 0)));
    LW_TRY(check_optional(call->state, "state", F32, state_shape(call)));

    lw_view out = batch_and(call->q, 3, heads, tokens, value_size);
    LW_TRY(lw_view_check_like(call->out, "out", LW_FLOATS, &out));
    return check_optional(call->totals, "totals", F32, batch_and(call->q, 2, heads, tokens, 0));
}

lw_status lw_taylor_check(const lw_taylor *call, const lw_taylor_gradients *gradients)
{
    LW_TRY(check_call(call));
    if (!gradients) {
        return check_optional(call->next_state, "next_state", F32, state_shape(call));
    }
    LW_TRY(lw_view_check(call->totals, "totals", F32, 0));
    LW_TRY(lw_view_check_like(gradients->q, "q's gradient", LW_FLOATS, call->q));
    LW_TRY(lw_view_check_like(gradients->k, "k's gradient", LW_FLOATS, call->k));
    LW_TRY(lw_view_check_like(gradients->v, "v's gradient", LW_FLOATS, call->v));
    LW_TRY(lw_view_check_like(gradients->out, "out's gradient", LW_FLOATS, call->out));
    LW_TRY(check_optional(gradients->state, "state's gradient", F32, state_shape(call)));
    return check_optional(gradients->next_state, "next_state's gradient", F32, state_shape(call));
}

lw_status lw_taylor_forward(const lw_taylor *call)
{
    LW_TRY(lw_taylor_check(call, NULL));
    lw_view_expect_writes(call->out);
    lw_pass pass = lw_pass_describe(LW_PASS_FORWARD, call, NULL);
    return lw_sweep(&pass);
}

lw_status lw_taylor_backward(const lw_taylor_gradients *gradients, const lw_taylor *call)
{
    LW_TRY(lw_taylor_check(call, gradients));
    lw_view_expect_writes(gradients->q);
    lw_view_expect_writes(gradients->k);
    lw_view_expect_writes(gradients->v);
    lw_pass queries = lw_pass_describe(LW_PASS_QUERIES, call, gradients);
    LW_TRY(lw_sweep(&queries));
    lw_pass keys = lw_pass_describe(LW_PASS_KEYS, call, gradients);
    return lw_sweep(&keys);
}
