#include "formats/json_text.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"

size_t lw_json_skip_string(const char *text, size_t end, size_t at)
{
    while (at < end && text[at] != '"') {
        at += text[at] == '\\' ? 2 : 1;
    }
    return at;
}

json_t *lw_json_from_text(const char *text, size_t length, size_t flags, json_error_t *error)
{
    json_t *value = NULL;
    (void)lw_json_from_long_text(&value, text, length, flags, error, NULL);
    return value;
}

/* json_dumps() leaves out a key if its buffer cannot grow just then. So the text is measured first. */
char *lw_json_to_text(const json_t *value, size_t flags)
{
    size_t length = json_dumpb(value, NULL, 0, flags);
    char *text = length > 0 ? lw_alloc(length + 1, 1) : NULL;
    if (text && json_dumpb(value, text, length, flags) != length) {
        free(text);
        return NULL;
    }
    return text;
}

json_t *lw_json_text(const char *bytes)
{
    size_t length = strlen(bytes);
    char *repaired = lw_alloc(LW_UTF8_REPAIRED_BYTES(length), 1);
    if (!repaired) {
        return NULL;
    }
    lw_utf8_repair repair = {0};
    size_t used = lw_utf8_repair_write(repaired, &repair, bytes, length);
    used += lw_utf8_repair_finish(repaired + used, &repair);
    json_t *string = json_stringn(repaired, used);
    free(repaired);
    return string;
}

json_t *lw_json_append(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) != 0) {
        json_decref(list);
        return NULL;
    }
    return list;
}

json_t *lw_json_set(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) != 0) {
        json_decref(object);
        return NULL;
    }
    return object;
}
