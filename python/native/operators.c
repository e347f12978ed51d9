/* What longwave/_operators.py calls. */
#include "operators/operators.h"

#define EXPORT(name, parameters, arguments)                                                                  \
    LW_API lw_status lw_python_##name parameters;                                                            \
    lw_status lw_python_##name parameters                                                                    \
    {                                                                                                        \
        return lw_##name arguments;                                                                          \
    }

EXPORT(taylor_forward, (const lw_taylor *call), (call))
EXPORT(taylor_backward, (const lw_taylor_gradients *gradients, const lw_taylor *call), (gradients, call))
EXPORT(rectify_forward, (const lw_rectify *call), (call))
EXPORT(rectify_backward, (const lw_rectify_gradients *gradients, const lw_rectify *call), (gradients, call))
EXPORT(glu_forward, (const lw_glu *call), (call))
EXPORT(glu_backward, (const lw_glu_gradients *gradients, const lw_glu *call), (gradients, call))
EXPORT(torus_rope_apply, (const lw_torus_rope *call), (call))
