#include "operators/wave.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "attention/flat_state.h"
#include "base/error.h"
#include "operators/checks.h"
#include "operators/team.h"

/* One sequence's arrays, of three axes, and the place in them. */
typedef struct sequence {
    lw_view out;
    lw_view q;
    lw_view k;
    lw_view v;
    lw_row mask; /* no data if all the tokens count */
    size_t next;
} sequence;

/* Up to a block of tokens, as floats in the order that the engine takes. */
typedef struct staging {
    float *out;
    float *q;
    float *k;
    float *v;
    size_t places[LW_BLOCK]; /* in the sequence */
    size_t count;
} staging;

typedef struct wave_job {
    const lw_wave_attention *call;
    lw_rope rope;
    lw_wave_shape shape;
    lw_wave_engine *engine;
    lw_wave *layers;
    staging staged;
} wave_job;

static lw_status check_range(const char *name, size_t value, size_t least, size_t most)
{
    if (value < least || value > most) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s must be from %zu to %zu, not %zu", name, least, most, value);
    }
    return LW_OK;
}

lw_status lw_wave_sizes_shape(lw_wave_shape *out, const lw_wave_sizes *sizes)
{
    if (sizes->head_size == 0 || sizes->head_size % 2 != 0 || sizes->head_size > LW_MAX_HEAD_WIDTH) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "q must have an even head size from 2 to %d, not %zu",
                       LW_MAX_HEAD_WIDTH, sizes->head_size);
    }
    LW_TRY(check_range("layers", sizes->layers, 1, LW_WAVE_MAX_LAYERS));
    LW_TRY(check_range("window", sizes->window, 1, LW_WAVE_MAX_SLOTS));
    LW_TRY(check_range("cells", sizes->cells, 0, sizes->slides ? 0 : LW_WAVE_MAX_SLOTS));
    LW_TRY(check_range("horizon", sizes->horizon, sizes->slides ? 0 : LW_SINKS + sizes->window + sizes->cells,
                       sizes->slides ? 0 : LW_WAVE_MAX_HORIZON));
    *out = (lw_wave_shape){.layers = sizes->layers,
                           .sinks = sizes->slides ? 0 : LW_SINKS,
                           .window = sizes->window,
                           .cells = sizes->cells,
                           .horizon = sizes->horizon,
                           .slides = sizes->slides};
    return LW_OK;
}

lw_status lw_wave_head_bytes(size_t *out, const lw_wave_sizes *sizes)
{
    lw_wave_shape shape;
    LW_TRY(lw_wave_sizes_shape(&shape, sizes));
    lw_rope rope = {.head_size = sizes->head_size, .width = lw_round_up(sizes->head_size, LW_PANEL)};
    shape.rope = &rope;
    *out = lw_flat_state_bytes(&shape);
    return LW_OK;
}

static lw_status check_tokens(const lw_wave_attention *call)
{
    LW_TRY(lw_view_check(call->q, "q", LW_FLOATS, 3));
    LW_TRY(lw_view_check(call->k, "k", LW_FLOATS, 3));
    size_t heads = lw_view_size(call->q, 3);
    size_t kv_heads = lw_view_size(call->k, 3);
    LW_TRY(check_range("q's heads", heads, 1, LW_WAVE_MAX_HEADS));
    if (kv_heads == 0 || heads % kv_heads != 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "k has %zu heads, which does not divide the %zu of q", kv_heads,
                       heads);
    }
    lw_view like = *call->q;
    like.shape[like.rank - 1] = call->sizes.head_size;
    LW_TRY(lw_view_check_like(call->q, "q", LW_FLOATS, &like));
    LW_TRY(lw_view_check_like(call->out, "out", LW_FLOATS, &like));
    like.shape[like.rank - 3] = kv_heads;
    LW_TRY(lw_view_check_like(call->k, "k", LW_FLOATS, &like));
    LW_TRY(lw_view_check_like(call->v, "v", LW_FLOATS, &like));
    like.rank -= 2;
    like.shape[like.rank - 1] = lw_view_size(call->q, 2);
    return call->mask ? lw_view_check_like(call->mask, "mask", 1 << LW_ITEM_BOOL, &like) : LW_OK;
}

static lw_status check_state(const lw_view *state, const char *name, const lw_view *k,
                             const lw_wave_shape *shape)
{
    lw_view like = *k;
    like.rank--;
    like.shape[like.rank - 1] = lw_flat_state_bytes(shape);
    LW_TRY(lw_view_check_like(state, name, 1 << LW_ITEM_U8, &like));
    if (state->strides[state->rank - 1] != 1 && lw_view_count(state, 0) > 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s must be contiguous in its last axis", name);
    }
    return LW_OK;
}

lw_status lw_wave_attention_describe(lw_wave_shape *shape, lw_rope *rope, const lw_wave_attention *call)
{
    LW_TRY(lw_wave_sizes_shape(shape, &call->sizes));
    LW_TRY(check_range("layer", call->layer, 0, call->sizes.layers - 1));
    LW_TRY(check_tokens(call));
    LW_TRY(lw_frequencies_read(rope, call->frequencies, call->sizes.head_size));
    if (!isfinite(call->scale)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "scale must be finite, not %g", call->scale);
    }
    if (call->cap != 0 && !(call->cap >= LW_WAVE_LEAST_CAP && call->cap <= 1 / LW_WAVE_LEAST_CAP)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "cap must be from %g to %g, not %g", LW_WAVE_LEAST_CAP,
                       1 / LW_WAVE_LEAST_CAP, call->cap);
    }
    shape->rope = rope;
    shape->query_scale = call->scale;
    shape->score_cap = call->cap;
    shape->heads = lw_view_size(call->k, 3);
    shape->group = lw_view_size(call->q, 3) / shape->heads;
    LW_TRY(call->state ? check_state(call->state, "state", call->k, shape) : LW_OK);
    return check_state(call->next_state, "next_state", call->k, shape);
}

lw_status lw_wave_state_stride(size_t *out, const lw_view *state, size_t alignment)
{
    ptrdiff_t stride = state->shape[0] > 1 ? state->strides[0] : (ptrdiff_t)state->shape[1];
    if (stride < (ptrdiff_t)state->shape[1] || ((uintptr_t)state->data | (uintptr_t)stride) % alignment) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "next_state must have its heads in order, each aligned to %zu bytes", alignment);
    }
    *out = (size_t)stride;
    return LW_OK;
}

lw_status lw_wave_check_rest(const lw_wave_shape *shape, size_t rest, size_t room)
{
    if (rest > 0 && shape->layers > 1) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "q has more than the %zu tokens that end the layers' block", room);
    }
    return LW_OK;
}

/* Makes one sequence's next state equal to its state, to be advanced in place. */
static lw_status begin_state(lw_flat_state *out, const wave_job *j, size_t index)
{
    lw_view next = lw_view_part(j->call->next_state, 2, index);
    size_t stride = 0;
    LW_TRY(lw_wave_state_stride(&stride, &next, LW_FLAT_STATE_ALIGNMENT));
    for (size_t head = 0; head < next.shape[0]; head++) {
        void *to = lw_view_row(&next, head).data;
        const void *from =
            j->call->state ? lw_view_row(j->call->state, index * next.shape[0] + head).data : NULL;
        if (!from) {
            memset(to, 0, next.shape[1]);
        } else if (from != to) {
            memmove(to, from, next.shape[1]);
        }
    }
    *out = (lw_flat_state){&j->shape, next.data, stride, j->layers};
    return LW_OK;
}

static void load_token(float *rows, const lw_view *view, size_t row, size_t token)
{
    for (size_t head = 0; head < view->shape[0]; head++) {
        lw_row_load(rows + (row * view->shape[0] + head) * view->shape[2], lw_view_row_at(view, head, token),
                    1, view->shape[2]);
    }
}

/* Stores zeros if `row` is NULL. */
static void store_token(const lw_view *view, size_t token, const float *row)
{
    static const float zeros[LW_MAX_HEAD_WIDTH];
    for (size_t head = 0; head < view->shape[0]; head++) {
        lw_row_store(lw_view_row_at(view, head, token), row ? row + head * view->shape[2] : zeros, 1,
                     view->shape[2]);
    }
}

/* Stages up to `room` tokens, and passes over those that do not count. */
static void stage(staging *staged, sequence *s, size_t room)
{
    staged->count = 0;
    for (; s->next < s->q.shape[1] && (staged->count < room || !lw_wave_counts(s->mask, s->next));
         s->next++) {
        if (lw_wave_counts(s->mask, s->next)) {
            load_token(staged->q, &s->q, staged->count, s->next);
            load_token(staged->k, &s->k, staged->count, s->next);
            load_token(staged->v, &s->v, staged->count, s->next);
            staged->places[staged->count++] = s->next;
        } else {
            store_token(&s->out, s->next, NULL);
        }
    }
}

static lw_status read_block(wave_job *j, sequence *s, const lw_flat_state *state)
{
    size_t room = 0;
    LW_TRY(lw_flat_state_open(&room, state, j->call->layer));
    staging *staged = &j->staged;
    stage(staged, s, room);
    LW_TRY(lw_wave_check_rest(&j->shape, s->q.shape[1] - s->next, room));
    size_t kv_stride = j->shape.heads * j->rope.head_size;
    size_t q_stride = kv_stride * j->shape.group;
    lw_wave_tokens tokens = {staged->out,           staged->q, q_stride, staged->k, staged->v, kv_stride,
                             .count = staged->count};
    LW_TRY(lw_flat_state_read(j->engine, state, j->call->layer, &tokens));
    for (size_t row = 0; row < staged->count; row++) {
        store_token(&s->out, staged->places[row], staged->out + row * q_stride);
    }
    return LW_OK;
}

static lw_status read_sequences(wave_job *j)
{
    const lw_wave_attention *call = j->call;
    for (size_t index = 0; index < lw_view_count(call->q, 3); index++) {
        lw_flat_state state;
        LW_TRY(begin_state(&state, j, index));
        sequence s = {.out = lw_view_part(call->out, 3, index),
                      .q = lw_view_part(call->q, 3, index),
                      .k = lw_view_part(call->k, 3, index),
                      .v = lw_view_part(call->v, 3, index),
                      .mask = call->mask ? lw_view_row(call->mask, index) : (lw_row){0}};
        do {
            LW_TRY(read_block(j, &s, &state));
        } while (s.next < s.q.shape[1]);
    }
    return LW_OK;
}

/* An engine's working space costs more to make than a token does to read, so one is kept between calls. */
static lw_status read_with_engine(wave_job *j, const lw_kernels *kernels, lw_thread_pool *pool)
{
    static lw_wave_engine *_Atomic spare;
    j->engine = atomic_exchange(&spare, NULL);
    if (j->engine) {
        lw_wave_engine_move(j->engine, kernels, pool);
    } else {
        LW_TRY(lw_wave_engine_create(&j->engine, kernels, pool));
    }
    lw_status status = lw_wave_engine_reserve(j->engine, &j->shape);
    status = status == LW_OK ? read_sequences(j) : status;
    lw_wave_engine_free(atomic_exchange(&spare, j->engine));
    return status;
}

static void carve(wave_job *j, lw_carver *memory)
{
    size_t tokens = lw_min(lw_view_size(j->call->q, 2), LW_BLOCK);
    size_t floats = tokens * j->shape.heads * j->rope.head_size;
    j->layers = lw_carve(memory, j->shape.layers, sizeof(lw_wave));
    j->staged.out = lw_carve(memory, floats * j->shape.group, sizeof(float));
    j->staged.q = lw_carve(memory, floats * j->shape.group, sizeof(float));
    j->staged.k = lw_carve(memory, floats, sizeof(float));
    j->staged.v = lw_carve(memory, floats, sizeof(float));
}

lw_status lw_wave_attention_apply(const lw_wave_attention *call)
{
    wave_job j = {.call = call};
    LW_TRY(lw_wave_attention_describe(&j.shape, &j.rope, call));
    lw_team team;
    LW_TRY(lw_team_choose(&team, call->threads, INFINITY));

    lw_carver measure = {0};
    carve(&j, &measure);
    uint8_t *memory = lw_alloc(measure.used, 1);
    if (!memory) {
        return LW_ERROR_MEMORY;
    }
    carve(&j, &(lw_carver){.base = memory});
    lw_thread_pool *pool = NULL;
    lw_status status = lw_team_take_pool(&pool, &team);
    status = status == LW_OK ? read_with_engine(&j, &team.kernels, pool) : status;
    lw_team_put_back(&team, pool);
    free(memory);
    return status;
}
