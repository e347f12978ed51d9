/* At the end of each block, the tokens that leave the window become cells, and cells merge until they fit. */
#include <assert.h>

#include "attention/cells.h"
#include "attention/engine.h"

/* For each merge: the difference of the two points, and its key part times Ward's weight. */
typedef struct losses {
    float *differences; /* [LW_BLOCK][2 * width] */
    float *weighted;    /* [LW_BLOCK][width] */
} losses;

static losses carve_losses(lw_carver *scratch, const lw_wave_shape *shape)
{
    losses lost;
    lost.differences = lw_carve(scratch, shape->rope->width * 2 * LW_BLOCK, sizeof(float));
    lost.weighted = lw_carve(scratch, shape->rope->width * LW_BLOCK, sizeof(float));
    return lost;
}

size_t lw_fold_worker_bytes(const lw_wave_shape *shape)
{
    lw_cells cells;
    lw_carver list = {0};
    lw_carver merging = {0};
    lw_cells_carve(&cells, &list, shape);
    (void)carve_losses(&merging, shape);
    return list.used + lw_max(merging.used, lw_cells_plan_bytes(shape));
}

/* Merging two at a time gives a group the same mean, variance and scatter as merging it at once. */
static void merge_pair(const lw_cells *cells, lw_merge merge, float *difference, float *weighted)
{
    lw_cell *home = &cells->list[merge.home];
    lw_cell *joining = &cells->list[merge.joining];
    float share = joining->mass / (home->mass + joining->mass);
    float ward_weight = home->mass * share;

    const lw_kernels *kernels = cells->kernels;
    size_t width = cells->shape->rope->width;
    float mean[2 * LW_MAX_HEAD_WIDTH];
    kernels->widen(mean, cells->points + 2 * width * merge.home, 2 * width);
    kernels->widen(difference, cells->points + 2 * width * merge.joining, 2 * width);
    kernels->blend(difference, 1, mean, -1, 2 * width);
    kernels->blend(mean, 1, difference, share, 2 * width);
    kernels->narrow(cells->points + 2 * width * merge.home, mean, 2 * width);
    for (size_t i = 0; i < width; i++) {
        weighted[i] = ward_weight * difference[i];
    }

    float gap = joining->age - home->age;
    home->variance = (1 - share) * (home->variance + share * gap * gap) + share * joining->variance;
    home->age += share * gap;
    home->heat += joining->heat;
    home->mass += joining->mass;
    joining->mass = 0;
}

static void merge_as_planned(const lw_cells *cells, lw_carver *scratch)
{
    size_t width = cells->shape->rope->width;
    size_t merges = cells->count - cells->shape->cells;
    losses lost = carve_losses(scratch, cells->shape);
    for (size_t i = 0; i < merges; i++) {
        merge_pair(cells, cells->head.plan[i], lost.differences + i * 2 * width, lost.weighted + i * width);
    }
    cells->kernels->gemm(&(lw_gemm){.c = cells->head.vessel,
                                    .c_stride = 2 * width,
                                    .a = lost.weighted,
                                    .a_stride = 1,
                                    .a_step = width,
                                    .b = lost.differences,
                                    .b_type = LW_F32,
                                    .b_panel = LW_PANEL,
                                    .b_step = 2 * width,
                                    .rows = width,
                                    .columns = 2 * width,
                                    .depth = merges,
                                    .accumulate = true});
}

/* Forgets mass, never a cell: the model was not trained to weigh more tokens than the horizon. */
static void cap_mass(const lw_cells *cells)
{
    float excess = 0;
    for (size_t i = 0; i < cells->count; i++) {
        excess += cells->list[i].mass > 1 ? cells->list[i].mass - 1 : 0;
    }
    float room = (float)(cells->shape->horizon - cells->shape->cells);
    if (excess > room) {
        float keep = room / excess;
        for (lw_cell *cell = cells->list; cell < cells->list + cells->count; cell++) {
            cell->mass = cell->mass > 1 ? 1 + (cell->mass - 1) * keep : cell->mass;
        }
        cells->kernels->scale(cells->head.vessel, keep,
                              2 * cells->shape->rope->width * cells->shape->rope->width);
        excess = room;
    }
    *cells->head.freedom = excess > 1 ? excess : 1;
}

static void close_statistics(const lw_cells *cells)
{
    const lw_head *head = &cells->head;
    size_t slots = lw_heated_slots(cells->shape);
    for (size_t slot = 0; slot < slots; slot++) {
        head->heat[slot] =
            LW_DECAY * head->heat[slot] + (float)(head->block_heat[0][slot] + head->block_heat[1][slot]);
        /* Nothing adds to a slot that gets no attention, and its heat would decay into slow denormals. */
        head->heat[slot] = head->heat[slot] > 0x1p-20F ? head->heat[slot] : 0;
    }
    memset(head->block_heat[0], 0, slots * sizeof(uint32_t));
    memset(head->block_heat[1], 0, slots * sizeof(uint32_t));

    /* The first block stands in for all those that there were not before it. */
    float decay = cells->now.start == 0 ? LW_DECAY / (1 - LW_DECAY) : LW_DECAY;
    cells->kernels->scale(head->moment, decay, cells->shape->rope->width * cells->shape->rope->width);
}

static void fold(lw_cells *cells, lw_carver *scratch)
{
    lw_cells_keep_sinks(cells);
    if (cells->shape->cells > 0) {
        close_statistics(cells);
        lw_cells_gather(cells, false);
        for (uint64_t position = cells->now.edge; position < cells->next.edge; position++) {
            cells->head.heat[lw_slot_of_position(cells->shape, position)] = 0;
        }
    }
    if (cells->next.merged) {
        merge_as_planned(cells, scratch);
        cap_mass(cells);
    }
    lw_cells_store(cells);
}

/* Heads are numbered through all the layers. */
typedef struct job {
    const lw_wave_engine *engine;
    const lw_wave *layers;
    size_t heads;
    size_t first; /* the head that item 0 stands for */
    bool folding; /* the block is over */
} job;

/* How many heads have their plan by a position, which counts from the start of its block. */
static size_t heads_planned(const lw_wave_shape *shape, size_t heads, size_t offset)
{
    size_t first = lw_planning_offset(shape);
    return offset < first ? 0 : heads * (offset - first + 1) / (LW_BLOCK - first + 1);
}

static void settle_heads(void *context, size_t begin, size_t end, size_t worker)
{
    const job *j = context;
    for (size_t head = j->first + begin; head < j->first + end; head++) {
        const lw_wave *wave = &j->layers[head / j->layers->shape.heads];
        const lw_wave_shape *shape = &wave->shape;
        lw_cells cells = {
            .kernels = j->engine->kernels, .shape = shape, .head = lw_wave_head(wave, head % shape->heads)};
        cells.now = lw_epoch_at(shape, wave->settled);
        cells.next = lw_epoch_at(shape, cells.now.start + LW_BLOCK);
        lw_carver scratch = lw_worker_scratch(j->engine, worker);
        lw_cells_carve(&cells, &scratch, shape);

        size_t planned = heads_planned(shape, j->heads, wave->settled - cells.now.start);
        size_t due = heads_planned(shape, j->heads, wave->seen - cells.now.start);
        if (cells.next.merged && head >= planned && head < due) {
            lw_carver rest = scratch;
            lw_cells_gather(&cells, true);
            lw_cells_plan(&cells, &rest);
        }
        if (j->folding) {
            fold(&cells, &scratch);
        }
    }
}

void lw_wave_settle(lw_wave_engine *engine, lw_wave *layers, size_t count)
{
    uint64_t start = layers->settled - layers->settled % LW_BLOCK;
    job j = {engine, layers, count * layers->shape.heads, 0, layers->seen == start + LW_BLOCK};
    size_t end = j.heads;
    if (!j.folding) {
        j.first = j.heads;
        end = 0;
        for (const lw_wave *wave = layers; wave < layers + count; wave++) {
            if (lw_epoch_at(&wave->shape, start + LW_BLOCK).merged) {
                j.first = lw_min(j.first, heads_planned(&wave->shape, j.heads, wave->settled - start));
                end = lw_max(end, heads_planned(&wave->shape, j.heads, wave->seen - start));
            }
        }
    }
    lw_pool_run(engine->pool, end - lw_min(end, j.first), 1, settle_heads, &j);

    for (lw_wave *wave = layers; wave < layers + count; wave++) {
        assert(wave->seen == layers->seen && wave->shape.heads == layers->shape.heads);
        wave->settled = wave->seen;
    }
}
