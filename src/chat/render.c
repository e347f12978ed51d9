/* Lays a conversation out as spans. */
#include <longwave/chat.h>

#include <stdlib.h>
#include <string.h>

#include "base/api.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "chat/layout.h"

/* A role goes into trusted markup, so only these are let through. */
static const char *const roles[] = {"system", "user", "assistant"};

/* The messages that stand in for all that a stream has read: a question and its reply. */
enum {
    PAST_MESSAGES = 2
};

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

/* A template may insist on a whole conversation, so it gets one, and the start is cut off afterwards. */
static lw_status lay_out_sequel(lw_rendering *out, lw_chat_format format, const lw_message *messages,
                                size_t count, bool open_reply)
{
    lw_message *all = lw_alloc(PAST_MESSAGES + count, sizeof *all);
    if (!all) {
        return LW_ERROR_MEMORY;
    }
    all[0] = lw_stand_in_message("user");
    all[1] = lw_stand_in_message("assistant");
    for (size_t i = 0; i < count; i++) {
        all[PAST_MESSAGES + i] = messages[i];
    }
    lw_extent reply = {0, 0};
    lw_status status = lw_lay_out(out, format, all, PAST_MESSAGES + count, open_reply);
    if (status == LW_OK) {
        status = lw_require_message(&reply, format, out->text, all, 1);
        out->text = jinja_part(out->text, reply.end, out->text.length);
    }
    free(all);
    return status;
}

lw_status lw_chat_render(const lw_tokenizer *tokenizer, const lw_message *messages, size_t count,
                         const lw_chat_options *options, lw_span_fn on_span, void *user)
{
    if (!tokenizer || !on_span || (!messages && count > 0)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "a chat needs a tokenizer, its messages and a callback");
    }
    lw_chat_options chosen = LW_CHAT_OPTIONS_INIT;
    LW_TRY(lw_read_options(&chosen, options, "lw_chat_options"));
    for (size_t i = 0; i < count; i++) {
        LW_TRY(check_message(&messages[i], i));
    }

    lw_chat_format format = lw_chat_format_of(tokenizer, chosen.chat_template);
    lw_rendering rendering = {0};
    lw_status status = chosen.after_reply
                           ? lay_out_sequel(&rendering, format, messages, count, chosen.open_reply)
                           : lw_lay_out(&rendering, format, messages, count, chosen.open_reply);
    if (status == LW_OK) {
        status = lw_emit_spans(rendering.text, chosen.after_reply ? PAST_MESSAGES : 0, on_span, user);
    }
    lw_rendering_free(&rendering);
    return status;
}
