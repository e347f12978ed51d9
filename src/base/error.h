/* Failures. The place that finds one sets the message; its callers pass the status on. */
#ifndef LW_BASE_ERROR_H
#define LW_BASE_ERROR_H

#include <longwave/common.h>

enum {
    LW_ERROR_BYTES = 1024
};

/* Sets this thread's message. Control characters become spaces, so a name taken from a file can neither add a
 * line nor steer a terminal. lw_last_error() may be among the arguments. */
void lw_set_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* return LW_FAIL(LW_ERROR_FORMAT, "%s: ...", path); */
#define LW_FAIL(status, ...) (lw_set_error(__VA_ARGS__), (lw_status)(status))

/* Returns from the caller if the call failed. */
#define LW_TRY(call)                                                                                         \
    do {                                                                                                     \
        lw_status tried_ = (call);                                                                           \
        if (tried_ != LW_OK) {                                                                               \
            return tried_;                                                                                   \
        }                                                                                                    \
    } while (0)

#endif
