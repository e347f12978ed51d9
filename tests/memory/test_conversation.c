/* A conversation, as memory runs out. */
#include <stdio.h>

#include "base/error.h"
#include "chat/talking.h"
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

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_new_one_and_one_from_its_file)};
    return cmocka_run_group_tests(tests, talk_set_stage, talk_clear_stage);
}
