/* What `run`, `chat` and `eval recall` share: a stream that reads the user's turns and replies to them. */
#ifndef LW_CLI_CONVERSATION_H
#define LW_CLI_CONVERSATION_H

#include <longwave/longwave.h>

#include "console.h"
#include "note.h"
#include "standing.h"
#include "turn.h"

typedef struct cli_conversation {
    const cli_settings *settings;
    const lw_model *model;
    lw_stream *stream; /* the timeline's */
    cli_timeline timeline;
    cli_markup markup;
    bool rewrites; /* the template lays earlier replies out otherwise than they were generated */
    cli_standing standing;
    char *reply_text; /* room for CLI_MOST_REPLY_BYTES, once turns are allowed */
    lw_sampling sampling;
    bool has_seed;
    uint64_t seed;

    uint64_t reused_tokens; /* that came from a state file */
    cli_tally read;
    cli_tally generated;
    bool is_patient;           /* for the intake of each turn */
    const char *destination;   /* likewise */
    cli_partial partial;       /* likewise */
    cli_turn turn;             /* the latest */
    lw_recall_state tape_told; /* what the user knows of the tape */
} cli_conversation;

/* Checks the options of sampling. Call it before the model is loaded. */
lw_status cli_check_sampling(const cli_settings *settings);

/* The conversation must not move afterwards. Close it whether or not this succeeds. */
lw_status cli_conversation_open(cli_conversation *out, const lw_model *model, const cli_settings *settings);
void cli_conversation_close(cli_conversation *conversation);

/* Instead of opening: goes on with a stream that was saved with this note, and takes the stream over. */
lw_status cli_conversation_resume(cli_conversation *out, const lw_model *model, const cli_settings *settings,
                                  lw_stream *stream, const cli_state_note *note);

/* Before any reply. A seed that the conversation has already stays, unless another is given. */
lw_status cli_conversation_choose_sampling(cli_conversation *conversation);

/* Prepares for more than one turn, as resuming does too. If `rewrites` is then set, the timeline needs a
 * snapshot to spare. */
lw_status cli_conversation_allow_turns(cli_conversation *conversation);

/* Forgets all that was read and said. */
void cli_conversation_reset(cli_conversation *conversation);

/* Starts a turn, or joins the message that was left open, and reads the files. One of the next two calls must
 * follow, before the files are closed. */
lw_status cli_conversation_read(cli_conversation *conversation, cli_inputs *files);

/* Each adds a prompt, which may be empty. The first leaves the message open; after the second, a reply is
 * due. */
lw_status cli_conversation_pause(cli_conversation *conversation, const char *prompt, size_t length);
lw_status cli_conversation_ask(cli_conversation *conversation, const char *prompt, size_t length);

/* A reply starts at this place of the timeline, in place of any other to the same message. */
void cli_conversation_expect_reply(cli_conversation *conversation, cli_place start, uint64_t retries);

/* Restarts the random numbers. They depend only on the seed, the turn and its retries, so neither an undone
 * turn nor a break in the conversation changes them. */
void cli_conversation_seed(cli_conversation *conversation);

/* For each token and piece of the reply, as an lw_reply_fn gets them. */
void cli_conversation_hear(cli_conversation *conversation, lw_token token, const char *text, size_t length);

/* It has a text only if the template is to rewrite it. */
lw_reply cli_conversation_last_reply(const cli_conversation *conversation);

/* Brings the stream to where the next turn starts, which is before a reply that is to be rewritten. */
lw_status cli_conversation_settle(cli_conversation *conversation);

/* For a caller who writes the turn itself, and ends it with cli_turn_end(). */
lw_status cli_conversation_begin_turn(cli_conversation *conversation);

/* Warns, once, if the tape has failed or is full. */
void cli_conversation_warn(cli_conversation *conversation);

/* Tells what was read and generated, how it is held, and the memory in use. */
void cli_conversation_report(const cli_conversation *conversation, cli_say_fn say);

/* Notes if exact attention has gone past the model's trained length. */
void cli_conversation_note_overrun(const cli_conversation *conversation);

#endif
