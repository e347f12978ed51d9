#ifndef LW_STREAM_STATE_FILE_H
#define LW_STREAM_STATE_FILE_H

#include <longwave/common.h>

/* The note of a state file, with a NUL after it, to be released with free(). It needs no model, so the note
 * may say which to load. The whole file's checksums are checked. */
lw_status lw_state_file_read_note(char **out, size_t *length, const char *path);

#endif
