/* What a stream does when its tape fills up or fails. */
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "story.h"
#include "tape/tape.h"

enum {
    MOST_LINES = 5000 /* far more than the tape keeps in memory */
};

static bool recalls(lw_stream *stream)
{
    feed_text(stream, "Molly owns your lynx.\n");
    feed_filler(stream, 20, 0);
    return ask_for(stream, "Whose lynx?", "Molly").text != NULL;
}

static void feed_until(lw_stream *stream, lw_recall_state wanted)
{
    for (size_t line = 0; line < MOST_LINES && recall_info_of(stream).state != wanted; line++) {
        feed_filler(stream, 1, line);
    }
    assert_int_equal(recall_info_of(stream).state, wanted);
}

static void a_tape_that_cannot_be_made_is_tried_again_at_a_reset(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    test_path folder = test_join(*state, "later");
    lw_stream *stream = create_stream(model, recall_options(folder.text, 0));
    assert_false(recalls(stream));
    assert_int_equal(recall_info_of(stream).state, LW_RECALL_FAILED);
    assert_non_null(strstr(recall_info_of(stream).message, folder.text));

    assert_int_equal(mkdir(folder.text, S_IRWXU), 0);
    lw_stream_reset(stream);
    assert_true(recalls(stream));
    assert_string_equal(recall_info_of(stream).message, "");
    lw_stream_free(stream);
    lw_model_free(model);
}

static void a_full_disk_only_turns_recall_off(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_stream *stream = create_stream(model, recall_options(*state, 0));
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    (void)signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){20000, usual.rlim_max}), 0);
    feed_until(stream, LW_RECALL_FAILED);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_non_null(strstr(recall_info_of(stream).message, "tape"));

    lw_stream_options options = recall_options(*state, 0);
    options.recall = NULL;
    lw_stream *plain = create_stream(model, options);
    for (size_t line = 0; info_of(plain).tokens < info_of(stream).tokens; line++) {
        feed_filler(plain, 1, line);
    }
    assert_false(recalls(stream) || recalls(plain));
    assert_true(go_on_alike(stream, plain));
    lw_stream_free(plain);
    lw_stream_free(stream);
    lw_model_free(model);
}

static void a_lost_tape_only_turns_recall_off(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    int descriptor = dup(STDERR_FILENO); /* the lowest that is free, which the tape will get */
    assert_int_equal(close(descriptor), 0);
    lw_stream *stream = create_stream(model, recall_options(*state, 0));
    assert_true(recalls(stream));
    for (size_t line = 0; line < MOST_LINES && recall_info_of(stream).tape_bytes == 0; line++) {
        feed_filler(stream, 1, line);
    }
    assert_int_equal(ftruncate(descriptor, 0), 0);

    assert_null(ask_for(stream, "Whose lynx?", "").text);
    assert_int_equal(recall_info_of(stream).state, LW_RECALL_FAILED);
    assert_non_null(strstr(recall_info_of(stream).message, "tape"));
    feed_filler(stream, 5, 0);
    lw_stream_free(stream);
    lw_model_free(model);
}

static void a_tape_at_its_limit_keeps_the_newest_text(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_stream *stream = NULL;
    lw_stream_options options = recall_options(*state, LW_TAPE_LEAST_LIMIT - 1);
    assert_fails(lw_stream_create(&stream, model, &options), LW_ERROR_ARGUMENT, "at least 65536");

    stream = create_stream(model, recall_options(*state, LW_TAPE_LEAST_LIMIT));
    feed_text(stream, "Rufus owns your oryx.\n");
    feed_until(stream, LW_RECALL_FULL);
    assert_null(ask_for(stream, "Whose oryx?", "oryx").text);
    assert_true(recalls(stream));
    lw_recall_info info = recall_info_of(stream);
    assert_true(info.tape_bytes <= LW_TAPE_LEAST_LIMIT && info.tape_tokens < info_of(stream).tokens);
    lw_stream_free(stream);
    lw_model_free(model);
}

static void a_reply_goes_to_the_tape(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_stream *stream = create_stream(model, recall_options(*state, 0));
    feed_filler(stream, 1, 0);
    lw_finish finish = LW_FINISH_END;
    assert_ok(lw_stream_generate(&finish, stream,
                                 &(lw_generate_options){sizeof(lw_generate_options), .max_tokens = 9}));
    assert_true(info_of(stream).tokens > 40 && recall_info_of(stream).tape_tokens == info_of(stream).tokens);
    lw_stream_free(stream);
    lw_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(a_tape_that_cannot_be_made_is_tried_again_at_a_reset),
        test_in_folder(a_full_disk_only_turns_recall_off),
        test_in_folder(a_lost_tape_only_turns_recall_off),
        test_in_folder(a_tape_at_its_limit_keeps_the_newest_text),
        test_in_folder(a_reply_goes_to_the_tape),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
