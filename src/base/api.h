/* The public structs that carry their own size, as seen by a library that may be newer than its caller. */
#ifndef LW_BASE_API_H
#define LW_BASE_API_H

#include <longwave/common.h>

/* Copies the caller's struct, which may be NULL, over `defaults`. `type` names the struct in a message. */
lw_status lw_read_options(void *defaults, const void *given, const char *type);

/* Copies as much of `full` as the caller's struct has room for. */
lw_status lw_write_info(void *out, const void *full, const char *type);

#endif
