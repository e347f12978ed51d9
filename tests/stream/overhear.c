#include "overhear.h"

#include "base/memory.h"
#include "formats/bytes.h"
#include "saving.h"
#include "stream/stream.h"
#include "tokenizer/tokenizer.h"

static struct {
    lw_model *model;
    const lw_state *state;
    lw_token_list tokens;
} ear;

static lw_status listen_to_step(const lw_model *model, lw_step_part *parts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (parts[i].state == ear.state) {
            assert_ok(lw_token_list_add(&ear.tokens, parts[i].tokens, parts[i].count));
        }
    }
    return lw_model_step(model, parts, count);
}

void overhear(lw_model *model, const lw_stream *stream)
{
    ear.model = model;
    ear.state = stream->state;
    ear.tokens = (lw_token_list){0};
    model->step = listen_to_step;
}

lw_token_list overheard(void)
{
    ear.model->step = lw_model_step;
    return ear.tokens;
}

ptrdiff_t find_words(const lw_model *model, lw_token_list tokens, const char *words)
{
    char *text = lw_alloc(tokens.count + 1, sizeof "<|endoftext|>");
    size_t length = 0;
    for (size_t i = 0; i < tokens.count; i++) {
        lw_string spelt = lw_vocabulary_bytes(&model->tokenizer->vocabulary, tokens.items[i]);
        memcpy(text + length, spelt.length > 0 ? spelt.text : "", spelt.length);
        length += spelt.length;
    }
    const char *found = memmem(text, length, words, strlen(words));
    ptrdiff_t place = found ? found - text : -1;
    free(text);
    return place;
}

/* The content of a state file's chunks for the heads and the guide. */
static file_bytes save_state(const lw_stream *stream, const char *folder)
{
    test_path path = test_join(folder, "compared.state");
    const lw_stream_save_options options = {sizeof options, .flags = LW_SAVE_WITHOUT_TAPE};
    assert_ok(lw_stream_save((lw_stream *)stream, path.text, &options));
    file_bytes file = bytes_of(path.text);
    size_t kept = 0;
    for (size_t at = STATE_PREAMBLE; at < file.size;) {
        size_t length = lw_little_endian(file.data + at + 4, 4);
        if (memcmp(file.data + at, "HEAD", 4) == 0 || memcmp(file.data + at, "GUID", 4) == 0) {
            memmove(file.data + kept, file.data + at + STATE_CHUNK_HEAD, length);
            kept += length;
        }
        at += STATE_CHUNK_HEAD + length + STATE_SUM;
    }
    return (file_bytes){file.data, kept};
}

void assert_same_state(const lw_stream *one, const lw_stream *other, const char *folder)
{
    assert_int_equal(lw_stream_seen(one), lw_stream_seen(other));
    file_bytes states[] = {save_state(one, folder), save_state(other, folder)};
    assert_int_equal(states[0].size, states[1].size);
    assert_true(states[0].size > 0 && memcmp(states[0].data, states[1].data, states[0].size) == 0);
    assert_memory_equal(lw_stream_logits(one), lw_stream_logits(other), VOCAB * sizeof(float));
    free(states[0].data);
    free(states[1].data);
}
