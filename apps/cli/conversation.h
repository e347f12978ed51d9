/* What `run`, `chat` and `eval recall` share: a stream that reads the user's turns and replies to them. */
#ifndef LW_CLI_CONVERSATION_H
#define LW_CLI_CONVERSATION_H

#include <longwave/longwave.h>

#include "console.h"
#include "turn.h"

typedef struct cli_conversation {
    const cli_settings *settings;
    const lw_model *model;
    lw_stream *stream;
    cli_markup markup;
    cli_last_reply last_reply;
    uint64_t seed;
    cli_tally read;
    cli_tally generated;
    cli_turn turn;             /* the latest */
    lw_recall_state tape_told; /* what the user knows of the tape */
} cli_conversation;

/* Checks the options of sampling. Call it before the model is loaded. */
lw_status cli_check_sampling(const cli_settings *settings);

/* The conversation must not move afterwards. Close it whether or not this succeeds. */
lw_status cli_conversation_open(cli_conversation *out, const lw_model *model, const cli_settings *settings);
void cli_conversation_close(cli_conversation *conversation);

/* Prepares for more than one turn. Some templates need a snapshot for that, and a note gives its size. */
lw_status cli_conversation_allow_turns(cli_conversation *conversation);

/* Forgets all that was read and said. */
void cli_conversation_reset(cli_conversation *conversation);

/* Reads one turn: the files, then the prompt, which may be NULL. */
lw_status cli_conversation_read(cli_conversation *conversation, cli_inputs *files, const char *prompt,
                                size_t length);

/* For a caller who writes the turn itself, and ends it with cli_turn_end(). */
lw_status cli_conversation_begin_turn(cli_conversation *conversation);

/* Warns, once, if the tape has failed or is full. */
void cli_conversation_warn(cli_conversation *conversation);

/* Tells what was read and generated, how it is held, and the memory in use. */
void cli_conversation_report(const cli_conversation *conversation, cli_say_fn say);

#endif
