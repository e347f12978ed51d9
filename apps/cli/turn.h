/* The user's turn, on its way into a stream: the chat template around it, its files, and its prompt. */
#ifndef LW_CLI_TURN_H
#define LW_CLI_TURN_H

#include "intake.h"
#include "markup.h"
#include "text/question.h"
#include "trimmer.h"

/* What has been written of the user's text. */
typedef struct cli_message {
    size_t newlines; /* at its end */
    lw_tail tail;
    cli_trimmer trimmer;
} cli_message;

typedef struct cli_turn {
    cli_intake intake;
    const cli_settings *settings;
    const cli_markup *markup;
    bool rewrites; /* the template will want the reply in another form */
    bool joins;    /* a message that was left open */
    lw_frame frame;
    uint64_t number; /* from 1 */
    cli_message message;
} cli_turn;

/* Writes what the template has before the user's text, which may be the last reply. The intake must be open.
 */
lw_status cli_turn_begin(cli_turn *turn, lw_reply last_reply);

/* Drops whatever has not been fed. Accepts a zeroed turn. */
void cli_turn_close(cli_turn *turn);

lw_status cli_turn_write(cli_turn *turn, const char *text, size_t length);

/* Reads each file to its end, as a part of its own. */
lw_status cli_turn_write_files(cli_turn *turn, cli_inputs *files);

/* Adds the prompt, which may be empty, and feeds all but leaves the message open, for a later turn to join.
 */
lw_status cli_turn_pause(cli_turn *turn, const char *prompt, size_t length);

/* Adds the prompt, which may be empty, recalls for it, and feeds all up to the model's reply. That reply
 * starts with `opening`. */
lw_status cli_turn_end(cli_turn *turn, const char *prompt, size_t length, const char *opening);

#endif
