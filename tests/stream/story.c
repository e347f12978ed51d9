#include "story.h"

#include "base/memory.h"
#include "base/numbers.h"

lw_stream_options recall_options(const char *folder, uint64_t tape_limit)
{
    static lw_recall_options recall;
    recall = (lw_recall_options){sizeof recall, STORY_SLOTS, tape_limit, folder};
    return (lw_stream_options){sizeof(lw_stream_options), .window = STORY_WINDOW, .cells = 48, .horizon = 700,
                               .recall = &recall};
}

lw_stream *create_stream(const lw_model *model, lw_stream_options options)
{
    lw_stream *stream = NULL;
    assert_ok(lw_stream_create(&stream, model, &options));
    return stream;
}

void feed_text(lw_stream *stream, const char *text)
{
    size_t count = strlen(text);
    lw_token *tokens = lw_alloc(count, sizeof(lw_token));
    for (size_t i = 0; i < count; i++) {
        tokens[i] = (uint8_t)text[i];
    }
    assert_ok(lw_stream_feed(stream, tokens, count, NULL, NULL));
    free(tokens);
}

void feed_filler(lw_stream *stream, size_t lines, uint64_t seed)
{
    for (size_t i = 0; i < lines; i++) {
        char line[] = "xxxx xxxxx xxx xxxxxx xxxx xxxxxxx xxx.\n";
        for (char *at = strchr(line, 'x'); at; at = strchr(at, 'x')) {
            *at = (char)('a' + lw_random_next(&seed) % 8);
        }
        feed_text(stream, line);
    }
}

lw_recall_info recall_info_of(const lw_stream *stream)
{
    lw_recall_info info = LW_RECALL_INFO_INIT;
    assert_ok(lw_stream_get_recall_info(&info, stream));
    return info;
}

lw_passage passage_of(const lw_stream *stream, size_t index)
{
    lw_passage passage = LW_PASSAGE_INIT;
    assert_ok(lw_stream_get_passage(&passage, stream, index));
    return passage;
}

lw_passage ask_for(lw_stream *stream, const char *question, const char *words)
{
    assert_ok(lw_stream_recall(stream, question, strlen(question), NULL, NULL));
    for (size_t i = 0; i < recall_info_of(stream).passages; i++) {
        if (strstr(passage_of(stream, i).text, words)) {
            return passage_of(stream, i);
        }
    }
    return (lw_passage)LW_PASSAGE_INIT;
}

bool go_on_alike(lw_stream *one, lw_stream *other)
{
    feed_filler(one, 4, 99);
    feed_filler(other, 4, 99);
    return memcmp((const void *)lw_stream_logits(one), (const void *)lw_stream_logits(other),
                  VOCAB * sizeof(float)) == 0;
}
