#include "markup.h"

#include "base/error.h"
#include "base/file.h"

lw_status cli_markup_check(const cli_settings *settings)
{
    const char *path = settings->chat_template;
    if (!path) {
        return LW_OK;
    }
    if (!lw_is_file(path)) { /* it is read more than once, so a pipe will not do */
        return LW_FAIL(LW_ERROR_IO, "--chat-template needs a regular file, and '%.200s' is none", path);
    }
    lw_chat_template *custom = NULL;
    lw_status status = lw_chat_template_load(&custom, path);
    lw_chat_template_free(custom);
    return status;
}

lw_status cli_markup_open(cli_markup *out, const lw_tokenizer *tokenizer, const cli_settings *settings)
{
    *out = (cli_markup){0};
    if (settings->chat_template) {
        LW_TRY(lw_chat_template_load(&out->custom, settings->chat_template));
    }
    out->format = lw_chat_format_of(tokenizer, out->custom);
    return LW_OK;
}

void cli_markup_close(cli_markup *markup)
{
    lw_chat_template_free(markup->custom);
    *markup = (cli_markup){0};
}

/* The messages are the program's own, so a template that refuses them is not a wrong call. */
static lw_status advise(lw_status status, const cli_markup *markup)
{
    if (status == LW_OK || status == LW_ERROR_MEMORY) {
        return status;
    }
    return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s%s", lw_last_error(),
                   markup->custom ? "" : "; give one with --chat-template, or raw text with run --raw");
}

lw_status cli_markup_frame_first(lw_frame *out, const cli_markup *markup, const cli_settings *settings)
{
    return advise(lw_frame_first(out, markup->format, settings->system), markup);
}

lw_status cli_markup_rewrites(bool *out, const cli_markup *markup, const cli_settings *settings)
{
    return advise(lw_frame_rewrites(out, markup->format, settings->system), markup);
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

static lw_status encode(lw_encoder *encoder, jinja_text part, bool goes_on)
{
    if (goes_on) {
        LW_TRY(lw_encoder_flush(encoder));
    }
    LW_TRY(lw_emit_spans(part, 0, encode_span, encoder));
    return lw_encoder_finish(encoder);
}

lw_status cli_markup_count(uint32_t *out, const cli_markup *markup, jinja_text part, bool goes_on)
{
    *out = 0;
    lw_encoder *encoder = NULL;
    LW_TRY(lw_encoder_create(&encoder, markup->format.tokenizer, count_tokens, out));
    lw_status status = encode(encoder, part, goes_on);
    lw_encoder_free(encoder);
    return status;
}

lw_status cli_markup_count_pinned(uint32_t *out, const cli_markup *markup, const cli_settings *settings)
{
    *out = 0;
    if (settings->raw) {
        return LW_OK;
    }
    lw_frame frame;
    lw_status status = cli_markup_frame_first(&frame, markup, settings);
    if (status == LW_OK) {
        status = cli_markup_count(out, markup, frame.before, false);
    }
    lw_frame_free(&frame);
    return status;
}
