/* The packet rectifier of <longwave/rectifier.h>. The packets, the vocabulary, the ranges, `repaired` and
 * `history` are in a device's memory, and the counts on the host. Both calls wait for the device. */
#ifndef LW_GPU_FIELD_RECTIFIER_H
#define LW_GPU_FIELD_RECTIFIER_H

#include <longwave/rectifier.h>

#include "gpu/runtime/device.h"

lw_status lw_gpu_rectifier_scan(lw_gpu *gpu, size_t *damaged_rows, const lw_packets *packets,
                                const lw_rectifier *rectifier);
lw_status lw_gpu_rectifier_apply(lw_gpu *gpu, const lw_packets *packets, lw_repairs *counts, bool *repaired,
                                 float *history, const lw_rectifier *rectifier);

#endif
