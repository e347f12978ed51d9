#include "chat/feeder.h"

#include <stdio.h>

#include "base/error.h"
#include "base/observer.h"
#include "stream/recall/source.h"
#include "textfile/place.h"
#include "textfile/text_file.h"

static lw_status write_span(void *composer, const lw_span *span)
{
    return lw_composer_write(composer, span->text, span->length, span->kind);
}

static lw_status write_markup(lw_feeder *f, jinja_text markup, size_t from, size_t end)
{
    return lw_emit_spans(jinja_part(markup, from, end), 0, write_span, &f->composer);
}

static lw_status begin_reply_source(lw_feeder *f, uint64_t turn)
{
    char name[LW_TURN_SOURCE_BYTES];
    return lw_composer_begin_source(&f->composer, lw_turn_source(name, turn, "assistant"), 1);
}

lw_status lw_feeder_begin(lw_feeder *feeder, lw_reply last_reply)
{
    lw_feeder *f = feeder;
    f->composer.skims = !f->options->reads_all;
    bool goes_on = f->composer.held.position > 0;
    if (f->options->raw) {
        f->frame.after = jinja_own("");
        return goes_on ? LW_OK : lw_composer_add_bos(&f->composer);
    }

    bool is_first = !goes_on || (f->joins && f->turn == 1);
    LW_TRY(is_first ? lw_frame_first(&f->frame, f->setup->format, f->options->system)
                    : lw_frame_next(&f->frame, f->setup->format, f->options->system, last_reply));
    f->text.untrimmed = f->joins ? f->frame.trimmed & JINJA_END : f->frame.trimmed;
    if (f->joins) {
        return LW_OK;
    }
    if (f->frame.reply_start > 0) {
        LW_TRY(write_markup(f, f->frame.before, 0, f->frame.reply_start));
        LW_TRY(begin_reply_source(f, f->turn - 1));
    }
    return write_markup(f, f->frame.before, f->frame.reply_start, f->frame.before.length);
}

void lw_feeder_close(lw_feeder *feeder)
{
    lw_composer_close(&feeder->composer);
    lw_frame_free(&feeder->frame);
}

/* For text that follows what is held back. */
static lw_status release_held(lw_feeder *f)
{
    lw_message_text *text = &f->text;
    size_t start = text->has_source ? text->source_start : 0;
    LW_TRY(lw_composer_write(&f->composer, text->held, start, LW_SPAN_TEXT));
    LW_TRY(lw_composer_set_replying(&f->composer, false));
    LW_TRY(text->has_source ? lw_composer_begin_source(&f->composer, text->source, text->first_line) : LW_OK);
    LW_TRY(f->is_in_text ? LW_OK : lw_composer_begin_text(&f->composer));
    f->is_in_text = true;
    LW_TRY(lw_composer_write(&f->composer, text->held + start, text->held_length - start, LW_SPAN_TEXT));
    text->has_source = false;
    text->held_length = 0;
    return LW_OK;
}

lw_status lw_feeder_write(lw_feeder *feeder, const char *text, size_t length, lw_span_kind kind)
{
    lw_message_text *to = &feeder->text;
    for (size_t i = 0; i < length; i++) {
        to->newlines = text[i] == '\n' ? to->newlines + 1 : 0;
    }
    to->has_begun = to->has_begun || length > 0;
    if (!to->has_own_words || !to->is_in_source) {
        lw_question_finder_add(&to->finder, text, length);
    }

    jinja_text rest =
        jinja_strip((jinja_text){.bytes = text, .length = length}, to->untrimmed & JINJA_START, NULL);
    to->first_line += lw_count_newlines(text, length - rest.length);
    if (rest.length == 0) {
        return LW_OK;
    }
    to->untrimmed &= JINJA_END;

    size_t settled = jinja_strip(rest, to->untrimmed, NULL).length;
    if (rest.length - settled > sizeof to->held - (settled > 0 ? 0 : to->held_length)) {
        settled = rest.length;
    }
    if (settled > 0) {
        LW_TRY(release_held(feeder));
        LW_TRY(lw_composer_write(&feeder->composer, rest.bytes, settled, kind));
    }
    memcpy(to->held + to->held_length, rest.bytes + settled, rest.length - settled);
    to->held_length += rest.length - settled;
    return LW_OK;
}

static lw_status write_string(lw_feeder *f, const char *text)
{
    return lw_feeder_write(f, text, strlen(text), LW_SPAN_TEXT);
}

static lw_status end_paragraph(lw_feeder *f)
{
    f->text.has_source = false;
    while (f->text.has_begun && f->text.newlines < 2) {
        LW_TRY(write_string(f, "\n"));
    }
    return LW_OK;
}

/* `source` is NULL for the user's own words. */
static lw_status begin_paragraph(lw_feeder *f, const char *source)
{
    LW_TRY(end_paragraph(f));
    lw_message_text *text = &f->text;
    if (source) {
        (void)snprintf(text->source, sizeof text->source, "%s%s", lw_is_turn_source(source) ? "./" : "",
                       source);
    } else {
        lw_turn_source(text->source, f->turn, "user");
    }
    text->has_source = true;
    text->source_start = text->held_length;
    text->first_line = 1;
    return LW_OK;
}

static lw_status begin_place(lw_feeder *f, const char *file, const char *place)
{
    char source[sizeof f->text.source - sizeof "./"];
    lw_name_source(source, sizeof source, file, place);
    return begin_paragraph(f, source);
}

static lw_status begin_file(lw_feeder *f, const char *name, bool is_named)
{
    if (is_named) {
        LW_TRY(begin_place(f, name, LW_NAME_PLACE));
        LW_TRY(write_string(f, "File: "));
        LW_TRY(write_string(f, name));
        LW_TRY(write_string(f, "\n\n"));
    }
    return begin_paragraph(f, name);
}

/* A folder has files within it, and a document has places. */
static lw_status follow_origin(lw_feeder *f, lw_text_origin origin, const char *name)
{
    LW_TRY(origin.starts_file ? begin_file(f, origin.file, true) : LW_OK);
    return origin.starts_place ? begin_place(f, origin.file ? origin.file : name, origin.place) : LW_OK;
}

static lw_status copy_file(lw_feeder *f, lw_text_file *file, const char *name)
{
    for (;;) {
        /* A pipe may now keep us waiting, so do the work that is at hand first. */
        if (file->piece_used == file->piece_length) {
            LW_TRY(lw_composer_release(&f->composer));
        }
        const char *text = NULL;
        size_t length = 0;
        LW_TRY(lw_check_cancelled(f->options->observer));
        LW_TRY(lw_text_file_next(&text, &length, file));
        if (length == 0) {
            lw_text_file_close(file);
            return LW_OK;
        }
        LW_TRY(follow_origin(f, lw_text_file_origin(file), name));
        LW_TRY(lw_feeder_write(f, text, length, LW_SPAN_TEXT));
    }
}

lw_status lw_feeder_add(lw_feeder *feeder, const lw_chat_part *part, bool is_named)
{
    if (part->kind != LW_PART_FILE && part->length == 0) {
        return LW_OK;
    }
    lw_message_text *text = &feeder->text;
    text->is_in_source = true;
    if (part->kind != LW_PART_FILE) {
        LW_TRY(begin_paragraph(feeder, part->source));
        if (!part->source) {
            text->finder = (lw_question_finder){0};
            text->has_own_words = true;
            text->is_in_source = false;
        }
        return lw_feeder_write(feeder, part->text, part->length, (lw_span_kind)part->kind);
    }
    const char *name = part->source ? part->source : lw_text_file_name(part->file);
    LW_TRY(part->file->is_folder ? LW_OK : begin_file(feeder, name, is_named));
    return copy_file(feeder, part->file, name);
}

lw_status lw_feeder_pause(lw_feeder *feeder)
{
    if (!feeder->text.has_begun || (feeder->text.untrimmed & JINJA_START)) {
        return lw_composer_flush(&feeder->composer, 0);
    }
    /* A blank line has other tokens before a word than at the end of a text. A letter stands in for that
     * word. */
    LW_TRY(end_paragraph(feeder));
    LW_TRY(write_string(feeder, "A"));
    return lw_composer_flush(&feeder->composer, 1);
}

static lw_status end_message(lw_feeder *f)
{
    f->is_in_text = false;
    LW_TRY(f->request ? lw_composer_write(&f->composer, f->request, strlen(f->request), LW_SPAN_TEXT)
                      : LW_OK);
    LW_TRY(lw_composer_set_replying(&f->composer, true));
    return write_markup(f, f->frame.after, 0, f->frame.lasting);
}

lw_status lw_feeder_add_results(lw_feeder *feeder, const lw_chat_part *results, size_t count,
                                lw_string question)
{
    lw_feeder *f = feeder;
    f->composer.skims = !f->options->reads_all;
    for (size_t i = 0; i < count; i++) {
        lw_frame_free(&f->frame);
        LW_TRY(lw_frame_result(&f->frame, f->setup->format, f->options->system, results, count, i));
        LW_TRY(write_markup(f, f->frame.before, 0, f->frame.before.length));
        f->text = (lw_message_text){.untrimmed = f->frame.trimmed};
        f->is_in_text = false;
        lw_phrase source = lw_result_source(results[i].source);
        lw_chat_part part = results[i];
        part.source = source.text;
        LW_TRY(lw_feeder_add(f, &part, false));
        bool asks = i + 1 == count && question.length > 0;
        LW_TRY(lw_composer_ask(&f->composer, (lw_question){question, false},
                               (lw_event){.kind = asks ? LW_EVENT_RECALL : LW_EVENT_TOKENS}));
    }
    return end_message(f);
}

lw_status lw_feeder_ask(lw_feeder *feeder, lw_event_kind kind)
{
    const lw_message_text *text = &feeder->text;
    lw_question question = lw_find_question(&text->finder);
    question.is_last = question.is_last && !(text->has_own_words && text->is_in_source);
    lw_event asked = {kind, .asking = feeder->options->raw ? LW_GOES_ON : LW_ASKS_NEXT};
    LW_TRY(lw_composer_ask(&feeder->composer, question, asked));
    return end_message(feeder);
}

lw_status lw_feeder_open_reply(lw_feeder *feeder, const char *opening)
{
    LW_TRY(write_markup(feeder, feeder->frame.after, feeder->frame.lasting, feeder->frame.after.length));
    LW_TRY(lw_composer_write(&feeder->composer, opening, strlen(opening), LW_SPAN_TEXT));
    LW_TRY(begin_reply_source(feeder, feeder->turn));
    return lw_composer_flush(&feeder->composer, 0);
}

lw_status lw_feeder_rewind(lw_feeder *feeder, const lw_message_text *text, uint64_t position)
{
    feeder->text = *text;
    lw_composer_rewind(&feeder->composer, position);
    return lw_composer_set_replying(&feeder->composer, false);
}
