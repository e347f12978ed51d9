/* Taylor attention on a device. taylor.cl has the method. */
#include "gpu/operators/taylor.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "gpu/operators/operators.h"
#include "gpu/operators/parts.h"
#include "gpu/operators/tile.h"
#include "operators/checks.h"

enum {
    MOST_MEMBERS = 1 << 30,
    LEAST_SHARE = 4 * LW_TILE_DEPTH, /* of the terms of a state */
    MOST_SHARES = 32,
    SCRATCH_PER_PROCESSOR = 4 << 20 /* bytes: the units take turns, in bunches that need no more */
};

extern const lw_gpu_program lw_taylor_program;
static const lw_gpu_kernel pack = LW_GPU_KERNEL(lw_taylor_program, taylor_pack, lw_members_arguments);
static const lw_gpu_kernel unpack = LW_GPU_KERNEL(lw_taylor_program, taylor_unpack, lw_members_arguments);
static const lw_gpu_kernel scan = LW_GPU_KERNEL(lw_taylor_program, taylor_scan, lw_taylor_arguments);
static const lw_gpu_kernel write[] = LW_TILE_KERNELS(lw_taylor_program, taylor_write, lw_taylor_arguments);
static const lw_gpu_kernel recall_sums[] =
    LW_TILE_KERNELS(lw_taylor_program, taylor_recall_sums, lw_taylor_arguments);
static const lw_gpu_kernel recall_slopes[] =
    LW_TILE_KERNELS(lw_taylor_program, taylor_recall_slopes, lw_taylor_arguments);
static const lw_gpu_kernel meet[] = LW_TILE_KERNELS(lw_taylor_program, taylor_meet, lw_taylor_arguments);

/* The keys or the queries. */
typedef struct side {
    uint32_t heads;
    uint32_t members;
    uint32_t shares; /* that a state is cut into when they read it */
    const lw_view *mask;
    float *x;
    float *y;
} side;

typedef struct taylor_job {
    lw_gpu *gpu;
    const lw_taylor *call;
    const lw_taylor_gradients *gradients; /* NULL in the forward pass */
    lw_parts parts;
    side keys;
    side queries;
    lw_taylor_arguments common; /* to all the passes */

    size_t part;
    size_t units; /* in this bunch */
} taylor_job;

static void move_members(const taylor_job *j, const lw_gpu_kernel *kernel, const side *s, const lw_view *view,
                         lw_members_arguments a)
{
    a.array = lw_parts_place(&a.array_layout, &j->parts, view, j->part);
    a.mask = lw_parts_place(&a.mask_layout, &j->parts, s->mask, j->part);
    a.totals = lw_parts_place(&a.totals_layout, &j->parts, j->call->totals, j->part);
    a.out = lw_parts_place(&a.out_layout, &j->parts, j->call->out, j->part);
    a.size = (uint32_t)lw_view_size(view, 1);
    a.tokens = j->common.tokens;
    a.heads = s->heads;
    a.members = s->members;
    a.has_mask = s->mask != NULL;
    a.has_totals = a.divides && j->call->totals;
    a.kv_heads = j->common.kv_heads;
    a.first_unit = j->common.first_unit;
    lw_gpu_run(j->gpu,
               &(lw_gpu_launch){kernel, j->units * s->members / LW_WARP, LW_GPU_THREADS, .arguments = &a});
}

static void pack_members(const taylor_job *j)
{
    const lw_taylor *call = j->call;
    lw_members_arguments a = {.packed = j->keys.x, .planes = 1, .factor = 1};
    move_members(j, &pack, &j->keys, call->k, a);
    a.packed = j->keys.y;
    move_members(j, &pack, &j->keys, call->v, a);
    a.packed = j->queries.x;
    a.factor = call->scale;
    move_members(j, &pack, &j->queries, call->q, a);
    if (j->gradients) {
        a.packed = j->queries.y;
        a.divides = true;
        move_members(j, &pack, &j->queries, j->gradients->out, a);
    }
}

static void run_tiles(const taylor_job *j, const lw_gpu_kernel *kernels, const lw_taylor_arguments *a,
                      size_t rows, size_t columns, size_t copies)
{
    size_t groups = j->units * copies * lw_ceil_div(rows, LW_TILE_ROWS) * LW_TILES_ACROSS(columns);
    lw_gpu_run(j->gpu,
               &(lw_gpu_launch){&kernels[LW_TILE_IS_WIDE(columns)], groups, LW_TILE_THREADS, .arguments = a});
}

/* Makes the states of a pass, and returns its arguments. */
static lw_taylor_arguments begin_pass(const taylor_job *j, const side *readers, const side *writers,
                                      const lw_view *first, const lw_view *last)
{
    lw_taylor_arguments a = j->common;
    a.reader_x = readers->x;
    a.reader_y = readers->y;
    a.writer_x = writers->x;
    a.writer_y = writers->y;
    a.readers = readers->members;
    a.writers = writers->members;
    a.reader_heads = readers->heads;
    a.writer_heads = writers->heads;
    a.backwards = readers == &j->keys;
    a.first_state = (float *)lw_parts_place(&a.first_state_layout, &j->parts, first, j->part);
    a.last_state = (float *)lw_parts_place(&a.last_state_layout, &j->parts, last, j->part);
    a.has_first_state = first != NULL;
    a.has_last_state = last != NULL;
    a.planes = 1 + (first || a.chunks > 1 ? readers->shares : 0);
    if (a.planes > 1 || last) {
        run_tiles(j, write, &a, a.features, a.y_items, a.chunks);
        size_t groups = lw_ceil_div(lw_round_up(a.features, LW_SCAN_FEATURES) * a.y_items, LW_GPU_THREADS);
        lw_gpu_run(j->gpu, &(lw_gpu_launch){&scan, j->units * groups, LW_GPU_THREADS, .arguments = &a});
    }
    return a;
}

static void give_results(const taylor_job *j, lw_taylor_arguments a, const lw_view *view, bool slopes,
                         float factor)
{
    a.slopes = slopes;
    size_t columns = slopes ? a.x_items : a.y_items;
    run_tiles(j, meet, &a, a.readers, columns, 1);
    run_tiles(j, slopes ? recall_slopes : recall_sums, &a, a.readers, columns, a.planes - 1);
    move_members(j, &unpack, a.backwards ? &j->keys : &j->queries, view,
                 (lw_members_arguments){
                     .packed = a.results, .planes = a.planes, .divides = !j->gradients, .factor = factor});
}

static void run_bunch(const taylor_job *j)
{
    const lw_taylor *call = j->call;
    const lw_taylor_gradients *d = j->gradients;
    pack_members(j);
    if (!d) {
        give_results(j, begin_pass(j, &j->queries, &j->keys, call->state, call->next_state), call->out, false,
                     1);
        return;
    }
    give_results(j, begin_pass(j, &j->queries, &j->keys, call->state, NULL), d->q, true, call->scale);
    lw_taylor_arguments keys = begin_pass(j, &j->keys, &j->queries, d->next_state, d->state);
    give_results(j, keys, d->v, false, 1);
    give_results(j, keys, d->k, true, 1);
}

/* Few readers, as in generation, would leave most of the device idle. */
static side side_of(const taylor_job *j, size_t heads, const lw_view *mask, size_t units)
{
    size_t tiles = lw_ceil_div(heads * j->common.tokens, LW_TILE_ROWS);
    size_t wanted = lw_ceil_div(LW_TILES_PER_PROCESSOR * lw_gpu_processors(j->gpu), lw_max(units * tiles, 1));
    size_t most = lw_min(MOST_SHARES, lw_ceil_div(j->common.features, LEAST_SHARE));
    return (side){(uint32_t)heads, (uint32_t)(tiles * LW_TILE_ROWS), (uint32_t)lw_min(wanted, most),
                  .mask = mask};
}

/* Pairs cost less than a state up to twice as many tokens as features. Beyond that, a chunk is just long
 * enough for the states to take about the room of the values. */
static void choose_sizes(taylor_job *j, size_t tokens)
{
    size_t features = lw_taylor_features(lw_view_size(j->call->k, 1));
    size_t chunk = lw_round_up(tokens <= 2 * features ? lw_max(tokens, 1) : features / 2, LW_TILE_ROWS);
    j->common = (lw_taylor_arguments){.x_items = 1 + (uint32_t)lw_view_size(j->call->k, 1),
                                      .y_items = 1 + (uint32_t)lw_view_size(j->call->v, 1),
                                      .features = (uint32_t)features,
                                      .tokens = (uint32_t)tokens,
                                      .chunk = (uint32_t)chunk,
                                      .chunks = (uint32_t)lw_ceil_div(tokens, chunk),
                                      .kv_heads = lw_view_size(j->call->k, 3)};
}

/* Returns the bytes that so many units need. */
static size_t carve(taylor_job *j, lw_carver carver, size_t units)
{
    lw_taylor_arguments *a = &j->common;
    const lw_taylor_gradients *d = j->gradients;
    bool recalls = a->chunks > 1 || j->call->state || (d && d->next_state);
    bool writes = recalls || (d ? d->state : j->call->next_state);
    size_t results = (size_t)j->queries.members * (1 + (recalls ? j->queries.shares : 0));
    if (d) {
        results = lw_max(results, (size_t)j->keys.members * (1 + (recalls ? j->keys.shares : 0)));
    }
    size_t states = writes ? a->chunks * lw_round_up(a->features, LW_TILE_ROWS) : 0;
    size_t item = units * sizeof(float);
    j->keys.x = lw_carve(&carver, j->keys.members, a->x_items * item);
    j->keys.y = lw_carve(&carver, j->keys.members, a->y_items * item);
    j->queries.x = lw_carve(&carver, j->queries.members, a->x_items * item);
    j->queries.y = lw_carve(&carver, d ? j->queries.members : 0, a->y_items * item);
    a->states = lw_carve(&carver, states, a->y_items * item);
    a->results = lw_carve(&carver, results, lw_max(d ? a->x_items : 0, a->y_items) * item);
    return carver.used;
}

static lw_status run(lw_gpu *gpu, const lw_taylor *call, const lw_taylor_gradients *gradients)
{
    LW_TRY(lw_taylor_check(call, gradients));
    if (lw_view_count(call->k, 2) == 0) {
        return LW_OK;
    }
    size_t tokens = lw_view_size(call->q, 2);
    size_t group = lw_view_size(call->q, 3) / lw_view_size(call->k, 3);
    if (tokens > MOST_MEMBERS / lw_max(group, 1)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "q may have at most %d queries for each KV head on a GPU",
                       MOST_MEMBERS);
    }
    lw_taylor_gradients d = gradients ? *gradients : (lw_taylor_gradients){.next_state = call->next_state};
    const lw_view *views[] = {call->q, call->k, call->v, call->mask, call->state, call->out,   call->totals,
                              d.q,     d.k,     d.v,     d.state,    d.out,       d.next_state};
    taylor_job j = {gpu, call, gradients,
                    .parts = lw_parts_cut(views, LW_COUNT(views), call->q->rank - 3, 1)};
    choose_sizes(&j, tokens);
    size_t units = j.parts.sizes[0] * j.common.kv_heads;
    j.keys = side_of(&j, 1, call->mask, units);
    j.queries = side_of(&j, group, NULL, units);

    size_t room = SCRATCH_PER_PROCESSOR * lw_gpu_processors(gpu) / lw_max(carve(&j, (lw_carver){0}, 1), 1);
    size_t bunch = lw_ceil_div(units, lw_ceil_div(units, lw_max(room, 1)));
    uint8_t *scratch = NULL;
    LW_TRY(lw_gpu_allocate(&scratch, gpu, carve(&j, (lw_carver){0}, bunch), "Taylor attention"));
    (void)carve(&j, (lw_carver){.base = scratch}, bunch);
    for (j.part = 0; j.part < j.parts.count; j.part++) {
        for (j.common.first_unit = 0; j.common.first_unit < units; j.common.first_unit += bunch) {
            j.units = lw_min(bunch, units - j.common.first_unit);
            run_bunch(&j);
        }
    }
    lw_gpu_release(gpu, scratch);
    return lw_gpu_flush(gpu);
}

lw_status lw_gpu_taylor_forward(lw_gpu *gpu, const lw_taylor *call)
{
    return run(gpu, call, NULL);
}

lw_status lw_gpu_taylor_backward(lw_gpu *gpu, const lw_taylor_gradients *gradients, const lw_taylor *call)
{
    return run(gpu, call, gradients);
}
