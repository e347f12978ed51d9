#include "base/api.h"

#include <string.h>

#include "base/error.h"

static size_t size_of(const void *sized)
{
    return *(const size_t *)sized;
}

static lw_status copy_fields(void *to, const void *from, size_t given, size_t known, const char *type)
{
    if (given <= sizeof(size_t) || given > known) {
        return LW_FAIL(
            LW_ERROR_ARGUMENT,
            "%s has size %zu where this library expects %zu: start from its initialiser, and use a "
            "library as new as the headers",
            type, given, known);
    }
    memcpy((char *)to + sizeof(size_t), (const char *)from + sizeof(size_t), given - sizeof(size_t));
    return LW_OK;
}

lw_status lw_read_options(void *defaults, const void *given, const char *type)
{
    return given ? copy_fields(defaults, given, size_of(given), size_of(defaults), type) : LW_OK;
}

lw_status lw_write_info(void *out, const void *full, const char *type)
{
    if (!out) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the %s to fill is NULL", type);
    }
    return copy_fields(out, full, size_of(out), size_of(full), type);
}

const char *lw_version(void)
{
    return LW_VERSION;
}
