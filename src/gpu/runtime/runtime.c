/* What CUDA and OpenCL share: loading a driver, standing in for one that this build lacks, and finding
 * devices by their names. */
#include "gpu/runtime/runtime.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/api.h"
#include "base/error.h"
#include "base/numbers.h"

enum {
    MOST_DIGITS = 3
};

#ifndef LW_WITH_CUDA
static size_t count_cuda(void)
{
    lw_set_error("this build of Longwave has no CUDA; build it again with nvcc on the PATH");
    return 0;
}

const lw_runtime lw_cuda_runtime = {.name = "cuda", .count = count_cuda};
#endif

#ifndef LW_WITH_OPENCL
static size_t count_opencl(void)
{
    lw_set_error("this build of Longwave has no OpenCL; build it again with the OpenCL headers installed");
    return 0;
}

const lw_runtime lw_opencl_runtime = {.name = "opencl", .count = count_opencl};
#endif

lw_status lw_library_load(void *functions, const char *file, const char *const *names, size_t count)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        return LW_FAIL(LW_ERROR_DEVICE, "%s", dlerror());
    }
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, names[i]);
        if (!function) {
            return LW_FAIL(LW_ERROR_DEVICE, "%s is too old: it lacks %s", file, names[i]);
        }
        memcpy((char *)functions + i * sizeof function, &function, sizeof function);
    }
    return LW_OK;
}

static const lw_runtime *const runtimes[] = {&lw_cuda_runtime, &lw_opencl_runtime};

static const lw_runtime *parse(size_t *index, const char *name)
{
    size_t length = strcspn(name, ":");
    const char *number = name[length] ? name + length + 1 : "0";
    size_t digits = strspn(number, "0123456789");
    if (digits == 0 || digits > MOST_DIGITS || number[digits]) {
        return NULL;
    }
    *index = strtoul(number, NULL, 10);
    for (size_t i = 0; i < LW_COUNT(runtimes); i++) {
        if (strlen(runtimes[i]->name) == length && memcmp(runtimes[i]->name, name, length) == 0) {
            return runtimes[i];
        }
    }
    return NULL;
}

lw_status lw_gpu_check_name(const char *name)
{
    size_t index = 0;
    return parse(&index, name)
               ? LW_OK
               : LW_FAIL(LW_ERROR_ARGUMENT,
                         "the device must be cpu, cuda or opencl, or have a number as in cuda:1, not \"%s\"",
                         name);
}

lw_status lw_gpu_find(const lw_runtime **runtime, size_t *index, const char *name)
{
    *runtime = parse(index, name);
    if (!*runtime) {
        (void)lw_gpu_check_name(name);
        return LW_ERROR_ARGUMENT;
    }
    size_t count = (*runtime)->count();
    if (count == 0) {
        return LW_FAIL(LW_ERROR_DEVICE, "there is no device %s: %s", name, lw_last_error());
    }
    if (*index >= count) {
        return LW_FAIL(LW_ERROR_DEVICE, "there is no device %s: the last is %s:%zu", name, (*runtime)->name,
                       count - 1);
    }
    return LW_OK;
}

lw_status lw_gpu_describe(lw_gpu_traits *out, const lw_runtime *runtime, size_t index)
{
    *out = (lw_gpu_traits){.info = LW_DEVICE_INFO_INIT};
    (void)snprintf(out->info.name, sizeof out->info.name, "%s:%u", runtime->name, (unsigned)index);
    lw_status status = runtime->describe(out, index);
    return status == LW_OK ? status : LW_FAIL(status, "%s: %s", out->info.name, lw_last_error());
}

size_t lw_device_count(void)
{
    size_t count = 0;
    for (size_t i = 0; i < LW_COUNT(runtimes); i++) {
        count += runtimes[i]->count();
    }
    return count;
}

lw_status lw_device_get_info(lw_device_info *out, size_t index)
{
    size_t left = index;
    for (size_t i = 0; i < LW_COUNT(runtimes); left -= runtimes[i++]->count()) {
        if (left < runtimes[i]->count()) {
            lw_gpu_traits traits;
            LW_TRY(lw_gpu_describe(&traits, runtimes[i], left));
            return lw_write_info(out, &traits.info, "lw_device_info");
        }
    }
    return LW_FAIL(LW_ERROR_ARGUMENT, "device %zu is not among the %zu", index, lw_device_count());
}
