/* A conversation, as memory runs out. */
#include <stdio.h>

#include "base/error.h"
#include "chat/conversation.h"
#include "chat/talking.h"
#include "stream/stream.h"
#include "sweep.h"

static lw_status converse(lw_conversation **chat, const talk_stage *stage,
                          const lw_conversation_options *options)
{
    LW_TRY(lw_conversation_create(chat, stage->model, options));
    LW_TRY(talk_write_file(*chat, stage->story));
    return talk_say(*chat, "Who has the key?");
}

static void a_new_one_and_one_from_its_file(void **state)
{
    const talk_stage *stage = *state;
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/saved", stage->folder);
    lw_conversation_options options = talk_options(stage, true);
    options.guide = false;
    options.snapshots = 0;
    lw_conversation *chat = NULL;
    assert_ok(converse(&chat, stage, &options));
    assert_ok(lw_conversation_save(chat, path, 0));
    lw_conversation_free(chat);

    for (uint64_t turns = 1; turns <= 2; turns++) {
        for (sweep s = {0}; sweep_next(&s);) {
            if (survives(&s, converse(&chat, stage, &options))) {
                assert_int_equal(talk_info(chat).turns, turns);
            }
            lw_conversation_free(chat);
        }
        options.state = path;
        options.undoes = true;
    }
}

static lw_conversation *ask_once(const talk_stage *stage, bool rewrites, bool undoes)
{
    lw_conversation_options options = talk_options(stage, rewrites);
    options.guide = false;
    options.undoes = undoes;
    options.snapshots = 0;
    lw_conversation *chat = talk_start(stage, options);
    assert_ok(talk_write_file(chat, stage->story));
    assert_ok(talk_send(chat, "Which key has the zebra?"));
    talk_dictate(chat, "Two.");
    assert_true(recall_info_of(lw_conversation_stream(chat)).passages > 0);
    return chat;
}

/* Otherwise a reply that is to be rewritten could be read twice. */
static void taking_passages_back_needs_no_memory(void **state)
{
    const talk_stage *stage = *state;
    lw_conversation *chat = ask_once(stage, true, false);
    famine_begin(0, true);
    lw_status status = lw_undo_return(&chat->undo);
    (void)famine_end();
    assert_ok(status);
    assert_true(chat->stream->shown == 0 && recall_info_of(chat->stream).passages > 0);
    lw_conversation_free(chat);
}

/* The call takes back passages first. A step that fails is undone, so it can be taken again. */
static void going_on_after_passages(void **state)
{
    const talk_stage *stage = *state;
    char *text = talk_make_text(9000, 1);
    lw_conversation *straight = ask_once(stage, false, false);
    assert_ok(talk_write(straight, text));
    assert_true(talk_info(straight).skimmed_tokens > 0);
    for (sweep s = {0}; sweep_next(&s);) {
        lw_conversation *chat = ask_once(stage, false, true);
        if (!survives(&s, talk_write(chat, text))) {
            assert_int_equal(talk_info(chat).steps, 2);
            assert_ok(talk_write(chat, text));
        }
        assert_same_state(lw_conversation_stream(chat), lw_conversation_stream(straight), stage->folder);
        lw_conversation_free(chat);
    }
    lw_conversation_free(straight);
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_new_one_and_one_from_its_file),
                                       cmocka_unit_test(taking_passages_back_needs_no_memory),
                                       cmocka_unit_test(going_on_after_passages)};
    return cmocka_run_group_tests(tests, talk_set_stage, talk_clear_stage);
}
