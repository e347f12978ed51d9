/* A stream that can go back. A folded state cannot be rewound, so all that is done to it goes into a journal,
 * and is done again from the nearest snapshot. That gives the same bits, on the tape too.
 *
 * Random numbers are not replayed: seed the stream before each reply. */
#ifndef LW_CLI_TIMELINE_H
#define LW_CLI_TIMELINE_H

#include "snapshots.h"

/* With only its stream set, it passes calls on and cannot go back. */
typedef struct cli_timeline {
    lw_stream *stream;
    cli_journal journal;
    cli_snapshots snapshots;
    cli_place at; /* the stream's place: the journal's end, except between a cut and its catching up */
    uint64_t own_words_end; /* tokens that are fed before this position are the model's, and teach no guide */
} cli_timeline;

/* Frees the stream too. */
void cli_timeline_close(cli_timeline *timeline);

/* Empties the stream and forgets its past. */
void cli_timeline_reset(cli_timeline *timeline);

/* As lw_stream_feed(), lw_stream_mark() and lw_stream_recall(). */
lw_status cli_timeline_feed(cli_timeline *timeline, const lw_token *tokens, size_t count,
                            lw_progress_fn on_progress, void *user);
lw_status cli_timeline_mark(cli_timeline *timeline, const char *source, uint64_t first_line);
lw_status cli_timeline_recall(cli_timeline *timeline, const char *question, size_t length,
                              lw_progress_fn on_progress);

/* For a token that lw_stream_generate() feeds. */
void cli_timeline_add_generated(cli_timeline *timeline, lw_token token);

/* Keeps the caller's own bytes, for cli_journal_read(). */
void cli_timeline_add_memo(cli_timeline *timeline, const void *data, size_t length);

/* A good place for a snapshot. */
lw_status cli_timeline_checkpoint(cli_timeline *timeline);

/* Takes the stream back to the latest checkpoint, as one more event: a cut before it brings the detour back.
 * It needs a snapshot to spare, but no journal. */
lw_status cli_timeline_return(cli_timeline *timeline);

/* Forgets all from this place on. Nothing changes if the journal does not reach it. Otherwise the stream may
 * be left further back, and must catch up before any other use. */
lw_status cli_timeline_cut(cli_timeline *timeline, cli_place place);

/* Shows its progress. After Ctrl-C, another call goes on from where this one stopped. */
lw_status cli_timeline_catch_up(cli_timeline *timeline);

#endif
