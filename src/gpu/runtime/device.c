/* Launches wait here until other work must follow them, so that a runtime sees a whole step at once. */
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "gpu/runtime/runtime.h"

enum {
    MOST_QUEUED = 2048,
    NOTE_ROOM = 1 << 16,
    NOTE_ALIGNMENT = 16
};

struct lw_gpu {
    const lw_runtime *runtime;
    void *self;
    lw_gpu_traits traits;

    pthread_mutex_t lock; /* of all below, and of the runtime */
    lw_status status;
    char failure[LW_ERROR_BYTES];

    lw_queued *queue;
    size_t queued;
    size_t room; /* 1 on a borrowed device */
    uint8_t *notes;
    uint8_t *device_notes;
    size_t noted;
};

static void keep(lw_gpu *gpu, lw_status status)
{
    if (status != LW_OK && gpu->status == LW_OK) {
        gpu->status = LW_ERROR_DEVICE;
        (void)snprintf(gpu->failure, sizeof gpu->failure, "%s", lw_last_error());
    }
}

static void start_queued(lw_gpu *gpu)
{
    if (gpu->status == LW_OK && gpu->noted > 0) {
        keep(gpu, gpu->runtime->write(gpu->self, gpu->device_notes, gpu->notes, gpu->noted));
    }
    if (gpu->status == LW_OK && gpu->queued > 0) {
        keep(gpu, gpu->runtime->run(gpu->self, gpu->queue, gpu->queued));
    }
    gpu->noted = 0;
    gpu->queued = 0;
}

/* Around any work but a launch. Returns whether that is to be done. */
static bool enter(lw_gpu *gpu)
{
    pthread_mutex_lock(&gpu->lock);
    start_queued(gpu);
    return gpu->status == LW_OK;
}

static lw_status leave(lw_gpu *gpu, lw_status of_work)
{
    keep(gpu, of_work);
    lw_status status = gpu->status;
    if (status != LW_OK) {
        lw_set_error("the device %s (%s) has failed: %s", gpu->traits.info.name, gpu->traits.info.description,
                     gpu->failure);
    }
    pthread_mutex_unlock(&gpu->lock);
    return status;
}

lw_status lw_gpu_reserve_notes(lw_gpu *gpu)
{
    if (gpu->device_notes) {
        return LW_OK;
    }
    gpu->notes = gpu->notes ? gpu->notes : lw_alloc(NOTE_ROOM, 1);
    return gpu->notes ? lw_gpu_allocate(&gpu->device_notes, gpu, NOTE_ROOM, "its queue") : LW_ERROR_MEMORY;
}

static lw_status start(lw_gpu *gpu, size_t index, void *const *borrowed)
{
    LW_TRY(lw_gpu_describe(&gpu->traits, gpu->runtime, index));
    lw_status status = gpu->runtime->open(&gpu->self, index, borrowed);
    if (status != LW_OK) {
        return LW_FAIL(status, "the device %s (%s) cannot be used: %s", gpu->traits.info.name,
                       gpu->traits.info.description, lw_last_error());
    }
    gpu->room = borrowed ? 1 : MOST_QUEUED;
    gpu->queue = lw_alloc(gpu->room, sizeof(lw_queued));
    if (!gpu->queue || borrowed) {
        return gpu->queue ? LW_OK : LW_ERROR_MEMORY;
    }
    return lw_gpu_reserve_notes(gpu);
}

static lw_status open_device(lw_gpu **out, const char *name, void *const *borrowed)
{
    *out = NULL;
    const lw_runtime *runtime = NULL;
    size_t index = 0;
    LW_TRY(lw_gpu_find(&runtime, &index, name));
    lw_gpu *gpu = lw_alloc(1, sizeof *gpu);
    if (!gpu) {
        return LW_ERROR_MEMORY;
    }
    gpu->runtime = runtime;
    pthread_mutex_init(&gpu->lock, NULL);
    lw_status status = start(gpu, index, borrowed);
    if (status != LW_OK) {
        lw_gpu_close(gpu);
        return status;
    }
    *out = gpu;
    return LW_OK;
}

lw_status lw_gpu_open(lw_gpu **out, const char *name)
{
    return open_device(out, name, NULL);
}

lw_status lw_gpu_borrow(lw_gpu **out, int ordinal, void *stream)
{
    char name[32];
    (void)snprintf(name, sizeof name, "cuda:%d", ordinal);
    return open_device(out, name, &stream);
}

void lw_gpu_close(lw_gpu *gpu)
{
    if (!gpu) {
        return;
    }
    lw_gpu_release(gpu, gpu->device_notes);
    if (gpu->self) {
        gpu->runtime->close(gpu->self);
    }
    pthread_mutex_destroy(&gpu->lock);
    free(gpu->notes);
    free(gpu->queue);
    free(gpu);
}

const lw_device_info *lw_gpu_info(const lw_gpu *gpu)
{
    return &gpu->traits.info;
}

size_t lw_gpu_processors(const lw_gpu *gpu)
{
    return gpu->traits.processors;
}

size_t lw_gpu_most_threads(const lw_gpu *gpu)
{
    return gpu->traits.most_threads;
}

bool lw_gpu_likes_threads(const lw_gpu *gpu)
{
    return gpu->traits.likes_threads;
}

double lw_gpu_bandwidth(const lw_gpu *gpu)
{
    return gpu->traits.bandwidth;
}

static lw_status refuse(const lw_gpu *gpu, size_t bytes, size_t free_bytes, const char *purpose)
{
    const lw_device_info *info = &gpu->traits.info;
    return LW_FAIL(
        LW_ERROR_MEMORY,
        "not enough memory on %s (%s) for %s: %.1f MB are needed%s, and %.1f of its %.1f MB are free",
        info->name, info->description, purpose, (double)bytes / 1e6,
        bytes <= free_bytes ? " in one piece" : "", (double)free_bytes / 1e6,
        (double)info->memory_bytes / 1e6);
}

lw_status lw_gpu_require(lw_gpu *gpu, size_t bytes, const char *purpose)
{
    size_t free_bytes = enter(gpu) ? gpu->runtime->free_bytes(gpu->self) : 0;
    LW_TRY(leave(gpu, LW_OK));
    return bytes <= free_bytes ? LW_OK : refuse(gpu, bytes, free_bytes, purpose);
}

lw_status lw_gpu_allocate(uint8_t **out, lw_gpu *gpu, size_t bytes, const char *purpose)
{
    *out = NULL;
    lw_status status = enter(gpu) ? gpu->runtime->allocate(out, gpu->self, lw_max(bytes, 1)) : LW_OK;
    if (status != LW_ERROR_MEMORY) {
        return leave(gpu, status);
    }
    size_t free_bytes = gpu->runtime->free_bytes(gpu->self);
    (void)leave(gpu, LW_OK);
    return refuse(gpu, bytes, free_bytes, purpose);
}

void lw_gpu_release(lw_gpu *gpu, void *memory)
{
    if (memory) {
        (void)enter(gpu);
        gpu->runtime->release(gpu->self, memory);
        pthread_mutex_unlock(&gpu->lock); /* the message may be that of a failure which is being cleared up */
    }
}

void lw_gpu_write(lw_gpu *gpu, void *to, const void *from, size_t bytes)
{
    (void)leave(gpu, enter(gpu) && bytes > 0 ? gpu->runtime->write(gpu->self, to, from, bytes) : LW_OK);
}

void lw_gpu_copy(lw_gpu *gpu, void *to, const void *from, size_t bytes)
{
    (void)leave(gpu, enter(gpu) && bytes > 0 ? gpu->runtime->copy(gpu->self, to, from, bytes) : LW_OK);
}

void lw_gpu_clear(lw_gpu *gpu, void *memory, size_t bytes)
{
    (void)leave(gpu, enter(gpu) && bytes > 0 ? gpu->runtime->clear(gpu->self, memory, bytes) : LW_OK);
}

lw_status lw_gpu_read(lw_gpu *gpu, void *to, const void *from, size_t bytes)
{
    return leave(gpu, enter(gpu) && bytes > 0 ? gpu->runtime->read(gpu->self, to, from, bytes) : LW_OK);
}

lw_status lw_gpu_finish(lw_gpu *gpu)
{
    return leave(gpu, enter(gpu) ? gpu->runtime->finish(gpu->self) : LW_OK);
}

lw_status lw_gpu_flush(lw_gpu *gpu)
{
    (void)enter(gpu);
    return leave(gpu, LW_OK);
}

lw_status lw_gpu_load(lw_gpu *gpu, const lw_gpu_program *program)
{
    return leave(gpu, enter(gpu) ? gpu->runtime->load(gpu->self, program) : LW_OK);
}

void lw_gpu_run(lw_gpu *gpu, const lw_gpu_launch *launch)
{
    const lw_gpu_kernel *kernel = launch->kernel;
    assert(kernel->bytes <= LW_GPU_ARGUMENT_BYTES && kernel->arrays <= LW_GPU_ARRAYS);
    assert(launch->groups <= INT32_MAX && launch->note_bytes <= (gpu->device_notes ? NOTE_ROOM : 0));
    if (launch->groups == 0) {
        return;
    }
    pthread_mutex_lock(&gpu->lock);
    if (gpu->noted + launch->note_bytes > NOTE_ROOM) {
        start_queued(gpu);
    }
    lw_queued *queued = &gpu->queue[gpu->queued++];
    *queued = (lw_queued){kernel, (uint32_t)launch->groups, (uint32_t)launch->threads, {0}};
    memcpy(queued->arguments, launch->arguments, kernel->bytes);
    if (launch->note_bytes > 0) {
        queued->arguments[0] = (uintptr_t)(gpu->device_notes + gpu->noted);
        memcpy(gpu->notes + gpu->noted, launch->note, launch->note_bytes);
        gpu->noted += lw_round_up(launch->note_bytes, NOTE_ALIGNMENT);
    }
    if (gpu->queued == gpu->room) {
        start_queued(gpu);
    }
    pthread_mutex_unlock(&gpu->lock);
}

lw_status lw_gpu_check_graphs(lw_gpu *gpu)
{
    const char *failure =
        enter(gpu) && gpu->runtime->graph_failure ? gpu->runtime->graph_failure(gpu->self) : NULL;
    if (failure) {
        lw_set_error("%s launches its kernels one by one, which is slower: %s", gpu->traits.info.name,
                     failure);
    }
    LW_TRY(leave(gpu, LW_OK));
    return failure ? LW_ERROR_UNSUPPORTED : LW_OK;
}

bool lw_gpu_start_blas(lw_gpu *gpu)
{
    bool started = enter(gpu) && gpu->runtime->start_blas && gpu->runtime->start_blas(gpu->self);
    (void)leave(gpu, LW_OK);
    return started;
}

void lw_gpu_multiply(lw_gpu *gpu, const lw_gpu_gemm *gemm)
{
    (void)leave(gpu, enter(gpu) ? gpu->runtime->multiply(gpu->self, gemm) : LW_OK);
}
