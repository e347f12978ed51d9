/* The back end that runs on the CPU's kernels and threads. */
#ifndef LW_MODEL_CPU_H
#define LW_MODEL_CPU_H

#include "model/backend.h"

extern const lw_backend_kind lw_cpu_backend;

#endif
