#include "warnings.h"

#include "common/json_parts.h"

static bool is_keeping;
static json_t *lines; /* NULL once memory has run out, so that no result lacks a warning */

void cli_keep_warnings(bool keeps)
{
    json_decref(lines);
    lines = keeps ? json_array() : NULL;
    is_keeping = keeps;
}

void cli_add_warning(const char *line)
{
    if (!is_keeping) {
        return;
    }
    json_t *added = app_json_string(line);
    for (size_t i = 0; i < json_array_size(lines); i++) {
        if (json_equal(json_array_get(lines, i), added)) {
            json_decref(added);
            return;
        }
    }
    lines = app_json_append(lines, added);
}

size_t cli_count_warnings(void)
{
    return json_array_size(lines);
}

void cli_forget_warnings(size_t kept)
{
    while (json_array_size(lines) > kept) {
        json_array_remove(lines, kept);
    }
}

json_t *cli_json_with_warnings(json_t *object)
{
    return is_keeping ? app_json_set(object, "warnings", json_copy(lines)) : object;
}
