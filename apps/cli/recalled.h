/* What a stream has recalled and where it came from, for people and as JSON. */
#ifndef LW_CLI_RECALLED_H
#define LW_CLI_RECALLED_H

#include <jansson.h>
#include <longwave/recall.h>

#include "console.h"
#include "wording.h"

/* The names under which sources are marked. The file's is to be freed, and is NULL if memory ran out. */
cli_phrase cli_turn_source(uint64_t number, const char *role);
char *cli_file_source(const char *name);

/* These cannot fail for a stream that is not NULL, and an index below its count of passages. */
lw_recall_info cli_recall_info(const lw_stream *stream);
lw_passage cli_passage(const lw_stream *stream, size_t index);

/* A line for each passage of a file, and for each turn: "recalled   notes.txt, lines 3-9". */
void cli_list_recalled(const lw_stream *stream, cli_say_fn say);

/* The same, each with its text. */
void cli_show_recalled(const lw_stream *stream, cli_say_fn say);

/* Warns if the tape has failed or is full, unless `*told` says that the user knows. Start that at zero. */
void cli_warn_of_tape(lw_recall_state *told, const lw_stream *stream);

/* Fails if the stream could not be saved to the path with its tape. */
lw_status cli_require_tape(const lw_stream *stream, const char *path);

/* Adds the tape's condition and size. Takes over `object`, and passes NULL on. */
json_t *cli_json_with_tape(json_t *object, const lw_stream *stream);

#endif
