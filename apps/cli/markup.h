/* The chat template that the settings ask for. */
#ifndef LW_CLI_MARKUP_H
#define LW_CLI_MARKUP_H

#include "options.h"
#include "text/frame.h"

typedef struct cli_markup {
    lw_chat_template *custom;
    lw_chat_format format;
} cli_markup;

/* Refuses a bad --chat-template, with no need for a model. */
lw_status cli_markup_check(const cli_settings *settings);

/* Close the markup whether or not this succeeds. */
lw_status cli_markup_open(cli_markup *out, const lw_tokenizer *tokenizer, const cli_settings *settings);
void cli_markup_close(cli_markup *markup);

/* As lw_frame_first() and lw_frame_rewrites(), but a failure also says what to do. */
lw_status cli_markup_frame_first(lw_frame *out, const cli_markup *markup, const cli_settings *settings);
lw_status cli_markup_rewrites(bool *out, const cli_markup *markup, const cli_settings *settings);

/* The tokens of a part of a frame, which either starts the stream's text or goes on with it. */
lw_status cli_markup_count(uint32_t *out, const cli_markup *markup, jinja_text part, bool goes_on);

/* The tokens that are pinned: all before the user's first word. None with --raw. */
lw_status cli_markup_count_pinned(uint32_t *out, const cli_markup *markup, const cli_settings *settings);

#endif
