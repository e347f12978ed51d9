/* The small text files in which the kernel describes the machine. */
#ifndef LW_BASE_PROCFS_H
#define LW_BASE_PROCFS_H

#include <stdio.h>

#include <longwave/common.h>

/* NULL if it cannot be read. */
FILE *lw_procfs_open(const char *folder, const char *name);

/* Copies what follows `key` on the first line of folder/name that starts with it. */
bool lw_procfs_field(char *value, size_t room, const char *folder, const char *name, const char *key);

/* The number in that field, or `otherwise` if it is missing, negative or a word such as "max". */
uint64_t lw_procfs_number(const char *folder, const char *name, const char *key, uint64_t otherwise);

#endif
