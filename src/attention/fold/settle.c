/* Shares the work that is due after a read among the threads: plans late in a block, and folds at its end. */
#include <assert.h>

#include "attention/engine.h"
#include "attention/fold/cells.h"
#include "attention/fold/share.h"

/* Heads are numbered through all the layers. */
typedef struct settle_job {
    const lw_wave_engine *engine;
    const lw_wave *layers;
    lw_epoch now;
    lw_epoch next;
    size_t first_planned; /* of the heads that plan now */
    size_t end_planned;
    bool folds;
    bool gaining; /* it is the turn of the heads that gain room, not of the others */
} settle_job;

size_t lw_settle_worker_bytes(const lw_wave_shape *shape)
{
    lw_cells cells;
    lw_carver list = {0};
    lw_cells_carve(&cells, &list, shape);
    return list.used + lw_cells_plan_bytes(shape);
}

static lw_cells cells_of(const settle_job *j, size_t item, lw_carver *scratch)
{
    const lw_wave *wave = &j->layers[item / j->layers->shape.heads];
    const lw_wave_shape *shape = &wave->shape;
    lw_cells cells = {.kernels = j->engine->kernels,
                      .shape = shape,
                      .head = lw_wave_head(wave, item % shape->heads),
                      .now = j->now,
                      .next = j->next};
    lw_cells_carve(&cells, scratch, shape);
    return cells;
}

/* A head that both plans and folds gathers its cells once, unless it must wait for room. */
static void settle_heads(void *context, size_t begin, size_t end, size_t worker)
{
    const settle_job *j = context;
    size_t first = j->folds ? 0 : j->first_planned;
    for (size_t item = first + begin; item < first + end; item++) {
        lw_carver scratch = lw_worker_scratch(j->engine, worker);
        lw_cells cells = cells_of(j, item, &scratch);
        if (!j->gaining && item >= j->first_planned && item < j->end_planned) {
            lw_cells_gather(&cells, 0);
            lw_cells_plan(&cells, &scratch);
        }
        bool gains = j->now.merged && cells.head.ledger->next_gained > cells.head.ledger->gained;
        if (j->folds && gains == j->gaining) {
            lw_cells_fold(&cells);
        }
    }
}

static void move_arenas(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const settle_job *j = context;
    for (size_t head = begin; head < end; head++) {
        lw_share_move(j->layers, head);
    }
}

static void fold_all(settle_job *j)
{
    const lw_wave_shape *shape = &j->layers->shape;
    lw_thread_pool *pool = j->engine->pool;
    lw_thread_pool_run(pool, shape->layers * shape->heads, 1, settle_heads, j);
    if (j->now.merged) {
        lw_thread_pool_run(pool, shape->heads, 1, move_arenas, j);
        j->gaining = true;
        lw_thread_pool_run(pool, shape->layers * shape->heads, 1, settle_heads, j);
    }
    for (size_t head = 0; j->next.merged && head < shape->heads; head++) {
        lw_share_decide(j->layers, head);
    }
}

void lw_wave_settle(lw_wave_engine *engine, lw_wave *layers)
{
    const lw_wave_shape *shape = &layers->shape;
    settle_job j = {engine, layers, .now = lw_epoch_at(shape, layers->settled)};
    j.next = lw_epoch_at(shape, j.now.start + LW_BLOCK);
    if (j.next.merged) {
        j.first_planned = lw_heads_planned(shape, layers->settled - j.now.start);
        j.end_planned = lw_heads_planned(shape, layers->seen - j.now.start);
    }
    j.folds = shape->cells > 0 && layers->seen == j.next.start;
    if (j.folds) {
        fold_all(&j);
    } else if (j.end_planned > j.first_planned) {
        lw_thread_pool_run(engine->pool, j.end_planned - j.first_planned, 1, settle_heads, &j);
    }
    for (lw_wave *wave = layers; wave < layers + shape->layers; wave++) {
        assert(wave->seen == layers->seen);
        wave->settled = wave->seen;
    }
}
