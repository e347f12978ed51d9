/* A reply that begins to copy the list in a pass's notes has all of it, though the weights are random. */
#include <stdlib.h>

#include "base/memory.h"
#include "running.h"
#include "stream/generator.h"
#include "stream/recall/recall.h"
#include "support/folder.h"

#define FIRST "09:05 WARN req=67394 POST /caf\xC3\xA9"
#define NOTES                                                                                                \
    "These match:\n\n[a.log]\n1. " FIRST " (line 38)\n2. " FIRST                                             \
    " again. Yes (line 54)\n[b. log]\n3. ok (line 7)\n\n"                                                    \
    "The count is 3."
#define NUMBERED "1. " FIRST " (line 38)\n2. " FIRST " again. Yes (line 54)\n[b. log]\n3. ok (line 7)"

enum {
    REPLY_TOKENS = 200
};

typedef struct reply {
    char *text;
    lw_token_list tokens;
} reply;

static bool keep(void *user, lw_token token, const char *text, size_t length)
{
    reply *r = user;
    assert_ok(lw_append(&r->text, "%.*s", (int)length, length ? text : ""));
    assert_ok(token >= 0 ? lw_token_list_add(&r->tokens, &token, 1) : LW_OK);
    return true;
}

static lw_stream *stream_with_notes(const lw_model *model, const char *notes)
{
    lw_recall_options recall = LW_RECALL_OPTIONS_INIT;
    lw_stream_options options = LW_STREAM_OPTIONS_INIT;
    options.recall = &recall;
    lw_stream *stream = NULL;
    assert_ok(lw_stream_create(&stream, model, &options));
    assert_ok(lw_stream_show_notes(stream, (lw_string){notes, strlen(notes)}, NULL, NULL));
    return stream;
}

/* The reply is sampled, and begins with the known tokens. */
static reply go_on(lw_stream *stream, const lw_token *known, size_t count)
{
    reply r = {0};
    lw_sampling sampling = LW_SAMPLING_INIT;
    sampling.temperature = 1;
    lw_generate_options options = LW_GENERATE_OPTIONS_INIT;
    options.sampling = &sampling;
    options.max_tokens = REPLY_TOKENS;
    options.on_reply = keep;
    options.user = &r;
    lw_finish finish = LW_FINISH_END;
    assert_ok(lw_stream_feed(stream, known, count, NULL, NULL));
    assert_ok(lw_stream_generate_with(&finish, stream, &options,
                                      &(lw_generator_hooks){.known = known, .known_count = count}));
    lw_stream_free(stream);
    return r;
}

static reply begin_with(lw_stream *stream, const char *opening)
{
    lw_token_list known = {0};
    assert_ok(
        lw_encode_sequel(stream->model->tokenizer, opening, strlen(opening), lw_token_list_add, &known));
    reply r = go_on(stream, known.items, known.count);
    free(known.items);
    return r;
}

static void release(reply r)
{
    free(r.text);
    free(r.tokens.items);
}

static void a_copy_is_completed_and_a_retelling_is_not(void **folder)
{
    static const char *const cases[][3] = {
        {NOTES, "Here:\n1. 09:05 WARN req=67394 POST", "Here:\n" NUMBERED},
        {NOTES, "- 09:05 WARN req=67394 POST",
         "- " FIRST " (line 38)\n- " FIRST " again. Yes (line 54)\n[b. log]\n- ok (line 7)"},
        {"Rows:\n1. al,4 (line 3)\n2. bo,5 (line 9)", "1. al,4", "1. al,4 (line 3)\n2. bo,5 (line 9)"},
        {NOTES, "1. 09:05 WARN", NULL},
        {NOTES, "1. Request 67394, which was a POST", NULL},
        {NOTES, "The first is 09:05 WARN req=67394 POST", NULL},
        {"Part 1: 09:05 WARN req=67394 POST (line 38)", "1. 09:05 WARN req=67394 POST", NULL},
    };
    lw_model *model = write_and_load_tiny(*folder);
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        reply r = begin_with(stream_with_notes(model, cases[i][0]), cases[i][1]);
        if (cases[i][2]) {
            assert_in_range(strlen(r.text), strlen(cases[i][2]), SIZE_MAX);
            assert_memory_equal(r.text, cases[i][2], strlen(cases[i][2]));
        } else {
            assert_null(strstr(r.text, "(line"));
        }
        release(r);
    }
    lw_model_free(model);
}

static void it_is_the_same_from_a_file_and_from_the_midst_of_the_list(void **folder)
{
    static const char opening[] = "1. 09:05 WARN req=67394 POST";
    lw_model *model = write_and_load_tiny(*folder);
    lw_stream *stream = stream_with_notes(model, NOTES);
    test_path path = test_join(*folder, "state");
    assert_ok(lw_stream_save(stream, path.text, NULL));
    reply whole = begin_with(stream, opening);
    assert_true(strlen(whole.text) > strlen(NUMBERED));

    assert_ok(lw_stream_load(&stream, model, path.text, NULL));
    reply loaded = begin_with(stream, opening);
    reply resumed = go_on(stream_with_notes(model, NOTES), whole.tokens.items, strlen(opening) + 10);
    assert_string_equal(loaded.text, whole.text);
    assert_string_equal(resumed.text, whole.text);
    release(whole);
    release(loaded);
    release(resumed);
    lw_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(a_copy_is_completed_and_a_retelling_is_not),
        test_in_folder(it_is_the_same_from_a_file_and_from_the_midst_of_the_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
