#include "gpu/runtime/opencl_driver.h"

#include <pthread.h>
#include <stdio.h>

#include "base/error.h"
#include "base/numbers.h"

enum {
    MOST_PLATFORMS = 16,
    MOST_DEVICES = 64
};

lw_opencl_functions lw_cl;

static struct {
    cl_device_id devices[MOST_DEVICES];
    size_t count;
    char why_none[LW_ERROR_BYTES];
} found;

static bool is_gpu(cl_device_id device)
{
    cl_device_type type = 0;
    (void)lw_cl.clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    return (type & CL_DEVICE_TYPE_GPU) != 0;
}

static void add_devices(const cl_platform_id *platforms, size_t count, bool gpus)
{
    for (const cl_platform_id *platform = platforms; platform < platforms + count; platform++) {
        cl_device_id devices[MOST_DEVICES];
        cl_uint here = 0;
        if (lw_cl.clGetDeviceIDs(*platform, CL_DEVICE_TYPE_ALL, MOST_DEVICES, devices, &here) != CL_SUCCESS) {
            continue;
        }
        for (size_t i = 0; i < lw_min(here, MOST_DEVICES) && found.count < MOST_DEVICES; i++) {
            if (is_gpu(devices[i]) == gpus) {
                found.devices[found.count++] = devices[i];
            }
        }
    }
}

static void find_devices(void)
{
    static const char *const names[] = {LW_OPENCL_FUNCTIONS(LW_FUNCTION_NAME)};
    if (lw_library_load(&lw_cl, "libOpenCL.so.1", names, LW_COUNT(names)) != LW_OK) {
        (void)snprintf(found.why_none, sizeof found.why_none, "OpenCL is not installed (%s)",
                       lw_last_error());
        return;
    }
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint count = 0;
    if (lw_cl.clGetPlatformIDs(MOST_PLATFORMS, platforms, &count) == CL_SUCCESS) {
        add_devices(platforms, lw_min(count, MOST_PLATFORMS), true);
        add_devices(platforms, lw_min(count, MOST_PLATFORMS), false);
    }
    (void)snprintf(found.why_none, sizeof found.why_none, "no OpenCL driver has a device here");
}

size_t lw_opencl_count(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_devices);
    if (found.count == 0) {
        lw_set_error("%s", found.why_none);
    }
    return found.count;
}

cl_device_id lw_opencl_device(size_t index)
{
    return found.devices[index];
}

lw_status lw_opencl_check(cl_int result, const char *doing)
{
    if (result == CL_SUCCESS) {
        return LW_OK;
    }
    bool exhausted = result == CL_MEM_OBJECT_ALLOCATION_FAILURE || result == CL_OUT_OF_RESOURCES ||
                     result == CL_OUT_OF_HOST_MEMORY;
    return LW_FAIL(LW_ERROR_DEVICE, "%s gave OpenCL's error %d%s", doing, result,
                   exhausted ? ": it is out of memory, or was lost" : "");
}

static lw_status ask(void *out, size_t bytes, size_t index, cl_device_info what)
{
    return lw_opencl_check(lw_cl.clGetDeviceInfo(found.devices[index], what, bytes, out, NULL),
                           "describing it");
}

lw_status lw_opencl_describe(lw_gpu_traits *out, size_t index)
{
    char name[LW_ERROR_BYTES];
    cl_uint units = 0;
    LW_TRY(ask(name, sizeof name, index, CL_DEVICE_NAME));
    LW_TRY(ask(&out->info.memory_bytes, sizeof out->info.memory_bytes, index, CL_DEVICE_GLOBAL_MEM_SIZE));
    LW_TRY(ask(&units, sizeof units, index, CL_DEVICE_MAX_COMPUTE_UNITS));
    memcpy(out->info.description, name, strnlen(name, sizeof out->info.description - 1));
    out->processors = units;
    /* A kernel with many registers may be allowed fewer than the device's greatest. */
    out->most_threads = LW_GPU_THREADS;
    out->likes_threads = is_gpu(found.devices[index]);
    return LW_OK;
}
