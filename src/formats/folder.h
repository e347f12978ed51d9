/* Looking for files in a folder. */
#ifndef LW_FORMATS_FOLDER_H
#define LW_FORMATS_FOLDER_H

#include <longwave/common.h>

/* Receives a file's name, without the folder. A status other than LW_OK ends the search, which returns it. */
typedef lw_status (*lw_name_fn)(void *user, const char *name);

/* Visits the names that match a shell pattern, in no particular order. */
lw_status lw_folder_each(const char *folder, const char *pattern, lw_name_fn on_name, void *user);

/* The matching name that sorts first, to be released with free(), or NULL if there is none. */
lw_status lw_folder_first(char **out, const char *folder, const char *pattern);

/* Whether the folder has an entry of this name. A broken link counts, so that opening it reports the cause.
 */
bool lw_folder_has(const char *folder, const char *name);

#endif
