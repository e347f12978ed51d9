/* The middle of a long text goes only to the tape. */
#include "base/numbers.h"
#include "chat/conversation.h"
#include "stream/stream.h"
#include "talking.h"

enum {
    REACH = 8192, /* of the states here */
    LONG = 12345
};

static lw_conversation_options raw_options(const talk_stage *stage)
{
    lw_conversation_options options = talk_options(stage, false);
    options.system = options.chat_template = NULL;
    options.raw = true;
    options.guide = false;
    return options;
}

static void assert_counts(const lw_conversation *chat, uint64_t tokens, uint64_t skimmed)
{
    lw_stream_info info = info_of(chat->stream);
    assert_int_equal(info.tokens, tokens);
    assert_int_equal(info.skimmed_tokens, skimmed);
    assert_int_equal(info.dropped_tokens, skimmed);
    assert_int_equal(info.exact_tokens + info.folded_tokens + info.dropped_tokens, tokens);
    assert_int_equal(talk_info(chat).read_tokens, tokens);
    assert_int_equal(talk_info(chat).skimmed_tokens, skimmed);
}

/* Of a raw text, which has a token for each byte. */
static void assert_skimmed(const talk_stage *stage, const lw_conversation *chat, const char *text)
{
    size_t length = strlen(text);
    lw_skim_plan plan = lw_plan_skim(&chat->stream->budget, length);
    assert_counts(chat, length, plan.skimmed);
    lw_token_list tape = talk_read_tape(chat);
    for (size_t i = 0; i < length; i++) {
        assert_int_equal(tape.items[i], text[i]);
    }
    lw_stream *plain = talk_plain_twin(chat);
    size_t resumed = plan.opening + plan.skimmed;
    assert_ok(lw_stream_feed(plain, tape.items, plan.opening, NULL, NULL));
    assert_ok(lw_stream_feed(plain, tape.items + resumed, length - resumed, NULL, NULL));
    assert_same_state(chat->stream, plain, stage->folder);
    lw_stream_free(plain);
    free(tape.items);
}

static void the_model_reads_no_more_than_the_state_can_reach(void **state)
{
    (void)state;
    const lw_budget budgets[] = {
        {.shape.horizon = 300}, {.shape.horizon = 20001}, {.shape = {.window = 32768, .slides = true}}};
    for (const lw_budget *budget = budgets; budget < budgets + LW_COUNT(budgets); budget++) {
        size_t reach = lw_budget_reach(budget);
        assert_true(reach >= REACH && reach >= budget->shape.horizon && reach >= budget->shape.window);
        uint64_t before = 0;
        for (uint64_t length = 0; length < 3 * reach; length++) {
            lw_skim_plan plan = lw_plan_skim(budget, length);
            assert_int_equal(plan.skimmed > 0, length > reach);
            assert_true(plan.skimmed >= before && plan.skimmed % LW_BLOCK == 0 &&
                        length - plan.skimmed <= reach);
            assert_true(plan.skimmed == 0 || plan.opening + plan.skimmed + plan.stretch <= length);
            before = plan.skimmed;
        }
    }
}

static void a_state_is_that_of_the_opening_and_the_last_stretch(void **state)
{
    const talk_stage *stage = *state;
    const size_t lengths[] = {REACH, REACH + 1, LONG, 100000};
    for (size_t i = 0; i < 2 * LW_COUNT(lengths); i++) {
        char *text = talk_make_text(lengths[i / 2], i);
        lw_conversation *chat = talk_start(stage, raw_options(stage));
        assert_ok(i % 2 ? talk_write_file(chat, test_write_text(stage->folder, "long.txt", text).text)
                        : talk_write(chat, text));
        assert_int_equal(chat->stream->skimmed > 0, lengths[i / 2] > REACH);
        assert_skimmed(stage, chat, text);
        lw_conversation_free(chat);
        free(text);
    }
}

/* As a pipe gives them, with waits in between. */
static void the_pieces_in_which_a_text_arrives_do_not_matter(void **state)
{
    const talk_stage *stage = *state;
    char *text = talk_make_text(LONG, 1);
    for (uint64_t most = 1; most < LONG; most *= 20) {
        lw_conversation *chat = talk_start(stage, raw_options(stage));
        assert_ok(lw_conversation_begin_message(chat));
        uint64_t random = most;
        for (size_t at = 0; at < LONG;) {
            size_t length = lw_min(LONG - at, 1 + lw_random_next(&random) % most);
            assert_ok(lw_feeder_write(&chat->feeder, text + at, length, LW_SPAN_TEXT));
            assert_ok(length % 2 ? lw_composer_release(&chat->feeder.composer) : LW_OK);
            at += length;
        }
        assert_ok(lw_composer_flush(&chat->feeder.composer, 0));
        assert_skimmed(stage, chat, text);
        lw_conversation_free(chat);
    }
    free(text);
}

static void all_is_read_on_request_and_where_a_tape_would_not_do(void **state)
{
    const talk_stage *stage = *state;
    char *text = talk_make_text(LONG, 1);
    test_path missing = test_join(stage->folder, "missing");
    lw_conversation_options options[] = {raw_options(stage), raw_options(stage), raw_options(stage),
                                         raw_options(stage)};
    options[0].reads_all = true;
    options[1].tape_folder = missing.text;
    options[2].recall = false;
    options[2].recall_slots = 0;
    options[3].guide = true;
    for (size_t i = 0; i < LW_COUNT(options); i++) {
        lw_conversation *chat = talk_start(stage, options[i]);
        assert_ok(talk_write(chat, text));
        assert_counts(chat, LONG, 0);
        assert_int_equal(recall_info_of(chat->stream).state == LW_RECALL_FAILED, i == 1);
        if (!options[i].guide) {
            lw_stream *plain = talk_plain_twin(chat);
            feed_text(plain, text);
            assert_same_state(chat->stream, plain, stage->folder);
            lw_stream_free(plain);
        }
        lw_conversation_free(chat);
    }
    free(text);
}

/* Three sources, of which the second lies wholly in what is skimmed. */
static lw_status send_long_message(lw_conversation *chat)
{
    char *text = talk_make_text(LONG, 1);
    const lw_chat_part parts[] = {{.source = "first", .text = text, .length = 2000},
                                  {.source = "note", .text = "The walrus sleeps.", .length = 18},
                                  {.source = "last", .text = text, .length = LONG},
                                  {.text = "Who sleeps, the walrus?", .length = 23}};
    lw_status status = lw_conversation_send(chat, parts, LW_COUNT(parts));
    free(text);
    return status;
}

static lw_conversation_options chat_options(const talk_stage *stage, bool rewrites)
{
    lw_conversation_options options = talk_options(stage, rewrites);
    options.guide = false;
    return options;
}

static void what_was_skimmed_is_recalled_with_its_source(void **state)
{
    const talk_stage *stage = *state;
    lw_conversation_options options = chat_options(stage, false);
    lw_conversation *chats[2];
    lw_token_list tapes[2];
    for (size_t i = 0; i < 2; i++) {
        options.reads_all = i;
        chats[i] = talk_start(stage, options);
        overhear(stage->model, chats[i]->stream);
        assert_ok(send_long_message(chats[i]));
        lw_token_list read = overheard();
        tapes[i] = talk_read_tape(chats[i]);
        const lw_stream *stream = chats[i]->stream;
        assert_counts(chats[i], tapes[i].count, tapes[i].count + stream->shown - read.count);
        assert_int_equal(find_words(stage->model, read, "walrus sleeps") > REACH / 2, !options.reads_all);
        bool is_listed = false;
        for (size_t k = 0; k < recall_info_of(stream).passages; k++) {
            is_listed = is_listed || strcmp(passage_of(stream, k).source, "note") == 0;
        }
        assert_true(is_listed);
        free(read.items);
    }
    assert_int_equal(tapes[0].count, tapes[1].count);
    assert_memory_equal(tapes[0].items, tapes[1].items, tapes[0].count * sizeof(lw_token));
    for (size_t i = 0; i < 2; i++) {
        free(tapes[i].items);
        lw_conversation_free(chats[i]);
    }
}

typedef struct watch {
    const lw_conversation *chat; /* or NULL */
    uint64_t skimmed;            /* more than this cancels */
} watch;

static bool has_skimmed(void *user)
{
    const watch *w = user;
    return w->chat && w->chat->stream->skimmed > w->skimmed;
}

static void skimming_is_undone_read_again_and_saved(void **state)
{
    const talk_stage *stage = *state;
    test_path path = test_join(stage->folder, "skimmed.state");
    for (int32_t variant = 0; variant < 4; variant++) {
        watch w = {0};
        lw_conversation_options options = chat_options(stage, variant % 2);
        lw_conversation *straight = talk_start(stage, options);
        options.undoes = true;
        options.snapshots = variant;
        options.observer = &(lw_observer){sizeof(lw_observer), .is_cancelled = has_skimmed, .user = &w};
        lw_conversation *winding = talk_start(stage, options);
        assert_ok(send_long_message(straight));
        assert_ok(talk_reply(straight));
        assert_ok(send_long_message(winding));
        assert_ok(talk_reply(winding));

        w = (watch){winding, straight->stream->skimmed};
        assert_int_equal(send_long_message(winding), LW_CANCELLED);
        w.chat = NULL;
        for (int i = 0; i < 4; i++) {
            assert_ok(talk_say(winding, "And the walrus?"));
        }
        for (int i = 0; i < 4; i++) {
            assert_ok(lw_conversation_undo(winding));
        }
        assert_ok(lw_conversation_save(winding, path.text, 0));
        lw_conversation_free(winding);

        options = (lw_conversation_options)LW_CONVERSATION_OPTIONS_INIT;
        options.state = path.text;
        lw_conversation *resumed = talk_start(stage, options);
        assert_int_equal(resumed->stream->skimmed, straight->stream->skimmed);
        assert_ok(send_long_message(resumed));
        assert_ok(send_long_message(straight));
        assert_same_state(resumed->stream, straight->stream, stage->folder);
        talk_assert_same_files(stage, straight, resumed);
    }
}

static void what_follows_a_cancelled_skim_is_read(void **state)
{
    const talk_stage *stage = *state;
    watch w = {0};
    lw_conversation_options options = chat_options(stage, false);
    options.observer = &(lw_observer){sizeof(lw_observer), .is_cancelled = has_skimmed, .user = &w};
    lw_conversation *chat = talk_start(stage, options);
    w.chat = chat;
    assert_int_equal(send_long_message(chat), LW_CANCELLED);
    w.chat = NULL;
    uint64_t skimmed = chat->stream->skimmed;
    assert_ok(talk_send(chat, "Hi"));
    assert_counts(chat, recall_info_of(chat->stream).tape_tokens, skimmed);
    assert_ok(talk_reply(chat));
    lw_conversation_free(chat);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_model_reads_no_more_than_the_state_can_reach),
        cmocka_unit_test(a_state_is_that_of_the_opening_and_the_last_stretch),
        cmocka_unit_test(the_pieces_in_which_a_text_arrives_do_not_matter),
        cmocka_unit_test(all_is_read_on_request_and_where_a_tape_would_not_do),
        cmocka_unit_test(what_was_skimmed_is_recalled_with_its_source),
        cmocka_unit_test(skimming_is_undone_read_again_and_saved),
        cmocka_unit_test(what_follows_a_cancelled_skim_is_read),
    };
    return cmocka_run_group_tests(tests, talk_set_stage, talk_clear_stage);
}
