#include "chat/layout.h"

#include "base/error.h"
#include "base/numbers.h"
#include "chat/variables.h"
#include "tokenizer/tokenizer.h"

static lw_string source_of(const lw_chat_template *chosen)
{
    return (lw_string){chosen->source, chosen->length};
}

lw_chat_format lw_chat_format_of(const lw_tokenizer *tokenizer, const lw_chat_template *custom)
{
    const lw_chat_template *chosen = custom ? custom : tokenizer->chat.own;
    return (lw_chat_format){tokenizer, chosen, .marks = lw_find_thought_marks(source_of(chosen)),
                            .syntax = &lw_general_syntax};
}

lw_message lw_stand_in_message(const char *role)
{
    static const char words[] = " Some words. "; /* the spaces show whether it is trimmed */
    return (lw_message){role, words, sizeof words - 1};
}

static bool has_role(const lw_message *message, const char *role)
{
    return strcmp(message->role, role) == 0;
}

static lw_status render(lw_rendering *out, lw_template_input chat)
{
    const lw_chat_template *chosen = chat.format.chat_template;
    jinja_machine m = {.limits = JINJA_NO_LIMITS, .meter = chat.format.meter};
    lw_status status = jinja_work(&m, lw_make_variables, &chat);
    if (status == LW_OK) {
        status = lw_jinja_render(out, chosen->jinja, chat.variables, chat.bytes, m.meter);
    }
    jinja_release(m.blocks);
    return status == LW_OK ? LW_OK : LW_FAIL(status, "%s: chat template, %s", chosen->file, lw_last_error());
}

/* Where the system text and the first question end, in a conversation of stand-ins: the answer must not
 * depend on what anyone wrote. An end is 0 if the template drops that message or refuses them all. */
static lw_status probe(size_t ends[2], lw_chat_format format, size_t count)
{
    const lw_message messages[] = {lw_stand_in_message("system"), lw_stand_in_message("user"),
                                   lw_stand_in_message("assistant"), lw_stand_in_message("user")};
    format.tools = NULL;
    lw_template_input chat = {.format = format, .messages = messages, .count = count, .open_reply = true};
    lw_rendering rendering = {0};
    lw_status status = format.chat_template->jinja ? render(&rendering, chat) : LW_ERROR_UNSUPPORTED;
    for (size_t i = 0; i < 2; i++) {
        ends[i] = status == LW_OK ? lw_find_message(rendering.text, i).end : 0;
    }
    lw_rendering_free(&rendering);
    return status == LW_ERROR_MEMORY || status == LW_CANCELLED ? status : LW_OK;
}

lw_status lw_moves_system(bool *out, lw_chat_format format)
{
    size_t ends[2];
    LW_TRY(probe(ends, format, 4));
    *out = ends[0] > ends[1];
    return LW_OK;
}

/* Whether a word is written before a message. */
static lw_status find_word(bool *out, lw_template_input chat, const char *word, size_t before_message)
{
    lw_rendering rendering = {0};
    lw_status status = render(&rendering, chat);
    size_t end = status == LW_OK ? lw_find_message(rendering.text, before_message).start : 0;
    *out = end > 0 && memmem(rendering.text.bytes, end, word, strlen(word));
    lw_rendering_free(&rendering);
    return status == LW_ERROR_MEMORY ? status : LW_OK;
}

static lw_status try_tools(lw_chat_format *format, const lw_tools *tools, json_t *calls)
{
    const lw_message messages[] = {lw_stand_in_message("user"), lw_stand_in_message("assistant"),
                                   lw_stand_in_message("user"), {"assistant", "", 0},
                                   lw_stand_in_message("tool"), lw_stand_in_message("tool")};
    const lw_chat_message details[LW_COUNT(messages)] = {[3] = {.calls = calls}};
    lw_template_input chat = {*format, messages, details, .count = 3, .open_reply = true};
    chat.format.tools = tools;
    chat.format.lists_tools = chat.format.writes_calls = true;
    LW_TRY(find_word(&format->lists_tools, chat, "listed_tool", 0));
    chat.count = LW_COUNT(messages);
    return find_word(&format->writes_calls, chat, "called_tool", 4);
}

lw_status lw_learn_tool_use(lw_chat_format *format)
{
    const lw_call_syntax *syntax =
        format->chat_template->jinja ? lw_find_call_syntax(source_of(format->chat_template)) : NULL;
    if (!syntax) {
        return LW_OK;
    }
    format->syntax = syntax;
    json_t *list = json_pack("[{ss}]", "name", "listed_tool");
    json_t *call = json_pack("{ss s{}}", "name", "called_tool", "arguments");
    json_t *calls = json_pack("[OO]", call, call);
    lw_tools tools = {0};
    lw_status status = list && calls ? lw_tools_read(&tools, list, NULL)
                                     : LW_FAIL(LW_ERROR_MEMORY, "not enough memory to try the template");
    status = status == LW_OK ? try_tools(format, &tools, calls) : status;
    lw_tools_free(&tools);
    json_decref(calls);
    json_decref(call);
    json_decref(list);
    if (syntax->notation != LW_NOTATION_JSON &&
        !(format->lists_tools && format->writes_calls)) { /* only JSON is written here */
        format->syntax = &lw_general_syntax;
        format->lists_tools = format->writes_calls = false;
    }
    return status;
}

static bool ends_with_markup(jinja_text text, const char *markup)
{
    text = jinja_strip(text, JINJA_END, NULL);
    size_t length = strlen(markup);
    jinja_text end = jinja_part(text, text.length - lw_min(length, text.length), text.length);
    return jinja_text_is(end, markup) && jinja_origin(end) == JINJA_OWN;
}

lw_reply_form lw_form_of_reply(const lw_chat_format *format, jinja_text opening)
{
    lw_reply_form form = {.marks = format->marks, .tools = format->tools, .syntax = format->syntax};
    if (form.marks && ends_with_markup(opening, form.marks->opening)) {
        form.thought = LW_THOUGHT_IS_OPEN;
    } else if (form.marks && ends_with_markup(opening, form.marks->closing)) {
        form.thought = LW_THOUGHT_IS_OVER;
    }
    return form;
}

typedef struct joining {
    const jinja_text *parts;
    size_t count;
    jinja_text whole;
} joining;

static void concatenate(jinja_machine *m, void *user)
{
    joining *job = user;
    jinja_rope all = {0};
    for (size_t i = 0; i < job->count; i++) {
        jinja_rope_add(m, &all, job->parts[i]);
    }
    job->whole = jinja_rope_copy(m, &all);
}

/* Replaces the rendering, which may be among the parts. */
static lw_status join(lw_rendering *rendering, const jinja_text *parts, size_t count, lw_meter *meter)
{
    jinja_machine m = {.limits = JINJA_NO_LIMITS, .meter = meter};
    joining job = {parts, count, jinja_own("")};
    lw_status status = jinja_work(&m, concatenate, &job);
    jinja_release(rendering->blocks);
    *rendering = (lw_rendering){job.whole, m.blocks};
    return status;
}

static lw_status ensure_bos(lw_rendering *rendering, const lw_tokenizer *tokenizer, lw_meter *meter)
{
    if (tokenizer->bos == LW_NO_TOKEN) {
        return LW_OK;
    }
    lw_string bos = lw_vocabulary_bytes(&tokenizer->vocabulary, tokenizer->bos);
    jinja_text text = jinja_strip(rendering->text, JINJA_START, NULL);
    jinja_piece first = text.length > 0 ? jinja_piece_at(text, 0) : (jinja_piece){"", 0, JINJA_OWN};
    if (first.origin == JINJA_OWN && first.length >= bos.length &&
        memcmp(first.bytes, bos.text, bos.length) == 0) {
        return LW_OK;
    }
    const jinja_text parts[] = {{.bytes = bos.text, .length = bos.length}, rendering->text};
    return join(rendering, parts, LW_COUNT(parts), meter);
}

static lw_status lay_out(lw_rendering *out, lw_template_input chat)
{
    lw_chat_format format = chat.format;
    *out = (lw_rendering){0};
    if (!format.chat_template->jinja) {
        return LW_FAIL(format.chat_template->status, "%s", format.chat_template->failure);
    }
    chat.folds_system = chat.count > 0 && (has_role(chat.messages, "system") || lw_describes_tools(&format));
    if (chat.folds_system && !format.folds_system) {
        size_t ends[2];
        LW_TRY(probe(ends, format, 2));
        chat.folds_system = ends[0] == 0;
    }
    LW_TRY(render(out, chat));
    if (chat.open_reply && format.thinking == LW_THINK_OFF &&
        lw_form_of_reply(&format, out->text).thought == LW_THOUGHT_IS_OPEN) {
        /* A template with no switch has opened the reasoning all the same. */
        const jinja_text parts[] = {out->text, jinja_own("\n"), jinja_own(format.marks->closing),
                                    jinja_own("\n\n")};
        LW_TRY(join(out, parts, LW_COUNT(parts), format.meter));
    }
    return ensure_bos(out, format.tokenizer, format.meter);
}

lw_status lw_lay_out(lw_rendering *out, lw_chat_format format, const lw_message *messages, size_t count,
                     bool open_reply)
{
    return lay_out(out, (lw_template_input){format, messages, .count = count, .open_reply = open_reply});
}

static bool is_blank(const lw_message *message)
{
    return jinja_strip((jinja_text){.bytes = message->content, .length = message->length}, JINJA_START, NULL)
               .length == 0;
}

static bool could_join(const lw_template_input *chat)
{
    for (size_t i = 1; i < chat->count; i++) {
        if (has_role(&chat->messages[i], "system") ||
            has_role(&chat->messages[i], chat->messages[i - 1].role) ||
            has_role(&chat->messages[i - 1], "tool")) {
            return true;
        }
    }
    return false;
}

/* Some templates keep only the first system message, or the last. */
static bool drops_system(const lw_template_input *chat, jinja_text text)
{
    size_t given = 0;
    for (size_t i = 0; i < chat->count; i++) {
        given += has_role(&chat->messages[i], "system") && !is_blank(&chat->messages[i]);
    }
    size_t found = 0;
    jinja_piece piece;
    for (size_t at = 0, latest = JINJA_OWN; at < text.length; at += piece.length) {
        piece = jinja_piece_at(text, at);
        if (lw_is_message_origin(piece.origin) && piece.origin != latest) {
            latest = piece.origin;
            found += has_role(&chat->messages[latest - 1], "system");
        }
    }
    return found < given;
}

lw_status lw_lay_out_prompt(lw_rendering *out, bool *continues, lw_chat_format format,
                            const lw_message *messages, const lw_chat_message *details, size_t count)
{
    bool ends_with_reply = count > 0 && has_role(&messages[count - 1], "assistant") &&
                           json_array_size(details[count - 1].calls) == 0;
    *continues = ends_with_reply && !is_blank(&messages[count - 1]);
    lw_template_input chat = {format, messages, details, count - (ends_with_reply && !*continues),
                              .open_reply = !*continues};
    lw_status status = lay_out(out, chat);
    if ((status == LW_ERROR_ARGUMENT || (status == LW_OK && drops_system(&chat, out->text))) &&
        could_join(&chat)) {
        lw_rendering_free(out);
        chat.alternates = true;
        status = lay_out(out, chat);
    }
    if (status == LW_OK && *continues) {
        lw_extent last = {0, 0};
        status = lw_require_message(&last, format, out->text, messages, count - 1);
        out->text = jinja_part(out->text, 0, last.end);
    }
    return status;
}

lw_extent lw_find_message(jinja_text text, size_t index)
{
    lw_extent extent = {0, 0};
    for (size_t at = 0; at < text.length;) {
        jinja_piece piece = jinja_piece_at(text, at);
        if (piece.origin == index + 1) {
            extent = (lw_extent){extent.end > 0 ? extent.start : at, at + piece.length};
        }
        at += piece.length;
    }
    return extent;
}

lw_status lw_require_message(lw_extent *out, lw_chat_format format, jinja_text text,
                             const lw_message *messages, size_t index)
{
    *out = lw_find_message(text, index);
    if (out->end == 0) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: the chat template leaves out a message of the %s",
                       format.chat_template->file, messages[index].role);
    }
    return LW_OK;
}

lw_status lw_emit_spans(jinja_text text, size_t first, lw_span_fn on_span, void *user)
{
    for (size_t at = 0; at < text.length;) {
        jinja_piece piece = jinja_piece_at(text, at);
        lw_span span = {LW_SPAN_TEMPLATE, piece.bytes, piece.length, 0};
        if (piece.origin != JINJA_OWN) {
            span.kind = LW_SPAN_TEXT;
            span.message = piece.origin == LW_NO_MESSAGE ? 0 : lw_max(piece.origin - 1, first) - first;
        }
        LW_TRY(on_span(user, &span));
        at += piece.length;
    }
    return LW_OK;
}
