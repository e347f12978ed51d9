#include "base/procfs.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

FILE *lw_procfs_open(const char *folder, const char *name)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    return fopen(path, "re");
}

bool lw_procfs_field(char *value, size_t room, const char *folder, const char *name, const char *key)
{
    FILE *file = lw_procfs_open(folder, name);
    if (!file) {
        return false;
    }
    char line[PATH_MAX];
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

uint64_t lw_procfs_number(const char *folder, const char *name, const char *key, uint64_t otherwise)
{
    char value[64];
    if (!lw_procfs_field(value, sizeof value, folder, name, key)) {
        return otherwise;
    }
    char *end = NULL;
    long long number = strtoll(value, &end, 10);
    return end == value || number < 0 ? otherwise : (uint64_t)number;
}
