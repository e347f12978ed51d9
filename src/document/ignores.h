/* What git ignores, as libgit2 reads its rules. Unlike git, that runs nothing that a repository names. */
#ifndef LW_DOCUMENT_IGNORES_H
#define LW_DOCUMENT_IGNORES_H

#include <longwave/common.h>

typedef struct lw_ignores {
    struct git_repository *repository; /* NULL if nothing is ignored */
    struct git_index *index;           /* NULL for a folder that is in no repository */
    char *prefix;                      /* from the top of the work tree to the folder */
} lw_ignores;

/* A folder that is in no repository goes by its .gitignore files. One that is itself ignored was asked for all
 * the same, so nothing in it is. Close it whether or not this succeeds. */
lw_status lw_ignores_open(lw_ignores *out, const char *folder);
void lw_ignores_close(lw_ignores *ignores);

/* `path` is from that folder. What git tracks is never ignored. */
lw_status lw_ignores_test(bool *out, const lw_ignores *ignores, const char *path, bool is_folder);

#endif
