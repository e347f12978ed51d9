#include "base/wording.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/numbers.h"

lw_phrase lw_phrase_of(const char *format, ...)
{
    lw_phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

lw_phrase lw_say_count(uint64_t count)
{
    lw_phrase groups = {""};
    for (; count >= 1000; count /= 1000) {
        groups = lw_phrase_of(",%03" PRIu64 "%s", count % 1000, groups.text);
    }
    return lw_phrase_of("%" PRIu64 "%s", count, groups.text);
}

lw_phrase lw_say_tokens(uint64_t count)
{
    return lw_phrase_of("%s token%s", lw_say_count(count).text, count == 1 ? "" : "s");
}

lw_phrase lw_say_bytes(uint64_t bytes)
{
    static const char *const units[] = {"kB", "MB", "GB", "TB"};
    if (bytes < 1000) {
        return lw_phrase_of("%" PRIu64 " B", bytes);
    }
    double value = (double)bytes / 1000;
    size_t unit = 0;
    for (; value >= 999.95 && unit + 1 < LW_COUNT(units); unit++) {
        value /= 1000;
    }
    return lw_phrase_of("%.1f %s", value, units[unit]);
}

lw_phrase lw_say_duration(double seconds)
{
    if (seconds < 60) {
        return lw_phrase_of("%.1f s", seconds);
    }
    uint64_t whole = (uint64_t)seconds;
    if (whole < 3600) {
        return lw_phrase_of("%" PRIu64 " min %" PRIu64 " s", whole / 60, whole % 60);
    }
    return lw_phrase_of("%" PRIu64 " h %" PRIu64 " min", whole / 3600, whole / 60 % 60);
}
