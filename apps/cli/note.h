/* What a state file says of its conversation: the JSON that docs/usage.md describes. */
#ifndef LW_CLI_NOTE_H
#define LW_CLI_NOTE_H

#include "formats/json.h"
#include "options.h"
#include "standing.h"
#include "tokenizer/spelling.h"

typedef struct cli_state_note {
    cli_settings settings;   /* only the model, its revision, and the options that a state is bound to */
    lw_string chat_template; /* the source, or NULL for the model's own */
    bool has_seed;
    uint64_t seed;
    cli_standing standing;
    lw_string reply; /* that was taken back, or NULL */
    lw_json json;    /* owns the strings of a note that was parsed */
} cli_state_note;

/* A string to be freed. */
lw_status cli_state_note_print(char **out, cli_state_note *note);

/* `path` is for messages, and must outlive the note. Free the note whether or not this succeeds. */
lw_status cli_state_note_parse(cli_state_note *out, char *text, size_t length, const char *path);
void cli_state_note_free(cli_state_note *note);

#endif
