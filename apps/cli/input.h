/* The user's text files, read in small slices as they arrive. */
#ifndef LW_CLI_INPUT_H
#define LW_CLI_INPUT_H

#include <longwave/text.h>

#include "options.h"
#include "textfile/reader.h"

enum {
    /* A few hundred tokens, so that the bytes handed out stay a fair measure of the work done. */
    CLI_SLICE_BYTES = 1024
};

typedef struct cli_input {
    const char *path;
    lw_reader_options decoding;
    bool rereadable; /* a regular file, which is open only while it is being read */
    bool noted;      /* the user has been told that bytes are passed over */
    bool ended;
    bool failed; /* to be read or decoded */
    lw_reader *reader;

    /* The reader's latest piece, and the bytes of the file that it came from. */
    const char *piece;
    size_t piece_length;
    size_t piece_used;
    uint64_t piece_start;
    uint64_t piece_end;
    uint64_t size; /* 0 if unknown */
} cli_input;

/* For the text that --encoding is about. `encoding` may be NULL. */
lw_reader_options cli_decoding(const char *encoding);

/* Refuses a file that is missing, is not text or does not decode. Close the input whether or not this
 * succeeds. */
lw_status cli_input_open(cli_input *out, const char *path, lw_reader_options decoding);

/* A rereadable input starts again if it is read after this. Accepts a zeroed input. */
void cli_input_close(cli_input *input);

/* Waits for text without taking any, so that a pipe can be refused as early as a file. */
lw_status cli_input_wait(cli_input *input);

/* The next slice, valid until the next call: whole characters, unless the input is verbatim. The length is 0
 * at the end. */
lw_status cli_input_next(const char **text, size_t *length, cli_input *input);

/* Writes all that is left to the encoder, and finishes the text. */
lw_status cli_input_encode(cli_input *input, lw_encoder *encoder, lw_span_kind kind);

/* For messages: the path, or "standard input". */
const char *cli_input_name(const cli_input *input);

typedef struct cli_inputs {
    cli_input *items;
    size_t count;
} cli_inputs;

/* Close the inputs whether or not this succeeds. */
lw_status cli_inputs_open(cli_inputs *out, const cli_texts *paths, lw_reader_options decoding);
lw_status cli_inputs_add(cli_inputs *inputs, const char *path, lw_reader_options decoding);
void cli_inputs_close(cli_inputs *inputs);

/* In bytes that have been handed out. The total is 0 if it is unknown. */
void cli_inputs_progress(uint64_t *done, uint64_t *total, const cli_inputs *inputs);

bool cli_is_standard_input(const char *path);

/* Gives "$(cat FILE)" the same text however the file was saved: with no byte-order mark, and with LF line
 * ends. `text` is a word of the command line, or NULL. */
void cli_tidy_text(char *text);

/* Refuses a word of the command line that is not UTF-8. `text` may be NULL. */
lw_status cli_check_text(const char *name, const char *text);

#endif
