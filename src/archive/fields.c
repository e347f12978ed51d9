#include <assert.h>
#include <string.h>

#include "archive/archive.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "fields are copied as they are");

bool lw_archive_count(lw_archive *archive, size_t *count, size_t most, const char *what)
{
    bool loading = lw_archive_is_loading(archive);
    uint32_t stored = (uint32_t)*count;
    LW_ARCHIVE_FIELD(archive, stored);
    if (lw_archive_require(archive, stored <= most && (loading || stored == *count), what) && loading) {
        *count = stored;
    }
    return lw_archive_ok(archive);
}

bool lw_archive_flag(lw_archive *archive, bool *flag, const char *what)
{
    size_t count = *flag;
    if (lw_archive_count(archive, &count, 1, what) && lw_archive_is_loading(archive)) {
        *flag = count > 0;
    }
    return lw_archive_ok(archive);
}

bool lw_archive_floats(lw_archive *archive, float *values, size_t count, float least, float most,
                       const char *what)
{
    lw_archive_bytes(archive, values, count * sizeof *values);
    size_t within = 0;
    for (size_t i = 0; i < count; i++) {
        within += values[i] >= least && values[i] <= most;
    }
    return lw_archive_require(archive, within == count, what);
}

bool lw_archive_string(lw_archive *archive, char *text, size_t room, const char *what)
{
    bool loading = lw_archive_is_loading(archive);
    size_t length = loading ? 0 : strlen(text);
    lw_archive_count(archive, &length, room - 1, what);
    if (loading) {
        memset(text, 0, length + 1);
    }
    lw_archive_bytes(archive, text, length);
    return lw_archive_require(archive, strlen(text) == length, what);
}
