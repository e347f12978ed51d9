#include "gpu/runtime/cuda_launch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

enum {
    LEAST_GRAPH = 12, /* launches */
    /* In a row. One may be bad luck, as when another thread waits for the whole device meanwhile. */
    MOST_FAILURES = 3
};

static lw_status launch_each(const lw_cuda_launcher *launcher, const lw_queued *launches, size_t count)
{
    CUlaunchAttribute overlap = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                 .value.programmaticStreamSerializationAllowed = 1};
    for (const lw_queued *launch = launches; launch < launches + count; launch++) {
        CUfunction function = NULL;
        LW_TRY(lw_cuda_function(&function, launcher->index, launch->kernel));
        CUlaunchConfig config = {.gridDimX = launch->groups,
                                 .gridDimY = 1,
                                 .gridDimZ = 1,
                                 .blockDimX = launch->threads,
                                 .blockDimY = 1,
                                 .blockDimZ = 1,
                                 .hStream = launcher->stream,
                                 .attrs = &overlap,
                                 .numAttrs = launcher->overlaps};
        void *arguments = (void *)launch->arguments;
        LW_TRY(
            lw_cuda_check(lw_cu.cuLaunchKernelEx(&config, function, &arguments, NULL), launch->kernel->name));
    }
    return LW_OK;
}

static void forget(lw_cuda_graph *known)
{
    if (known->graph) {
        (void)lw_cu.cuGraphExecDestroy(known->graph); /* a launch under way still ends */
    }
    free(known->launches);
    *known = (lw_cuda_graph){0};
}

void lw_cuda_forget_graphs(lw_cuda_launcher *launcher)
{
    for (size_t i = 0; i < LW_MOST_GRAPHS; i++) {
        forget(&launcher->graphs[i]);
    }
}

/* NULL for a new run, which takes the place of the stalest. */
static lw_cuda_graph *recognise(lw_cuda_launcher *launcher, const lw_queued *launches, size_t count)
{
    lw_cuda_graph *stalest = launcher->graphs;
    for (lw_cuda_graph *known = launcher->graphs; known < launcher->graphs + LW_MOST_GRAPHS; known++) {
        if (known->count == count && memcmp(known->launches, launches, count * sizeof *launches) == 0) {
            known->last_use = ++launcher->uses;
            return known;
        }
        stalest = known->last_use < stalest->last_use ? known : stalest;
    }
    forget(stalest);
    lw_queued *copy = malloc(count * sizeof *launches);
    if (copy) {
        memcpy(copy, launches, count * sizeof *launches);
        *stalest = (lw_cuda_graph){copy, count, NULL, ++launcher->uses};
    }
    return NULL;
}

static lw_status capture(CUgraphExec *out, const lw_cuda_launcher *launcher, const lw_cuda_graph *known)
{
    LW_TRY(lw_cuda_check(lw_cu.cuStreamBeginCapture(launcher->stream, CU_STREAM_CAPTURE_MODE_RELAXED),
                         "starting a graph"));
    lw_status status = launch_each(launcher, known->launches, known->count);
    CUgraph graph = NULL;
    CUresult ended = lw_cu.cuStreamEndCapture(launcher->stream, &graph);
    status = status == LW_OK ? lw_cuda_check(ended, "recording a graph") : status;
    if (status == LW_OK) {
        status = lw_cuda_check(lw_cu.cuGraphInstantiateWithFlags(out, graph, 0), "preparing a graph");
    }
    if (ended == CUDA_SUCCESS) {
        (void)lw_cu.cuGraphDestroy(graph);
    }
    return status;
}

/* A graph only saves time, so failing to make one is no error. But a try costs as much as the launches. */
static void try_to_capture(lw_cuda_launcher *launcher, lw_cuda_graph *known)
{
    CUgraphExec graph = NULL;
    if (capture(&graph, launcher, known) == LW_OK) {
        known->graph = graph;
        launcher->failures = 0;
    } else {
        launcher->failures++;
        (void)snprintf(launcher->failure, sizeof launcher->failure, "%s", lw_last_error());
    }
}

lw_status lw_cuda_launch(lw_cuda_launcher *launcher, const lw_queued *launches, size_t count)
{
    lw_cuda_graph *known = count >= LEAST_GRAPH ? recognise(launcher, launches, count) : NULL;
    if (known && !known->graph && launcher->failures < MOST_FAILURES) {
        try_to_capture(launcher, known);
    }
    if (known && known->graph) {
        return lw_cuda_check(lw_cu.cuGraphLaunch(known->graph, launcher->stream), "launching a graph");
    }
    return launch_each(launcher, launches, count);
}
