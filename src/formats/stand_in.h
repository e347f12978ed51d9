/* What a download that went wrong leaves in a file's place. */
#ifndef LW_FORMATS_STAND_IN_H
#define LW_FORMATS_STAND_IN_H

#include "base/file.h"

/* Opens a file, but refuses an empty one, a Git LFS pointer or a web page, and says what to do. */
lw_status lw_open_genuine(lw_file **out, const char *path);

/* As lw_file_read_all(), with those refusals. */
lw_status lw_read_genuine(char **out, size_t *length, const char *path, size_t limit);

#endif
