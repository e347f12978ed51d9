/* What git ignores, by gitignore(5). git is not run, since a repository's settings can name programs. libgit2
 * reads the index and the settings, but not the rules: it drops a "!name" that undoes a rule of another file.
 */
#ifndef LW_DOCUMENT_IGNORES_H
#define LW_DOCUMENT_IGNORES_H

#include <longwave/common.h>

/* How far a walk has come. Put an earlier value back to leave a folder. */
typedef struct lw_ignore_scope {
    size_t rules;
    bool is_ignored; /* so that only what git tracks is read */
} lw_ignore_scope;

typedef struct lw_ignores {
    struct git_index *index; /* NULL for a folder that is in no repository */
    char *top;               /* of the work tree */
    char *prefix;            /* from there to the folder */
    bool is_off;
    struct lw_ignore_rule *rules;
    size_t count; /* with those that are out of scope */
    size_t capacity;
    lw_ignore_scope scope;
} lw_ignores;

/* Enters the folder too. One that is in no repository goes by its .gitignore files. One that is itself
 * ignored was asked for all the same, so nothing in it is. Close it whether or not this succeeds. */
lw_status lw_ignores_open(lw_ignores *out, const char *folder);
void lw_ignores_close(lw_ignores *ignores);

/* Takes in the rules of a folder that is directly in the present one. A `path` is from the one that was
 * opened. */
lw_status lw_ignores_enter(lw_ignores *ignores, const char *path);

/* For an entry of the present folder. What git tracks is never ignored. */
lw_status lw_ignores_test(bool *out, const lw_ignores *ignores, const char *path, bool is_folder);

#endif
