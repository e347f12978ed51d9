/* What the field's operators share on a device. */
#ifndef LW_GPU_FIELD_GRID_H
#define LW_GPU_FIELD_GRID_H

#include "field/checks.h"
#include "gpu/field/arguments.h"
#include "gpu/field/field.h"

extern const lw_gpu_program lw_field_program;

/* Kernels count in 32 bits. `what` is a plural. */
lw_status lw_gpu_check_count(size_t count, const char *what);

/* With a thread for each point of each channel. */
void lw_gpu_each_point(lw_gpu *gpu, const lw_gpu_kernel *kernel, const lw_field *field,
                       const void *arguments);

/* The `fault` of arguments.h. Closing it waits, and gives the first number at fault, or SIZE_MAX. */
lw_status lw_fault_open(uint32_t **out, lw_gpu *gpu);
lw_status lw_fault_close(size_t *first, lw_gpu *gpu, uint32_t *fault);

/* Closes it. A fault is LW_ERROR_NUMERIC, with `noun`, the number and `failure`. */
lw_status lw_fault_report(lw_gpu *gpu, uint32_t *fault, const char *noun, const char *failure);

/* Finds fault with the rows that are not finite. */
void lw_fault_scan(lw_gpu *gpu, uint32_t *fault, const float *values, size_t rows, size_t length,
                   size_t stride);

/* The splat, which replaces what was there unless it `adds`. */
lw_status lw_gpu_splat(lw_gpu *gpu, const lw_field *values, float *weights, const lw_samples *samples,
                       float sigma, bool adds);

lw_flow lw_flow_of(size_t points, float viscosity, float dt);

#endif
