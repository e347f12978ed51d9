#include "cli/term/paths.h"

#include <dirent.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

/* False if a quote is left open, as an apostrophe leaves it. `out` has room for `typed`. */
static bool unquote(char *out, const char *typed)
{
    char quote = '\0';
    for (const char *c = typed; *c; c++) {
        bool escapes = *c == '\\' && c[1] && (!quote || (quote == '"' && strchr("\"\\$`", c[1])));
        if (escapes) {
            *out++ = *++c;
        } else if (*c == quote) {
            quote = '\0';
        } else if (!quote && (*c == '"' || *c == '\'')) {
            quote = *c;
        } else {
            *out++ = *c;
        }
    }
    *out = '\0';
    return !quote;
}

/* `user` is empty for this user. */
static const char *find_home(const char *user)
{
    const char *home = getenv("HOME");
    if (!*user && home && *home) {
        return home;
    }
    const struct passwd *entry = *user ? getpwnam(user) : getpwuid(getuid());
    return entry ? entry->pw_dir : NULL;
}

/* A copy, or NULL if memory ran out. A lone dash names a file here, and not standard input. */
static char *expand(const char *path)
{
    size_t end = strcspn(path, "/");
    char *user = path[0] == '~' ? strndup(path + 1, end - 1) : NULL;
    const char *home = user ? find_home(user) : NULL;
    free(user);
    return home ? lw_format("%s%s", home, path + end)
                : lw_format("%s%s", strcmp(path, "-") == 0 ? "./" : "", path);
}

lw_status cli_typed_path(char **out, const char *typed)
{
    *out = expand(typed);
    if (*out && access(*out, F_OK) != 0) {
        char *bare = lw_alloc(strlen(typed) + 1, 1);
        if (!bare || unquote(bare, typed)) {
            free(*out);
            *out = bare ? expand(bare) : NULL;
        }
        free(bare);
    }
    return *out ? LW_OK : LW_ERROR_MEMORY;
}

static void offer_entries(cli_completion *completion, const char *folder, const char *start)
{
    DIR *listing = opendir(folder);
    if (!listing) {
        return;
    }
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        const char *name = entry->d_name;
        if (strncmp(name, start, strlen(start)) == 0 && (name[0] != '.' || start[0] == '.')) {
            char *path = lw_format("%s/%s", folder, name);
            cli_completion_offer(completion, name + strlen(start), path && lw_is_folder(path) ? "/" : "");
            free(path);
        }
    }
    closedir(listing);
}

void cli_complete_path(cli_completion *completion, const char *typed)
{
    const char *slash = strrchr(typed, '/');
    char *typed_folder = slash ? lw_format("%.*s/", (int)(slash - typed), typed) : lw_format(".");
    char *folder = NULL;
    if (typed_folder && cli_typed_path(&folder, typed_folder) == LW_OK) {
        offer_entries(completion, folder, slash ? slash + 1 : typed);
    }
    free(folder);
    free(typed_folder);
}
