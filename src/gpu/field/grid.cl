/* For kernels with a thread for each point of each channel. */
#include "gpu/field/arguments.h"

typedef struct spot {
    uint64_t channel; /* beyond the last for a thread that is left over */
    uint32_t point;
} spot;

FUNCTION spot spot_of_thread(uint32_t points)
{
    uint64_t index = (uint64_t)GROUP * THREADS + THREAD;
    spot at = {index / points, (uint32_t)(index % points)};
    return at;
}

FUNCTION void find_fault(GLOBAL uint32_t *fault, uint64_t number)
{
    raise_to(fault, ~(uint32_t)number);
}

KERNEL(field_scan, LW_GPU_THREADS)
{
    BEGIN(lw_scan_arguments);
    spot at = spot_of_thread(a.length);
    if (at.channel < a.rows && !isfinite(a.values[at.channel * a.stride + at.point])) {
        find_fault(a.fault, at.channel);
    }
}
