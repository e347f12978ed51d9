/* An encoder holds text back, so a mark has to wait for its token. Marks stand at the starts of lines, and
 * are placed by counting newlines: bytes would not do, since the encoder mends some and may drop others. */
#include "intake.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "console.h"
#include "recalled.h"
#include "signals.h"
#include "wording.h"

double cli_speed(cli_tally tally)
{
    return tally.tokens > 0 && tally.seconds > 0 ? (double)tally.tokens / tally.seconds : NAN;
}

static void show_progress(const cli_intake *intake, cli_tally so_far)
{
    uint64_t done = so_far.tokens;
    uint64_t total = intake->expected_tokens;
    if (intake->files) {
        cli_inputs_progress(&done, &total, intake->files);
    }
    cli_phrase detail = cli_format("%s, %.0f tokens/s", cli_tokens(so_far.tokens).text, cli_speed(so_far));
    cli_progress("reading", done, total, detail.text);
}

static bool on_feed_progress(void *user, uint64_t done, uint64_t total)
{
    (void)total;
    const cli_intake *intake = user;
    cli_tally so_far = *intake->tally;
    so_far.tokens += done;
    so_far.seconds += lw_seconds() - intake->feed_start;
    if (so_far.tokens > 0 && (intake->files || intake->expected_tokens > 0)) {
        show_progress(intake, so_far);
    }
    return intake->is_patient || !cli_interrupted();
}

/* Feeds the first `count` pending tokens. */
static lw_status feed(cli_intake *intake, size_t count)
{
    if (count == 0) {
        return LW_OK;
    }
    size_t skipped = 0;
    LW_TRY(intake->partial
               ? cli_partial_pass(&skipped, intake->partial, intake->timeline->stream, intake->pending, count)
               : LW_OK);
    uint64_t before = cli_stream_info(intake->timeline->stream).tokens;
    intake->feed_start = lw_seconds();
    lw_status status = cli_timeline_feed(intake->timeline, intake->pending + skipped, count - skipped,
                                         on_feed_progress, intake);
    intake->tally->seconds += lw_seconds() - intake->feed_start;
    intake->tally->tokens += cli_stream_info(intake->timeline->stream).tokens - before;
    if (status == LW_OK && intake->destination) {
        LW_TRY(cli_require_tape(intake->timeline->stream, intake->destination));
    }
    cli_warn_of_tape(intake->tape_told, intake->timeline->stream);

    intake->pending_count -= count;
    memmove(intake->pending, intake->pending + count, intake->pending_count * sizeof(lw_token));
    return status;
}

static size_t before_last_block(const cli_intake *intake)
{
    return intake->pending_count - lw_min(intake->pending_count, CLI_BLOCK);
}

lw_status cli_intake_catch_up(cli_intake *intake)
{
    uint64_t position = cli_intake_position(intake) - intake->pending_count;
    LW_TRY(feed(intake, cli_whole_blocks(position, before_last_block(intake))));
    if (intake->partial) {
        cli_partial_tend(intake->partial, intake->timeline->stream);
    }
    return LW_OK;
}

uint64_t cli_count_newlines(const char *text, size_t length)
{
    uint64_t count = 0;
    for (size_t i = 0; i < length; i++) {
        count += text[i] == '\n';
    }
    return count;
}

/* One token may hold both the newline before a source and the blank lines that the source starts with. The
 * mark then comes after it, and past line 1. */
static lw_status place_marks(cli_intake *intake)
{
    while (intake->mark_count > 0 && intake->marks[0].newlines <= intake->newlines_encoded &&
           intake->marks[0].position <= cli_intake_position(intake)) {
        cli_mark mark = intake->marks[0];
        LW_TRY(feed(intake, intake->pending_count));
        LW_TRY(cli_timeline_mark(intake->timeline, mark.source,
                                 mark.first_line + intake->newlines_encoded - mark.newlines));
        free(mark.source);
        intake->mark_count--;
        memmove(intake->marks, intake->marks + 1, intake->mark_count * sizeof mark);
    }
    return LW_OK;
}

static lw_status take_token(cli_intake *intake, lw_token token)
{
    LW_TRY(place_marks(intake));

    const char *text = NULL;
    size_t length = 0;
    LW_TRY(lw_decoder_push(&text, &length, intake->decoder, token));
    intake->newlines_encoded += cli_count_newlines(text, length);

    intake->pending[intake->pending_count++] = token;
    return intake->pending_count == LW_COUNT(intake->pending) ? cli_intake_catch_up(intake) : LW_OK;
}

static lw_status on_tokens(void *user, const lw_token *tokens, size_t count)
{
    cli_intake *intake = user;
    for (size_t i = 0; i < count; i++) {
        if (tokens[i] != intake->added_bos) {
            LW_TRY(take_token(intake, tokens[i]));
        }
        intake->added_bos = -1;
    }
    return LW_OK;
}

lw_status cli_intake_open(cli_intake *out, cli_timeline *timeline, const lw_tokenizer *tokenizer,
                          cli_tally *tally, lw_recall_state *tape_told)
{
    *out = (cli_intake){.timeline = timeline, .tokenizer = tokenizer, .tally = tally, .added_bos = -1};
    out->tape_told = tape_told;
    LW_TRY(lw_decoder_create(&out->decoder, tokenizer));
    return lw_encoder_create(&out->encoder, tokenizer, on_tokens, out);
}

void cli_intake_close(cli_intake *intake)
{
    for (size_t i = 0; i < intake->mark_count; i++) {
        free(intake->marks[i].source);
    }
    free(intake->marks);
    lw_encoder_free(intake->encoder);
    lw_decoder_free(intake->decoder);
    *intake = (cli_intake){0};
}

void cli_intake_add_bos(cli_intake *intake)
{
    intake->added_bos = lw_tokenizer_bos(intake->tokenizer);
    if (intake->added_bos >= 0) {
        intake->pending[intake->pending_count++] = intake->added_bos;
    }
}

lw_status cli_intake_mark(cli_intake *intake, const char *source, uint64_t newlines)
{
    cli_mark *marks = lw_resize(intake->marks, intake->mark_count + 1, sizeof *marks);
    if (!marks) {
        return LW_ERROR_MEMORY;
    }
    intake->marks = marks;
    char *copy = lw_format("%s", source);
    if (!copy) {
        return LW_ERROR_MEMORY;
    }
    marks[intake->mark_count++] =
        (cli_mark){copy, intake->newlines_written + newlines, intake->markup_end, 1};
    return LW_OK;
}

void cli_intake_skip_lines(cli_intake *intake, uint64_t lines)
{
    if (intake->mark_count > 0) {
        intake->marks[intake->mark_count - 1].first_line += lines;
    }
}

lw_status cli_intake_write(cli_intake *intake, const char *text, size_t length, lw_span_kind kind)
{
    intake->newlines_written += cli_count_newlines(text, length);
    return lw_encoder_write(intake->encoder, text, length, kind);
}

lw_status cli_intake_finish(cli_intake *intake)
{
    LW_TRY(lw_encoder_flush(intake->encoder));
    return feed(intake, intake->pending_count);
}

lw_status cli_intake_finish_but_last(cli_intake *intake)
{
    LW_TRY(lw_encoder_flush(intake->encoder));
    return feed(intake, intake->pending_count - lw_min(intake->pending_count, 1));
}

lw_status cli_intake_finish_asking(cli_intake *intake, const char *question, size_t length)
{
    LW_TRY(lw_encoder_flush(intake->encoder));
    LW_TRY(feed(intake, before_last_block(intake)));
    LW_TRY(cli_timeline_recall(intake->timeline, question, length,
                               intake->is_patient ? NULL : cli_until_interrupted));
    return feed(intake, intake->pending_count);
}

uint64_t cli_intake_position(const cli_intake *intake)
{
    const cli_partial *partial = intake->partial;
    uint64_t fed =
        partial && partial->ahead ? partial->position : cli_stream_info(intake->timeline->stream).tokens;
    return fed + intake->pending_count;
}
