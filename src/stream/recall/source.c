#include "stream/recall/source.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "textfile/place.h"

#define TURN_PREFIX "turn "

const char *lw_turn_source(char out[LW_TURN_SOURCE_BYTES], uint64_t turn, const char *role)
{
    (void)snprintf(out, LW_TURN_SOURCE_BYTES, TURN_PREFIX "%" PRIu64 " (%s)", lw_max(turn, 1), role);
    return out;
}

lw_phrase lw_result_source(const char *tool)
{
    return lw_phrase_of("result of %s", tool && *tool ? tool : "a tool");
}

bool lw_is_turn_source(const char *source)
{
    return strncmp(source, TURN_PREFIX, strlen(TURN_PREFIX)) == 0;
}

bool lw_is_reply_source(const char *source)
{
    return lw_is_turn_source(source) && strstr(source, "(assistant)");
}

bool lw_source_has_lines(const char *source)
{
    return !lw_is_turn_source(source) && !lw_source_has_place(source);
}

lw_phrase lw_say_lines(const char *source, uint64_t first_line, uint64_t last_line)
{
    if (!lw_source_has_lines(source)) {
        return (lw_phrase){""};
    }
    return first_line == last_line ? lw_phrase_of(", line %" PRIu64, first_line)
                                   : lw_phrase_of(", lines %" PRIu64 "-%" PRIu64, first_line, last_line);
}
