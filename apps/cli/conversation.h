/* What `run` and `chat` share: a stream that reads the user's turns and replies to them. */
#ifndef LW_CLI_CONVERSATION_H
#define LW_CLI_CONVERSATION_H

#include <longwave/longwave.h>

#include "input.h"
#include "load.h"
#include "options.h"

/* Tokens, and the time that the model spent on them. Waiting for input is not counted. */
typedef struct cli_tally {
    uint64_t tokens;
    double seconds;
} cli_tally;

typedef struct cli_conversation {
    const cli_settings *settings;
    lw_model *model;
    lw_stream *stream;
    lw_encoder *encoder;
    uint64_t seed;
    cli_tally read;
    cli_tally generated;

    /* Tokens that wait for the rest of their block. */
    lw_token pending[4 * CLI_BLOCK];
    size_t pending_count;
    lw_token added_bos; /* a BOS that the text must not repeat as its first token, or -1 */

    /* For the progress line, while a turn is read. */
    const cli_inputs *files;
    double feed_start;
} cli_conversation;

/* Loads the model. The conversation must not move afterwards. Close it whether or not this succeeds. */
lw_status cli_conversation_open(cli_conversation *out, const cli_settings *settings);
void cli_conversation_close(cli_conversation *conversation);

/* Forgets all that was read and said. */
void cli_conversation_reset(cli_conversation *conversation);

/* Reads one turn: the files, then the prompt, which may be NULL. */
lw_status cli_conversation_read(cli_conversation *conversation, cli_inputs *files, const char *prompt,
                                size_t length);

/* Tokens a second, or NaN if there were none. */
double cli_speed(cli_tally tally);

/* Tells what was read and generated, how it is held, and the memory in use. `say` prints a line. */
void cli_conversation_report(const cli_conversation *conversation, void (*say)(const char *format, ...));

#endif
