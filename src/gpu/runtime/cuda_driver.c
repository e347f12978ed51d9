#include "gpu/runtime/cuda_driver.h"

#include <pthread.h>
#include <stdio.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "gpu/runtime/handles.h"

enum {
    LEAST_GENERATION = 8,
    OVERLAPPING_GENERATION = 9,
    MOST_THREADS = 1024
};

typedef struct card {
    CUdevice device;
    lw_gpu_traits traits;
    int generation;
    CUcontext context;
    lw_handles handles; /* of modules and functions */
} card;

lw_cuda_functions lw_cu;

static struct {
    card *cards;
    size_t count;
    char why_none[LW_ERROR_BYTES];
} found;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of the contexts and handles */

lw_status lw_cuda_check(CUresult result, const char *doing)
{
    if (result == CUDA_SUCCESS) {
        return LW_OK;
    }
    const char *text = NULL;
    (void)lw_cu.cuGetErrorString(result, &text);
    return LW_FAIL(LW_ERROR_DEVICE, "%s gave CUDA's error %d: %s", doing, (int)result,
                   text ? text : "unknown");
}

static int attribute(const card *c, CUdevice_attribute which)
{
    int value = 0;
    (void)lw_cu.cuDeviceGetAttribute(&value, which, c->device);
    return value;
}

static lw_status describe_card(card *c, int ordinal)
{
    lw_device_info *info = &c->traits.info;
    size_t bytes = 0;
    LW_TRY(lw_cuda_check(lw_cu.cuDeviceGet(&c->device, ordinal), "finding a device"));
    LW_TRY(lw_cuda_check(lw_cu.cuDeviceGetName(info->description, sizeof info->description, c->device),
                         "naming a device"));
    LW_TRY(lw_cuda_check(lw_cu.cuDeviceTotalMem(&bytes, c->device), "sizing a device"));
    info->memory_bytes = bytes;
    c->generation = attribute(c, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    c->traits.processors = (size_t)attribute(c, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    /* The clock is in kHz, and moves data on both of its edges. */
    c->traits.bandwidth = 2e3 * attribute(c, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                          attribute(c, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
    return LW_OK;
}

static lw_status find_cards(void)
{
    static const char *const names[] = {LW_CUDA_FUNCTIONS(LW_FUNCTION_NAME)};
    if (lw_library_load(&lw_cu, "libcuda.so.1", names, LW_COUNT(names)) != LW_OK) {
        return LW_FAIL(LW_ERROR_DEVICE, "NVIDIA's driver is not installed (%s)", lw_last_error());
    }
    int count = 0;
    LW_TRY(lw_cuda_check(lw_cu.cuInit(0), "starting NVIDIA's driver"));
    LW_TRY(lw_cuda_check(lw_cu.cuDeviceGetCount(&count), "counting devices"));
    found.cards = lw_alloc((size_t)count + 1, sizeof(card));
    if (!found.cards) {
        return LW_ERROR_MEMORY;
    }
    for (int i = 0; i < count; i++, found.count++) {
        LW_TRY(describe_card(&found.cards[i], i));
    }
    return count > 0 ? LW_OK : LW_FAIL(LW_ERROR_DEVICE, "NVIDIA's driver has no device here");
}

static void find_once(void)
{
    if (find_cards() != LW_OK) {
        (void)snprintf(found.why_none, sizeof found.why_none, "%s", lw_last_error());
    }
}

size_t lw_cuda_count(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_once);
    if (found.count == 0) {
        lw_set_error("%s", found.why_none);
    }
    return found.count;
}

lw_status lw_cuda_describe(lw_gpu_traits *out, size_t index)
{
    const lw_gpu_traits *traits = &found.cards[index].traits;
    memcpy(out->info.description, traits->info.description, sizeof out->info.description);
    out->info.memory_bytes = traits->info.memory_bytes;
    out->processors = traits->processors;
    out->bandwidth = traits->bandwidth;
    out->most_threads = MOST_THREADS;
    out->likes_threads = true;
    return LW_OK;
}

lw_status lw_cuda_context(CUcontext *out, size_t index)
{
    card *c = &found.cards[index];
    if (c->generation < LEAST_GENERATION) {
        return LW_FAIL(LW_ERROR_DEVICE, "the CUDA kernels need a compute capability of %d.0 (Ampere) or more",
                       LEAST_GENERATION);
    }
    pthread_mutex_lock(&lock);
    CUresult result = c->context ? CUDA_SUCCESS : lw_cu.cuDevicePrimaryCtxRetain(&c->context, c->device);
    *out = c->context;
    pthread_mutex_unlock(&lock);
    return lw_cuda_check(result, "making a context");
}

/* A kernel that was compiled for an earlier generation does not wait for the one before it. */
bool lw_cuda_overlaps(size_t index)
{
    return found.cards[index].generation >= OVERLAPPING_GENERATION &&
           LW_CUDA_LAST_ARCHITECTURE / 10 >= OVERLAPPING_GENERATION;
}

static lw_status find_module(CUmodule *out, card *c, const lw_gpu_program *program)
{
    void **handle = lw_handle_of(&c->handles, program);
    *out = *handle;
    CUresult result = *out ? CUDA_SUCCESS : lw_cu.cuModuleLoadData(out, program->binary);
    if (result != CUDA_SUCCESS) {
        (void)lw_cuda_check(result, "loading the kernels");
        return LW_FAIL(LW_ERROR_DEVICE, "%s; they need a driver for CUDA %d", lw_last_error(),
                       CUDA_VERSION / 1000);
    }
    *handle = *out;
    return LW_OK;
}

lw_status lw_cuda_load(size_t index, const lw_gpu_program *program)
{
    CUmodule module = NULL;
    pthread_mutex_lock(&lock);
    lw_status status = find_module(&module, &found.cards[index], program);
    pthread_mutex_unlock(&lock);
    return status;
}

static lw_status find_function(CUfunction *out, card *c, const lw_gpu_kernel *kernel)
{
    void **handle = lw_handle_of(&c->handles, kernel);
    *out = *handle;
    if (!*out) {
        CUmodule module = NULL;
        LW_TRY(find_module(&module, c, kernel->program));
        LW_TRY(lw_cuda_check(lw_cu.cuModuleGetFunction(out, module, kernel->name), kernel->name));
        *handle = *out;
    }
    return LW_OK;
}

lw_status lw_cuda_function(CUfunction *out, size_t index, const lw_gpu_kernel *kernel)
{
    pthread_mutex_lock(&lock);
    lw_status status = find_function(out, &found.cards[index], kernel);
    pthread_mutex_unlock(&lock);
    return status;
}
