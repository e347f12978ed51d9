#include "turn.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "markup.h"
#include "recalled.h"

static lw_status on_markup(void *user, const lw_span *span)
{
    return cli_intake_write(user, span->text, span->length, span->kind);
}

static lw_status write_markup(cli_turn *turn, cli_markup_part part)
{
    return cli_markup_render(turn->intake.tokenizer, turn->settings, part, on_markup, &turn->intake);
}

lw_status cli_turn_begin(cli_turn *turn)
{
    if (turn->settings->raw) {
        cli_intake_add_bos(&turn->intake);
        return LW_OK;
    }
    bool is_first = cli_intake_position(&turn->intake) == 0;
    return write_markup(turn, is_first ? CLI_BEFORE_FIRST_TURN : CLI_BEFORE_LATER_TURN);
}

static lw_status write_span(cli_turn *turn, const char *text, size_t length, lw_span_kind kind)
{
    for (size_t i = 0; i < length; i++) {
        turn->message.newlines = text[i] == '\n' ? turn->message.newlines + 1 : 0;
    }
    cli_tail_add(&turn->message.tail, text, length);
    return cli_intake_write(&turn->intake, text, length, kind);
}

lw_status cli_turn_write(cli_turn *turn, const char *text, size_t length)
{
    return write_span(turn, text, length, LW_SPAN_TEXT);
}

static lw_status write_string(cli_turn *turn, const char *text)
{
    return cli_turn_write(turn, text, strlen(text));
}

lw_status cli_turn_start_part(cli_turn *turn, const char *source)
{
    while (turn->message.tail.length > 0 && turn->message.newlines < 2) {
        LW_TRY(write_string(turn, "\n"));
    }
    return cli_intake_mark(&turn->intake, source);
}

static lw_status start_own_part(cli_turn *turn)
{
    return cli_turn_start_part(turn, cli_turn_source(turn->number, "user").text);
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
    lw_status status = source ? cli_turn_start_part(turn, source) : LW_ERROR_MEMORY;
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
        LW_TRY(start_file(turn, &files->items[i], files->count > 1));
        LW_TRY(copy_file(turn, &files->items[i]));
    }
    return LW_OK;
}

lw_status cli_turn_end(cli_turn *turn, const char *prompt, size_t length, const char *opening)
{
    bool raw = turn->settings->raw;
    if (length > 0) {
        LW_TRY(start_own_part(turn));
        LW_TRY(write_span(turn, prompt, length, raw ? LW_SPAN_TEMPLATE : LW_SPAN_TEXT));
    }
    if (!raw) {
        LW_TRY(write_markup(turn, CLI_AFTER_TURN));
    }
    LW_TRY(cli_intake_write(&turn->intake, opening, strlen(opening), LW_SPAN_TEXT));

    cli_question question = cli_find_question(&turn->message.tail, length);
    return cli_intake_finish_asking(&turn->intake, question.text, question.length);
}
