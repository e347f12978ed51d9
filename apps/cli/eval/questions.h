/* People's questions about texts, with their answers and evidence: a file with a JSON object on each line. */
#ifndef LW_CLI_QUESTIONS_H
#define LW_CLI_QUESTIONS_H

#include <jansson.h>

#include "cli/args/options.h"
#include "tokenizer/spelling.h"

/* Bytes of a text. */
typedef struct cli_span {
    size_t start;
    size_t end;
} cli_span;

/* It has been checked, but for whether its spans lie within its text. */
typedef struct cli_question {
    json_t *json; /* has "answers" and "evidence", and owns the strings */
    uint64_t line;
    const char *doc;
    lw_string words;
} cli_question;

typedef struct cli_questions {
    cli_question *items; /* those about one text are together */
    size_t count;
    size_t capacity;
} cli_questions;

/* Those that pass --where, and as many as --questions draws of them. Free them whether or not this succeeds.
 */
lw_status cli_questions_read(cli_questions *out, const cli_settings *settings);
void cli_questions_free(cli_questions *questions);

/* The text that a question is about, to be released with free() whether or not this succeeds. It checks the
 * spans of all the questions from that one up to `end`. */
lw_status cli_read_doc(char **out, size_t *length, const char *questions_path, const cli_question *first,
                       const cli_question *end);

/* Of an item of "evidence", or of "answer_span". */
cli_span cli_span_of(const json_t *pair);

#endif
