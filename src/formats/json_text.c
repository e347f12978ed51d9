/* Where one of its buffers cannot grow, jansson 2.14 drops bytes and goes on: it misreads a string, reads
 * past the end of one, or prints no key. The parser does give up when its next allocation fails too, so the
 * guard sees to that. */
#include "formats/json_text.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/c_locale.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/utf8.h"

static _Thread_local bool is_watched;
static _Thread_local bool ran_out;

static void *allocate(size_t bytes)
{
    void *block = ran_out ? NULL : malloc(bytes);
    ran_out = is_watched && !block;
    return block;
}

void lw_json_guard_allocator(void)
{
    json_set_alloc_funcs(allocate, free);
}

typedef struct text_source {
    const char *text;
    size_t left;
    lw_meter *meter;
    lw_status status;
} text_source;

static size_t give_text(void *out, size_t room, void *user)
{
    text_source *from = user;
    from->status = from->status == LW_OK ? lw_meter_take(from->meter, 0) : from->status;
    size_t bytes = from->status == LW_OK ? lw_min(room, from->left) : 0;
    if (bytes > 0) {
        memcpy(out, from->text, bytes);
        from->text += bytes;
        from->left -= bytes;
    }
    return bytes;
}

lw_status lw_json_from_long_text(json_t **out, const char *text, size_t length, size_t flags,
                                 json_error_t *error, lw_meter *meter)
{
    text_source from = {text, length, meter, LW_OK};
    is_watched = true;
    locale_t hosts = lw_use_c_locale(); /* jansson aborts if the decimal point has several bytes */
    json_t *value = json_load_callback(give_text, &from, flags, error);
    uselocale(hosts);
    if (ran_out || from.status != LW_OK) {
        json_decref(value);
        value = NULL;
    }
    if (ran_out && error) {
        error->text[0] = '\0';
    }
    is_watched = ran_out = false;
    *out = value;
    return from.status;
}

json_t *lw_json_from_text(const char *text, size_t length, size_t flags, json_error_t *error)
{
    json_t *value = NULL;
    (void)lw_json_from_long_text(&value, text, length, flags, error, NULL);
    return value;
}

/* It is measured first, so that no buffer has to grow. */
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
