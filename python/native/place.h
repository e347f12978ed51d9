/* Operators that run on the CPU, or on a caller's CUDA stream. longwave/_cuda.py calls them. */
#ifndef LW_PYTHON_PLACE_H
#define LW_PYTHON_PLACE_H

#include "base/error.h"
#include "gpu/runtime/device.h"

typedef struct lw_python_place {
    int device;
    void *stream;
} lw_python_place;

/* Exports lw_python_<name>(place, ...). With no place it gives `on_cpu`, and otherwise `on_gpu`, which may
 * use `gpu`. */
#define LW_PYTHON_OPERATOR(name, on_cpu, on_gpu, ...)                                                        \
    LW_API lw_status lw_python_##name(const lw_python_place *place, __VA_ARGS__);                            \
    lw_status lw_python_##name(const lw_python_place *place, __VA_ARGS__)                                    \
    {                                                                                                        \
        if (!place) {                                                                                        \
            return on_cpu;                                                                                   \
        }                                                                                                    \
        lw_gpu *gpu = NULL;                                                                                  \
        LW_TRY(lw_gpu_borrow(&gpu, place->device, place->stream));                                           \
        lw_status status = on_gpu;                                                                           \
        lw_gpu_close(gpu);                                                                                   \
        return status;                                                                                       \
    }

#endif
