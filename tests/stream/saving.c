#include "saving.h"

#include "base/memory.h"

enum {
    REPLY_TOKENS = 12
};

tiny_model small_mixed_model(void)
{
    tiny_model tiny = tiny_model_gemma3();
    tiny.config.layers = 4;
    tiny.config.hidden = 32;
    tiny.config.feed_forward = 32;
    tiny.config.head_size = 8;
    return tiny;
}

tiny_model small_sliding_model(void)
{
    tiny_model tiny = small_mixed_model();
    tiny.config.layers = 1;
    tiny.config.sliding_window = 360;
    return tiny;
}

lw_model *write_and_load(const tiny_model *tiny, const char *folder)
{
    tiny_model_write(tiny, folder);
    return load_tiny(folder, LW_WEIGHTS_F32, 1);
}

lw_stream_options small_options(const char *folder, lw_attention attention)
{
    static lw_recall_options recall;
    recall = (lw_recall_options){sizeof recall, 96, 0, folder};
    return (lw_stream_options){sizeof(lw_stream_options), attention, 32, 64, 300, .seed = 7,
                               .recall = &recall};
}

void tell_story(lw_stream *stream, uint64_t tokens)
{
    assert_ok(lw_stream_mark(stream, "story.txt", 10));
    feed_filler(stream, 1, 0);
    feed_text(stream, "Molly owns your lynx.\n");
    while (info_of(stream).tokens + 40 + REPLY_TOKENS <= tokens) {
        feed_filler(stream, 1, info_of(stream).tokens);
    }
    (void)ask_for(stream, "Whose lynx?", "");
    while (info_of(stream).tokens < tokens) {
        (void)say_next(stream);
    }
}

lw_token say_next(lw_stream *stream)
{
    const lw_sampling settings = {sizeof settings, 1, 4, 1, .presence_penalty = 2, .frequency_penalty = 1};
    lw_token token = 0;
    assert_ok(lw_stream_sample(&token, stream, &settings));
    assert_ok(lw_stream_feed(stream, &token, 1, NULL, NULL));
    return token;
}

lw_stream *load_stream(const lw_model *model, const char *path)
{
    lw_stream *stream = NULL;
    assert_ok(lw_stream_load(&stream, model, path, NULL));
    return stream;
}

file_bytes bytes_of(const char *path)
{
    file_bytes file = {0};
    file.data = (uint8_t *)test_read_file(&file.size, path);
    return file;
}

void assert_file_is(const char *path, file_bytes expected)
{
    file_bytes found = bytes_of(path);
    assert_int_equal(found.size, expected.size);
    assert_true(memcmp(found.data, expected.data, found.size) == 0);
    free(found.data);
}

bool keep_note(void *user, const void *note, size_t length)
{
    file_bytes *kept = user;
    *kept = (file_bytes){lw_alloc(length + 1, 1), length};
    memcpy(kept->data, note, length + 1);
    return true;
}
