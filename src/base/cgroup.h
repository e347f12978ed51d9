/* The limits that control groups of either version put on a process: its own group's, and those above it. */
#ifndef LW_BASE_CGROUP_H
#define LW_BASE_CGROUP_H

#include <longwave/common.h>

/* `process` is a folder such as /proc/self. With no limit, these give UINT64_MAX or nearly that. */

/* Whole CPUs in the quota, and at least 1. */
uint64_t lw_cgroup_cores(const char *process);

/* Bytes that can still be made resident. */
uint64_t lw_cgroup_memory(const char *process);

#endif
