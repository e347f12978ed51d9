/* OpenCL 1.2 has buffers, not addresses. A pointer is therefore a buffer's number and an offset, and a launch
 * passes the two apart, for the kernel to add up again; see BEGIN in kernels/thin.h. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "gpu/runtime/handles.h"
#include "gpu/runtime/opencl_driver.h"

enum {
    OFFSET_BITS = 40,
    LEAST_LOCAL_BYTES = 48 << 10
};

typedef struct buffer {
    cl_mem memory; /* NULL if the number is free */
    size_t bytes;
} buffer;

typedef struct opencl {
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
    cl_ulong free_bytes; /* as far as we know: OpenCL does not say what others hold */
    buffer *buffers;     /* number 0 is NULL's */
    size_t buffer_count;
    lw_handles programs;
    lw_handles kernels;
} opencl;

static cl_mem buffer_of(const opencl *cl, const void *pointer)
{
    return cl->buffers[(uintptr_t)pointer >> OFFSET_BITS].memory;
}

static size_t offset_of(const void *pointer)
{
    return (uintptr_t)pointer & ((UINT64_C(1) << OFFSET_BITS) - 1);
}

static lw_status check_abilities(cl_device_id device)
{
    cl_uint bits = 0;
    cl_ulong local = 0;
    size_t threads = 0;
    (void)lw_cl.clGetDeviceInfo(device, CL_DEVICE_ADDRESS_BITS, sizeof bits, &bits, NULL);
    (void)lw_cl.clGetDeviceInfo(device, CL_DEVICE_LOCAL_MEM_SIZE, sizeof local, &local, NULL);
    (void)lw_cl.clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof threads, &threads, NULL);
    if (bits != 64 || local < LEAST_LOCAL_BYTES || threads < LW_GPU_THREADS) {
        return LW_FAIL(
            LW_ERROR_DEVICE,
            "it has %u-bit addresses, %zu KB of local memory and work groups of %zu, where 64, %d and "
            "%d are needed",
            bits, (size_t)local >> 10, threads, LEAST_LOCAL_BYTES >> 10, LW_GPU_THREADS);
    }
    return LW_OK;
}

static lw_status open_opencl(void **out, size_t index, void *const *borrowed)
{
    (void)borrowed;
    opencl *cl = *out = lw_alloc(1, sizeof *cl);
    if (!cl) {
        return LW_ERROR_MEMORY;
    }
    cl->buffers = lw_alloc(1, sizeof(buffer));
    if (!cl->buffers) {
        return LW_ERROR_MEMORY;
    }
    cl->buffer_count = 1;
    cl->device = lw_opencl_device(index);
    LW_TRY(check_abilities(cl->device));
    (void)lw_cl.clGetDeviceInfo(cl->device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof(cl_ulong), &cl->free_bytes,
                                NULL);
    cl_int result = CL_SUCCESS;
    cl->context = lw_cl.clCreateContext(NULL, 1, &cl->device, NULL, NULL, &result);
    LW_TRY(lw_opencl_check(result, "making a context"));
    cl->queue = lw_cl.clCreateCommandQueue(cl->context, cl->device, 0, &result);
    return lw_opencl_check(result, "making a queue");
}

static void close_opencl(void *self)
{
    opencl *cl = self;
    if (cl->queue) {
        lw_cl.clFinish(cl->queue);
        lw_cl.clReleaseCommandQueue(cl->queue);
    }
    for (size_t i = 0; i < LW_MOST_HANDLES; i++) {
        if (cl->kernels.values[i]) {
            lw_cl.clReleaseKernel(cl->kernels.values[i]);
        }
        if (cl->programs.values[i]) {
            lw_cl.clReleaseProgram(cl->programs.values[i]);
        }
    }
    if (cl->context) {
        lw_cl.clReleaseContext(cl->context);
    }
    free(cl->buffers);
    free(cl);
}

static size_t free_bytes(void *self)
{
    return ((opencl *)self)->free_bytes;
}

/* 0 if there is no memory for another. */
static size_t free_number(opencl *cl)
{
    for (size_t number = 1; number < cl->buffer_count; number++) {
        if (!cl->buffers[number].memory) {
            return number;
        }
    }
    buffer *more = lw_resize(cl->buffers, cl->buffer_count + 1, sizeof(buffer));
    if (!more) {
        return 0;
    }
    cl->buffers = more;
    more[cl->buffer_count] = (buffer){0};
    return cl->buffer_count++;
}

static lw_status allocate(uint8_t **out, void *self, size_t bytes)
{
    opencl *cl = self;
    size_t number = bytes <= cl->free_bytes ? free_number(cl) : 0;
    cl_mem memory = number ? lw_cl.clCreateBuffer(cl->context, CL_MEM_READ_WRITE, bytes, NULL, NULL) : NULL;
    if (!memory) {
        return LW_ERROR_MEMORY;
    }
    /* A driver may find room only at the first use. */
    if (lw_cl.clEnqueueWriteBuffer(cl->queue, memory, CL_TRUE, 0, 1, "", 0, NULL, NULL) != CL_SUCCESS) {
        lw_cl.clReleaseMemObject(memory);
        return LW_ERROR_MEMORY;
    }
    cl->buffers[number] = (buffer){memory, bytes};
    cl->free_bytes -= bytes;
    *out = (uint8_t *)(number << OFFSET_BITS); /* NOLINT(performance-no-int-to-ptr): it is never followed */
    return LW_OK;
}

static void release(void *self, void *memory)
{
    opencl *cl = self;
    buffer *released = &cl->buffers[(uintptr_t)memory >> OFFSET_BITS];
    lw_cl.clFinish(cl->queue);
    lw_cl.clReleaseMemObject(released->memory);
    cl->free_bytes += released->bytes;
    *released = (buffer){0};
}

static lw_status write_bytes(void *self, void *to, const void *from, size_t bytes)
{
    const opencl *cl = self;
    return lw_opencl_check(lw_cl.clEnqueueWriteBuffer(cl->queue, buffer_of(cl, to), CL_TRUE, offset_of(to),
                                                      bytes, from, 0, NULL, NULL),
                           "writing to it");
}

static lw_status read_bytes(void *self, void *to, const void *from, size_t bytes)
{
    const opencl *cl = self;
    return lw_opencl_check(lw_cl.clEnqueueReadBuffer(cl->queue, buffer_of(cl, from), CL_TRUE, offset_of(from),
                                                     bytes, to, 0, NULL, NULL),
                           "reading from it");
}

static lw_status copy(void *self, void *to, const void *from, size_t bytes)
{
    const opencl *cl = self;
    return lw_opencl_check(lw_cl.clEnqueueCopyBuffer(cl->queue, buffer_of(cl, from), buffer_of(cl, to),
                                                     offset_of(from), offset_of(to), bytes, 0, NULL, NULL),
                           "copying");
}

static lw_status clear(void *self, void *memory, size_t bytes)
{
    static const uint8_t zeros[LW_CACHE_LINE];
    const opencl *cl = self;
    size_t pattern = (offset_of(memory) | bytes) % sizeof zeros == 0 ? sizeof zeros : 1;
    return lw_opencl_check(lw_cl.clEnqueueFillBuffer(cl->queue, buffer_of(cl, memory), zeros, pattern,
                                                     offset_of(memory), bytes, 0, NULL, NULL),
                           "clearing");
}

static lw_status finish(void *self)
{
    return lw_opencl_check(lw_cl.clFinish(((opencl *)self)->queue), "waiting");
}

static lw_status report_build(const opencl *cl, cl_program built)
{
    size_t bytes = 0;
    (void)lw_cl.clGetProgramBuildInfo(built, cl->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char *log = lw_alloc(bytes + 1, 1);
    if (log) {
        (void)lw_cl.clGetProgramBuildInfo(built, cl->device, CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
        lw_set_error("its driver cannot compile the kernels: %s", log);
    }
    free(log);
    return LW_ERROR_DEVICE;
}

static lw_status load(void *self, const lw_gpu_program *program)
{
    opencl *cl = self;
    void **built = lw_handle_of(&cl->programs, program);
    if (*built) {
        return LW_OK;
    }
    cl_int result = CL_SUCCESS;
    const char *source = program->source;
    *built = lw_cl.clCreateProgramWithSource(cl->context, 1, &source, NULL, &result);
    LW_TRY(lw_opencl_check(result, "taking the kernels"));
    result = lw_cl.clBuildProgram(*built, 1, &cl->device, "-cl-std=CL1.2 -w", NULL, NULL);
    return result == CL_SUCCESS ? LW_OK : report_build(cl, *built);
}

static lw_status find_kernel(cl_kernel *out, opencl *cl, const lw_gpu_kernel *kernel)
{
    void **handle = lw_handle_of(&cl->kernels, kernel);
    cl_int result = CL_SUCCESS;
    if (!*handle) {
        LW_TRY(load(cl, kernel->program));
        *handle = lw_cl.clCreateKernel(*lw_handle_of(&cl->programs, kernel->program), kernel->name, &result);
    }
    *out = *handle;
    return lw_opencl_check(result, kernel->name);
}

static lw_status run_one(opencl *cl, lw_queued launch)
{
    const char *name = launch.kernel->name;
    cl_kernel kernel = NULL;
    LW_TRY(find_kernel(&kernel, cl, launch.kernel));
    for (cl_uint i = 0; i < LW_GPU_ARRAYS; i++) {
        cl_mem memory = NULL;
        if (i < launch.kernel->arrays) {
            const void *array = NULL;
            memcpy(&array, &launch.arguments[i], sizeof array);
            memory = buffer_of(cl, array);
            launch.arguments[i] = offset_of(array);
        }
        LW_TRY(lw_opencl_check(lw_cl.clSetKernelArg(kernel, 1 + i, sizeof(cl_mem), &memory), name));
    }
    LW_TRY(lw_opencl_check(lw_cl.clSetKernelArg(kernel, 0, sizeof launch.arguments, launch.arguments), name));
    size_t threads = launch.threads;
    size_t all = launch.groups * threads;
    return lw_opencl_check(
        lw_cl.clEnqueueNDRangeKernel(cl->queue, kernel, 1, NULL, &all, &threads, 0, NULL, NULL), name);
}

static lw_status run(void *self, const lw_queued *launches, size_t count)
{
    opencl *cl = self;
    for (size_t i = 0; i < count; i++) {
        LW_TRY(run_one(cl, launches[i]));
    }
    return lw_opencl_check(lw_cl.clFlush(cl->queue), "starting its work");
}

const lw_runtime lw_opencl_runtime = {
    .name = "opencl",
    .count = lw_opencl_count,
    .describe = lw_opencl_describe,
    .open = open_opencl,
    .close = close_opencl,
    .free_bytes = free_bytes,
    .allocate = allocate,
    .release = release,
    .write = write_bytes,
    .read = read_bytes,
    .copy = copy,
    .clear = clear,
    .finish = finish,
    .load = load,
    .run = run,
};
