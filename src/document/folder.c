/* A folder's files in a fixed order: in each folder its README, its other files, and then its folders, by the
 * bytes of their names. No link is followed, so nothing outside the tree is read, and nothing twice. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/array.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/observer.h"
#include "base/utf8.h"
#include "document/formats.h"
#include "document/ignores.h"

enum {
    MOST_DEPTH = 64,
    NAMED = 3,         /* of the files that are left out for one reason */
    MOST_WARNINGS = 20 /* for those that cannot be read */
};

typedef enum omission {
    OMITTED_IGNORED,
    OMITTED_HIDDEN,
    OMITTED_BINARY,
    OMITTED_LINK,
    OMITTED_UNREADABLE,
    OMISSIONS
} omission;

typedef struct tree_walk tree_walk;

struct tree_walk {
    const char *root;
    const lw_observer *observer;
    /* A failure of the file's own leaves it out. */
    lw_status (*on_file)(tree_walk *w, lw_file_part file, bool is_source);
    const lw_documents *documents;
    lw_path_fn on_path;
    void *user;

    char path[PATH_MAX]; /* of the present file */
    size_t root_bytes;
    uint64_t files;
    uint64_t omitted[OMISSIONS];
    lw_phrase examples[OMISSIONS];
};

/* The ignore rules of a folder, whose path has so many bytes. */
typedef struct tree_rules {
    lw_ignores ignores;
    size_t bytes;
} tree_rules;

typedef struct tree_entry {
    char *name;
    mode_t mode;
} tree_entry;

static void omit(tree_walk *w, omission why, bool is_folder)
{
    const char *name = w->path + w->root_bytes;
    uint64_t count = ++w->omitted[why];
    if (count <= NAMED) {
        w->examples[why] = lw_phrase_of("%s%s%.*s%s", w->examples[why].text, count > 1 ? ", " : "",
                                        (int)lw_utf8_fit(name, strlen(name), 48), name, is_folder ? "/" : "");
    }
    if (why == OMITTED_UNREADABLE && count <= MOST_WARNINGS) {
        lw_notify(w->observer, LW_NOTICE_WARNING, "left out %s", lw_last_error());
    }
}

static void omit_for_error(tree_walk *w, const char *cause, bool is_folder)
{
    lw_set_error("%s: %s", w->path, cause);
    omit(w, OMITTED_UNREADABLE, is_folder);
}

static lw_status visit_file(tree_walk *w, int folder, const char *name, bool is_source)
{
    int descriptor = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat about;
    lw_status status = LW_OK;
    if (descriptor < 0 || fstat(descriptor, &about) != 0) {
        omit_for_error(w, strerror(errno), false);
    } else if (!lw_may_hold_text((lw_file_part){descriptor, 0, (uint64_t)about.st_size}, w->path)) {
        omit(w, OMITTED_BINARY, false);
    } else {
        status = w->on_file(w, (lw_file_part){descriptor, 0, (uint64_t)about.st_size}, is_source);
        w->files += status == LW_OK;
    }
    if (descriptor >= 0) {
        close(descriptor);
    }
    if (status == LW_ERROR_FORMAT || status == LW_ERROR_UNSUPPORTED) {
        omit(w, OMITTED_UNREADABLE, false);
        return LW_OK;
    }
    return status;
}

static int rank_of(const tree_entry *entry)
{
    return S_ISDIR(entry->mode) ? 2 : strncasecmp(entry->name, "readme", strlen("readme")) != 0;
}

static int in_order(const void *a, const void *b)
{
    int difference = rank_of(a) - rank_of(b);
    return difference != 0 ? difference
                           : strcmp(((const tree_entry *)a)->name, ((const tree_entry *)b)->name);
}

static lw_status list_entries(tree_entry **out, size_t *count, DIR *folder)
{
    size_t capacity = 0;
    for (const struct dirent *next = readdir(folder); next; next = readdir(folder)) {
        struct stat about = {0};
        if (strcmp(next->d_name, ".") != 0 && strcmp(next->d_name, "..") != 0) {
            LW_TRY(LW_RESERVE(*out, capacity, *count + 1));
            (void)fstatat(dirfd(folder), next->d_name, &about, AT_SYMLINK_NOFOLLOW);
            (*out)[*count] = (tree_entry){lw_format("%s", next->d_name), about.st_mode};
            LW_TRY((*out)[(*count)++].name ? LW_OK : LW_ERROR_MEMORY);
        }
    }
    if (*count > 0) {
        qsort(*out, *count, sizeof **out, in_order);
    }
    return LW_OK;
}

static lw_status visit_folder(tree_walk *w, int descriptor, tree_rules *rules, size_t depth);

/* NOLINTNEXTLINE(misc-no-recursion): the depth has a limit */
static lw_status visit_entry(tree_walk *w, int folder, const tree_entry *entry, tree_rules *rules,
                             size_t depth)
{
    bool is_folder = S_ISDIR(entry->mode);
    bool is_ignored = false;
    (void)lw_show_progress(w->observer, "gathering", w->files, 0,
                           lw_phrase_of("%s files", lw_say_count(w->files).text).text);
    LW_TRY(lw_check_cancelled(w->observer));
    if (*entry->name == '.') {
        omit(w, OMITTED_HIDDEN, is_folder);
        return LW_OK;
    }
    LW_TRY(lw_ignores_test(&is_ignored, &rules->ignores, w->path + rules->bytes, is_folder));
    if (is_ignored || (!is_folder && !S_ISREG(entry->mode))) {
        omit(w, is_ignored ? OMITTED_IGNORED : OMITTED_LINK, is_folder);
        return LW_OK;
    }
    if (!is_folder) {
        return visit_file(w, folder, entry->name, rules->ignores.index != NULL);
    }
    int inner = depth < MOST_DEPTH
                    ? openat(folder, entry->name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_DIRECTORY)
                    : -1;
    if (inner < 0) {
        omit_for_error(w, depth < MOST_DEPTH ? strerror(errno) : "it lies more than 64 folders deep", true);
        return LW_OK;
    }
    return visit_folder(w, inner, rules, depth + 1);
}

/* Takes over the descriptor. A repository within the tree has rules of its own. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static lw_status visit_folder(tree_walk *w, int descriptor, tree_rules *rules, size_t depth)
{
    DIR *folder = fdopendir(descriptor);
    if (!folder) {
        close(descriptor);
        return LW_FAIL(LW_ERROR_MEMORY, "%s: not enough memory to list it", w->root);
    }
    size_t length = strlen(w->path);
    tree_rules own = {.bytes = length + (depth > 0)};
    bool has_own = !rules || faccessat(descriptor, ".git", F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    tree_entry *entries = NULL;
    size_t count = 0;
    rules = has_own ? &own : rules;
    lw_ignore_scope outer = rules->ignores.scope;
    lw_status status = has_own ? lw_ignores_open(&own.ignores, length > 0 ? w->path : ".")
                               : lw_ignores_enter(&rules->ignores, w->path + rules->bytes);
    status = status == LW_OK ? list_entries(&entries, &count, folder) : status;
    for (size_t i = 0; i < count; i++) {
        size_t room = sizeof w->path - length;
        if (status == LW_OK &&
            (size_t)snprintf(w->path + length, room, "%s%s", depth > 0 ? "/" : "", entries[i].name) >= room) {
            omit_for_error(w, strerror(ENAMETOOLONG), false);
        } else if (status == LW_OK) {
            status = visit_entry(w, descriptor, &entries[i], rules, depth);
        }
        free(entries[i].name);
    }
    free(entries);
    rules->ignores.scope = outer;
    lw_ignores_close(&own.ignores);
    closedir(folder);
    return status;
}

/* For the start of a line. */
static const char *name_of(const tree_walk *w)
{
    return strcmp(w->root, ".") == 0 ? "this folder" : w->root;
}

static void report(const tree_walk *w)
{
    static const char *const reasons[OMISSIONS] = {"that git ignores", "hidden", "binary",
                                                   "links or special files", "that cannot be read"};
    for (omission why = 0; why < OMISSIONS; why++) {
        if (w->omitted[why] > 0) {
            lw_notify(w->observer, LW_NOTICE_NOTE, "%s: left out %s %s: %s%s", name_of(w),
                      lw_say_count(w->omitted[why]).text,
                      why == OMITTED_LINK && w->omitted[why] == 1 ? "link or special file" : reasons[why],
                      w->examples[why].text, w->omitted[why] > NAMED ? ", ..." : "");
        }
    }
}

static lw_status walk(tree_walk *w)
{
    size_t length = strlen(w->root);
    while (length > 0 && w->root[length - 1] == '/') {
        length--;
    }
    bool is_here = length == 1 && *w->root == '.';
    (void)snprintf(w->path, sizeof w->path, "%.*s%s", is_here ? 0 : (int)length, w->root, is_here ? "" : "/");
    w->root_bytes = strlen(w->path);
    int descriptor = open(w->root, O_RDONLY | O_CLOEXEC | O_DIRECTORY);
    LW_TRY(descriptor >= 0 ? visit_folder(w, descriptor, NULL, 0) : lw_fail_to_open(w->root, errno));
    lw_end_progress(w->observer);
    report(w);
    if (w->files == 0) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: the folder has no file that can be read", w->root);
    }
    lw_notify(w->observer, LW_NOTICE_REMARK, "%s: %s file%s to read", name_of(w), lw_say_count(w->files).text,
              w->files == 1 ? "" : "s");
    return LW_OK;
}

static void pass_notice(void *user, lw_notice notice, const char *line)
{
    lw_notify(user, notice, "%s", line);
}

static bool is_cancelled(void *user)
{
    return lw_check_cancelled(user) != LW_OK;
}

static lw_status spool_file(tree_walk *w, lw_file_part file, bool is_source)
{
    /* The progress that is shown is the folder's. */
    lw_observer quiet = {sizeof quiet, pass_notice, NULL, is_cancelled, NULL, (void *)w->observer};
    lw_documents documents = *w->documents;
    documents.observer = &quiet;

    /* The model reads the name, which need not be UTF-8. */
    char name[LW_UTF8_REPAIRED_BYTES(PATH_MAX)];
    lw_utf8_repair repair = {0};
    size_t length = lw_utf8_repair_write(name, &repair, w->path, strlen(w->path));
    uint64_t start = documents.spool->end;
    LW_TRY(lw_spool_add(documents.spool, LW_SPOOL_FILE, name, lw_utf8_fit(name, length, PATH_MAX - 1)));
    lw_status status = lw_convert(w->path, file, is_source, &documents);
    documents.spool->end = status == LW_OK ? documents.spool->end : start;
    return status;
}

lw_status lw_convert_folder(const char *path, const lw_documents *documents)
{
    return walk(&(tree_walk){path, documents->observer, spool_file, .documents = documents});
}

static lw_status give_path(tree_walk *w, lw_file_part file, bool is_source)
{
    (void)file;
    (void)is_source;
    return w->on_path(w->user, w->path);
}

lw_status lw_folder_list(const char *path, const lw_observer *observer, lw_path_fn on_file, void *user)
{
    return walk(&(tree_walk){path, observer, give_path, .on_path = on_file, .user = user});
}
