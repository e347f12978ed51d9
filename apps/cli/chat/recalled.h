/* What a stream has recalled and where it came from, for people and as JSON. */
#ifndef LW_CLI_RECALLED_H
#define LW_CLI_RECALLED_H

#include <jansson.h>
#include <longwave/recall.h>

#include "cli/term/console.h"
#include "cli/term/wording.h"
#include "stream/stream.h"

/* This cannot fail for an index below the count of passages. */
lw_passage cli_passage(const lw_stream *stream, size_t index);

/* A line for each passage of a file, and for each turn: "recalled   notes.txt, lines 3-9". If the question
 * seems to need all of the text, a note names the way to ask for that, which is `whole`. */
void cli_list_recalled(const lw_stream *stream, const char *whole, cli_say_fn say);

/* The same, each with its text. */
void cli_show_recalled(const lw_stream *stream, cli_say_fn say);

/* Adds the tape's condition and size. Takes over `object`, and passes NULL on. */
json_t *cli_json_with_tape(json_t *object, const lw_stream *stream);

#endif
