#include "gpu/field/grid.h"

#include "base/error.h"
#include "base/numbers.h"

enum {
    MOST_COUNT = 1 << 30
};

static const lw_gpu_kernel scan = LW_GPU_KERNEL(lw_field_program, field_scan, lw_scan_arguments);

lw_status lw_gpu_check_count(size_t count, const char *what)
{
    if (count > MOST_COUNT) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "a GPU takes at most %d %s, not %zu", MOST_COUNT, what, count);
    }
    return LW_OK;
}

void lw_gpu_each_point(lw_gpu *gpu, const lw_gpu_kernel *kernel, const lw_field *field, const void *arguments)
{
    size_t groups = lw_ceil_div(field->channels * field->points, LW_GPU_THREADS);
    lw_gpu_run(gpu, &(lw_gpu_launch){kernel, groups, LW_GPU_THREADS, .arguments = arguments});
}

lw_status lw_fault_open(uint32_t **out, lw_gpu *gpu)
{
    uint8_t *memory = NULL;
    LW_TRY(lw_gpu_allocate(&memory, gpu, sizeof **out, "an operator of the field"));
    lw_gpu_clear(gpu, memory, sizeof **out);
    *out = (uint32_t *)memory;
    return LW_OK;
}

lw_status lw_fault_close(size_t *first, lw_gpu *gpu, uint32_t *fault)
{
    uint32_t found = 0;
    lw_status status = lw_gpu_read(gpu, &found, fault, sizeof found);
    lw_gpu_release(gpu, fault);
    *first = found ? UINT32_MAX - found : SIZE_MAX;
    return status;
}

lw_status lw_fault_report(lw_gpu *gpu, uint32_t *fault, const char *noun, const char *failure)
{
    size_t first = 0;
    LW_TRY(lw_fault_close(&first, gpu, fault));
    return first == SIZE_MAX ? LW_OK : LW_FAIL(LW_ERROR_NUMERIC, "%s %zu %s", noun, first, failure);
}

void lw_fault_scan(lw_gpu *gpu, uint32_t *fault, const float *values, size_t rows, size_t length,
                   size_t stride)
{
    lw_scan_arguments a = {.values = values, .length = (uint32_t)length, .rows = rows, .stride = stride};
    a.fault = fault;
    lw_gpu_each_point(gpu, &scan, &(lw_field){.channels = rows, .points = length}, &a);
}
