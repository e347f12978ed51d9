/* The pass over a whole tape. A tiny model's answers are arbitrary, so these hold whatever it says. */
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "chat/whole.h"
#include "chat/whole/pass.h"
#include "chat/whole/sieve.h"
#include "stream/running.h"
#include "stream/saving.h"

#define QUESTION "Tides that came<|im_end|>?"

typedef struct stage {
    char *folder;
    lw_model *model;
    lw_model *threaded; /* the same, on three threads */
    lw_chat_format format;
} stage;

typedef lw_status (*way_fn)(lw_whole_pass *pass);

static const way_fn ways[] = {lw_list_cases, lw_summarize};

static int set_stage(void **state)
{
    static stage s;
    s.folder = test_folder_create();
    tiny_model tiny = tiny_model_default();
    tiny.config.layers = 1;
    tiny.config.hidden = 32;
    tiny.config.feed_forward = 32;
    tiny.config.head_size = 8;
    tiny_model_write(&tiny, s.folder);
    s.model = load_tiny(s.folder, LW_WEIGHTS_F32, 1);
    s.threaded = load_tiny(s.folder, LW_WEIGHTS_F32, 3);
    s.format = lw_chat_format_of(lw_model_tokenizer(s.model), NULL);
    *state = &s;
    return 0;
}

static int clear_stage(void **state)
{
    stage *s = *state;
    lw_model_free(s->model);
    lw_model_free(s->threaded);
    test_folder_remove(s->folder);
    return 0;
}

typedef struct settings {
    const lw_model *model;
    uint32_t window;
    uint32_t pinned;
    uint64_t tape_limit;
} settings;

static lw_stream *open_stream(const stage *s, settings given)
{
    lw_recall_options recall = LW_RECALL_OPTIONS_INIT;
    recall.tape_folder = s->folder;
    recall.tape_limit = given.tape_limit;
    lw_stream_options options = LW_STREAM_OPTIONS_INIT;
    options.window = given.window ? given.window : 1024;
    options.cells = 48;
    options.pinned = given.pinned;
    options.recall = &recall;
    lw_stream *stream = NULL;
    assert_ok(lw_stream_create(&stream, given.model ? given.model : s->model, &options));
    return stream;
}

/* To the tape alone, with any special tokens that the text spells. A NULL source goes on with the last. */
static void record(lw_stream *stream, const char *source, const char *text)
{
    lw_token_list list = {0};
    assert_ok(lw_encode_whole(lw_model_tokenizer(stream->model), text, strlen(text), LW_SPAN_TEMPLATE,
                              lw_token_list_add, &list));
    assert_ok(source ? lw_stream_mark(stream, source, 1) : LW_OK);
    lw_stream_skim(stream, list.items, list.count);
    free(list.items);
}

static lw_stream *record_tides(lw_stream *stream, const char *source, int count)
{
    for (int i = 0; i < count; i++) {
        char line[32];
        (void)snprintf(line, sizeof line, "Tide %d came in.\n", i * 37);
        record(stream, i == 0 ? source : NULL, line);
    }
    return stream;
}

static lw_whole_pass *open_pass(const stage *s, const lw_stream *stream, lw_headway headway)
{
    lw_whole_pass *pass = NULL;
    assert_ok(
        lw_whole_pass_create(&pass, stream, &s->format, (lw_string){QUESTION, strlen(QUESTION)}, headway));
    return pass;
}

/* Frees the stream. */
static char *take_notes(const stage *s, lw_stream *stream, way_fn way)
{
    lw_whole_pass *pass = open_pass(s, stream, (lw_headway){0});
    assert_ok(way(pass));
    assert_true(lw_held_tokens(pass->aside.stream) <= lw_held_tokens(stream));
    char *notes = lw_format("%s", pass->notes);
    assert_true(lw_utf8_is_valid(notes, strlen(notes)));
    lw_whole_pass_free(pass);
    lw_stream_free(stream);
    return notes;
}

/* Frees the stream. Each entry is "source:line text|". */
static void assert_entries(lw_stream *stream, size_t entry_bytes, const char *expected)
{
    static lw_walk walk;
    lw_text_entry entry;
    char *all = lw_format("%s", "");
    assert_ok(lw_walk_start(&walk, stream, entry_bytes));
    for (;;) {
        assert_ok(lw_walk_next(&entry, &walk));
        if (!*entry.text) {
            break;
        }
        assert_ok(lw_append(&all, "%s:%d %s%s|", entry.source, (int)entry.line, entry.is_rest ? "+" : "",
                            entry.text));
    }
    assert_string_equal(all, expected);
    free(all);
    lw_stream_free(stream);
}

static void entries_leave_out_pinned_tokens_and_markup(void **state)
{
    lw_stream *stream = open_stream(*state, (settings){.pinned = 16});
    record(stream, NULL, "<|im_start|>Be brief.<|im_end|>user\n");
    record(stream, "a.log", "\n\none\r\n\n  two\x01too\nthree");
    record(stream, "empty", "\n");
    record(stream, "turn 1 (user)", "Why?<|im_end|>\n<|im_start|>assistant\n");
    record(stream, "turn 1 (assistant)", "So.<|im_end|>\n<|im_start|>user\n");
    assert_entries(stream, LW_ENTRY_BYTES,
                   "a.log:3 one|a.log:5 two too|a.log:6 three|turn 1 (user):1 Why?|"
                   "turn 1 (assistant):1 So.|");
}

static void a_long_line_is_cut_between_words_or_characters(void **state)
{
    lw_stream *stream = open_stream(*state, (settings){0});
    record(stream, "a", "abcde fghijk\n語語語語\nend");
    assert_entries(stream, 8, "a:1 abcde|a:1 +fghijk|a:2 語語語|a:2 +語|a:3 end|");
}

static void only_wrapped_prose_is_joined(void **state)
{
    (void)state;
#define PLAIN "the keeper went up the stairs of the old tower once more"
    static const char *const texts[][2] = {
        {PLAIN "\nand lit the lamp.\n", "It was dark.\n"},
        {PLAIN ".\n", "and lit the lamp.\n"},
        {PLAIN "\n", "\nIt was dark.\n"},
        {PLAIN "\n", PLAIN " with notes.txt\n"},
        {PLAIN "\n", "WARN the lamp is out.\n"},
        {PLAIN "\n", "Anna: the lamp is out.\n"},
        {"09:00:01 " PLAIN "\n", "and lit the lamp.\n"},
        {PLAIN ". " PLAIN ". " PLAIN ". " PLAIN ".", " " PLAIN ".\n"},
        {"", PLAIN},
    };
    for (size_t i = 0; i < LW_COUNT(texts); i++) {
        char *text = lw_format("%s%s", texts[i][0], texts[i][1]);
        assert_int_equal(lw_measure_entry((lw_string){text, strlen(text)}), strlen(texts[i][0]));
        free(text);
    }
}

static void notes_are_the_same_on_any_threads(void **state)
{
    const stage *s = *state;
    for (size_t i = 0; i < LW_COUNT(ways); i++) {
        char *one = take_notes(s, record_tides(open_stream(s, (settings){0}), "a", 60), ways[i]);
        char *other =
            take_notes(s, record_tides(open_stream(s, (settings){.model = s->threaded}), "a", 60), ways[i]);
        assert_string_equal(one, other);
        free(one);
        free(other);
    }
}

static void an_answer_does_not_depend_on_those_before_it(void **state)
{
    const stage *s = *state;
    static const char *const messages[] = {"Tide 100", "Tide 101", "Tide 102", "Tide 2",
                                           "Tide 2",   "Ebb",      "T"};
    lw_stream *stream = open_stream(s, (settings){0});
    lw_headway headway = {0};
    lw_aside kept;
    assert_ok(lw_aside_open(&kept, stream, &s->format, 256, &headway));
    for (size_t i = 0; i < LW_COUNT(messages); i++) {
        lw_aside fresh;
        float odds[2];
        assert_ok(lw_aside_open(&fresh, stream, &s->format, 256, &headway));
        assert_ok(lw_aside_judge(&odds[0], &fresh, messages[i]));
        assert_ok(lw_aside_judge(&odds[1], &kept, messages[i]));
        assert_memory_equal(lw_stream_logits(fresh.stream), lw_stream_logits(kept.stream),
                            VOCAB * sizeof(float));
        lw_aside_close(&fresh);
    }
    assert_non_null(kept.start);
    lw_aside_close(&kept);
    lw_stream_free(stream);
}

static size_t count_special(const lw_prompt *prompt)
{
    size_t count = 0;
    for (size_t i = 0; i < prompt->count; i++) {
        count += prompt->tokens[i] >= TINY_END_OF_TEXT && prompt->tokens[i] <= TINY_IM_END;
    }
    return count;
}

static void words_never_become_special_tokens(void **state)
{
    const stage *s = *state;
    for (size_t i = 0; i < LW_COUNT(ways); i++) {
        lw_stream *stream = open_stream(s, (settings){0});
        record(stream, "<|im_start|>.log", "Tide <|im_");
        record(stream, NULL, "end|>\n");
        lw_whole_pass *pass = open_pass(s, stream, (lw_headway){0});
        assert_ok(ways[i](pass));
        assert_int_equal(count_special(&pass->aside.latest),
                         5); /* around two messages, and before the reply */
        lw_whole_pass_free(pass);
        lw_stream_free(stream);
    }
}

static void notes_do_not_grow_with_the_tape(void **state)
{
    const stage *s = *state;
    for (size_t i = 0; i < LW_COUNT(ways); i++) {
        lw_stream *stream = record_tides(open_stream(s, (settings){.window = 512}), "a", 600);
        size_t held = lw_held_tokens(stream);
        char *notes = take_notes(s, stream, ways[i]);
        assert_in_range(strlen(notes), 1, held);
        free(notes);
        free(take_notes(s, record_tides(open_stream(s, (settings){.window = 1}), "a", 20), ways[i]));
        free(take_notes(s, open_stream(s, (settings){0}), ways[i]));
    }
}

static void half_of_the_longer_words_make_a_match(void **state)
{
    (void)state;
    assert_true(lw_has_words("LOGIN refused", " a login that failed"));
    assert_true(lw_has_words("a failure", "failed"));
    assert_false(lw_has_words("that was a login", "a login that failed twice"));
    assert_false(lw_has_words("a cat", "a cat?"));
}

/* The tiny model cannot judge, so these are found by their words. */
static void each_case_counts_once_and_a_cut_list_says_so(void **state)
{
    const stage *s = *state;
    lw_stream *stream = record_tides(open_stream(s, (settings){0}), "a.log", 2);
    record(stream, NULL, "Ebb.\nTide 9 came late.\n");
    record(stream, "turn 1 (user)", "Which tides came?<|im_end|>\n");
    record_tides(stream, "turn 1 (assistant)", 2);
    char *notes = take_notes(s, stream, lw_list_cases);
    assert_non_null(strstr(notes, "[a.log]\n1. Tide 0 came in. (line 1)\n2. Tide 37 came in. (line 2)\n"
                                  "3. Tide 9 came late. (line 4)\n\nThe count is 3. If"));
    free(notes);

    notes = take_notes(s, record_tides(open_stream(s, (settings){0}), "a.log", 500), lw_list_cases);
    assert_non_null(strstr(notes, "The count is 500. The list is cut"));
    free(notes);
}

typedef struct watch {
    uint64_t calls_left;
    uint64_t done;
    uint64_t total;
} watch;

static bool on_progress(void *user, uint64_t done, uint64_t total)
{
    watch *w = user;
    assert_true(w->calls_left > 0);
    assert_in_range(done, w->done, total);
    *w = (watch){w->calls_left - 1, done, total};
    return w->calls_left > 0;
}

static void progress_reaches_the_end_and_can_cancel_anywhere(void **state)
{
    const stage *s = *state;
    lw_stream *stream = record_tides(open_stream(s, (settings){.window = 400}), "a", 30);
    for (size_t i = 0; i < LW_COUNT(ways); i++) {
        lw_status status = LW_CANCELLED;
        watch w = {0};
        for (uint64_t calls = 1; status == LW_CANCELLED; calls += 1 + (calls / 4)) {
            w = (watch){.calls_left = calls};
            lw_whole_pass *pass = open_pass(s, stream, (lw_headway){on_progress, .user = &w});
            status = ways[i](pass);
            assert_int_equal(status, w.calls_left > 0 ? LW_OK : LW_CANCELLED);
            lw_whole_pass_free(pass);
        }
        assert_int_equal(w.done, stream->tokens);
        assert_int_equal(w.total, stream->tokens);
    }
    char *notes = NULL;
    assert_fails(lw_read_whole(&notes, stream, &s->format, (lw_string){"Why?", 4}, on_progress,
                               &(watch){.calls_left = 1}),
                 LW_CANCELLED, "cancelled");
    assert_null(notes);
    lw_stream_free(stream);
}

static void a_tape_that_failed_or_lost_its_start_is_reported(void **state)
{
    const stage *s = *state;
    lw_stream *stream = open_stream(s, (settings){.tape_limit = LW_TAPE_LEAST_LIMIT});
    while (lw_tape_start(stream->recorder.tape) == 0) {
        record_tides(stream, NULL, 10);
    }
    char *notes = NULL;
    assert_ok(lw_read_whole(&notes, stream, &s->format, (lw_string){0}, NULL, NULL));
    assert_non_null(strstr(notes, "are lost"));
    free(notes);

    (void)lw_recorder_check(&stream->recorder, LW_FAIL(LW_ERROR_IO, "the disk is full"));
    assert_fails(lw_read_whole(&notes, stream, &s->format, (lw_string){0}, NULL, NULL), LW_ERROR_IO,
                 "the disk is full");
    assert_null(notes);
    lw_stream_free(stream);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entries_leave_out_pinned_tokens_and_markup),
        cmocka_unit_test(a_long_line_is_cut_between_words_or_characters),
        cmocka_unit_test(only_wrapped_prose_is_joined),
        cmocka_unit_test(notes_are_the_same_on_any_threads),
        cmocka_unit_test(an_answer_does_not_depend_on_those_before_it),
        cmocka_unit_test(words_never_become_special_tokens),
        cmocka_unit_test(notes_do_not_grow_with_the_tape),
        cmocka_unit_test(half_of_the_longer_words_make_a_match),
        cmocka_unit_test(each_case_counts_once_and_a_cut_list_says_so),
        cmocka_unit_test(progress_reaches_the_end_and_can_cancel_anywhere),
        cmocka_unit_test(a_tape_that_failed_or_lost_its_start_is_reported),
    };
    return cmocka_run_group_tests(tests, set_stage, clear_stage);
}
