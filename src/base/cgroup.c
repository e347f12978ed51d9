#include "base/cgroup.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/procfs.h"

enum {
    ROOT_FIELD = 3, /* in a line of mountinfo; the mount point follows it */
    ESCAPE_DIGITS = 3
};

/* What one group allows, given its folder. */
typedef uint64_t (*limit_fn)(const char *folder);

typedef struct mount {
    char *root; /* the group that is at the mount point */
    char *point;
    char *type;
    char *options;
} mount;

static bool lists(const char *list, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = list; at; at = strchr(at, ',') ? strchr(at, ',') + 1 : NULL) {
        if (strcspn(at, ",") == length && strncmp(at, word, length) == 0) {
            return true;
        }
    }
    return false;
}

/* The lines are ID:CONTROLLERS:GROUP, and that of version 2 has no controllers. */
static bool find_group(char group[PATH_MAX], const char *process, const char *controller)
{
    FILE *file = lw_procfs_open(process, "cgroup");
    if (!file) {
        return false;
    }
    bool found = false;
    char line[PATH_MAX];
    while (!found && fgets(line, sizeof line, file)) {
        char *rest = line;
        (void)strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        found = rest && lists(controllers, controller);
        if (found) {
            (void)snprintf(group, PATH_MAX, "%s", strsep(&rest, "\n"));
        }
    }
    (void)fclose(file);
    return found;
}

/* In mountinfo's paths, white space and backslashes are octal escapes. */
static char *unescape(char *path)
{
    char *out = path;
    for (const char *in = path; *in; in++) {
        if (*in == '\\' && strspn(in + 1, "01234567") >= ESCAPE_DIGITS) {
            const char digits[] = {in[1], in[2], in[3], '\0'};
            *out++ = (char)strtol(digits, NULL, 8);
            in += ESCAPE_DIGITS;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return path;
}

/* ID PARENT DEVICE ROOT POINT FLAGS [TAG]... - TYPE SOURCE OPTIONS */
static bool parse_mount(mount *out, char *line)
{
    char *end = strstr(line, " - ");
    if (!end) {
        return false;
    }
    *end = '\0';
    end += strlen(" - ");
    for (size_t i = 0; i <= ROOT_FIELD; i++) {
        out->root = strsep(&line, " ");
    }
    out->point = strsep(&line, " ");
    out->type = strsep(&end, " ");
    (void)strsep(&end, " ");
    out->options = strsep(&end, "\n");
    return out->point && out->options;
}

/* The rest of a group's path, or NULL if it is not at or below `root`. In a container, that is often the
 * container's own group. */
static const char *below(const char *group, const char *root)
{
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    bool within = strncmp(group, root, length) == 0 && (group[length] == '/' || group[length] == '\0');
    return within && strncmp(group + length, "/../", strlen("/../")) != 0 ? group + length : NULL;
}

static uint64_t least_up_to(const char *point, const char *group, limit_fn limit)
{
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%s%s", point, group);
    uint64_t least = limit(folder);
    while (strlen(folder) > strlen(point)) {
        *strrchr(folder, '/') = '\0';
        least = lw_min(least, limit(folder));
    }
    return least;
}

/* Over the process's group in one hierarchy, and all above it that are mounted. `controller` names a
 * hierarchy of version 1, and is empty for version 2. */
static uint64_t least_over_groups(const char *process, const char *controller, limit_fn limit)
{
    char group[PATH_MAX];
    FILE *mounts = find_group(group, process, controller) ? lw_procfs_open(process, "mountinfo") : NULL;
    if (!mounts) {
        return UINT64_MAX;
    }
    uint64_t least = UINT64_MAX;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, mounts)) {
        mount m;
        if (!parse_mount(&m, line)) {
            continue;
        }
        bool has_it = controller[0] ? strcmp(m.type, "cgroup") == 0 && lists(m.options, controller)
                                    : strcmp(m.type, "cgroup2") == 0;
        const char *rest = has_it ? below(group, unescape(m.root)) : NULL;
        if (rest) {
            least = lw_min(least, least_up_to(unescape(m.point), rest, limit));
        }
    }
    (void)fclose(mounts);
    return least;
}

/* Rounded down, since threads that wait for each other all stop whenever the quota runs out. */
static uint64_t cores_in_quota(uint64_t quota, uint64_t period)
{
    return quota > 0 && period > 0 ? lw_max(1, quota / period) : UINT64_MAX;
}

static uint64_t cores_in_version1(const char *folder)
{
    return cores_in_quota(lw_procfs_number(folder, "cpu.cfs_quota_us", "", 0),
                          lw_procfs_number(folder, "cpu.cfs_period_us", "", 0));
}

static uint64_t cores_in_version2(const char *folder)
{
    char value[64];
    if (!lw_procfs_field(value, sizeof value, folder, "cpu.max", "")) {
        return UINT64_MAX;
    }
    char *period = NULL;
    uint64_t quota = strtoull(value, &period, 10);
    return cores_in_quota(quota, strtoull(period, NULL, 10));
}

uint64_t lw_cgroup_cores(const char *process)
{
    return lw_min(least_over_groups(process, "cpu", cores_in_version1),
                  least_over_groups(process, "", cores_in_version2));
}

/* A group's file cache counts towards its limit too, but the kernel gives that up when asked. */
static uint64_t room_under(uint64_t limit, const char *folder, const char *used_key)
{
    return limit - lw_min(limit, lw_procfs_number(folder, "memory.stat", used_key, 0));
}

/* The statistics also give the least limit of the groups above, which a container may not see. */
static uint64_t memory_in_version1(const char *folder)
{
    uint64_t own = lw_procfs_number(folder, "memory.limit_in_bytes", "", UINT64_MAX);
    uint64_t inherited = lw_procfs_number(folder, "memory.stat", "hierarchical_memory_limit ", UINT64_MAX);
    return room_under(lw_min(own, inherited), folder, "total_rss ");
}

static uint64_t memory_in_version2(const char *folder)
{
    return room_under(lw_procfs_number(folder, "memory.max", "", UINT64_MAX), folder, "anon ");
}

uint64_t lw_cgroup_memory(const char *process)
{
    return lw_min(least_over_groups(process, "memory", memory_in_version1),
                  least_over_groups(process, "", memory_in_version2));
}
