/* What device.c asks of CUDA and OpenCL. It makes one call at a time for each device. */
#ifndef LW_GPU_RUNTIME_RUNTIME_H
#define LW_GPU_RUNTIME_RUNTIME_H

#include "gpu/runtime/device.h"

typedef struct lw_gpu_traits {
    lw_device_info info;
    size_t processors;
    size_t most_threads;
    bool likes_threads;
    double bandwidth;
} lw_gpu_traits;

/* A launch in a queue. Equal launches have equal bytes. */
typedef struct lw_queued {
    const lw_gpu_kernel *kernel;
    uint32_t groups;
    uint32_t threads;
    uint64_t arguments[LW_GPU_ARGUMENT_BYTES / sizeof(uint64_t)];
} lw_queued;

/* A failure's message need not name the device. */
typedef struct lw_runtime {
    const char *name;
    /* If there is no device, the message says why. */
    size_t (*count)(void);
    lw_status (*describe)(lw_gpu_traits *out, size_t index);
    /* `borrowed` points to a caller's stream, or is NULL. Close `out` whether or not this succeeds. */
    lw_status (*open)(void **out, size_t index, void *const *borrowed);
    void (*close)(void *self);

    size_t (*free_bytes)(void *self);
    /* LW_ERROR_MEMORY needs no message. */
    lw_status (*allocate)(uint8_t **out, void *self, size_t bytes);
    void (*release)(void *self, void *memory);
    lw_status (*write)(void *self, void *to, const void *from, size_t bytes);
    lw_status (*read)(void *self, void *to, const void *from, size_t bytes);
    lw_status (*copy)(void *self, void *to, const void *from, size_t bytes);
    lw_status (*clear)(void *self, void *memory, size_t bytes);
    lw_status (*finish)(void *self);

    lw_status (*load)(void *self, const lw_gpu_program *program);
    lw_status (*run)(void *self, const lw_queued *launches, size_t count);

    /* NULL if the runtime has no graphs. */
    const char *(*graph_failure)(void *self);

    /* NULL if the runtime has no BLAS. */
    bool (*start_blas)(void *self);
    lw_status (*multiply)(void *self, const lw_gpu_gemm *gemm);
} lw_runtime;

/* In a build without one of them, that has only its name and count(). */
extern const lw_runtime lw_cuda_runtime;
extern const lw_runtime lw_opencl_runtime;

/* Fails, and says why, unless the machine has such a device. */
lw_status lw_gpu_find(const lw_runtime **runtime, size_t *index, const char *name);

lw_status lw_gpu_describe(lw_gpu_traits *out, const lw_runtime *runtime, size_t index);

/* For a list of functions, LIST(X): their pointers as fields, and their names. A header may have made a name
 * a macro for its latest version. */
#define LW_FUNCTION_FIELD(name) __typeof__(name) *(name);
#define LW_FUNCTION_NAME(name) LW_QUOTED(name),
#define LW_QUOTED(name) #name

/* Fills a struct of `count` such fields. The library stays loaded. Drivers are loaded when they are first
 * wanted, so that the program starts on a machine with none. */
lw_status lw_library_load(void *functions, const char *file, const char *const *names, size_t count);

#endif
