/* The chat template around the user's text, which is streamed in between its two halves. */
#ifndef LW_CLI_MARKUP_H
#define LW_CLI_MARKUP_H

#include <longwave/chat.h>

#include "options.h"

typedef enum cli_markup_part {
    CLI_BEFORE_FIRST_TURN, /* has the system message */
    CLI_BEFORE_LATER_TURN, /* closes the last reply */
    CLI_AFTER_TURN         /* opens the reply */
} cli_markup_part;

lw_status cli_markup_render(const lw_tokenizer *tokenizer, const cli_settings *settings, cli_markup_part part,
                            lw_span_fn on_span, void *user);

/* The tokens that are pinned: all before the user's first word. None with --raw, or without a template. */
lw_status cli_markup_count_pinned(uint32_t *out, const lw_tokenizer *tokenizer, const cli_settings *settings);

#endif
