/* Lays a conversation out as spans. */
#include <longwave/chat.h>

#include <string.h>

#include "base/api.h"
#include "base/error.h"
#include "base/numbers.h"
#include "text/tokenizer.h"

/* A role goes into trusted markup, so only these are let through. */
static const char *const roles[] = {"system", "user", "assistant"};

typedef struct sink {
    lw_span_fn on_span;
    void *user;
} sink;

static lw_status check_template(const lw_tokenizer *tokenizer)
{
    if (!tokenizer->chat.present) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s: the model has no chat template; give it raw text, or use an instruct model",
                       tokenizer->chat.file);
    }
    if (!tokenizer->chat.chatml) {
        return LW_FAIL(
            LW_ERROR_UNSUPPORTED,
            "%s: the chat template is not plain ChatML, the only kind supported; give the model raw text",
            tokenizer->chat.file);
    }
    return LW_OK;
}

static lw_status check_message(const lw_message *message, size_t index)
{
    if (!message->content && message->length > 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the content of message %zu is NULL", index);
    }
    const char *role = message->role ? message->role : "";
    for (size_t i = 0; i < LW_COUNT(roles); i++) {
        if (strcmp(role, roles[i]) == 0) {
            return LW_OK;
        }
    }
    return LW_FAIL(LW_ERROR_ARGUMENT, "message %zu has the role \"%.40s\", not system, user or assistant",
                   index, role);
}

static lw_status put_markup_bytes(const sink *to, lw_string text)
{
    lw_span span = {LW_SPAN_TEMPLATE, text.text, text.length, 0};
    return text.length > 0 ? to->on_span(to->user, &span) : LW_OK;
}

static lw_status put_markup(const sink *to, const char *text)
{
    return put_markup_bytes(to, (lw_string){text, strlen(text)});
}

static lw_status put_opening(const sink *to, const lw_tokenizer *tokenizer, const lw_message *first)
{
    if (tokenizer->chat.chatml->starts_with_bos && tokenizer->chat.bos) {
        LW_TRY(put_markup(to, tokenizer->chat.bos));
    }
    return first && strcmp(first->role, "system") != 0
               ? put_markup(to, tokenizer->chat.chatml->default_system)
               : LW_OK;
}

static lw_status put_message(const sink *to, const lw_message *message, size_t index)
{
    lw_span content = {LW_SPAN_TEXT, message->content ? message->content : "", message->length, index};
    LW_TRY(put_markup(to, LW_CHATML_START));
    LW_TRY(put_markup(to, message->role));
    LW_TRY(put_markup(to, "\n"));
    LW_TRY(to->on_span(to->user, &content));
    return put_markup(to, LW_CHATML_END "\n");
}

lw_status lw_chat_render(const lw_tokenizer *tokenizer, const lw_message *messages, size_t count,
                         const lw_chat_options *options, lw_span_fn on_span, void *user)
{
    if (!tokenizer || !on_span || (!messages && count > 0)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "a chat needs a tokenizer, its messages and a callback");
    }
    lw_chat_options chosen = LW_CHAT_OPTIONS_INIT;
    LW_TRY(lw_read_options(&chosen, options, "lw_chat_options"));
    LW_TRY(check_template(tokenizer));
    for (size_t i = 0; i < count; i++) {
        LW_TRY(check_message(&messages[i], i));
    }

    sink to = {on_span, user};
    if (chosen.after_reply) {
        LW_TRY(put_markup(&to, LW_CHATML_END "\n"));
    } else {
        LW_TRY(put_opening(&to, tokenizer, count > 0 ? messages : NULL));
    }
    for (size_t i = 0; i < count; i++) {
        LW_TRY(put_message(&to, &messages[i], i));
    }
    return chosen.open_reply ? put_markup(&to, LW_CHATML_START "assistant\n") : LW_OK;
}
