#include "chat/variables.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/numbers.h"
#include "jinja/json.h"
#include "jinja/print.h"
#include "tokenizer/tokenizer.h"

enum {
    MESSAGE_BYTES = 256, /* what a message adds to the size of the input, beyond its content */
    ID_BYTES = 9         /* Mistral's templates take no other length */
};

bool lw_describes_tools(const lw_chat_format *format)
{
    return format->tools && format->tools->count > 0 && !format->lists_tools;
}

static bool has_role(const lw_template_input *in, size_t index, const char *role)
{
    return strcmp(in->messages[index].role, role) == 0;
}

static json_t *calls_of(const lw_template_input *in, size_t index)
{
    return in->details && json_array_size(in->details[index].calls) > 0 ? in->details[index].calls : NULL;
}

static jinja_text foreign_word(jinja_machine *m, const char *word)
{
    return jinja_foreign(m, word, word ? strlen(word) : 0, LW_NO_MESSAGE);
}

static jinja_value short_id(jinja_machine *m, const char *id)
{
    char *text = jinja_alloc(m, ID_BYTES + 1, 1);
    (void)snprintf(text, ID_BYTES + 1, "%09" PRIx64,
                   XXH3_64bits(id, id ? strlen(id) : 0) >> (64 - 4 * ID_BYTES));
    return jinja_word(text);
}

static void add_own(jinja_machine *m, jinja_rope *to, const char *text)
{
    jinja_rope_add(m, to, jinja_own(text));
}

static void add_json(jinja_machine *m, jinja_rope *to, lw_template_input *in, json_t *value, size_t origin)
{
    const jinja_json_style style = {.comma = jinja_own(", "), .colon = jinja_own(": ")};
    jinja_rope_add(m, to, jinja_print_json(m, jinja_from_json(m, &in->bytes, value, origin), &style));
}

static void describe_tools(jinja_machine *m, jinja_rope *to, lw_template_input *in)
{
    const lw_call_form *form = in->format.syntax->forms;
    add_own(m, to, "You have access to the following tools:\n<tools>\n");
    for (size_t i = 0; i < in->format.tools->count; i++) {
        add_json(m, to, in, json_array_get(in->format.tools->definitions, i), LW_NO_MESSAGE);
        add_own(m, to, "\n");
    }
    const char *const rest[] = {
        "</tools>\n\nIf a tool is needed, reply with only a call of it, in this format:\n",
        form->opening,
        form->before_name,
        "tool_name",
        form->after_name,
        "{\"argument_name\": \"value\"}",
        form->closing,
        form->ending,
        "\nYou will then be given its result. If none is needed, answer in plain words."};
    for (size_t i = 0; i < LW_COUNT(rest); i++) {
        add_own(m, to, rest[i]);
    }
}

static void write_calls(jinja_machine *m, jinja_rope *to, lw_template_input *in, size_t index)
{
    const lw_call_form *form = in->format.syntax->forms;
    const json_t *calls = calls_of(in, index);
    for (size_t i = 0; i < json_array_size(calls); i++) {
        const json_t *call = json_array_get(calls, i);
        if (i > 0 && form->between) {
            add_own(m, to, form->between);
        } else {
            add_own(m, to, to->length > 0 ? "\n" : "");
            add_own(m, to, form->opening);
            add_own(m, to, form->before_name);
        }
        jinja_rope_add(m, to, foreign_word(m, json_string_value(json_object_get(call, "name"))));
        add_own(m, to, form->after_name);
        add_json(m, to, in, json_object_get(call, "arguments"), index + 1);
        add_own(m, to, form->closing);
    }
    add_own(m, to, form->ending);
}

static bool is_wrapped_result(const lw_template_input *in, size_t index)
{
    return has_role(in, index, "tool") && in->format.syntax == &lw_general_syntax;
}

/* A message that needs nothing added is not copied. */
static jinja_text content_of(jinja_machine *m, lw_template_input *in, size_t index)
{
    const lw_message *message = &in->messages[index];
    in->bytes += message->length + MESSAGE_BYTES;
    jinja_text text = jinja_foreign(m, message->content, message->length, index + 1);
    bool has_tools = index == 0 && lw_describes_tools(&in->format);
    bool has_calls = calls_of(in, index) && !in->format.writes_calls;
    if (!has_tools && !has_calls && !is_wrapped_result(in, index)) {
        return text;
    }
    jinja_rope all = {0};
    if (has_tools && !has_role(in, 0, "system") && in->folds_system) {
        describe_tools(m, &all, in);
        add_own(m, &all, "\n\n");
    }
    add_own(m, &all, is_wrapped_result(in, index) ? "<tool_response>\n" : "");
    jinja_rope_add(m, &all, text);
    add_own(m, &all, is_wrapped_result(in, index) ? "\n</tool_response>" : "");
    if (has_calls) {
        write_calls(m, &all, in, index);
    }
    if (has_tools && has_role(in, 0, "system")) {
        add_own(m, &all, text.length > 0 ? "\n\n" : "");
        describe_tools(m, &all, in);
    }
    return jinja_rope_copy(m, &all);
}

/* `leads` says that only system messages come before it. */
static const char *role_of(const lw_template_input *in, size_t index, bool leads)
{
    bool is_users = leads ? in->folds_system && (index == 0 || in->alternates) : in->alternates;
    return (is_users && has_role(in, index, "system")) || is_wrapped_result(in, index)
               ? "user"
               : in->messages[index].role;
}

static bool joins_previous(const lw_template_input *in, size_t index, const char *role, bool leads)
{
    if (index == in->count || strcmp(role_of(in, index, leads), role) != 0 || strcmp(role, "tool") == 0 ||
        (in->format.writes_calls && (calls_of(in, index - 1) || calls_of(in, index)))) {
        return false;
    }
    return in->alternates || (index == 1 && in->folds_system && has_role(in, 0, "system")) ||
           (is_wrapped_result(in, index - 1) && is_wrapped_result(in, index));
}

/* Moves `*index` past the messages that go as one, as its paragraphs. */
static jinja_text join_messages(jinja_machine *m, lw_template_input *in, size_t *index, bool *leads)
{
    const char *role = role_of(in, *index, *leads);
    size_t start = *index;
    jinja_text content = {0};
    jinja_rope all = {0};
    do {
        if (*index > start) {
            jinja_rope_add(m, &all, content);
            add_own(m, &all, content.length > 0 ? "\n\n" : "");
        }
        content = content_of(m, in, *index);
        *leads = *leads && has_role(in, *index, "system");
    } while (joins_previous(in, ++*index, role, *leads));
    if (*index == start + 1) {
        return content;
    }
    jinja_rope_add(m, &all, content);
    return jinja_rope_copy(m, &all);
}

static void set(jinja_machine *m, jinja_list *fields, const char *key, jinja_value value)
{
    jinja_assign(m, fields, jinja_word(key), value);
}

static jinja_value list_calls(jinja_machine *m, lw_template_input *in, size_t index)
{
    const json_t *calls = calls_of(in, index);
    jinja_list list = {0};
    for (size_t i = 0; i < json_array_size(calls); i++) {
        const json_t *call = json_array_get(calls, i);
        jinja_list function = {0};
        set(m, &function, "name",
            jinja_from_json(m, &in->bytes, json_object_get(call, "name"), LW_NO_MESSAGE));
        set(m, &function, "arguments",
            jinja_from_json(m, &in->bytes, json_object_get(call, "arguments"), index + 1));
        jinja_list fields = {0};
        set(m, &fields, "id", short_id(m, json_string_value(json_object_get(call, "id"))));
        set(m, &fields, "type", jinja_word("function"));
        set(m, &fields, "function", jinja_collection(JINJA_MAPPING, function));
        jinja_push(m, &list, jinja_collection(JINJA_MAPPING, fields));
    }
    return jinja_collection(JINJA_LIST, list);
}

static void add_details(jinja_machine *m, jinja_list *fields, lw_template_input *in, size_t index)
{
    const lw_chat_message *message = &in->details[index];
    if (message->reasoning.length > 0) {
        in->bytes += message->reasoning.length;
        set(m, fields, "reasoning_content",
            jinja_string(jinja_foreign(m, message->reasoning.text, message->reasoning.length, index + 1)));
    }
    if (calls_of(in, index) && in->format.writes_calls) {
        set(m, fields, "tool_calls", list_calls(m, in, index));
    }
    if (has_role(in, index, "tool") && !is_wrapped_result(in, index)) {
        set(m, fields, "name", jinja_string(foreign_word(m, message->tool)));
        set(m, fields, "tool_call_id", short_id(m, message->call_id));
    }
}

static jinja_list make_message(jinja_machine *m, const char *role, jinja_text content)
{
    jinja_list fields = {0};
    set(m, &fields, "role", jinja_word(role));
    set(m, &fields, "content", jinja_string(content));
    return fields;
}

static jinja_value list_messages(jinja_machine *m, lw_template_input *in)
{
    jinja_list list = {0};
    if (lw_describes_tools(&in->format) && !in->folds_system &&
        (in->count == 0 || !has_role(in, 0, "system"))) {
        jinja_rope words = {0};
        describe_tools(m, &words, in);
        jinja_push(m, &list,
                   jinja_collection(JINJA_MAPPING, make_message(m, "system", jinja_rope_copy(m, &words))));
    }
    bool leads = true;
    for (size_t i = 0; i < in->count;) {
        const char *role = role_of(in, i, leads);
        jinja_list fields = make_message(m, role, join_messages(m, in, &i, &leads));
        if (in->details) {
            add_details(m, &fields, in, i - 1);
        }
        jinja_push(m, &list, jinja_collection(JINJA_MAPPING, fields));
    }
    return jinja_collection(JINJA_LIST, list);
}

/* Those that transformers gives a template, over the client's own. */
void lw_make_variables(jinja_machine *m, void *input)
{
    lw_template_input *in = input;
    const lw_chat_format *format = &in->format;
    const lw_template *own = &format->tokenizer->chat;
    jinja_list *to = &in->variables;
    if (json_is_object(format->variables)) {
        *to = jinja_from_json(m, &in->bytes, format->variables, LW_NO_MESSAGE).list;
    }
    set(m, to, "messages", list_messages(m, in));
    set(m, to, "add_generation_prompt", jinja_boolean(in->open_reply));
    if (format->tools && format->tools->count > 0 && format->lists_tools) {
        jinja_value tools = jinja_from_json(m, &in->bytes, format->tools->definitions, LW_NO_MESSAGE);
        set(m, to, "tools", tools);
        set(m, to, "xml_tools", tools); /* SmolLM3's name */
    } else {
        set(m, to, "tools", jinja_none());
    }
    if (!json_object_get(format->variables, "documents")) {
        set(m, to, "documents", jinja_none());
    }
    if (format->thinking != LW_THINK_DEFAULT) {
        set(m, to, "enable_thinking", jinja_boolean(format->thinking == LW_THINK_ON));
        set(m, to, "thinking", jinja_boolean(format->thinking == LW_THINK_ON)); /* Granite's */
    }
    if (own->bos) {
        set(m, to, "bos_token", jinja_word(own->bos));
    }
    if (own->eos) {
        set(m, to, "eos_token", jinja_word(own->eos));
    }
}
