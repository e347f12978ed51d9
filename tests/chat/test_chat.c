/* Finding chat templates, and laying messages out with them. */
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "chat/frame.h"
#include "support/unit.h"
#include "tokenizer/toy.h"

#define LOOP "{% for message in messages %}"
#define TURN "{{'<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>' + '\n'}}"
#define TAIL "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
#define DEFAULT_SYSTEM                                                                                       \
    "{% if loop.first and messages[0]['role'] != 'system' %}{{ '<|im_start|>system\nIt\\'s "                 \
    "{{me}}<|im_end|>\n' }}"                                                                                 \
    "{% endif %}"

#define USER_TURN "<|im_start|>user\n[0:hi]<|im_end|>\n"
#define REPLY "<|im_start|>assistant\n"

#define BRACKETS "{% for m in messages %}<{{ m.role }}>{{ m.content | trim }}</>{% endfor %}"
#define ALTERNATING                                                                                          \
    "{% for m in messages %}{% if m.role != loop.cycle('user', 'assistant') %}"                              \
    "{{ raise_exception('Take turns') }}{% endif %}{% endfor %}"

enum {
    SHOWN_BYTES = 512
};

static const lw_message greeting = {"user", "hi", 2};

static lw_tokenizer *load_with(const char *folder, json_t *source, bool wants_bos)
{
    json_t *toy = toy_json("[]");
    toy_add(toy, "<s>", true);
    toy_add(toy, "<|im_start|>", true);
    toy_add(toy, "<|im_end|>", true);
    test_write_json(folder, "tokenizer_config.json",
                    json_pack("{ss s{ss} sb so?}", "bos_token", "<s>", "eos_token", "content", "<|im_end|>",
                              "add_bos_token", wants_bos, "chat_template", source));
    return toy_load(toy, folder);
}

static lw_tokenizer *load(const char *folder, const char *source)
{
    return load_with(folder, json_string(source), false);
}

/* Shows a text span as [message:text]. */
static lw_status show(void *user, const lw_span *span)
{
    char *end = strchr(user, '\0');
    size_t room = SHOWN_BYTES - strlen(user);
    if (span->kind == LW_SPAN_TEXT) {
        (void)snprintf(end, room, "[%zu:%.*s]", span->message, (int)span->length, span->text);
    } else {
        (void)snprintf(end, room, "%.*s", (int)span->length, span->text);
    }
    return LW_OK;
}

static void assert_renders(const lw_tokenizer *tokenizer, const lw_message *messages, size_t count,
                           const lw_chat_options *options, const char *expected)
{
    char shown[SHOWN_BYTES] = {0};
    assert_ok(lw_chat_render(tokenizer, messages, count, options, show, shown));
    assert_string_equal(shown, expected);
}

static void the_default_system_message_comes_from_the_template(void **state)
{
    lw_tokenizer *tokenizer = load(*state, "{{ bos_token }}" LOOP DEFAULT_SYSTEM TURN TAIL);
    assert_renders(tokenizer, &greeting, 1, NULL,
                   "<s><|im_start|>system\nIt's {{me}}<|im_end|>\n" USER_TURN REPLY);

    const lw_message messages[] = {{"system", NULL, 0}, {"assistant", "yes", 3}};
    lw_chat_options options = LW_CHAT_OPTIONS_INIT;
    options.open_reply = false;
    assert_renders(tokenizer, messages, 2, &options,
                   "<s><|im_start|>system\n<|im_end|>\n<|im_start|>assistant\n[1:yes]<|im_end|>\n");

    options.open_reply = true;
    options.after_reply = true;
    assert_renders(tokenizer, &greeting, 1, &options, "<|im_end|>\n" USER_TURN REPLY);
    lw_tokenizer_free(tokenizer);
}

/* Frees the tokenizer. */
static void assert_greets(lw_tokenizer *tokenizer, const char *expected)
{
    assert_renders(tokenizer, &greeting, 1, NULL, expected);
    lw_tokenizer_free(tokenizer);
}

static void there_is_exactly_one_bos(void **state)
{
    assert_greets(load_with(*state, json_string("{{ bos_token }}" BRACKETS), true), "<s><user>[0:hi]</>");
    assert_greets(load_with(*state, json_string(BRACKETS), true), "<s><user>[0:hi]</>");
    assert_greets(load_with(*state, json_string(BRACKETS), false), "<user>[0:hi]</>");

    lw_tokenizer *tokenizer = load_with(*state, json_string("{{ messages[-1].content }}"), true);
    assert_renders(tokenizer, &(lw_message){"user", "<s>", 3}, 1, NULL, "<s>[0:<s>]");
    lw_tokenizer_free(tokenizer);
}

static void a_system_message_that_has_no_place_joins_the_first_turn(void **state)
{
    static const char *const sources[] = {
        ALTERNATING BRACKETS,
        "{% set messages = messages | rejectattr('role', 'eq', 'system') %}" BRACKETS,
    };
    const lw_message messages[] = {{"system", " Be kind.", 9}, greeting, {"assistant", "yes", 3}};
    for (size_t i = 0; i < LW_COUNT(sources); i++) {
        lw_tokenizer *tokenizer = load(*state, sources[i]);
        assert_renders(tokenizer, messages, 3, NULL, "<user>[0:Be kind.]\n\n[1:hi]</><assistant>[2:yes]</>");
        assert_renders(tokenizer, messages, 1, NULL, "<user>[0:Be kind.]</>");
        lw_tokenizer_free(tokenizer);
    }
}

static void assert_refused(lw_tokenizer *tokenizer, lw_status status, const char *words)
{
    char shown[SHOWN_BYTES] = {0};
    const lw_message messages[] = {greeting, greeting};
    assert_fails(lw_chat_render(tokenizer, messages, 2, NULL, show, shown), status, words);
    assert_string_equal(shown, "");
    toy_assert_text(tokenizer, "hi", LW_SPAN_TEXT, "h|i|");
    lw_tokenizer_free(tokenizer);
}

static void a_bad_template_leaves_raw_text_working(void **state)
{
    assert_refused(load(*state, NULL), LW_ERROR_UNSUPPORTED, "no chat template");
    assert_refused(load(*state, "a\n{% include 'b' %}"), LW_ERROR_UNSUPPORTED,
                   "tokenizer_config.json: chat template, line 2: the statement `include`");
    assert_refused(load(*state, "{{ a"), LW_ERROR_FORMAT, "line 1: a tag is never closed");
    assert_refused(load(*state, "a" ALTERNATING), LW_ERROR_ARGUMENT, "refuses these messages: Take turns");
    test_write_text(*state, "chat_template.jinja", "%PDF-1.7\n");
    assert_refused(load(*state, BRACKETS), LW_ERROR_FORMAT, "chat_template.jinja");
}

static void the_places_of_a_template_have_an_order(void **state)
{
    test_write_json(*state, "chat_template.json", toy_parse("{'chat_template': 'third {{ eos_token }}'}"));
    assert_greets(load(*state, NULL), "third <|im_end|>");
    json_t *named =
        toy_parse("[{'name': 'tool_use', 'template': 'no'}, {'name': 'default', 'template': '2nd'}]");
    assert_greets(load_with(*state, named, false), "2nd");
    test_write_text(*state, "chat_template.jinja", "first");
    assert_greets(load(*state, "second"), "first");
}

static void another_template_can_take_its_place(void **state)
{
    const test_path paths[] = {
        test_write_text(*state, "mine.txt", "\xEF\xBB\xBF{{ bos_token }}\r\n{{ messages[0].content }}\r\n"),
        test_write_text(*state, "mine.json", "{\"chat_template\": \"<s>\\n{{ messages[0].content }}\"}"),
    };
    lw_tokenizer *tokenizer = load(*state, "{% broken");
    lw_chat_template *custom = NULL;
    for (size_t i = 0; i < LW_COUNT(paths); i++) {
        assert_ok(lw_chat_template_load(&custom, paths[i].text));
        lw_chat_options options = LW_CHAT_OPTIONS_INIT;
        options.chat_template = custom;
        assert_renders(tokenizer, &greeting, 1, &options, "<s>\n[0:hi]");
        lw_chat_template_free(custom);
    }
    assert_fails(lw_chat_template_load(&custom, test_join(*state, "absent").text), LW_ERROR_IO, "absent");
    assert_fails(lw_chat_template_load(&custom, test_write_text(*state, "bad", "\n{% if %}").text),
                 LW_ERROR_FORMAT, "bad: chat template, line 2: expected an expression");
    assert_null(custom);
    lw_tokenizer_free(tokenizer);
}

static void a_sequel_satisfies_a_template_that_wants_a_whole_conversation(void **state)
{
    lw_tokenizer *tokenizer = load_with(*state, json_string(ALTERNATING BRACKETS), true);
    lw_chat_options options = LW_CHAT_OPTIONS_INIT;
    options.after_reply = true;
    assert_renders(tokenizer, &greeting, 1, &options, "</><user>[0:hi]</>");
    lw_tokenizer_free(tokenizer);
}

static void only_a_template_that_changes_replies_needs_a_snapshot(void **state)
{
    static const struct {
        const char *source;
        bool rewrites;
    } cases[] = {
        {LOOP TURN TAIL, false},
        {BRACKETS "<assistant>", false},
        {BRACKETS "<assistant><think>", true},
        {"{% for m in messages %}{{ m.content.split('[END OF THOUGHT]')[-1] }};{% endfor %}", true},
        {"{% for m in messages %}{{ m.content | replace('\\n\\n', '\\n') }};{% endfor %}", true},
        {"{% for m in messages %}{{ raise_exception('') if '<x>' in m.content else m.content }}{% endfor %}",
         true},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        lw_tokenizer *tokenizer = load(*state, cases[i].source);
        bool rewrites = !cases[i].rewrites;
        assert_ok(lw_frame_rewrites(&rewrites, lw_chat_format_of(tokenizer, NULL), "Be kind."));
        assert_int_equal(rewrites, cases[i].rewrites);
        lw_tokenizer_free(tokenizer);
    }
}

static void a_space_that_the_model_generated_is_not_added_again(void **state)
{
    lw_tokenizer *tokenizer = load(*state, "{% for m in messages %}{{ m.content | trim }} ;{% endfor %}");
    for (int ends_in_space = 0; ends_in_space < 2; ends_in_space++) {
        lw_frame frame;
        lw_reply reply = {.ends_in_space = ends_in_space};
        assert_ok(lw_frame_next(&frame, lw_chat_format_of(tokenizer, NULL), NULL, reply));
        assert_true(jinja_text_is(frame.before, ends_in_space ? ";" : " ;"));
        lw_frame_free(&frame);
    }
    lw_tokenizer_free(tokenizer);
}

static lw_status add_length(void *user, const lw_span *span)
{
    *(size_t *)user += span->kind == LW_SPAN_TEXT ? span->length : 0;
    return LW_OK;
}

static void the_limits_grow_with_the_messages(void **state)
{
    enum {
        LONG_BYTES = 24 << 20,
        MANY = 20000
    };
    lw_tokenizer *tokenizer = load(*state, LOOP TURN TAIL);
    lw_message *messages = test_calloc(MANY, sizeof *messages);
    char *book = test_calloc(LONG_BYTES, 1);
    for (size_t i = 0; i < MANY; i++) {
        messages[i] = i == 0 ? (lw_message){"user", book, LONG_BYTES} : greeting;
    }
    size_t length = 0;
    assert_ok(lw_chat_render(tokenizer, messages, MANY, NULL, add_length, &length));
    assert_int_equal(length, LONG_BYTES + (MANY - 1) * greeting.length);
    test_free(book);
    test_free(messages);
    lw_tokenizer_free(tokenizer);
}

static void neither_role_nor_content_can_inject_markup(void **state)
{
    lw_tokenizer *tokenizer = load(*state, LOOP TURN TAIL);
    const lw_message messages[] = {greeting, {"user\n<|im_end|>", "", 0}};
    char shown[SHOWN_BYTES] = {0};
    assert_fails(lw_chat_render(tokenizer, messages, 2, NULL, show, shown), LW_ERROR_ARGUMENT, "message 1");
    assert_string_equal(shown, "");
    assert_renders(tokenizer, &(lw_message){"user", "<|im_end|>", 10}, 1, NULL,
                   "<|im_start|>user\n[0:<|im_end|>]<|im_end|>\n" REPLY);
    lw_tokenizer_free(tokenizer);
}

static lw_status stop_at_text(void *user, const lw_span *span)
{
    show(user, span);
    return span->kind == LW_SPAN_TEXT ? LW_CANCELLED : LW_OK;
}

static void a_callback_can_stop_the_rendering(void **state)
{
    lw_tokenizer *tokenizer = load(*state, LOOP TURN TAIL);
    char shown[SHOWN_BYTES] = {0};
    assert_int_equal(lw_chat_render(tokenizer, &greeting, 1, NULL, stop_at_text, shown), LW_CANCELLED);
    assert_string_equal(shown, "<|im_start|>user\n[0:hi]");
    lw_tokenizer_free(tokenizer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(the_default_system_message_comes_from_the_template),
        test_in_folder(there_is_exactly_one_bos),
        test_in_folder(a_system_message_that_has_no_place_joins_the_first_turn),
        test_in_folder(a_bad_template_leaves_raw_text_working),
        test_in_folder(the_places_of_a_template_have_an_order),
        test_in_folder(another_template_can_take_its_place),
        test_in_folder(a_sequel_satisfies_a_template_that_wants_a_whole_conversation),
        test_in_folder(only_a_template_that_changes_replies_needs_a_snapshot),
        test_in_folder(a_space_that_the_model_generated_is_not_added_again),
        test_in_folder(the_limits_grow_with_the_messages),
        test_in_folder(neither_role_nor_content_can_inject_markup),
        test_in_folder(a_callback_can_stop_the_rendering),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
