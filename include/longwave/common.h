/* What every part of the API shares.
 *
 * - A call that can fail returns an lw_status, and lw_last_error() then has the message. The library never
 *   prints, exits or aborts on bad input.
 * - Outputs come first. A handle output is NULL after a failure. Every `free` function accepts NULL.
 * - Structs that may grow start with their size. Begin with the matching LW_*_INIT, then set what you need.
 *   A NULL options pointer means the defaults. A struct with no size keeps its layout for good; what it lacks
 *   will come through an options struct or a new call.
 * - Later releases may add values to an enum. Take a status that you do not know as a failure.
 * - Text is UTF-8. */
#ifndef LONGWAVE_COMMON_H
#define LONGWAVE_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define LW_API extern "C" __attribute__((visibility("default")))
#else
#define LW_API __attribute__((visibility("default")))
#endif

typedef enum lw_status {
    LW_OK = 0,
    LW_ERROR_ARGUMENT = 1,    /* the call itself is wrong */
    LW_ERROR_IO = 2,          /* a file or connection failed */
    LW_ERROR_FORMAT = 3,      /* a file is cut off, malformed or inconsistent */
    LW_ERROR_UNSUPPORTED = 4, /* a valid file needs something that Longwave lacks */
    LW_ERROR_MEMORY = 5,
    LW_ERROR_NUMERIC = 6, /* the model produced a value that is not finite, or too large to store */
    LW_CANCELLED = 7,     /* a callback asked to stop */
    LW_ERROR_DEVICE = 8   /* a GPU is missing, cannot be used, or has failed */
} lw_status;

typedef int32_t lw_token;

/* Called on the caller's thread during a long call. `total` is 0 if unknown. Return false to cancel. */
typedef bool (*lw_progress_fn)(void *user, uint64_t done, uint64_t total);

/* One line about this thread's latest failure. Valid until its next call into the library. */
LW_API const char *lw_last_error(void);

/* "major.minor.patch" */
LW_API const char *lw_version(void);

#endif
