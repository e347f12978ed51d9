#include "document/ignores.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <git2.h>

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/utf8.h"

enum {
    MOST_FILE_BYTES = 1 << 20
};

typedef struct lw_ignore_rule {
    char *pattern;
    size_t base; /* the bytes of its folder's path from the top */
    bool negates;
    bool needs_folder;
    bool is_anchored;
} lw_ignore_rule;

static const char *after_name(const char *path)
{
    const char *slash = strchr(path, '/');
    return slash ? slash + 1 : path + strlen(path);
}

static bool first_names_match(const char *pattern, const char *path)
{
    char wanted[PATH_MAX];
    char name[NAME_MAX + 1];
    (void)snprintf(wanted, sizeof wanted, "%.*s", (int)strcspn(pattern, "/"), pattern);
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(path, "/"), path);
    return fnmatch(wanted, name, 0) == 0;
}

/* Two stars stand for any number of names, but at the end for at least one. */
static bool path_matches(const char *pattern, const char *path)
{
    const char *after_stars = NULL;
    const char *next_try = NULL;
    while (*path) {
        if (strcmp(pattern, "**") == 0) {
            return true;
        }
        if (strncmp(pattern, "**/", strlen("**/")) == 0) {
            after_stars = pattern = after_name(pattern);
            next_try = path;
        } else if (*pattern && first_names_match(pattern, path)) {
            pattern = after_name(pattern);
            path = after_name(path);
        } else if (after_stars) {
            pattern = after_stars;
            path = next_try = after_name(next_try);
        } else {
            return false;
        }
    }
    return *pattern == '\0';
}

/* `path` is from the top. The last rule that matches holds. */
static bool rules_ignore(const lw_ignores *ignores, const char *path, bool is_folder)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    for (size_t i = ignores->scope.rules; i > 0 && !ignores->scope.is_ignored; i--) {
        const lw_ignore_rule *rule = &ignores->rules[i - 1];
        if ((is_folder || !rule->needs_folder) &&
            (rule->is_anchored ? path_matches(rule->pattern, path + rule->base)
                               : fnmatch(rule->pattern, name, 0) == 0)) {
            return !rule->negates;
        }
    }
    return ignores->scope.is_ignored;
}

static void drop_rules(lw_ignores *ignores, size_t kept)
{
    while (ignores->count > kept) {
        free(ignores->rules[--ignores->count].pattern);
    }
}

static lw_status add_rule(lw_ignores *ignores, const char *line, size_t length, size_t base)
{
    while (length > 0 && line[length - 1] == ' ' && (length == 1 || line[length - 2] != '\\')) {
        length--;
    }
    if (length == 0 || *line == '#') {
        return LW_OK;
    }
    lw_ignore_rule rule = {.base = base, .negates = *line == '!', .needs_folder = line[length - 1] == '/'};
    const char *start = line + rule.negates;
    const char *end = line + length - rule.needs_folder;
    rule.is_anchored = memchr(start, '/', (size_t)(end - start)) != NULL;
    start += rule.is_anchored && *start == '/';
    LW_TRY(LW_RESERVE(ignores->rules, ignores->capacity, ignores->count + 1));
    rule.pattern = lw_format("%.*s", (int)(end - start), start);
    LW_TRY(rule.pattern ? LW_OK : LW_ERROR_MEMORY);
    ignores->rules[ignores->count++] = rule;
    ignores->scope.rules = ignores->count;
    return LW_OK;
}

/* Takes over the path, which need not lead to a file. As in git, one in the work tree may not be a link. */
static lw_status add_file(lw_ignores *ignores, char *path, size_t base, bool may_be_link)
{
    LW_TRY(path ? LW_OK : LW_ERROR_MEMORY);
    drop_rules(ignores, ignores->scope.rules);
    struct stat about;
    char *text = NULL;
    size_t length = 0;
    bool is_there = (may_be_link ? stat : lstat)(path, &about) == 0 && S_ISREG(about.st_mode);
    lw_status status = is_there ? lw_file_read_all(&text, &length, path, MOST_FILE_BYTES) : LW_OK;
    /* As in git, a NUL ends the pattern but not the line. Else each letter of UTF-16 would be a rule. */
    for (size_t at = text ? lw_utf8_mark_bytes(text) : length; status == LW_OK && at < length; at++) {
        status = add_rule(ignores, text + at, strcspn(text + at, "\r\n"), base);
        while (at < length && text[at] != '\r' && text[at] != '\n') {
            at++;
        }
    }
    free(text);
    free(path);
    return status;
}

/* Another user's repository is as safe to read as one's own, since nothing in it is run. */
static void prepare(void)
{
    git_libgit2_init();
#if LIBGIT2_VER_MAJOR > 1 || LIBGIT2_VER_MINOR >= 5
    git_libgit2_opts(GIT_OPT_SET_OWNER_VALIDATION, 0);
#endif
}

/* The user's rules, and then the repository's own. */
static lw_status add_excludes(lw_ignores *ignores, git_repository *repository)
{
    git_config *settings = NULL;
    git_buf named = {0};
    const char *folder = getenv("XDG_CONFIG_HOME");
    const char *home = getenv("HOME");
    bool is_named = git_repository_config_snapshot(&settings, repository) == 0 &&
                    git_config_get_path(&named, settings, "core.excludesfile") == 0;
    char *path = is_named            ? lw_format("%s", named.ptr)
                 : folder && *folder ? lw_format("%s/git/ignore", folder)
                                     : lw_format("%s/.config/git/ignore", home ? home : "");
    git_buf_dispose(&named);
    git_config_free(settings);
    LW_TRY(add_file(ignores, path, 0, true));
    return add_file(ignores, lw_format("%sinfo/exclude", git_repository_commondir(repository)), 0, true);
}

static lw_status open_repository(lw_ignores *out, const char *real)
{
    git_repository *found = NULL;
    const char *top =
        git_repository_open_ext(&found, real, 0, NULL) == 0 ? git_repository_workdir(found) : NULL;
    bool is_within = top && strncmp(real, top, strlen(top) - 1) == 0;
    size_t length = is_within ? strlen(top) - 1 : strlen(real);
    out->top = lw_format("%.*s", (int)length, real);
    out->prefix = lw_format("%s%s", real + length + (real[length] == '/'), real[length] ? "/" : "");
    lw_status status = out->top && out->prefix ? LW_OK : LW_ERROR_MEMORY;
    if (status == LW_OK && is_within) {
        /* With an index that libgit2 cannot read, the rules alone decide. */
        (void)git_repository_index(&out->index, found);
        status = add_excludes(out, found);
    }
    git_repository_free(found);
    return status;
}

/* `path` is from the top. */
static lw_status enter(lw_ignores *ignores, const char *path)
{
    ignores->scope.is_ignored = rules_ignore(ignores, path, true);
    return add_file(ignores, lw_format("%s/%s/.gitignore", ignores->top, path), strlen(path) + 1, false);
}

lw_status lw_ignores_open(lw_ignores *out, const char *folder)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    *out = (lw_ignores){0};
    char *real = realpath(folder, NULL);
    lw_status status = real ? open_repository(out, real) : lw_fail_to_open(folder, errno);
    free(real);
    LW_TRY(status);
    LW_TRY(add_file(out, lw_format("%s/.gitignore", out->top), 0, false));
    for (char *slash = strchr(out->prefix, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        LW_TRY(enter(out, out->prefix));
        *slash = '/';
    }
    size_t place = 0;
    out->is_off =
        out->scope.is_ignored && !(out->index && git_index_find_prefix(&place, out->index, out->prefix) == 0);
    return LW_OK;
}

void lw_ignores_close(lw_ignores *ignores)
{
    git_index_free(ignores->index);
    drop_rules(ignores, 0);
    free(ignores->rules);
    free(ignores->top);
    free(ignores->prefix);
}

lw_status lw_ignores_enter(lw_ignores *ignores, const char *path)
{
    char *whole = lw_format("%s%s", ignores->prefix, path);
    lw_status status = whole ? enter(ignores, whole) : LW_ERROR_MEMORY;
    free(whole);
    return status;
}

lw_status lw_ignores_test(bool *out, const lw_ignores *ignores, const char *path, bool is_folder)
{
    char *whole = lw_format("%s%s%s", ignores->prefix, path, is_folder ? "/" : "");
    LW_TRY(whole ? LW_OK : LW_ERROR_MEMORY);
    size_t place = 0;
    bool is_tracked = ignores->index && (is_folder ? git_index_find_prefix
                                                   : git_index_find)(&place, ignores->index, whole) == 0;
    whole[strlen(whole) - is_folder] = '\0';
    *out = !ignores->is_off && !is_tracked && rules_ignore(ignores, whole, is_folder);
    free(whole);
    return LW_OK;
}
