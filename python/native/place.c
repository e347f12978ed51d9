#include "place.h"

LW_API lw_status lw_python_wait(const lw_python_place *place);

lw_status lw_python_wait(const lw_python_place *place)
{
    lw_gpu *gpu = NULL;
    LW_TRY(lw_gpu_borrow(&gpu, place->device, place->stream));
    lw_status status = lw_gpu_finish(gpu);
    lw_gpu_close(gpu);
    return status;
}
