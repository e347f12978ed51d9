/* Finds stop strings in text that arrives in pieces, and holds back what may be the start of one. */
#ifndef LW_STREAM_SAMPLING_STOPS_H
#define LW_STREAM_SAMPLING_STOPS_H

#include <longwave/common.h>

/* Each token is checked against every string, from every byte that is held back. */
enum {
    LW_MAX_STOPS = 64,
    LW_MAX_STOP_BYTES = 1024
};

/* Set `strings` and `count`, and zero the rest. */
typedef struct lw_stops {
    const char *const *strings;
    size_t count;
    const char *found; /* or NULL */

    char *text;
    size_t length;
    size_t capacity;
    size_t released; /* the start of `text` that the last call let through */
} lw_stops;

/* The strings must be within the limits, and not empty. */
lw_status lw_stops_check(const lw_stops *stops);

/* Adds a piece. Afterwards the first `released` bytes of `text` are clear of any stop string. With `last`,
 * nothing is held back. If pieces and strings are valid UTF-8, so is what is released. */
lw_status lw_stops_push(lw_stops *stops, const char *piece, size_t length, bool last);

void lw_stops_free(lw_stops *stops);

#endif
