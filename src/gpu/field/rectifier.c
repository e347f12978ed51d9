#include "gpu/field/rectifier.h"

#include <assert.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "field/packets.h"
#include "gpu/field/grid.h"
#include "gpu/field/packets.h"

static_assert((int)LW_FLOAT32 == LW_LAYOUT_F32 && (int)LW_FLOAT16 == LW_LAYOUT_F16 &&
                  (int)LW_BFLOAT16 == LW_LAYOUT_BF16,
              "a type is passed as an item");

enum {
    GRIDS_PER_PROCESSOR = 4
};

#define PACKETS_KERNEL(name) LW_GPU_KERNEL(lw_field_program, name, lw_packets_arguments)
static const lw_gpu_kernel scan = PACKETS_KERNEL(packets_scan);
static const lw_gpu_kernel match = PACKETS_KERNEL(packets_match);
static const lw_gpu_kernel fill = PACKETS_KERNEL(packets_fill);
static const lw_gpu_kernel remember = PACKETS_KERNEL(packets_remember);
static const lw_gpu_kernel smooth = PACKETS_KERNEL(packets_smooth);

static void run(lw_gpu *gpu, const lw_gpu_kernel *kernel, size_t groups, const lw_packets_arguments *a)
{
    lw_gpu_run(gpu, &(lw_gpu_launch){kernel, groups, LW_GPU_THREADS, .arguments = a});
}

static lw_layout layout_of(const lw_packets *packets)
{
    return (lw_layout){{0, packets->batch_stride, packets->row_stride, 1}, .item = packets->type};
}

/* After a success, `a->tally` is to be released. */
static lw_status begin(lw_packets_arguments *a, lw_rectifier *r, lw_gpu *gpu, const lw_packets *packets,
                       const lw_rectifier *given)
{
    LW_TRY(lw_packets_check(packets, "packets"));
    LW_TRY(lw_rectifier_read(r, given, packets));
    size_t rows = packets->batch * packets->length;
    size_t depth = 0;
    LW_TRY(lw_rectifier_history_rows(&depth, r));
    LW_TRY(lw_gpu_check_count(rows, "packets"));
    *a =
        (lw_packets_arguments){.packets = packets->data,
                               .ranges = r->ranges,
                               .rows = (uint32_t)rows,
                               .length = (uint32_t)packets->length,
                               .width = (uint32_t)packets->width,
                               .depth = (uint32_t)depth,
                               .points = (uint32_t)r->grid_points,
                               .has_ranges = r->ranges != NULL,
                               .flattens = r->flatten_skew,
                               .margin = r->margin,
                               .vocabulary_scale = r->vocabulary_scale,
                               .sigma = r->sigma,
                               .flow = lw_flow_of(r->grid_points, r->viscosity, r->viscosity > 0 ? r->dt : 0),
                               .packets_layout = layout_of(packets)};
    if (r->vocabulary) {
        LW_TRY(lw_gpu_check_count(r->vocabulary->length, "embeddings"));
        a->vocabulary = r->vocabulary->data;
        a->tokens = (uint32_t)r->vocabulary->length;
        a->vocabulary_layout = layout_of(r->vocabulary);
    }
    uint8_t *scratch = NULL;
    LW_TRY(lw_gpu_allocate(&scratch, gpu, sizeof(lw_repair_counts) + 2 * rows * sizeof(uint32_t),
                           "the packet rectifier"));
    lw_gpu_clear(gpu, scratch, sizeof(lw_repair_counts));
    a->tally = (lw_repair_counts *)scratch;
    a->damage = (uint32_t *)(a->tally + 1);
    a->damaged = a->damage + rows;
    return LW_OK;
}

lw_status lw_gpu_rectifier_scan(lw_gpu *gpu, size_t *damaged_rows, const lw_packets *packets,
                                const lw_rectifier *rectifier)
{
    lw_packets_arguments a;
    lw_rectifier settings;
    LW_TRY(begin(&a, &settings, gpu, packets, rectifier));
    run(gpu, &scan, a.rows, &a);
    lw_repair_counts tally = {0};
    lw_status status = lw_gpu_read(gpu, &tally, a.tally, sizeof tally);
    lw_gpu_release(gpu, a.tally);
    *damaged_rows = tally.rows;
    return status;
}

static lw_status add_counts(lw_repairs *counts, lw_gpu *gpu, const lw_packets_arguments *a)
{
    lw_repair_counts tally = {0};
    LW_TRY(lw_gpu_read(gpu, &tally, a->tally, sizeof tally));
    uint32_t *damage = lw_alloc(a->rows, sizeof *damage);
    if (!damage) {
        return LW_ERROR_MEMORY;
    }
    lw_status status = lw_gpu_read(gpu, damage, a->damage, a->rows * sizeof *damage);
    counts->rows += tally.rows;
    counts->matched += tally.matched;
    for (size_t row = 0; row < a->rows; row++) {
        counts->values += damage[row];
    }
    free(damage);
    return status;
}

static lw_status repair(lw_repairs *counts, lw_gpu *gpu, const lw_packets_arguments *a)
{
    lw_gpu_clear(gpu, a->repaired, a->has_repaired ? (size_t)a->rows * a->width : 0);
    run(gpu, &scan, a->rows, a);
    lw_repair_counts tally = {0};
    LW_TRY(lw_gpu_read(gpu, &tally, a->tally, sizeof tally));
    run(gpu, &match, a->tokens > 0 ? tally.rows : 0, a);
    run(gpu, &fill, tally.rows * lw_ceil_div(a->width, LW_GPU_THREADS), a);
    if (a->has_history) {
        lw_gpu_each_point(gpu, &remember,
                          &(lw_field){.channels = a->rows / a->length, .points = a->width + 1}, a);
    }
    return counts && tally.rows > 0 ? add_counts(counts, gpu, a) : lw_gpu_flush(gpu);
}

static lw_status smooth_rows(lw_gpu *gpu, lw_packets_arguments *a)
{
    size_t groups = lw_min(a->rows, GRIDS_PER_PROCESSOR * lw_gpu_processors(gpu));
    uint8_t *grids = NULL;
    LW_TRY(lw_gpu_allocate(&grids, gpu, groups * 2 * a->points * sizeof(float), "smoothing packets"));
    a->grids = (float *)grids;
    lw_status status = lw_fault_open(&a->fault, gpu);
    if (status == LW_OK) {
        run(gpu, &smooth, groups, a);
        status = lw_fault_report(gpu, a->fault, "channel", LW_SMOOTH_FAILURE);
    }
    lw_gpu_release(gpu, grids);
    return status;
}

lw_status lw_gpu_rectifier_apply(lw_gpu *gpu, const lw_packets *packets, lw_repairs *counts, bool *repaired,
                                 float *history, const lw_rectifier *rectifier)
{
    lw_packets_arguments a;
    lw_rectifier settings;
    LW_TRY(begin(&a, &settings, gpu, packets, rectifier));
    a.erases = true;
    a.repaired = (uint8_t *)repaired;
    a.has_repaired = repaired != NULL;
    a.history = history;
    a.has_history = history != NULL;
    lw_status status = repair(counts, gpu, &a);
    if (status == LW_OK && lw_rectifier_smooths(&settings)) {
        status = smooth_rows(gpu, &a);
    }
    lw_gpu_release(gpu, a.tally);
    return status;
}
