/* What longwave/_rectifier.py calls. */
#include "gpu/field/rectifier.h"
#include "place.h"

LW_PYTHON_OPERATOR(rectifier_scan, lw_rectifier_scan(damaged_rows, packets, rectifier),
                   lw_gpu_rectifier_scan(gpu, damaged_rows, packets, rectifier), size_t *damaged_rows,
                   const lw_packets *packets, const lw_rectifier *rectifier)

LW_PYTHON_OPERATOR(rectifier_apply, lw_rectifier_apply(packets, counts, repaired, history, rectifier),
                   lw_gpu_rectifier_apply(gpu, packets, counts, repaired, history, rectifier),
                   const lw_packets *packets, lw_repairs *counts, bool *repaired, float *history,
                   const lw_rectifier *rectifier)

/* For dense packets on the CPU. False after any failure too. It is called before every block for every token,
 * and ctypes passes numbers much faster than it builds a structure. */
LW_API bool lw_python_packets_are_healthy(const lw_rectifier *rectifier, void *data, lw_float_type type,
                                          size_t rows, size_t width);

bool lw_python_packets_are_healthy(const lw_rectifier *rectifier, void *data, lw_float_type type, size_t rows,
                                   size_t width)
{
    size_t damaged = 0;
    lw_packets packets = {data, type, 1, rows, width, 0, (ptrdiff_t)width};
    return lw_rectifier_scan(&damaged, &packets, rectifier) == LW_OK && damaged == 0;
}
