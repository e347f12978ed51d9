#include "text/stage.h"

#include <stdlib.h>

#include "base/memory.h"

void *lw_stage_prepend(lw_stage **chain, const lw_stage_methods *methods, size_t bytes)
{
    lw_stage *stage = lw_alloc(1, bytes);
    if (stage) {
        *stage = (lw_stage){methods, *chain};
        *chain = stage;
    }
    return stage;
}

void lw_stages_free(lw_stage *chain)
{
    while (chain) {
        lw_stage *stage = chain;
        chain = stage->next;
        if (stage->methods->release) {
            stage->methods->release(stage);
        }
        free(stage);
    }
}
