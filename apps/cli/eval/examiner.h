/* Puts one question of `eval recall` to the model: after the long text, and after a short one. */
#ifndef LW_CLI_EXAMINER_H
#define LW_CLI_EXAMINER_H

#include "chat/conversation.h"
#include "cli/eval/quiz.h"

/* Asks in the turn that is being read, and leaves the stream after the reply. Sets the trial's `far`,
 * `retrieved` and `in_window`. */
lw_status cli_ask_far(cli_trial *trial, lw_conversation *conversation);

/* Starts the conversation again, with the trial's facts in its excerpt: in the same order, and at the same
 * depths, as in the text of `length` tokens. Sets the trial's `near`. */
lw_status cli_ask_near(cli_trial *trial, uint64_t length, lw_conversation *conversation);

/* Writes a fact before the sentence `next`, parted from the text as that is. */
lw_status cli_plant(lw_feeder *feeder, const cli_fact *fact, const char *next);

#endif
