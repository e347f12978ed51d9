#include "cli/args/state_names.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "archive/archive.h"
#include "base/error.h"
#include "base/nearest.h"
#include "chat/checkpoint.h"
#include "cli/term/console.h"
#include "formats/folder.h"
#include "textfile/text_file.h"

#define DIGITS "0123456789"

typedef struct sibling_search {
    const char *path;
    int folder_length; /* with its slash */
    lw_nearest nearest;
} sibling_search;

/* As the files of a series do. */
static bool differ_only_in_digits(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, DIGITS);
        b += strspn(b, DIGITS);
        if (*a != *b || *a == '\0') {
            return *a == *b;
        }
    }
}

/* Only a file whose name is the nearest yet is opened. */
static lw_status offer(void *user, const char *name)
{
    sibling_search *s = user;
    const char *extension = strrchr(name, '.');
    if ((extension && strcmp(extension, LW_CHECKPOINT_SUFFIX) == 0) ||
        (s->nearest.only_slips && differ_only_in_digits(name, s->nearest.typed))) {
        return LW_OK;
    }
    lw_nearest with = s->nearest;
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%.*s%s", s->folder_length, s->path, name);
    if (lw_nearest_offer(&with, name) && lw_is_archive(path)) {
        s->nearest = with;
    }
    return LW_OK;
}

static lw_suggestion suggest(const char *path, bool is_new)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    sibling_search s = {
        path, (int)(name - path), {.typed = name, .length = strlen(name), .only_slips = is_new}};
    char text[PATH_MAX];
    (void)snprintf(text, sizeof text, "%.*s.", s.folder_length, path);
    (void)lw_folder_each(text, "*", offer, &s);

    int length = snprintf(text, sizeof text, "%.*s%s", s.folder_length, path, s.nearest.best);
    if (s.nearest.best[0] && length < LW_NEAREST_BYTES) {
        memcpy(s.nearest.best, text, (size_t)length + 1);
    }
    return lw_did_you_mean(&s.nearest, "");
}

static bool is_missing(const char *path)
{
    return !lw_is_standard_input(path) && access(path, F_OK) != 0 && errno == ENOENT;
}

lw_status cli_require_state(const char *path)
{
    return is_missing(path)
               ? LW_FAIL(LW_ERROR_IO, "%s: %s%s", path, strerror(ENOENT), suggest(path, false).text)
               : LW_OK;
}

void cli_note_new_state(const char *path)
{
    lw_suggestion other = is_missing(path) ? suggest(path, true) : (lw_suggestion){""};
    if (other.text[0]) {
        cli_note("%s is new, so the conversation starts with nothing%s", path, other.text);
    }
}
