#include "stream/sampling/stops.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/error.h"
#include "base/numbers.h"

lw_status lw_stops_check(const lw_stops *stops)
{
    if (stops->count > LW_MAX_STOPS) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%zu stop strings, where the limit is %d", stops->count,
                       LW_MAX_STOPS);
    }
    for (size_t i = 0; i < stops->count; i++) {
        if (!stops->strings || !stops->strings[i] || !*stops->strings[i]) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "a stop string is empty");
        }
        if ((*stops->strings[i] & 0xC0) == 0x80) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "a stop string is not UTF-8");
        }
        if (strlen(stops->strings[i]) > LW_MAX_STOP_BYTES) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "a stop string is longer than %d bytes", LW_MAX_STOP_BYTES);
        }
    }
    return LW_OK;
}

static lw_status append(lw_stops *stops, const char *piece, size_t length)
{
    size_t held = stops->length - stops->released;
    LW_TRY(LW_RESERVE(stops->text, stops->capacity, held + length));
    memmove(stops->text, stops->text + stops->released, held);
    memcpy(stops->text + held, piece, length);
    stops->length = held + length;
    return LW_OK;
}

lw_status lw_stops_push(lw_stops *stops, const char *piece, size_t length, bool last)
{
    LW_TRY(append(stops, piece, length));
    stops->released = stops->length;
    for (size_t at = 0; at < stops->length; at++) {
        for (size_t i = 0; i < stops->count; i++) {
            size_t wanted = strlen(stops->strings[i]);
            size_t there = lw_min(wanted, stops->length - at);
            if (memcmp(stops->text + at, stops->strings[i], there) != 0) {
                continue;
            }
            if (there == wanted) {
                stops->found = stops->strings[i];
                stops->released = at;
                return LW_OK;
            }
            stops->released = last ? stops->released : lw_min(stops->released, at);
        }
    }
    return LW_OK;
}

void lw_stops_free(lw_stops *stops)
{
    free(stops->text);
}
