#include "formats/splits.h"

#include <assert.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"

#define FIVE_DIGITS "[0-9][0-9][0-9][0-9][0-9]"

lw_split lw_split_of(const char *name)
{
    const char *dot = strrchr(name, '.');
    lw_split whole = {dot ? (size_t)(dot - name) : strlen(name), 1, 1};
    size_t suffix_length = strlen("-00001-of-00002");
    if (whole.stem_length < suffix_length) {
        return whole;
    }
    const char *suffix = name + whole.stem_length - suffix_length;
    if (fnmatch("-" FIVE_DIGITS "-of-" FIVE_DIGITS ".*", suffix, 0) != 0) {
        return whole;
    }
    lw_split part = {
        .stem_length = (size_t)(suffix - name),
        .number = strtoul(suffix + strlen("-"), NULL, 10),
        .count = strtoul(suffix + strlen("-00001-of-"), NULL, 10),
    };
    return part.number >= 1 && part.number <= part.count ? part : whole;
}

char *lw_split_name(const char *name, size_t number)
{
    lw_split part = lw_split_of(name);
    assert(number >= 1 && number <= part.count);
    if (number == part.number) {
        return lw_format("%s", name);
    }
    const char *rest = name + part.stem_length + strlen("-00001");
    return lw_format("%.*s-%05zu%s", (int)part.stem_length, name, number, rest);
}

lw_status lw_split_each(const char *name, lw_name_fn on_name, void *user)
{
    size_t count = lw_split_of(name).count;
    for (size_t number = 1; number <= count; number++) {
        char *part = lw_split_name(name, number);
        lw_status status = part ? on_name(user, part) : LW_ERROR_MEMORY;
        free(part);
        LW_TRY(status);
    }
    return LW_OK;
}
