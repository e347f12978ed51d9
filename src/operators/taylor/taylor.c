/* Taylor attention: its checks, and the sweep that runs a pass over every chunk of every head, on several
 * threads. pass.h explains the method. */
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "operators/checks.h"
#include "operators/taylor/pass.h"
#include "operators/team.h"

enum {
    LONGEST_LONE_CHUNK = 512,
    MOST_STATES_PER_THREAD = 4,
    PRODUCTS_PER_CYCLE = 16
};

typedef struct sweep {
    const lw_pass *pass;
    lw_team team;
    size_t units;
    size_t features;
    size_t blocks; /* of features */
    size_t chunk_tokens;
    size_t chunks;
    size_t segments; /* in a unit */
    size_t slices;   /* of a state, while the segments' starts are made */
    lw_blocks desks;
    lw_blocks states; /* one for each segment of each unit, or if a unit is one segment, for each thread */
} sweep;

static lw_desk desk_of(const sweep *s, size_t worker)
{
    lw_desk desk = {0};
    lw_carver carver = {lw_block(&s->desks, worker), 0};
    lw_desk_carve(&desk, &carver, s->pass, &s->team.kernels, s->chunk_tokens);
    return desk;
}

static bool needs_state(const sweep *s)
{
    return s->chunks > 1 || s->pass->first_state || s->pass->last_state;
}

static size_t first_chunk(const sweep *s, size_t segment)
{
    return s->chunks * segment / s->segments;
}

static size_t tokens_in(const sweep *s, size_t chunk)
{
    return lw_min(s->chunk_tokens, s->pass->tokens - chunk * s->chunk_tokens);
}

static void load_state(const sweep *s, const lw_chunk *c, const lw_state_use *use, size_t unit)
{
    size_t begin = use->begin * LW_FEATURE_BLOCK;
    size_t end = lw_min(use->end * LW_FEATURE_BLOCK, s->features);
    if (!s->pass->first_state || c->y_items > 1 + c->value_size) {
        memset(use->state + begin * c->y_items, 0, (end - begin) * c->y_items * sizeof(float));
    }
    if (s->pass->first_state) {
        lw_view given = lw_view_part(s->pass->first_state, 2, unit);
        for (size_t f = begin; f < end; f++) {
            lw_row_load(use->state + f * c->y_items, lw_view_row(&given, f), 1, 1 + c->value_size);
        }
    }
}

static void store_state(const sweep *s, const lw_chunk *c, const float *state, size_t unit)
{
    lw_view out = lw_view_part(s->pass->last_state, 2, unit);
    for (size_t f = 0; f < s->features; f++) {
        lw_row_store(lw_view_row(&out, f), state + f * c->y_items, 1, 1 + c->value_size);
    }
}

static void make_starts(void *context, size_t begin, size_t end, size_t worker)
{
    const sweep *s = context;
    lw_desk desk = desk_of(s, worker);
    for (size_t item = begin; item < end; item++) {
        size_t unit = item / s->slices;
        lw_state_use use = {.state = lw_block(&s->states, unit * s->segments),
                            .begin = s->blocks * (item % s->slices) / s->slices,
                            .end = s->blocks * (item % s->slices + 1) / s->slices,
                            .write = true};
        size_t from = use.begin * LW_FEATURE_BLOCK * desk.chunk.y_items;
        size_t to = lw_min(use.end * LW_FEATURE_BLOCK, s->features) * desk.chunk.y_items;
        lw_desk_turn_to(&desk, unit);
        load_state(s, &desk.chunk, &use, unit);
        for (size_t segment = 1; segment < s->segments; segment++) {
            const float *before = use.state;
            use.state = lw_block(&s->states, unit * s->segments + segment);
            memcpy(use.state + from, before + from, (to - from) * sizeof(float));
            for (size_t chunk = first_chunk(s, segment - 1); chunk < first_chunk(s, segment); chunk++) {
                lw_desk_load_writers(&desk, chunk * s->chunk_tokens, tokens_in(s, chunk));
                lw_chunk_use_state(&desk.chunk, &use);
            }
        }
    }
}

static void do_segments(void *context, size_t begin, size_t end, size_t worker)
{
    const sweep *s = context;
    lw_desk desk = desk_of(s, worker);
    for (size_t item = begin; item < end; item++) {
        size_t unit = item / s->segments;
        size_t segment = item % s->segments;
        bool hands_over = s->pass->last_state && segment + 1 == s->segments;
        lw_state_use use = {.state = lw_block(&s->states, s->segments > 1 ? item : worker), .end = s->blocks};
        lw_desk_turn_to(&desk, unit);
        if (s->segments == 1 && needs_state(s)) {
            load_state(s, &desk.chunk, &use, unit);
        }
        size_t last = first_chunk(s, segment + 1);
        for (size_t chunk = first_chunk(s, segment); chunk < last; chunk++) {
            lw_desk_load_writers(&desk, chunk * s->chunk_tokens, tokens_in(s, chunk));
            lw_desk_load_readers(&desk, chunk * s->chunk_tokens, tokens_in(s, chunk));
            lw_chunk_meet(&desk.chunk);
            use.read = chunk > 0 || s->pass->first_state;
            use.write = chunk + 1 < last || hands_over;
            if (use.read || use.write) {
                lw_chunk_use_state(&desk.chunk, &use);
            }
            lw_desk_store_results(&desk, chunk * s->chunk_tokens);
        }
        if (hands_over) {
            store_state(s, &desk.chunk, use.state, unit);
        }
    }
}

/* A token costs as much in the state as it would to meet twice `features` others, so a short call does best
 * as a single chunk. Otherwise a longer chunk wastes more within itself, and streams the state less often. */
static size_t choose_chunk(const sweep *s)
{
    if (s->pass->tokens <= lw_min(s->features, LONGEST_LONE_CHUNK)) {
        return lw_max(s->pass->tokens, 1);
    }
    return s->features <= lw_taylor_features(LW_PANEL) ? LW_PANEL : 2 * LW_PANEL;
}

/* The number that finishes soonest, counting time in products with the state for each token. */
static size_t choose_segments(const sweep *s)
{
    const lw_pass *pass = s->pass;
    size_t threads = s->team.threads;
    double writing = (double)pass->writers;
    double whole = writing + (double)(pass->readers * (pass->kind == LW_PASS_KEYS ? 2 : 1));
    size_t best = 1;
    double least = whole * (double)lw_ceil_div(s->units, threads);
    for (size_t n = 2; n <= lw_min(s->chunks, threads) && n * s->units <= MOST_STATES_PER_THREAD * threads;
         n++) {
        double starts =
            writing * (double)(s->units * (n - 1)) / (double)lw_min(threads, s->units * s->blocks);
        double time = (starts + whole * (double)lw_ceil_div(s->units * n, threads)) / (double)n;
        if (time < least) {
            best = n;
            least = time;
        }
    }
    return best;
}

static lw_status plan(sweep *s)
{
    const lw_taylor *call = s->pass->call;
    size_t tokens = s->pass->tokens;
    s->features = lw_taylor_features(lw_view_size(call->k, 1));
    s->blocks = lw_ceil_div(s->features, LW_FEATURE_BLOCK);
    s->chunk_tokens = choose_chunk(s);
    s->chunks = lw_ceil_div(tokens, s->chunk_tokens);

    double members = (double)s->units * (double)(tokens * (1 + s->pass->group) + LW_PANEL);
    size_t met = (needs_state(s) ? s->features : 0) + s->chunk_tokens;
    double products = members * (double)(met * lw_round_up(lw_view_size(call->v, 1), LW_HALF_PANEL));
    LW_TRY(lw_team_choose(&s->team, call->threads, products / PRODUCTS_PER_CYCLE));
    s->segments = choose_segments(s);
    s->slices = lw_min(s->blocks, s->team.threads);
    return LW_OK;
}

static lw_status run(sweep *s)
{
    lw_desk desk = {0};
    lw_carver carver = {0};
    lw_desk_carve(&desk, &carver, s->pass, &s->team.kernels, s->chunk_tokens);
    LW_TRY(lw_blocks_alloc(&s->desks, s->team.threads, carver.used));
    LW_TRY(lw_blocks_alloc(&s->states, s->segments > 1 ? s->units * s->segments : s->team.threads,
                           needs_state(s) ? s->features * desk.chunk.y_items * sizeof(float) : 0));
    if (s->segments > 1) {
        lw_team_run(&s->team, s->units * s->slices, 1, make_starts, s);
    }
    lw_team_run(&s->team, s->units * s->segments, 1, do_segments, s);
    return LW_OK;
}

static lw_status run_pass(const lw_pass *pass)
{
    sweep s = {.pass = pass, .units = lw_view_count(pass->call->k, 2)};
    if (s.units == 0) {
        return LW_OK;
    }
    LW_TRY(plan(&s));
    lw_status status = run(&s);
    free(s.desks.memory);
    free(s.states.memory);
    return status;
}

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
    return run_pass(&pass);
}

lw_status lw_taylor_backward(const lw_taylor_gradients *gradients, const lw_taylor *call)
{
    LW_TRY(lw_taylor_check(call, gradients));
    lw_view_expect_writes(gradients->q);
    lw_view_expect_writes(gradients->k);
    lw_view_expect_writes(gradients->v);
    lw_pass queries = lw_pass_describe(LW_PASS_QUERIES, call, gradients);
    LW_TRY(run_pass(&queries));
    lw_pass keys = lw_pass_describe(LW_PASS_KEYS, call, gradients);
    return run_pass(&keys);
}
