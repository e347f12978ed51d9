#include "base/machine.h"

#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include "base/numbers.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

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

/* Copies what follows `key` on the first line of folder/name that starts with it. */
static bool read_field(char *value, size_t room, const char *folder, const char *name, const char *key)
{
    char line[PATH_MAX];
    (void)snprintf(line, sizeof line, "%s/%s", folder, name);
    FILE *file = fopen(line, "re");
    if (!file) {
        return false;
    }
    bool found = false;
    while (!found && fgets(line, sizeof line, file)) {
        found = strncmp(line, key, strlen(key)) == 0;
    }
    (void)fclose(file);
    if (found) {
        const char *rest = line + strlen(key);
        (void)snprintf(value, room, "%.*s", (int)strcspn(rest, "\n"), rest);
    }
    return found;
}

/* The number in that field, or `otherwise` if it is missing, negative or a word such as "max". */
static uint64_t read_number(const char *folder, const char *name, const char *key, uint64_t otherwise)
{
    char value[64];
    if (!read_field(value, sizeof value, folder, name, key)) {
        return otherwise;
    }
    char *end = NULL;
    long long number = strtoll(value, &end, 10);
    return end == value || number < 0 ? otherwise : (uint64_t)number;
}

/* The least that `limit` says of this process's version 2 cgroup and those above it. */
static uint64_t least_over_cgroups(uint64_t (*limit)(const char *folder))
{
    char folder[PATH_MAX / 2] = CGROUP_ROOT;
    size_t root = strlen(folder);
    (void)read_field(folder + root, sizeof folder - root, "/proc/self", "cgroup", "0::");

    uint64_t least = limit(folder);
    while (strlen(folder) > root && strchr(folder + root, '/')) {
        *strrchr(folder, '/') = '\0';
        least = lw_min(least, limit(folder));
    }
    return least;
}

static uint64_t cores_in_quota(uint64_t quota, uint64_t period)
{
    return quota > 0 && period > 0 ? lw_ceil_div(quota, period) : UINT64_MAX;
}

static uint64_t cgroup_cores(const char *folder)
{
    char value[64];
    if (!read_field(value, sizeof value, folder, "cpu.max", "")) {
        return UINT64_MAX;
    }
    char *period = NULL;
    uint64_t quota = strtoull(value, &period, 10);
    return cores_in_quota(quota, strtoull(period, NULL, 10));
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
            size_t first_sibling = read_number(folder, "thread_siblings_list", "", cpu);
            CPU_SET(first_sibling, &cores);
        }
    }
    return (size_t)CPU_COUNT(&cores);
}

size_t lw_usable_cores(void)
{
    uint64_t version1 = cores_in_quota(read_number(CGROUP_ROOT "/cpu", "cpu.cfs_quota_us", "", 0),
                                       read_number(CGROUP_ROOT "/cpu", "cpu.cfs_period_us", "", 0));
    return lw_max(1, lw_min(cores_in_affinity(), lw_min(version1, least_over_cgroups(cgroup_cores))));
}

/* A group's file cache counts towards its limit too, but the kernel gives that up when asked. */
static uint64_t room_in_group(const char *folder, const char *limit_file, const char *used_key)
{
    uint64_t limit = read_number(folder, limit_file, "", UINT64_MAX);
    return limit - lw_min(limit, read_number(folder, "memory.stat", used_key, 0));
}

static uint64_t cgroup_memory(const char *folder)
{
    return room_in_group(folder, "memory.max", "anon ");
}

uint64_t lw_available_memory(void)
{
    uint64_t kilobytes = read_number("/proc", "meminfo", "MemAvailable:", UINT64_MAX >> 12) +
                         read_number("/proc", "meminfo", "SwapFree:", 0);
    uint64_t version1 = room_in_group(CGROUP_ROOT "/memory", "memory.limit_in_bytes", "total_rss ");
    return lw_min(kilobytes << 10, lw_min(version1, least_over_cgroups(cgroup_memory)));
}

uint64_t lw_resident_bytes(void)
{
    return read_number("/proc/self", "status", "VmRSS:", 0) << 10;
}

/* Not getrusage(), whose figure starts at the size of the process that started this one. */
uint64_t lw_peak_resident_bytes(void)
{
    return read_number("/proc/self", "status", "VmHWM:", 0) << 10;
}

double lw_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
