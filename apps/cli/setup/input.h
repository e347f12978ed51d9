/* The text that a command is given: files, and words of the command line. */
#ifndef LW_CLI_INPUT_H
#define LW_CLI_INPUT_H

#include <longwave/chat.h>

#include "cli/args/options.h"
#include "document/document.h"

/* For the text that --encoding is about. `encoding` may be NULL. */
lw_reader_options cli_decoding(const char *encoding);

/* For the files that a command names. */
lw_documents cli_documents(const cli_settings *settings);

/* Opens the file and waits for its first text. Free it whether or not this succeeds. */
lw_status cli_input_open(lw_text_file **out, const char *path, lw_documents documents);

/* Writes all that is left to the encoder, and finishes the text. */
lw_status cli_input_encode(lw_text_file *input, lw_encoder *encoder, lw_span_kind kind);

/* Files, as the first parts of a message. */
typedef struct cli_inputs {
    lw_chat_part *parts; /* with room for a pipe, and then a prompt */
    size_t count;
} cli_inputs;

/* Close the inputs whether or not this succeeds. */
lw_status cli_inputs_open(cli_inputs *out, const cli_texts *paths, lw_documents documents);
void cli_inputs_close(cli_inputs *inputs);

/* Standard input that no -f has named is a pipe, a socket or a redirected file. A -f names it as - or by
 * another name, such as /dev/stdin. */
bool cli_names_standard_input(const cli_texts *paths);

/* Waits for its first text, however late, and adds it to the inputs. One that is empty, closed or a terminal
 * adds nothing. */
lw_status cli_add_pipe(cli_inputs *inputs, lw_documents documents);

/* For a call that does not read it, for this reason. Neither waits: the first refuses text that has come by
 * the start of the work, and the second tells of any that has come since. */
lw_status cli_refuse_unread_pipe(const char *reason);
void cli_note_unread_pipe(const char *reason);

/* Puts the prompt, which may be NULL, after the files. Gives the count of all the parts. */
size_t cli_inputs_add_prompt(cli_inputs *inputs, const char *prompt, bool is_raw);

/* Gives "$(cat FILE)" the same text however the file was saved: with no byte-order mark, and with LF line
 * ends. `text` is a word of the command line, or NULL. */
void cli_tidy_text(char *text);

/* Refuses a word of the command line that is not UTF-8. `text` may be NULL. */
lw_status cli_check_text(const char *name, const char *text);

#endif
