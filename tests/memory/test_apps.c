/* The program's and the server's own parsers and buffers, as memory runs out. */
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "chat/saved.h"
#include "server/api/dialects.h"
#include "server/api/openai.h"
#include "server/queue/outbox.h"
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
        server_request request = {.vocabulary = 10, .max_tokens = 1};
        if (survives(&s, server_request_parse(&request, server_openai_parse_chat, copy, strlen(body)))) {
            assert_memory_equal(request.messages[0].parts[0].text, "Hello", strlen("Hello"));
        }
        server_request_free(&request);
    }
    free(copy);
}

/* Each dialect passes over the others' keys. A tool's schema must not be loosened for lack of memory. */
static void a_request_with_tools(void **state)
{
    (void)state;
    static const server_parse_fn parsers[] = {server_openai_parse_chat, server_responses_parse,
                                              server_anthropic_parse, server_ollama_parse_chat};
    const char *body = "{\"input\": \"a\", \"messages\": [{\"role\": \"user\", \"content\": \"a\"}], "
                       "\"tools\": [{\"name\": \"f\","
                       " \"parameters\": {\"properties\": {\"b\": {\"pattern\": \"c\", \"uniqueItems\": "
                       "true, \"not\": {\"const\": 1}}}}}]}";
    for (size_t i = 0; i < LW_COUNT(parsers); i++) {
        char *copy = strdup(body);
        for (sweep s = {0}; sweep_next(&s); copy = strdup(body)) {
            server_request request = {.vocabulary = 10, .max_tokens = 1};
            if (survives(&s, server_request_parse(&request, parsers[i], copy, strlen(body)))) {
                assert_int_equal(request.tools.items->arguments->root->shapes->member_count, 1);
                assert_int_equal(json_array_size(request.warnings), 2);
            }
            server_request_free(&request);
        }
        free(copy);
    }
}

/* Otherwise a client would take the part that came for the whole reply. */
static void a_stream_of_events_without_its_end_is_cut_off(void **state)
{
    (void)state;
    for (sweep s = {0}; sweep_next(&s);) {
        server_outbox *outbox = server_outbox_create(&server_openai, server_openai.routes);
        server_outbox_begin_stream(outbox);
        server_event error = {SERVER_EVENT_ERROR, .fault = {503, .message = "why"}};
        bool is_told = survives(&s, server_outbox_post(outbox, &error));
        server_outbox_close(outbox, 503);
        assert_int_equal(server_outbox_look(outbox).has_end, is_told);
        server_outbox_leave(outbox);
        server_outbox_leave(outbox);
    }
}

static lw_status post_all(server_outbox *outbox, const server_event *events, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        LW_TRY(server_outbox_post(outbox, &events[i]));
    }
    return LW_OK;
}

/* Gives the bytes that were ready. */
static size_t leave(server_outbox *outbox)
{
    server_outbox_close(outbox, 200);
    size_t bytes = server_outbox_look(outbox).bytes;
    server_outbox_leave(outbox);
    server_outbox_leave(outbox);
    return bytes;
}

/* A response must not lose a choice or a log probability, and go out all the same. */
static void a_whole_response(void **state)
{
    (void)state;
    json_t *logprobs = json_pack("[[i [[[i] f] [[i] f]]]]", 0, 'a', -2.0, 0xE2, -0.5);
    json_t *held = json_pack("{si}", "exact_tokens", 1);
    const server_event events[] = {
        {SERVER_EVENT_START, .heading.id = "id"},
        {SERVER_EVENT_FINISH, .text = {"a", 1}, .logprobs = logprobs, .state = held},
        {SERVER_EVENT_END, .state = held}};
    for (const server_route *route = server_openai.routes; route->parse; route++) {
        server_outbox *outbox = server_outbox_create(&server_openai, route);
        assert_ok(post_all(outbox, events, LW_COUNT(events)));
        size_t whole_bytes = leave(outbox);
        for (sweep s = {0}; sweep_next(&s);) {
            outbox = server_outbox_create(&server_openai, route);
            bool is_posted = survives(&s, post_all(outbox, events, LW_COUNT(events)));
            assert_int_equal(leave(outbox), is_posted ? whole_bytes : 0);
        }
    }
    json_decref(logprobs);
    json_decref(held);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_note_of_a_state_file),
        cmocka_unit_test(a_request),
        cmocka_unit_test(a_request_with_tools),
        cmocka_unit_test(a_stream_of_events_without_its_end_is_cut_off),
        cmocka_unit_test(a_whole_response),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
