#include "chat/frame.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/json_text.h"
#include "tokenizer/tokenizer.h"

/* The longest conversation that is needed. Without a system message, it starts at the question. */
enum {
    SYSTEM,
    QUESTION,
    REPLY,
    FOLLOW_UP,
    MESSAGES
};

typedef struct sketch {
    lw_chat_format format;
    lw_message messages[MESSAGES];
    size_t first;
} sketch;

static sketch make_sketch(lw_chat_format format, const char *system)
{
    return (sketch){format,
                    {{"system", system, system ? strlen(system) : 0},
                     lw_stand_in_message("user"),
                     lw_stand_in_message("assistant"),
                     lw_stand_in_message("user")},
                    system ? SYSTEM : QUESTION};
}

static lw_status lay_out(lw_rendering *out, const sketch *chat, size_t last)
{
    lw_rendering_free(out);
    return lw_lay_out(out, chat->format, chat->messages + chat->first, last + 1 - chat->first, true);
}

static lw_status require(lw_extent *out, const sketch *chat, jinja_text text, size_t message)
{
    return lw_require_message(out, chat->format, text, chat->messages + chat->first, message - chat->first);
}

/* Leaves out the system message if it would follow the question. */
static lw_status lay_out_two_turns(lw_rendering *out, sketch *chat)
{
    LW_TRY(lay_out(out, chat, FOLLOW_UP));
    if (chat->first == SYSTEM &&
        lw_find_message(out->text, SYSTEM).end > lw_find_message(out->text, QUESTION).end) {
        chat->first = QUESTION;
        return lay_out(out, chat, FOLLOW_UP);
    }
    return LW_OK;
}

static bool same_but_for_ends(jinja_text a, jinja_text b)
{
    a = jinja_strip(a, JINJA_BOTH, NULL);
    b = jinja_strip(b, JINJA_BOTH, NULL);
    return a.length == b.length && memcmp(a.bytes, b.bytes, a.length) == 0;
}

static bool is_intact(jinja_text text, lw_extent extent, lw_message message)
{
    return same_but_for_ends(jinja_part(text, extent.start, extent.end),
                             (jinja_text){.bytes = message.content, .length = message.length});
}

/* A token may hold both the end of a message and the line ends after it, so a snapshot waits for those. */
static size_t count_line_ends(jinja_text text, size_t from)
{
    size_t end = from;
    while (end < text.length && text.bytes[end] == '\n') {
        end++;
    }
    return end - from;
}

/* Fills the frame around a stand-in, from `start` on. */
static lw_status cut_around(lw_frame *frame, lw_chat_format format, size_t start, const lw_message *messages,
                            size_t index)
{
    jinja_text text = frame->rendering.text;
    lw_extent place = {0, 0};
    LW_TRY(lw_require_message(&place, format, text, messages, index));
    if (place.start < start || !is_intact(text, place, messages[index])) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s: the chat template changes, repeats or reorders the user's text, which therefore "
                       "cannot be read as it arrives",
                       format.chat_template->file);
    }
    frame->before = jinja_part(text, start, place.start);
    frame->after = jinja_part(text, place.end, text.length);
    frame->lasting = count_line_ends(text, place.end);
    frame->trimmed = (jinja_side)((text.bytes[place.start] != ' ' ? JINJA_START : 0) |
                                  (text.bytes[place.end - 1] != ' ' ? JINJA_END : 0));
    return LW_OK;
}

static lw_status cut(lw_frame *frame, const sketch *chat, size_t start, size_t message)
{
    return cut_around(frame, chat->format, start, chat->messages + chat->first, message - chat->first);
}

lw_status lw_frame_first(lw_frame *out, lw_chat_format format, const char *system)
{
    *out = (lw_frame){0};
    sketch chat = make_sketch(format, system);
    LW_TRY(lay_out(&out->rendering, &chat, QUESTION));
    return cut(out, &chat, 0, QUESTION);
}

void lw_frame_free(lw_frame *frame)
{
    lw_rendering_free(&frame->rendering);
    *frame = (lw_frame){0};
}

static lw_status frame_after_reply(lw_frame *out, const sketch *chat, bool ends_in_space)
{
    jinja_text text = out->rendering.text;
    lw_extent reply = {0, 0};
    LW_TRY(require(&reply, chat, text, REPLY));
    /* Some templates trim a reply and add a space, which a model that learnt from them generates itself. */
    bool has_space = ends_in_space && reply.end < text.length && text.bytes[reply.end - 1] != ' ' &&
                     text.bytes[reply.end] == ' ';
    return cut(out, chat, reply.end + has_space, FOLLOW_UP);
}

static lw_status frame_with_reply(lw_frame *out, const sketch *chat)
{
    jinja_text text = out->rendering.text;
    lw_extent question = {0, 0};
    LW_TRY(require(&question, chat, text, QUESTION));
    LW_TRY(cut(out, chat, question.end, FOLLOW_UP));
    size_t fed = lw_min(out->lasting, count_line_ends(out->before, 0));
    out->before = jinja_part(out->before, fed, out->before.length);
    out->reply_start = lw_find_message(out->before, REPLY - chat->first).start;
    return LW_OK;
}

lw_status lw_frame_next(lw_frame *out, lw_chat_format format, const char *system, lw_reply reply)
{
    *out = (lw_frame){0};
    sketch chat = make_sketch(format, system);
    if (reply.text) {
        chat.messages[REPLY] = (lw_message){"assistant", reply.text, reply.length};
    }
    LW_TRY(lay_out_two_turns(&out->rendering, &chat));
    return reply.text ? frame_with_reply(out, &chat) : frame_after_reply(out, &chat, reply.ends_in_space);
}

/* The model ended its calls with the first token after them that ends a reply, and that was not fed. */
static size_t find_reply_end(const lw_tokenizer *tokenizer, jinja_text text, size_t from)
{
    const lw_vocabulary *vocabulary = &tokenizer->vocabulary;
    size_t end = text.length;
    for (const lw_added_list *list = vocabulary->added; list < vocabulary->added + LW_ADDED_PASSES; list++) {
        for (const lw_added *added = list->items; added < list->items + list->count; added++) {
            const char *found =
                lw_vocabulary_is(vocabulary, added->token, LW_TOKEN_END)
                    ? memmem(text.bytes + from, text.length - from, added->text, added->length)
                    : NULL;
            end = found ? lw_min(end, (size_t)(found - text.bytes)) : end;
        }
    }
    return end;
}

static lw_status frame_result(lw_frame *out, const sketch *chat, json_t *calls, const lw_chat_part *results,
                              size_t index)
{
    size_t count = json_array_size(calls);
    lw_message messages[FOLLOW_UP + LW_MOST_CALLS] = {
        chat->messages[SYSTEM], chat->messages[QUESTION], {"assistant", "", 0}};
    lw_chat_message details[FOLLOW_UP + LW_MOST_CALLS] = {[REPLY] = {.calls = calls}};
    for (size_t i = 0; i < count; i++) {
        messages[FOLLOW_UP + i] = lw_stand_in_message("tool");
        details[FOLLOW_UP + i] =
            (lw_chat_message){.tool = results[i].source,
                              .call_id = json_string_value(json_object_get(json_array_get(calls, i), "id"))};
    }
    const lw_message *first = messages + chat->first;
    LW_TRY(lw_lay_out_prompt(&out->rendering, &(bool){false}, chat->format, first, details + chat->first,
                             FOLLOW_UP + count - chat->first));
    jinja_text text = out->rendering.text;
    size_t own = FOLLOW_UP + index - chat->first;
    lw_extent before = {0, 0};
    LW_TRY(lw_require_message(&before, chat->format, text, first, own - 1));
    LW_TRY(cut_around(out, chat->format,
                      index == 0 ? find_reply_end(chat->format.tokenizer, text, before.end) : before.end,
                      first, own));
    if (index + 1 < count) {
        out->after = jinja_own("");
        out->lasting = 0;
    }
    return LW_OK;
}

lw_status lw_frame_result(lw_frame *out, lw_chat_format format, const char *system,
                          const lw_chat_part *results, size_t count, size_t index)
{
    *out = (lw_frame){0};
    json_t *calls = json_array();
    for (size_t i = 0; i < count; i++) {
        calls =
            lw_json_append(calls, json_pack("{so so s{ss}}", "id", json_sprintf("%zu", i), "name",
                                            lw_json_text(results[i].source), "arguments", "some", "words"));
    }
    sketch chat = make_sketch(format, system);
    lw_status status = calls ? frame_result(out, &chat, calls, results, index)
                             : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the results");
    json_decref(calls);
    return status;
}

/* Whether the reply of a conversation of two turns comes after the opening that it was generated after. */
static lw_status keeps_opening(bool *out, lw_rendering *later, sketch *chat, jinja_text opening)
{
    LW_TRY(lay_out_two_turns(later, chat));
    lw_extent question = {0, 0};
    lw_extent reply = {0, 0};
    LW_TRY(require(&question, chat, later->text, QUESTION));
    LW_TRY(require(&reply, chat, later->text, REPLY));
    *out = reply.start >= question.end &&
           same_but_for_ends(jinja_part(later->text, question.end, reply.start), opening);
    return LW_OK;
}

/* The reply that is tried holds the template's own source, and with it any marker that the template seeks. */
static lw_status keeps_reply(bool *out, lw_rendering *later, sketch chat)
{
    const lw_chat_template *chosen = chat.format.chat_template;
    char *probe = lw_format("A\r\n\n\nreply: %.*s.", (int)chosen->length, chosen->source);
    if (!probe) {
        return LW_ERROR_MEMORY;
    }
    chat.messages[REPLY] = (lw_message){"assistant", probe, strlen(probe)};
    lw_status status = lay_out(later, &chat, FOLLOW_UP);
    *out = status == LW_OK &&
           is_intact(later->text, lw_find_message(later->text, REPLY - chat.first), chat.messages[REPLY]);
    free(probe);
    return status == LW_ERROR_MEMORY ? status : LW_OK;
}

lw_status lw_frame_rewrites(bool *out, lw_chat_format format, const char *system)
{
    sketch chat = make_sketch(format, system);
    lw_frame first;
    lw_rendering later = {0};
    bool keeps = false;
    lw_status status = lw_frame_first(&first, format, system);
    if (status == LW_OK) {
        status = keeps_opening(&keeps, &later, &chat, first.after);
    }
    if (status == LW_OK && keeps) {
        status = keeps_reply(&keeps, &later, chat);
    }
    lw_rendering_free(&later);
    lw_frame_free(&first);
    *out = !keeps;
    return status;
}
