/* A call from XLA, with its arrays and settings by name. python/longwave/jax/_kernel.py makes such calls. */
#ifndef LW_PYTHON_XLA_CALL_H
#define LW_PYTHON_XLA_CALL_H

#include "operators/view.h"
#include "xla.h"

typedef struct lw_xla_call lw_xla_call;

/* NULL if the call has no such input or output. */
const lw_view *lw_xla_array(const lw_xla_call *call, const char *name);

/* NaN if the call has no such setting. A double holds every size exactly. */
double lw_xla_setting(const lw_xla_call *call, const char *name);

/* Answers a frame. The operator runs once for each index into the first "loops" axes, which every array has
 * and the operator does not see. Returns NULL, or an error that XLA then owns. */
void *lw_xla_serve(const xla_frame *frame, lw_status (*run)(const lw_xla_call *call));

/* Exports lw_xla_<run>(). */
#define LW_XLA_HANDLER(run)                                                                                  \
    LW_API void *lw_xla_##run(const xla_frame *frame);                                                       \
    void *lw_xla_##run(const xla_frame *frame)                                                               \
    {                                                                                                        \
        return lw_xla_serve(frame, run);                                                                     \
    }

#endif
