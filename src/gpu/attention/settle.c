/* attention/settle.c: the plans that are due late in a block, and the fold at its end. */
#include "attention/fold/cells.h"
#include "gpu/attention/wave.h"

#define FOLD_KERNEL(name) LW_GPU_KERNEL(lw_attention_program, name, lw_fold_arguments)

static const lw_gpu_kernel gather = FOLD_KERNEL(gather_cells);
static const lw_gpu_kernel measure = FOLD_KERNEL(measure_cells);
static const lw_gpu_kernel find_partners = FOLD_KERNEL(find_partners);
static const lw_gpu_kernel choose = FOLD_KERNEL(choose_merges);
static const lw_gpu_kernel merge = FOLD_KERNEL(merge_cells);
static const lw_gpu_kernel share = FOLD_KERNEL(share_cells);
static const lw_gpu_kernel store = FOLD_KERNEL(store_cells);

enum {
    CELL_THREADS = 128
};

typedef struct gpu_settle_job {
    lw_gpu *gpu;
    lw_fold_arguments arguments;
    size_t lists;
    size_t most_cells;
} gpu_settle_job;

static void carve(lw_fold_arguments *out, lw_carver *scratch, const lw_wave_shape *shape)
{
    size_t lists = shape->cells > 0 ? shape->layers * shape->heads : 0;
    size_t cells = lists * (lw_round_up(shape->cells, LW_PANEL) + LW_BLOCK);
    out->summaries = lw_carve(scratch, lists, sizeof(lw_list_summary));
    out->cells = lw_carve(scratch, cells, sizeof(lw_gpu_cell));
    out->codes = lw_carve(scratch, cells, 2 * shape->rope->width);
    out->ranks = lw_carve(scratch, cells, sizeof(uint64_t));
    out->homes = lw_carve(scratch, cells, sizeof(uint32_t));
}

size_t lw_gpu_settle_bytes(const lw_wave_shape *shape)
{
    lw_carver measured = {0};
    carve(&(lw_fold_arguments){0}, &measured, shape);
    return measured.used;
}

static void run_on_lists(gpu_settle_job *j, const lw_gpu_kernel *kernel, size_t groups_for_list,
                         size_t threads)
{
    j->arguments.groups_for_list = (uint32_t)groups_for_list;
    lw_gpu_run(j->gpu,
               &(lw_gpu_launch){kernel, j->lists * groups_for_list, threads, .arguments = &j->arguments});
}

static void gather_lists(gpu_settle_job *j, size_t first, size_t end)
{
    j->arguments.first_list = (uint32_t)first;
    j->lists = end - first;
    run_on_lists(j, &gather, lw_ceil_div(j->most_cells, CELL_THREADS), CELL_THREADS);
}

static void plan_lists(gpu_settle_job *j)
{
    run_on_lists(j, &measure, 1, j->arguments.shape.width);
    run_on_lists(j, &find_partners, lw_ceil_div(j->most_cells, LW_PANEL), LW_PARTNER_THREADS);
    run_on_lists(j, &choose, 1, LW_GPU_THREADS);
}

static void fold_lists(gpu_settle_job *j)
{
    run_on_lists(j, &merge, 1, LW_GPU_THREADS);
    size_t groups = lw_ceil_div(j->arguments.shape.heads, LW_WARP);
    lw_gpu_run(j->gpu, &(lw_gpu_launch){&share, groups, LW_WARP, .arguments = &j->arguments});
    run_on_lists(j, &store, lw_ceil_div(j->most_cells + LW_PANEL, CELL_THREADS), CELL_THREADS);
}

static void settle_cells(const lw_gpu_wave *wave, uint8_t *scratch)
{
    const lw_wave *first = wave->layers;
    const lw_wave_shape *shape = &first->shape;
    lw_epoch now = lw_epoch_at(shape, first->settled);
    lw_epoch next = lw_epoch_at(shape, now.start + LW_BLOCK);
    gpu_settle_job j = {.gpu = wave->gpu,
                        .arguments = {.state = first->blocks,
                                      .rope = wave->rope,
                                      .shape = lw_gpu_shape_of(wave),
                                      .even_cells = (uint32_t)now.cells,
                                      .edge_slot = (uint32_t)lw_slot_of_position(shape, now.edge),
                                      .leaving = (uint32_t)(next.edge - now.edge),
                                      .leaving_sinks = (uint32_t)(next.sinks - now.sinks),
                                      .edge_age = (uint32_t)(next.start - now.edge),
                                      .merges = next.merged},
                        .most_cells = now.merged ? lw_most_cells(shape) : now.cells + LW_BLOCK};
    carve(&j.arguments, &(lw_carver){.base = scratch}, shape);

    size_t all = shape->layers * shape->heads;
    if (next.merged) {
        gather_lists(&j, lw_heads_planned(shape, first->settled - now.start),
                     lw_heads_planned(shape, first->seen - now.start));
        plan_lists(&j);
    }
    if (first->seen == next.start) {
        if (j.lists < all) {
            gather_lists(&j, 0, all);
        }
        fold_lists(&j);
    }
}

void lw_gpu_wave_settle(const lw_gpu_wave *wave, uint8_t *scratch)
{
    if (wave->layers->shape.cells > 0) {
        settle_cells(wave, scratch);
    }
    for (lw_wave *layer = wave->layers; layer < wave->layers + wave->layers->shape.layers; layer++) {
        layer->settled = layer->seen;
    }
}
