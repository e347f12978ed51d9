/* A call from XLA, with its arrays and settings by name. python/longwave/jax/_kernel.py makes such calls. */
#ifndef LW_PYTHON_XLA_CALL_H
#define LW_PYTHON_XLA_CALL_H

#include "gpu/runtime/device.h"
#include "operators/view.h"
#include "xla.h"

typedef struct lw_xla_call lw_xla_call;

/* NULL if the call has no such input or output. */
const lw_view *lw_xla_array(const lw_xla_call *call, const char *name);

/* NaN if the call has no such setting. A double holds every size exactly. */
double lw_xla_setting(const lw_xla_call *call, const char *name);

/* XLA's stream, if the arrays are on a GPU; NULL on the CPU. */
lw_gpu *lw_xla_gpu(const lw_xla_call *call);

/* lw_<name>(...) or lw_gpu_<name>(gpu, ...), according to where the arrays are. */
#define LW_XLA_RUN(call, name, ...)                                                                          \
    (lw_xla_gpu(call) ? lw_gpu_##name(lw_xla_gpu(call), __VA_ARGS__) : lw_##name(__VA_ARGS__))

/* Answers a frame. The operator runs once for each index into the first "loops" axes, which every array has
 * and the operator does not see. Returns NULL, or an error that XLA then owns. */
void *lw_xla_serve(const xla_frame *frame, bool on_cuda, lw_status (*run)(const lw_xla_call *call));

#define LW_XLA_EXPORT(name, on_cuda, run)                                                                    \
    LW_API void *name(const xla_frame *frame);                                                               \
    void *name(const xla_frame *frame)                                                                       \
    {                                                                                                        \
        return lw_xla_serve(frame, on_cuda, run);                                                            \
    }

/* Exports lw_xla_<run>_cpu() and lw_xla_<run>_cuda(). */
#define LW_XLA_HANDLER(run)                                                                                  \
    LW_XLA_EXPORT(lw_xla_##run##_cpu, false, run)                                                            \
    LW_XLA_EXPORT(lw_xla_##run##_cuda, true, run)

#endif
