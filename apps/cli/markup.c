#include "markup.h"

#include <string.h>

#include "base/error.h"

/* Lets through the spans on one side of the user's text. */
typedef struct half {
    size_t user_message;
    bool wants_after;
    bool is_after;
    lw_span_fn on_span;
    void *user;
} half;

static lw_status filter_span(void *user, const lw_span *span)
{
    half *chosen = user;
    if (span->kind == LW_SPAN_TEXT && span->message == chosen->user_message) {
        chosen->is_after = true;
        return LW_OK;
    }
    return chosen->is_after == chosen->wants_after ? chosen->on_span(chosen->user, span) : LW_OK;
}

lw_status cli_markup_render(const lw_tokenizer *tokenizer, const cli_settings *settings, cli_markup_part part,
                            lw_span_fn on_span, void *user)
{
    lw_chat_options options = LW_CHAT_OPTIONS_INIT;
    options.after_reply = part == CLI_BEFORE_LATER_TURN;

    lw_message messages[2];
    size_t count = 0;
    if (settings->system && part == CLI_BEFORE_FIRST_TURN) {
        messages[count++] = (lw_message){"system", settings->system, strlen(settings->system)};
    }
    half chosen = {count, part == CLI_AFTER_TURN, false, on_span, user};
    messages[count++] = (lw_message){"user", "", 0};
    return lw_chat_render(tokenizer, messages, count, &options, filter_span, &chosen);
}

static lw_status count_tokens(void *user, const lw_token *tokens, size_t count)
{
    (void)tokens;
    *(uint32_t *)user += (uint32_t)count;
    return LW_OK;
}

static lw_status encode_span(void *user, const lw_span *span)
{
    return lw_encoder_write(user, span->text, span->length, span->kind);
}

lw_status cli_markup_count_pinned(uint32_t *out, const lw_tokenizer *tokenizer, const cli_settings *settings)
{
    *out = 0;
    if (settings->raw) {
        return LW_OK;
    }
    lw_encoder *encoder = NULL;
    LW_TRY(lw_encoder_create(&encoder, tokenizer, count_tokens, out));
    lw_status status = cli_markup_render(tokenizer, settings, CLI_BEFORE_FIRST_TURN, encode_span, encoder);
    if (status == LW_OK) {
        status = lw_encoder_finish(encoder);
    }
    lw_encoder_free(encoder);
    return status == LW_ERROR_UNSUPPORTED ? LW_OK : status;
}
