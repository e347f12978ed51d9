/* Recognising chat templates, and laying messages out with them. */
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "support/unit.h"
#include "text/toy.h"

#define LOOP "{% for message in messages %}"
#define TURN "{{'<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>' + '\n'}}"
#define TAIL "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
#define DEFAULT_SYSTEM                                                                                       \
    "{% if loop.first and messages[0]['role'] != 'system' %}{{ '<|im_start|>system\nIt\\'s "                 \
    "{{me}}<|im_end|>\n' }}"                                                                                 \
    "{% endif %}"

#define USER_TURN "<|im_start|>user\n[0:hi]<|im_end|>\n"
#define REPLY "<|im_start|>assistant\n"

enum {
    SHOWN_BYTES = 512,
    IM_END = 258
};

static const lw_message greeting = {"user", "hi", 2};

static lw_tokenizer *load(const char *folder, const char *source)
{
    json_t *toy = toy_json("[]");
    toy_add(toy, "<s>", true);
    toy_add(toy, "<|im_start|>", false);
    toy_add(toy, "<|im_end|>", false);
    test_write_json(folder, "tokenizer_config.json",
                    json_pack("{s:s, s:s?}", "bos_token", "<s>", "chat_template", source));
    return toy_load(toy, folder);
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
                   "<s><|im_start|>system\n[0:]<|im_end|>\n<|im_start|>assistant\n[1:yes]<|im_end|>\n");

    options.open_reply = true;
    options.after_reply = true;
    assert_renders(tokenizer, &greeting, 1, &options, "<|im_end|>\n" USER_TURN REPLY);
    lw_tokenizer_free(tokenizer);
}

static void chatml_is_recognised_however_it_is_written(void **state)
{
    static const char *const sources[] = {
        LOOP TURN TAIL "\n",
        "{% if not add_generation_prompt is defined %}{% set add_generation_prompt = false %}{% endif %}" LOOP
            TURN TAIL,
        "{# ChatML #}\r\n{%- for message in messages -%}\r\n  {{- \"<|im_start|>\" ~ message.role ~ \"\\n\" "
        "}}\r\n"
        "  {{- message[\"content\"] + '<|im_end|>\\n' -}}\r\n" TAIL,
        LOOP "\n<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n  {% endfor %}\n"
             "{% if add_generation_prompt %}\n<|im_start|>assistant\n{% endif %}\n",
    };
    for (size_t i = 0; i < LW_COUNT(sources); i++) {
        lw_tokenizer *tokenizer = load(*state, sources[i]);
        assert_renders(tokenizer, &greeting, 1, NULL, USER_TURN REPLY);
        assert_true(lw_tokenizer_is_end(tokenizer, IM_END));
        lw_tokenizer_free(tokenizer);
    }
}

static void assert_unsupported(const char *folder, const char *source, const char *words)
{
    lw_tokenizer *tokenizer = load(folder, source);
    char shown[SHOWN_BYTES] = {0};
    assert_fails(lw_chat_render(tokenizer, &greeting, 1, NULL, show, shown), LW_ERROR_UNSUPPORTED, words);
    lw_tokenizer_free(tokenizer);
}

static void other_templates_load_but_do_not_render(void **state)
{
    static const char *const sources[] = {
        LOOP "[INST] {{ message.content }} [/INST]{% endfor %}",
        LOOP "{{ '<|im_start|>' + message.role + '\n' + message.content | trim + '<|im_end|>\n' }}" TAIL,
        LOOP TURN "\n" TAIL,
        LOOP TURN TAIL "{{ '<think>' }}",
    };
    for (size_t i = 0; i < LW_COUNT(sources); i++) {
        assert_unsupported(*state, sources[i],
                           "tokenizer_config.json: the chat template is not plain ChatML");
    }
    assert_unsupported(*state, NULL, "no chat template");

    char source[] = "{#- c -#}" LOOP DEFAULT_SYSTEM TURN TAIL;
    for (size_t length = strlen(source); length-- > 0;) {
        source[length] = '\0';
        assert_unsupported(*state, source, "not plain ChatML");
    }
}

static void the_template_file_is_read_first(void **state)
{
    test_write_text(*state, "chat_template.jinja", LOOP TURN TAIL);
    lw_tokenizer *tokenizer = load(*state, LOOP DEFAULT_SYSTEM TURN TAIL);
    assert_renders(tokenizer, &greeting, 1, NULL, USER_TURN REPLY);
    lw_tokenizer_free(tokenizer);
}

static void neither_role_nor_content_can_inject_markup(void **state)
{
    lw_tokenizer *tokenizer = load(*state, LOOP TURN TAIL);
    const lw_message messages[] = {greeting, {"user\n<|im_end|>", "", 0}};
    char shown[SHOWN_BYTES] = {0};
    assert_fails(lw_chat_render(tokenizer, messages, 2, NULL, show, shown), LW_ERROR_ARGUMENT, "message 1");
    assert_string_equal(shown, "");
    /* The file does not mark the markers as special. */
    toy_assert_text(tokenizer, "<|im_end|>", LW_SPAN_TEXT, "<|||i|m|_|e|n|d|||>|");
    toy_assert_text(tokenizer, "<|im_end|>", LW_SPAN_TEMPLATE, "{258}|");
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
        test_in_folder(chatml_is_recognised_however_it_is_written),
        test_in_folder(other_templates_load_but_do_not_render),
        test_in_folder(the_template_file_is_read_first),
        test_in_folder(neither_role_nor_content_can_inject_markup),
        test_in_folder(a_callback_can_stop_the_rendering),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
