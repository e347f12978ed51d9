/* The program's and the server's own parsers and buffers, as memory runs out. */
#include <stdlib.h>

#include "chat/saved.h"
#include "server/outbox.h"
#include "server/request.h"
#include "sweep.h"

static void the_note_of_a_state_file(void **state)
{
    (void)state;
    lw_saved_chat note = {.model = "a/model", .state.turns = 3};
    char *expected = NULL;
    assert_ok(lw_saved_chat_print(&expected, &note));
    for (sweep s = {0}; sweep_next(&s);) {
        char *text = NULL;
        if (survives(&s, lw_saved_chat_print(&text, &note))) {
            assert_string_equal(text, expected);
        }
        free(text);
    }
    for (sweep s = {0}; sweep_next(&s);) {
        lw_saved_chat parsed;
        if (survives(&s, lw_saved_chat_parse(&parsed, expected, strlen(expected), "state"))) {
            assert_string_equal(parsed.model, "a/model");
        }
        lw_saved_chat_free(&parsed);
    }
    free(expected);
}

static void a_request(void **state)
{
    (void)state;
    char body[] =
        "{\"messages\": [{\"role\": \"user\", \"content\": [{\"type\": \"text\", \"text\": \"Hello\"}]}],"
        " \"logit_bias\": {\"5\": 1}, \"stop\": \"end\", \"tool_choice\": \"none\"}";
    char *copy = strdup(body); /* the request takes it over */
    for (sweep s = {0}; sweep_next(&s); copy = strdup(body)) {
        server_request request = {.is_chat = true, .vocabulary = 10, .max_tokens = 1};
        if (survives(&s, server_request_parse(&request, copy, strlen(body)))) {
            assert_memory_equal(request.messages[0].parts[0].text, "Hello", strlen("Hello"));
        }
        server_request_free(&request);
    }
    free(copy);
}

/* Otherwise a client would take the part that came for the whole reply. */
static void a_stream_of_events_without_its_end_is_cut_off(void **state)
{
    (void)state;
    for (sweep s = {0}; sweep_next(&s);) {
        server_outbox *outbox = server_outbox_create();
        server_outbox_begin_stream(outbox);
        bool is_told = survives(&s, server_outbox_post(outbox, json_pack("{ss}", "error", "why")));
        server_outbox_close(outbox, 503);
        assert_int_equal(server_outbox_look(outbox).is_cut_off, !is_told);
        server_outbox_leave(outbox);
        server_outbox_leave(outbox);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_note_of_a_state_file),
        cmocka_unit_test(a_request),
        cmocka_unit_test(a_stream_of_events_without_its_end_is_cut_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
