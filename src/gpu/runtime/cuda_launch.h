/* Launches on a CUDA stream. A long run of them that comes a second time becomes a graph. */
#ifndef LW_GPU_RUNTIME_CUDA_LAUNCH_H
#define LW_GPU_RUNTIME_CUDA_LAUNCH_H

#include "base/error.h"
#include "gpu/runtime/cuda_driver.h"

enum {
    LW_MOST_GRAPHS = 16
};

typedef struct lw_cuda_graph {
    lw_queued *launches;
    size_t count;
    CUgraphExec graph; /* NULL until they have come twice */
    uint64_t last_use;
} lw_cuda_graph;

typedef struct lw_cuda_launcher {
    size_t index; /* of the device */
    CUstream stream;
    bool overlaps;
    lw_cuda_graph graphs[LW_MOST_GRAPHS];
    uint64_t uses;
    size_t failures; /* to make a graph, since the last that was made */
    char failure[LW_ERROR_BYTES];
} lw_cuda_launcher;

/* Both need the device's context to be current. */
lw_status lw_cuda_launch(lw_cuda_launcher *launcher, const lw_queued *launches, size_t count);
void lw_cuda_forget_graphs(lw_cuda_launcher *launcher);

#endif
