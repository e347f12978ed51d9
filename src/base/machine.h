/* What this process may use of the machine. */
#ifndef LW_BASE_MACHINE_H
#define LW_BASE_MACHINE_H

#include <longwave/common.h>

typedef enum lw_cpu_feature {
    LW_CPU_AVX2 = 1 << 0,    /* with FMA and F16C */
    LW_CPU_AVX512 = 1 << 1,  /* F, BW, DQ, VL and VNNI */
    LW_CPU_NEON_DOT = 1 << 2 /* AArch64 with the dot-product instructions */
} lw_cpu_feature;

/* The lw_cpu_feature bits that both the CPU and the operating system support. */
unsigned lw_cpu_features(void);

/* The physical cores in the affinity mask, or the whole CPUs in the cgroups' quota if fewer. At least 1. */
size_t lw_usable_cores(void);

/* Bytes that can still be made resident, by the system's estimate and the cgroup's limit. */
uint64_t lw_available_memory(void);

/* The process's resident size in bytes, or 0 if the system does not say. */
uint64_t lw_resident_bytes(void);
uint64_t lw_peak_resident_bytes(void);

/* A file that the package has put beside this program or library, as a wheel does. `out` has PATH_MAX bytes.
 */
bool lw_find_carried(char *out, const char *name);

/* Seconds on a clock that never goes back. */
double lw_seconds(void);

/* From the system, for secrets and names. At most 256 bytes. */
lw_status lw_draw_random(void *out, size_t bytes);

#endif
