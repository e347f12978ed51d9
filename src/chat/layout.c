#include "chat/layout.h"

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
    bool alternates; /* messages in a row that have one role are joined */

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

static bool has_role(const lw_message *message, const char *role)
{
    return strcmp(message->role, role) == 0;
}

/* `leads` says that only system messages come before it. */
static const char *role_of(const conversation *chat, size_t index, bool leads)
{
    bool is_users = leads ? chat->folds_system && (index == 0 || chat->alternates) : chat->alternates;
    return is_users && has_role(&chat->messages[index], "system") ? "user" : chat->messages[index].role;
}

/* Moves `*index` past the messages that go as one, as its paragraphs. */
static jinja_text join_messages(jinja_machine *m, conversation *chat, size_t *index, bool *leads)
{
    const char *role = role_of(chat, *index, *leads);
    size_t end = chat->alternates ? chat->count
                                  : lw_min(chat->count, *index + 1 + (*index == 0 && chat->folds_system));
    size_t start = *index;
    jinja_text content = {0};
    jinja_rope all = {0};
    for (; *index < end && strcmp(role_of(chat, *index, *leads), role) == 0; ++*index) {
        if (*index > start) {
            jinja_rope_add(m, &all, content);
            jinja_rope_add(m, &all, jinja_own(content.length > 0 ? "\n\n" : ""));
        }
        content = content_of(m, chat, *index);
        *leads = *leads && has_role(&chat->messages[*index], "system");
    }
    if (*index == start + 1) {
        return content;
    }
    jinja_rope_add(m, &all, content);
    return jinja_rope_copy(m, &all);
}

static jinja_value list_messages(jinja_machine *m, conversation *chat)
{
    jinja_list list = {0};
    bool leads = true;
    for (size_t i = 0; i < chat->count;) {
        const char *role = role_of(chat, i, leads);
        jinja_text content = join_messages(m, chat, &i, &leads);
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

static lw_status lay_out(lw_rendering *out, conversation chat)
{
    lw_chat_format format = chat.format;
    *out = (lw_rendering){0};
    if (!format.chat_template->jinja) {
        return LW_FAIL(format.chat_template->status, "%s", format.chat_template->failure);
    }
    chat.folds_system = chat.count > 0 && has_role(chat.messages, "system");
    if (chat.folds_system && !format.folds_system) {
        size_t ends[2];
        LW_TRY(probe(ends, format, 2));
        chat.folds_system = ends[0] == 0;
    }
    LW_TRY(render(out, chat));
    return ensure_bos(out, format.tokenizer, format.meter);
}

lw_status lw_lay_out(lw_rendering *out, lw_chat_format format, const lw_message *messages, size_t count,
                     bool open_reply)
{
    return lay_out(out, (conversation){format, messages, count, .open_reply = open_reply});
}

static bool is_blank(const lw_message *message)
{
    return jinja_strip((jinja_text){.bytes = message->content, .length = message->length}, JINJA_START, NULL)
               .length == 0;
}

static bool could_join(const conversation *chat)
{
    for (size_t i = 1; i < chat->count; i++) {
        if (has_role(&chat->messages[i], "system") ||
            has_role(&chat->messages[i], chat->messages[i - 1].role)) {
            return true;
        }
    }
    return false;
}

/* Some templates keep only the first system message, or the last. */
static bool drops_system(const conversation *chat, jinja_text text)
{
    size_t given = 0;
    for (size_t i = 0; i < chat->count; i++) {
        given += has_role(&chat->messages[i], "system") && !is_blank(&chat->messages[i]);
    }
    size_t found = 0;
    jinja_piece piece;
    for (size_t at = 0, latest = JINJA_OWN; at < text.length; at += piece.length) {
        piece = jinja_piece_at(text, at);
        if (piece.origin != JINJA_OWN && piece.origin != latest) {
            latest = piece.origin;
            found += has_role(&chat->messages[latest - 1], "system");
        }
    }
    return found < given;
}

lw_status lw_lay_out_prompt(lw_rendering *out, bool *continues, lw_chat_format format,
                            const lw_message *messages, size_t count)
{
    bool ends_with_reply = count > 0 && has_role(&messages[count - 1], "assistant");
    *continues = ends_with_reply && !is_blank(&messages[count - 1]);
    conversation chat = {format, messages, count - (ends_with_reply && !*continues),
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
            span.message = lw_max(piece.origin - 1, first) - first;
        }
        LW_TRY(on_span(user, &span));
        at += piece.length;
    }
    return LW_OK;
}
