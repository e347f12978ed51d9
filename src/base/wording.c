#include "base/wording.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/numbers.h"

/* As in GNU coreutils. */
static const struct {
    const char *suffix;
    double bytes;
} size_units[] = {
    {"", 1},       {"B", 1},        {"K", 0x1p10},   {"KiB", 0x1p10}, {"KB", 1e3},
    {"M", 0x1p20}, {"MiB", 0x1p20}, {"MB", 1e6},     {"G", 0x1p30},   {"GiB", 0x1p30},
    {"GB", 1e9},   {"T", 0x1p40},   {"TiB", 0x1p40}, {"TB", 1e12},
};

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

lw_status lw_parse_size(uint64_t *out, const char *option, const char *text, uint64_t least, uint64_t most)
{
    char *suffix = NULL;
    double number = strtod(text, &suffix);
    bool decimal = suffix == text + strspn(text, "0123456789.");

    for (size_t i = 0; decimal && i < LW_COUNT(size_units); i++) {
        double bytes = number * size_units[i].bytes;
        if (strcasecmp(suffix, size_units[i].suffix) != 0 || bytes < 1) {
            continue;
        }
        if (bytes > (double)most) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "%s needs at most %" PRIu64 " bytes, not '%s'", option, most,
                           text);
        }
        *out = (uint64_t)bytes;
        if (*out < least) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "%s needs at least %" PRIu64 " bytes, not '%s'", option, least,
                           text);
        }
        return LW_OK;
    }
    return LW_FAIL(LW_ERROR_ARGUMENT, "%s needs a size such as 64M, 1.5G, 200MB or 1GiB, not '%s'", option,
                   text);
}
