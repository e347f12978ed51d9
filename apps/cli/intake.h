/* Text on its way into a stream: it is encoded, queued, and fed in whole blocks, with each source marked at
 * its first token. The tokens do not depend on the marks. */
#ifndef LW_CLI_INTAKE_H
#define LW_CLI_INTAKE_H

#include <longwave/longwave.h>

#include "input.h"
#include "load.h"
#include "partial.h"
#include "timeline.h"

/* Tokens, and the time that the model spent on them. Waiting for input is not counted. */
typedef struct cli_tally {
    uint64_t tokens;
    double seconds;
} cli_tally;

/* A source whose first token the encoder still holds back. It starts after this many newlines, and not before
 * this place in the stream. */
typedef struct cli_mark {
    char *source;
    uint64_t newlines;
    uint64_t position;
    uint64_t first_line;
} cli_mark;

typedef struct cli_intake {
    cli_timeline *timeline;
    const lw_tokenizer *tokenizer;
    lw_encoder *encoder;
    lw_decoder *decoder; /* to find the newlines in tokens */
    cli_tally *tally;
    lw_recall_state *tape_told; /* for cli_warn_of_tape() */
    cli_partial *partial;       /* or NULL */
    const char *destination;    /* or NULL: a file that all the reading is for, and that needs the tape */
    double feed_start;
    bool is_patient; /* Ctrl-C stops no feeding, so that all that was written can be kept */

    /* For the progress line: the files being read, or else the tokens to come. Each may be left at zero. */
    const cli_inputs *files;
    uint64_t expected_tokens;

    lw_token pending[5 * CLI_BLOCK];
    size_t pending_count;
    lw_token added_bos; /* a BOS that the text must not repeat as its first token, or -1 */

    cli_mark *marks; /* oldest first */
    size_t mark_count;
    uint64_t markup_end; /* no source starts before this place in the stream */
    uint64_t newlines_written;
    uint64_t newlines_encoded;
} cli_intake;

/* What is fed is added to `tally`. The intake must not move afterwards. Close it whether or not this
 * succeeds; that drops whatever has not been fed. */
lw_status cli_intake_open(cli_intake *out, cli_timeline *timeline, const lw_tokenizer *tokenizer,
                          cli_tally *tally, lw_recall_state *tape_told);
void cli_intake_close(cli_intake *intake);

/* Starts with the BOS, if the model wants one before raw text. */
void cli_intake_add_bos(cli_intake *intake);

/* What is written next comes from this source, but for the first `newlines` line ends. It must be the start
 * of a line, or follow the markup. */
lw_status cli_intake_mark(cli_intake *intake, const char *source, uint64_t newlines);

/* The first lines of the source that was just marked will not be written. */
void cli_intake_skip_lines(cli_intake *intake, uint64_t lines);

lw_status cli_intake_write(cli_intake *intake, const char *text, size_t length, lw_span_kind kind);

/* Feeds the whole blocks that are at hand. The newest block's worth stays, since it may be the question. */
lw_status cli_intake_catch_up(cli_intake *intake);

/* Feeds all of the text so far. More may be written afterwards. */
lw_status cli_intake_finish(cli_intake *intake);

/* The same, but the last token is dropped. Nothing may be written afterwards. */
lw_status cli_intake_finish_but_last(cli_intake *intake);

/* As cli_intake_finish(), but looks the question up just before the last source is fed, or its last CLI_BLOCK
 * tokens if it has more. */
lw_status cli_intake_finish_asking(cli_intake *intake, const char *question, size_t length);

/* Where the stream will be once the queue is fed. */
uint64_t cli_intake_position(const cli_intake *intake);

uint64_t cli_count_newlines(const char *text, size_t length);

/* Tokens a second, or NaN if there were none. */
double cli_speed(cli_tally tally);

#endif
