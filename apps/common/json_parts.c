#include "common/json_parts.h"

json_t *app_json_recalled(const lw_stream *stream)
{
    json_t *list = json_array();
    lw_recall_info info = LW_RECALL_INFO_INIT;
    (void)lw_stream_get_recall_info(&info, stream);
    for (size_t i = 0; i < info.passages; i++) {
        lw_passage passage = LW_PASSAGE_INIT;
        (void)lw_stream_get_passage(&passage, stream, i);
        list = lw_json_append(
            list, json_pack("{so ss% sI sI sI sI}", "source", lw_json_text(passage.source), "text",
                            passage.text, passage.length, "first_line", (json_int_t)passage.first_line,
                            "last_line", (json_int_t)passage.last_line, "first_token",
                            (json_int_t)passage.first_token, "tokens", (json_int_t)passage.tokens));
    }
    return list;
}
