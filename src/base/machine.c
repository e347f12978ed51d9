#include "base/machine.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include "base/cgroup.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/procfs.h"

static unsigned ask_cpu(void)
{
    unsigned features = 0;
#if defined(__x86_64__)
    unsigned leaf[4] = {0};
    bool f16c = __get_cpuid(1, &leaf[0], &leaf[1], &leaf[2], &leaf[3]) && (leaf[2] & bit_F16C);
    if (f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        features |= LW_CPU_AVX2;
    }
    if (features && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512vnni")) {
        features |= LW_CPU_AVX512;
    }
#elif defined(__aarch64__)
    if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) {
        features |= LW_CPU_NEON_DOT;
    }
#endif
    return features;
}

/* Asks once: in a virtual machine that takes longer than a small operator does. */
unsigned lw_cpu_features(void)
{
    static atomic_uint known = UINT_MAX;
    if (known == UINT_MAX) {
        known = ask_cpu();
    }
    return known;
}

/* Two threads of one core share its vector units and its path to memory, so they count once. */
static size_t cores_in_affinity(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
        return 1;
    }
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed)) {
            char folder[64];
            (void)snprintf(folder, sizeof folder, "/sys/devices/system/cpu/cpu%zu/topology", cpu);
            size_t first_sibling = lw_procfs_number(folder, "thread_siblings_list", "", cpu);
            CPU_SET(first_sibling, &cores);
        }
    }
    return (size_t)CPU_COUNT(&cores);
}

size_t lw_usable_cores(void)
{
    return lw_max(1, lw_min(cores_in_affinity(), lw_cgroup_cores("/proc/self")));
}

uint64_t lw_available_memory(void)
{
    uint64_t kilobytes = lw_procfs_number("/proc", "meminfo", "MemAvailable:", UINT64_MAX >> 12) +
                         lw_procfs_number("/proc", "meminfo", "SwapFree:", 0);
    return lw_min(kilobytes << 10, lw_cgroup_memory("/proc/self"));
}

uint64_t lw_resident_bytes(void)
{
    return lw_procfs_number("/proc/self", "status", "VmRSS:", 0) << 10;
}

/* Not getrusage(), whose figure starts at the size of the process that started this one. */
uint64_t lw_peak_resident_bytes(void)
{
    return lw_procfs_number("/proc/self", "status", "VmHWM:", 0) << 10;
}

bool lw_find_carried(char *out, const char *name)
{
    static const char anchor = 0;
    Dl_info unused;
    struct link_map *own = NULL;
    bool is_library = dladdr1(&anchor, &unused, (void **)&own, RTLD_DL_LINKMAP) && *own->l_name;
    if (!realpath(is_library ? own->l_name : "/proc/self/exe", out)) {
        return false;
    }
    char *base = strrchr(out, '/') + 1;
    size_t room = PATH_MAX - (size_t)(base - out);
    return (size_t)snprintf(base, room, "%s", name) < room && access(out, F_OK) == 0;
}

double lw_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

lw_status lw_draw_random(void *out, size_t bytes)
{
    return getentropy(out, bytes) == 0
               ? LW_OK
               : LW_FAIL(LW_ERROR_IO, "cannot draw random numbers: %s", strerror(errno));
}
