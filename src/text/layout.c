#include "text/layout.h"

#include "base/error.h"
#include "base/numbers.h"
#include "tokenizer/tokenizer.h"

enum {
    MESSAGE_BYTES = 256 /* what a message adds to the size of the input, beyond its content */
};

typedef struct conversation {
    lw_chat_format format;
    const lw_message *messages;
    size_t count;
    bool open_reply;
    bool folds_system;

    jinja_list variables;
    size_t bytes;
} conversation;

lw_chat_format lw_chat_format_of(const lw_tokenizer *tokenizer, const lw_chat_template *custom)
{
    return (lw_chat_format){tokenizer, .chat_template = custom ? custom : tokenizer->chat.own};
}

lw_message lw_stand_in_message(const char *role)
{
    static const char words[] = " Some words. "; /* the spaces show whether it is trimmed */
    return (lw_message){role, words, sizeof words - 1};
}

/* It is not copied. */
static jinja_text content_of(jinja_machine *m, conversation *chat, size_t index)
{
    const lw_message *message = &chat->messages[index];
    jinja_run *run = jinja_alloc(m, 1, sizeof *run);
    *run = (jinja_run){message->length, index + 1};
    chat->bytes += message->length + MESSAGE_BYTES;
    return message->length > 0 ? (jinja_text){message->content, message->length, run, 1, 0, NULL}
                               : jinja_own("");
}

static jinja_text join_paragraphs(jinja_machine *m, jinja_text first, jinja_text second)
{
    jinja_rope both = {0};
    jinja_rope_add(m, &both, first);
    jinja_rope_add(m, &both, jinja_own(first.length > 0 ? "\n\n" : ""));
    jinja_rope_add(m, &both, second);
    return jinja_rope_copy(m, &both);
}

static jinja_value list_messages(jinja_machine *m, conversation *chat)
{
    jinja_list list = {0};
    for (size_t i = 0; i < chat->count; i++) {
        const char *role = chat->messages[i].role;
        jinja_text content = content_of(m, chat, i);
        if (i == 0 && chat->folds_system) {
            role = "user";
            if (chat->count > 1 && strcmp(chat->messages[1].role, role) == 0) {
                content = join_paragraphs(m, content, content_of(m, chat, ++i));
            }
        }
        jinja_list fields = {0};
        jinja_assign(m, &fields, jinja_word("role"), jinja_word(role));
        jinja_assign(m, &fields, jinja_word("content"), jinja_string(content));
        jinja_push(m, &list, jinja_collection(JINJA_MAPPING, fields));
    }
    return jinja_collection(JINJA_LIST, list);
}

/* Those that transformers gives a template. */
static void make_variables(jinja_machine *m, void *user)
{
    conversation *chat = user;
    const lw_template *own = &chat->format.tokenizer->chat;
    jinja_list *to = &chat->variables;
    jinja_assign(m, to, jinja_word("messages"), list_messages(m, chat));
    jinja_assign(m, to, jinja_word("add_generation_prompt"), jinja_boolean(chat->open_reply));
    jinja_assign(m, to, jinja_word("tools"), jinja_none());
    jinja_assign(m, to, jinja_word("documents"), jinja_none());
    if (own->bos) {
        jinja_assign(m, to, jinja_word("bos_token"), jinja_word(own->bos));
    }
    if (own->eos) {
        jinja_assign(m, to, jinja_word("eos_token"), jinja_word(own->eos));
    }
}

static lw_status render(lw_rendering *out, conversation chat)
{
    const lw_chat_template *chosen = chat.format.chat_template;
    jinja_machine m = {.limits = JINJA_NO_LIMITS, .meter = chat.format.meter};
    lw_status status = jinja_work(&m, make_variables, &chat);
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
    conversation chat = {.format = format, .messages = messages, .count = count, .open_reply = true};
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

typedef struct prefixing {
    jinja_text bos;
    jinja_text *text;
} prefixing;

static void prefix(jinja_machine *m, void *user)
{
    const prefixing *job = user;
    jinja_rope both = {0};
    jinja_rope_add(m, &both, job->bos);
    jinja_rope_add(m, &both, *job->text);
    *job->text = jinja_rope_copy(m, &both);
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
    jinja_machine m = {.limits = JINJA_NO_LIMITS, .meter = meter};
    prefixing job = {{.bytes = bos.text, .length = bos.length}, &rendering->text};
    lw_status status = jinja_work(&m, prefix, &job);
    jinja_release(rendering->blocks);
    *rendering = (lw_rendering){status == LW_OK ? rendering->text : jinja_own(""), m.blocks};
    return status;
}

lw_status lw_lay_out(lw_rendering *out, lw_chat_format format, const lw_message *messages, size_t count,
                     bool open_reply)
{
    *out = (lw_rendering){0};
    if (!format.chat_template->jinja) {
        return LW_FAIL(format.chat_template->status, "%s", format.chat_template->failure);
    }
    conversation chat = {.format = format, .messages = messages, .count = count, .open_reply = open_reply};
    chat.folds_system = count > 0 && strcmp(messages[0].role, "system") == 0;
    if (chat.folds_system && !format.folds_system) {
        size_t ends[2];
        LW_TRY(probe(ends, format, 2));
        chat.folds_system = ends[0] == 0;
    }
    LW_TRY(render(out, chat));
    return ensure_bos(out, format.tokenizer, format.meter);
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
            span.message = lw_max(piece.origin - 1, first) - first;
        }
        LW_TRY(on_span(user, &span));
        at += piece.length;
    }
    return LW_OK;
}
