#include "common/json_parts.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"

json_t *app_json_string(const char *bytes)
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

json_t *app_json_append(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) != 0) {
        json_decref(list);
        return NULL;
    }
    return list;
}

json_t *app_json_set(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) != 0) {
        json_decref(object);
        return NULL;
    }
    return object;
}

json_t *app_json_recalled(const lw_stream *stream)
{
    json_t *list = json_array();
    lw_recall_info info = LW_RECALL_INFO_INIT;
    (void)lw_stream_get_recall_info(&info, stream);
    for (size_t i = 0; i < info.passages; i++) {
        lw_passage passage = LW_PASSAGE_INIT;
        (void)lw_stream_get_passage(&passage, stream, i);
        list = app_json_append(
            list, json_pack("{so ss% sI sI sI sI}", "source", app_json_string(passage.source), "text",
                            passage.text, passage.length, "first_line", (json_int_t)passage.first_line,
                            "last_line", (json_int_t)passage.last_line, "first_token",
                            (json_int_t)passage.first_token, "tokens", (json_int_t)passage.tokens));
    }
    return list;
}
