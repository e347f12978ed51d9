#include "turn.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "recalled.h"

static lw_status on_markup(void *user, const lw_span *span)
{
    return cli_intake_write(user, span->text, span->length, span->kind);
}

static lw_status write_markup(cli_turn *turn, jinja_text markup)
{
    return lw_emit_spans(markup, 0, on_markup, &turn->intake);
}

/* What is marked next starts after the markup up to `end`, even where that does not end a line. */
static lw_status write_opening(cli_turn *turn, uint64_t start, size_t from, size_t end)
{
    uint32_t tokens = 0;
    jinja_text settled = jinja_strip(jinja_part(turn->frame.before, 0, end), JINJA_END, NULL);
    LW_TRY(cli_markup_count(&tokens, turn->markup, settled, start > 0));
    turn->intake.markup_end = start + tokens;
    return write_markup(turn, jinja_part(turn->frame.before, from, end));
}

lw_status cli_turn_begin(cli_turn *turn, lw_reply last_reply)
{
    const cli_settings *settings = turn->settings;
    bool goes_on = cli_intake_position(&turn->intake) > 0;
    turn->intake.timeline->own_words_end = 0;
    if (goes_on) {
        LW_TRY(lw_encoder_flush(turn->intake.encoder)); /* so that no dummy space comes */
    }
    if (settings->raw) {
        turn->frame.after = jinja_own("");
        if (!goes_on) {
            cli_intake_add_bos(&turn->intake);
        }
        return LW_OK;
    }

    bool is_first = !goes_on || (turn->joins && turn->number == 1);
    LW_TRY(is_first ? cli_markup_frame_first(&turn->frame, turn->markup, settings)
                    : lw_frame_next(&turn->frame, turn->markup->format, settings->system, last_reply));
    const lw_frame *frame = &turn->frame;
    turn->message.trimmer.sides = turn->joins ? frame->trimmed & JINJA_END : frame->trimmed;
    if (turn->joins) {
        return LW_OK;
    }

    uint64_t start = cli_intake_position(&turn->intake);
    if (last_reply.text && !is_first) {
        uint32_t tokens = 0;
        LW_TRY(cli_markup_count(&tokens, turn->markup, jinja_strip(frame->before, JINJA_END, NULL), true));
        turn->intake.timeline->own_words_end = start + tokens;
    }
    if (frame->reply_start > 0) {
        LW_TRY(write_opening(turn, start, 0, frame->reply_start));
        LW_TRY(cli_intake_mark(&turn->intake, cli_turn_source(turn->number - 1, "assistant").text, 0));
    }
    return write_opening(turn, start, frame->reply_start, frame->before.length);
}

void cli_turn_close(cli_turn *turn)
{
    cli_intake_close(&turn->intake);
    lw_frame_free(&turn->frame);
}

static lw_status write_span(cli_turn *turn, const char *text, size_t length, lw_span_kind kind)
{
    for (size_t i = 0; i < length; i++) {
        turn->message.newlines = text[i] == '\n' ? turn->message.newlines + 1 : 0;
    }
    lw_tail_add(&turn->message.tail, text, length);
    return kind == LW_SPAN_TEXT ? cli_trimmer_write(&turn->message.trimmer, &turn->intake, text, length)
                                : cli_intake_write(&turn->intake, text, length, kind);
}

lw_status cli_turn_write(cli_turn *turn, const char *text, size_t length)
{
    return write_span(turn, text, length, LW_SPAN_TEXT);
}

static lw_status write_string(cli_turn *turn, const char *text)
{
    return cli_turn_write(turn, text, strlen(text));
}

static lw_status end_paragraph(cli_turn *turn)
{
    while (turn->message.tail.length > 0 && turn->message.newlines < 2) {
        LW_TRY(write_string(turn, "\n"));
    }
    return LW_OK;
}

/* Starts a part of the message, after a blank line, that comes from this source. */
static lw_status start_part(cli_turn *turn, const char *source)
{
    LW_TRY(end_paragraph(turn));
    const cli_trimmer *trimmer = &turn->message.trimmer;
    return cli_intake_mark(&turn->intake, source, cli_count_newlines(trimmer->held, trimmer->held_length));
}

static lw_status start_own_part(cli_turn *turn)
{
    return start_part(turn, cli_turn_source(turn->number, "user").text);
}

static lw_status start_file(cli_turn *turn, const cli_input *file, bool with_heading)
{
    if (with_heading) {
        LW_TRY(start_own_part(turn));
        LW_TRY(write_string(turn, "File: "));
        LW_TRY(write_string(turn, cli_input_name(file)));
        LW_TRY(write_string(turn, "\n\n"));
    }
    char *source = cli_file_source(cli_input_name(file));
    lw_status status = source ? start_part(turn, source) : LW_ERROR_MEMORY;
    free(source);
    return status;
}

static lw_status copy_file(cli_turn *turn, cli_input *file)
{
    for (;;) {
        /* A pipe may now keep us waiting, so do the work that is at hand first. */
        if (file->piece_used == file->piece_length) {
            LW_TRY(cli_intake_catch_up(&turn->intake));
        }
        const char *text = NULL;
        size_t length = 0;
        LW_TRY(cli_input_next(&text, &length, file));
        if (length == 0) {
            cli_input_close(file);
            return LW_OK;
        }
        LW_TRY(cli_turn_write(turn, text, length));
    }
}

lw_status cli_turn_write_files(cli_turn *turn, cli_inputs *files)
{
    turn->intake.files = files;
    for (size_t i = 0; i < files->count; i++) {
        LW_TRY(start_file(turn, &files->items[i], files->count > 1 || turn->joins));
        LW_TRY(copy_file(turn, &files->items[i]));
    }
    return LW_OK;
}

static lw_status write_closing(cli_turn *turn, size_t from, const char *opening)
{
    LW_TRY(write_markup(turn, jinja_part(turn->frame.after, from, turn->frame.after.length)));
    return cli_intake_write(&turn->intake, opening, strlen(opening), LW_SPAN_TEXT);
}

static lw_status write_prompt(cli_turn *turn, const char *prompt, size_t length)
{
    if (length == 0) {
        return LW_OK;
    }
    LW_TRY(start_own_part(turn));
    return write_span(turn, prompt, length, turn->settings->raw ? LW_SPAN_TEMPLATE : LW_SPAN_TEXT);
}

lw_status cli_turn_pause(cli_turn *turn, const char *prompt, size_t length)
{
    LW_TRY(write_prompt(turn, prompt, length));
    if (turn->message.tail.length == 0 || (turn->message.trimmer.sides & JINJA_START)) {
        return cli_intake_finish(&turn->intake);
    }
    /* A blank line has other tokens before a word than at the end of a text. A letter stands in for that
     * word. */
    LW_TRY(end_paragraph(turn));
    LW_TRY(write_string(turn, "A"));
    return cli_intake_finish_but_last(&turn->intake);
}

lw_status cli_turn_end(cli_turn *turn, const char *prompt, size_t length, const char *opening)
{
    LW_TRY(write_prompt(turn, prompt, length));
    lw_question question = lw_find_question(&turn->message.tail, length);
    if (!turn->rewrites) {
        LW_TRY(write_closing(turn, 0, opening));
        return cli_intake_finish_asking(&turn->intake, question.text, question.length);
    }
    LW_TRY(write_markup(turn, jinja_part(turn->frame.after, 0, turn->frame.lasting)));
    LW_TRY(cli_intake_finish_asking(&turn->intake, question.text, question.length));
    LW_TRY(cli_timeline_checkpoint(turn->intake.timeline));
    LW_TRY(write_closing(turn, turn->frame.lasting, opening));
    return cli_intake_finish(&turn->intake);
}
