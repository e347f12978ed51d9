/* Each phase has markers, and perhaps content between them. Bytes that may begin a marker are held back, and
 * become content if they do not. */
#include "grammar/reply.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"

#define GEMMA_QUOTE "<|\"|>"

typedef enum reply_phase {
    AT_START, /* or after the reasoning */
    IN_THOUGHT,
    IN_TEXT,
    IN_VALUE, /* under the schema */
    BEFORE_NAME,
    AT_NAME,
    IN_ARGUMENTS,
    AT_PARAMETER, /* these three in XML */
    IN_PARAMETER_KEY,
    IN_PARAMETER,
    AT_CLOSING,
    AFTER_CALL,
    AT_END
} reply_phase;

typedef struct reply_step {
    lw_reply_reader *reader;
    lw_reply_place *place;
    bool is_real; /* or else only tried, and nothing is given out */
} reply_step;

/* `take` says whether the marker may come. `index` is for it. */
typedef struct reply_marker {
    const char *text; /* NULL for one that is not there now */
    bool (*take)(const reply_step *step, size_t index);
    size_t index;
} reply_marker;

static void put(const reply_step *step, lw_reply_text *to, const char *bytes, size_t length)
{
    lw_reply_reader *reader = step->reader;
    if (!step->is_real || reader->status != LW_OK) {
        return;
    }
    reader->status = LW_RESERVE(to->text, to->capacity, to->length + LW_UTF8_REPAIRED_BYTES(length) + 1);
    if (reader->status == LW_OK) {
        to->length += bytes ? lw_utf8_repair_write(to->text + to->length, &to->repair, bytes, length)
                            : lw_utf8_repair_finish(to->text + to->length, &to->repair);
        to->text[to->length] = '\0';
    }
}

static lw_reply_text *arguments_of(const reply_step *step)
{
    return &step->reader->calls[step->place->calls - 1].arguments;
}

static bool match_text(lw_json_match *match, const reply_step *step, const char *text)
{
    bool fits = true;
    for (; *text && fits; text++) {
        fits = lw_match_add(match, &step->reader->matcher, *text);
    }
    match->count = fits ? match->count : 0;
    return fits;
}

/* Adds JSON to the arguments. If it does not fit, nothing has changed. */
static bool add_json(const reply_step *step, const char *text)
{
    lw_json_match match = step->place->json;
    if (!match_text(&match, step, text)) {
        return false;
    }
    step->place->json = match;
    put(step, arguments_of(step), text, strlen(text));
    return true;
}

typedef struct escaped_byte {
    char text[8];
} escaped_byte;

static escaped_byte escape(char byte)
{
    static const char plain[] = "\"\\\n\r\t";
    escaped_byte out = {{byte}};
    const char *found = byte ? strchr(plain, byte) : NULL;
    if (found) {
        out = (escaped_byte){{'\\', "\"\\nrt"[found - plain]}};
    } else if ((uint8_t)byte < ' ') {
        (void)snprintf(out.text, sizeof out.text, "\\u%04x", (uint8_t)byte);
    }
    return out;
}

static bool enter(const reply_step *step, size_t phase)
{
    lw_reply_place *place = step->place;
    place->phase = (unsigned)phase;
    place->has_text = false;
    place->line_ends = 0;
    place->may_think = false;
    return true;
}

static bool needs_call(const lw_reply_reader *reader)
{
    return reader->form.tools && reader->form.tools->choice == LW_TOOLS_REQUIRED;
}

static bool open_calls(const reply_step *step, size_t form)
{
    step->place->form = &step->reader->form.syntax->forms[form];
    return step->reader->form.tools->choice != LW_TOOLS_NONE &&
           enter(step, *step->place->form->before_name ? BEFORE_NAME : AT_NAME);
}

static bool choose_form(const reply_step *step, size_t form)
{
    step->place->form = &step->reader->form.syntax->forms[form];
    return enter(step, AT_NAME);
}

static bool begin_call(const reply_step *step, size_t index)
{
    lw_reply_reader *reader = step->reader;
    const lw_tool *tool = &reader->form.tools->items[index];
    step->place->json = lw_match_begin(&reader->matcher, tool->arguments);
    step->place->calls++;
    if (step->is_real) {
        reader->calls[reader->call_count++].name = tool->name;
    }
    lw_notation notation = reader->form.syntax->notation;
    return enter(step, notation == LW_NOTATION_XML ? AT_PARAMETER : IN_ARGUMENTS) &&
           (notation == LW_NOTATION_JSON || add_json(step, "{"));
}

/* After whatever may have ended the arguments. */
static bool check_arguments(const reply_step *step)
{
    if (!lw_match_is_complete(&step->place->json, 0)) {
        return true;
    }
    if (step->is_real) {
        step->reader->calls[step->place->calls - 1].is_complete = true;
    }
    return enter(step, *step->place->form->closing ? AT_CLOSING : AFTER_CALL);
}

static bool add_quote(const reply_step *step, size_t unused)
{
    (void)unused;
    return add_json(step, "\"");
}

static bool open_parameter(const reply_step *step, size_t unused)
{
    (void)unused;
    return add_json(step, step->place->json.is_first ? "\"" : ", \"") && enter(step, IN_PARAMETER_KEY);
}

static bool close_function(const reply_step *step, size_t unused)
{
    (void)unused;
    return add_json(step, "}") && check_arguments(step);
}

/* The value can only be a string, so what there is of it can be given out. */
static void decide_on_string(const reply_step *step)
{
    lw_reply_text *undecided = &step->reader->undecided;
    put(step, arguments_of(step), "\"", 1);
    for (size_t i = 0; i < undecided->length && step->is_real; i++) {
        escaped_byte escaped = escape(undecided->text[i]);
        put(step, arguments_of(step), escaped.text, strlen(escaped.text));
    }
    if (step->is_real) {
        put(step, arguments_of(step), undecided->repair.held, undecided->repair.count);
        undecided->length = undecided->repair.count = 0;
    }
    step->place->json.count = 0;
}

static bool begin_parameter(const reply_step *step, size_t unused)
{
    (void)unused;
    lw_reply_place *place = step->place;
    if (!add_json(step, "\": ")) {
        return false;
    }
    place->string = place->json;
    (void)match_text(&place->string, step, "\"");
    return enter(step, IN_PARAMETER);
}

static bool add_to_parameter(const reply_step *step, char byte)
{
    lw_reply_place *place = step->place;
    bool was_undecided = place->json.count > 0;
    escaped_byte escaped = escape(byte);
    bool is_string = match_text(&place->string, step, escaped.text);
    bool is_other = byte && (byte != '"' || place->json.depth > 1) &&
                    (place->json.depth > 1 || !strchr(",} \t\n", byte)) &&
                    match_text(&place->json, step, (char[]){byte, '\0'});
    if (is_other) {
        put(step, &step->reader->undecided, &byte, 1);
        return true;
    }
    if (was_undecided) {
        decide_on_string(step);
    }
    put(step, arguments_of(step), escaped.text, strlen(escaped.text));
    return is_string;
}

static bool end_parameter(const reply_step *step, size_t unused)
{
    (void)unused;
    lw_reply_place *place = step->place;
    lw_reply_text *undecided = &step->reader->undecided;
    if (lw_match_is_complete(&place->json, 1)) {
        put(step, arguments_of(step), undecided->text, undecided->length);
        undecided->length = step->is_real ? 0 : undecided->length;
        return enter(step, AT_PARAMETER);
    }
    if (place->json.count > 0) {
        decide_on_string(step);
    }
    place->json = place->string;
    return add_json(step, "\"") && enter(step, AT_PARAMETER);
}

static reply_marker opening_at(const reply_step *step, size_t form)
{
    const lw_reply_form *given = &step->reader->form;
    bool may_come = given->tools && (step->place->phase == AT_START || !given->syntax->opens_reply) &&
                    !(given->schema && given->tools->choice == LW_TOOLS_NONE);
    return (reply_marker){may_come ? given->syntax->forms[form].opening : NULL, open_calls, form};
}

static reply_marker text_marker_at(const reply_step *step, size_t index)
{
    const lw_thought_marks *marks = step->reader->form.marks;
    bool is_at_start = step->place->phase == AT_START;
    if (index < LW_CALL_FORMS) {
        return opening_at(step, index);
    }
    if (index == LW_CALL_FORMS) {
        bool may_come = step->place->may_think && !step->reader->is_steered;
        return (reply_marker){may_come ? marks->opening : NULL, enter, IN_THOUGHT};
    }
    if (!marks || (is_at_start && !step->place->has_text)) {
        return (reply_marker){0};
    }
    return (reply_marker){is_at_start ? marks->answer_opening : marks->answer_closing, enter,
                          is_at_start ? AT_START : IN_TEXT};
}

static bool end_thought(const reply_step *step, size_t unused)
{
    (void)unused;
    enter(step, AT_START);
    step->place->has_text = true; /* so the answer's own opening may come */
    return true;
}

static size_t count_markers(const reply_step *step)
{
    switch (step->place->phase) {
    case AT_START:
    case IN_TEXT:
        return LW_CALL_FORMS + 2;
    case BEFORE_NAME:
        return LW_CALL_FORMS;
    case AT_NAME:
        return step->reader->name_count;
    case AT_PARAMETER:
    case AFTER_CALL:
        return 2;
    case IN_VALUE:
    case AT_END:
        return 0;
    default:
        return 1;
    }
}

static bool may_call_again(const lw_reply_reader *reader, const lw_reply_place *place)
{
    return place->form->between && !reader->form.tools->calls_once && place->calls < LW_MOST_CALLS;
}

static reply_marker marker_at(const reply_step *step, size_t index)
{
    const lw_reply_form *given = &step->reader->form;
    const lw_reply_place *place = step->place;
    const lw_call_form *form = place->form;
    switch (place->phase) {
    case IN_THOUGHT:
        return (reply_marker){given->marks->closing, end_thought, 0};
    case BEFORE_NAME:
        form = &given->syntax->forms[index];
        return (reply_marker){
            form->opening && strcmp(form->opening, place->form->opening) == 0 ? form->before_name : NULL,
            choose_form, index};
    case AT_NAME:
        return (reply_marker){step->reader->names[index], begin_call, index};
    case IN_ARGUMENTS:
        return (reply_marker){given->syntax->notation == LW_NOTATION_GEMMA &&
                                      (place->json.phase == LW_AT_VALUE || place->json.phase == LW_IN_STRING)
                                  ? GEMMA_QUOTE
                                  : NULL,
                              add_quote, 0};
    case AT_PARAMETER:
        return index == 0 ? (reply_marker){"<parameter=", open_parameter, 0}
                          : (reply_marker){"</function>", close_function, 0};
    case IN_PARAMETER_KEY:
        return (reply_marker){">\n", begin_parameter, 0};
    case IN_PARAMETER:
        return (reply_marker){"\n</parameter>\n", end_parameter, 0};
    case AT_CLOSING:
        return (reply_marker){form->closing, enter, AFTER_CALL};
    case AFTER_CALL:
        return index == 0 ? (reply_marker){may_call_again(step->reader, place) ? form->between : NULL, enter,
                                           AT_NAME}
                          : (reply_marker){*form->ending ? form->ending : NULL, enter, AT_END};
    default:
        return text_marker_at(step, index);
    }
}

/* Line ends are dropped at the start, and before markup. */
static bool add_prose(const reply_step *step, lw_reply_text *to, char byte)
{
    lw_reply_place *place = step->place;
    if (byte == '\n') {
        place->line_ends += place->has_text;
        return true;
    }
    for (; place->line_ends > 0; place->line_ends--) {
        put(step, to, "\n", 1);
    }
    place->has_text = true;
    put(step, to, &byte, 1);
    return true;
}

static bool add_gemma_byte(const reply_step *step, char byte)
{
    lw_match_phase phase = step->place->json.phase;
    if (phase == LW_AT_KEY && byte != '}' && !add_json(step, "\"")) {
        return false;
    }
    phase = step->place->json.phase;
    if (phase == LW_IN_KEY && byte == ':' && add_json(step, "\": ")) {
        return true;
    }
    if (phase == LW_IN_KEY || phase == LW_IN_STRING) {
        return add_json(step, escape(byte).text);
    }
    return byte > ' ' && byte != '"' && add_json(step, byte == ',' ? ", " : (char[]){byte, '\0'});
}

static bool add_content(const reply_step *step, char byte)
{
    enum {
        MOST_BLANKS = 4 /* before what must come */
    };
    lw_reply_reader *reader = step->reader;
    lw_reply_place *place = step->place;
    if (place->phase == AT_START) {
        bool is_bound = reader->form.schema || needs_call(reader);
        if (byte == '\n' || (byte == ' ' && (is_bound || place->has_text))) {
            return !is_bound || place->line_ends++ < MOST_BLANKS;
        }
        if (needs_call(reader)) {
            return false;
        }
        enter(step, reader->form.schema ? IN_VALUE : IN_TEXT);
    }
    switch (place->phase) {
    case IN_THOUGHT:
        return add_prose(step, &reader->reasoning, byte);
    case IN_TEXT:
        return add_prose(step, &reader->text, byte);
    case IN_VALUE:
        put(step, &reader->text, &byte, 1);
        return lw_match_add(&place->json, &reader->matcher, byte);
    case IN_ARGUMENTS:
        if (reader->form.syntax->notation == LW_NOTATION_GEMMA) {
            return add_gemma_byte(step, byte) && check_arguments(step);
        }
        return byte && (place->json.depth > 0 || byte == '{') && add_json(step, (char[]){byte, '\0'}) &&
               check_arguments(step);
    case IN_PARAMETER_KEY:
        return add_json(step, escape(byte).text);
    case IN_PARAMETER:
        return add_to_parameter(step, byte);
    default:
        return false;
    }
}

/* One that may not come is content like any other bytes, but for the opening of calls, which is refused
 * whole. */
static bool may_take(const reply_step *step, reply_marker marker)
{
    lw_reply_place copy = *step->place;
    return marker.take == open_calls || marker.take(&(reply_step){step->reader, &copy, false}, marker.index);
}

static bool add_byte(const reply_step *step, char byte, bool is_special);

static bool release_held(const reply_step *step)
{
    const char *bytes = step->place->marker;
    size_t held = step->place->held;
    step->place->held = 0;
    bool fits = held == 0 || add_content(step, bytes[0]);
    for (size_t i = 1; i < held && fits; i++) {
        fits = add_byte(step, bytes[i], false);
    }
    return fits;
}

static bool add_byte(const reply_step *step, char byte, bool is_special)
{
    lw_reply_place *place = step->place;
    for (size_t i = 0, count = count_markers(step); i < count && byte; i++) {
        reply_marker marker = marker_at(step, i);
        if (marker.text && (place->held == 0 || strncmp(marker.text, place->marker, place->held) == 0) &&
            marker.text[place->held] == byte && may_take(step, marker)) {
            place->marker = marker.text;
            place->held = marker.text[place->held + 1] ? place->held + 1 : 0;
            return place->held > 0 || marker.take(step, marker.index);
        }
    }
    if (place->held > 0) {
        return release_held(step) && add_byte(step, byte, is_special);
    }
    return !is_special && add_content(step, byte);
}

static bool is_free(const lw_reply_reader *reader)
{
    unsigned phase = reader->place.phase;
    return phase == IN_THOUGHT || phase == IN_TEXT ||
           (phase == AT_START && !reader->form.schema && !needs_call(reader));
}

/* Unless it is real, they are tried on a copy. */
static bool add_bytes(lw_reply_reader *reader, lw_string bytes, bool is_special, bool is_real)
{
    lw_arena mark = reader->matcher.arena;
    lw_reply_place copy = reader->place;
    reply_step step = {reader, is_real ? &reader->place : &copy, is_real};
    bool fits = true;
    for (size_t i = 0; i < bytes.length && fits; i++) {
        fits = add_byte(&step, bytes.text[i], is_special);
    }
    if (!is_real) {
        lw_arena_rewind(&reader->matcher.arena, mark);
    }
    return fits;
}

static bool is_opening(const lw_reply_reader *reader, lw_string bytes)
{
    for (size_t i = 0; reader->form.tools && i < LW_CALL_FORMS; i++) {
        const char *opening = reader->form.syntax->forms[i].opening;
        if (opening && strlen(opening) == bytes.length && memcmp(opening, bytes.text, bytes.length) == 0) {
            return true;
        }
    }
    return false;
}

bool lw_reply_allows(lw_reply_reader *reader, lw_string bytes, bool is_special)
{
    return (bytes.length > 0 && add_bytes(reader, bytes, is_special, false)) ||
           (is_free(reader) && (bytes.length == 0 || (is_special && !is_opening(reader, bytes))));
}

static lw_status status_of(const lw_reply_reader *reader)
{
    return reader->matcher.has_failed
               ? LW_FAIL(LW_ERROR_MEMORY,
                         "not enough memory to hold the reply to its schema, which may take %d MiB",
                         LW_MATCH_BYTES >> 20)
               : reader->status;
}

lw_status lw_reply_add(lw_reply_reader *reader, lw_string bytes, bool is_special)
{
    if (!is_special || add_bytes(reader, bytes, true, false)) {
        (void)add_bytes(reader, bytes, is_special, true);
    }
    return status_of(reader);
}

bool lw_reply_may_end(const lw_reply_reader *reader)
{
    const lw_reply_place *place = &reader->place;
    switch (place->phase) {
    case AT_START:
    case IN_THOUGHT:
        return !reader->form.schema && !needs_call(reader);
    case IN_VALUE:
        return lw_match_is_complete(&place->json, 0);
    case AFTER_CALL:
        return !*place->form->ending;
    default:
        return place->phase == IN_TEXT || place->phase == AT_END;
    }
}

bool lw_reply_must_end(const lw_reply_reader *reader)
{
    const lw_reply_place *place = &reader->place;
    return lw_reply_may_end(reader) &&
           (place->phase == AT_END || (place->phase == IN_VALUE && place->json.phase == LW_AFTER_VALUE) ||
            (place->phase == AFTER_CALL && !may_call_again(reader, place)));
}

lw_status lw_reply_finish(lw_reply_reader *reader)
{
    reply_step step = {reader, &reader->place, true};
    while (is_free(reader) && reader->place.held > 0) {
        (void)release_held(&step);
    }
    for (; reader->place.phase == IN_TEXT && reader->place.line_ends > 0; reader->place.line_ends--) {
        put(&step, &reader->text, "\n", 1);
    }
    put(&step, &reader->reasoning, NULL, 0);
    put(&step, &reader->text, NULL, 0);
    return status_of(reader);
}

static lw_status list_names(lw_reply_reader *reader)
{
    const lw_tools *tools = reader->form.tools;
    reader->calls = lw_alloc(LW_MOST_CALLS, sizeof *reader->calls);
    reader->names = lw_alloc(tools->count, sizeof *reader->names);
    LW_TRY(reader->calls && reader->names ? LW_OK : LW_ERROR_MEMORY);
    reader->name_count = tools->count;
    for (size_t i = 0; i < tools->count; i++) {
        LW_TRY(tools->items[i].is_allowed ? lw_append(&reader->names[i], "%s%s", tools->items[i].name,
                                                      reader->form.syntax->forms->after_name)
                                          : LW_OK);
    }
    return LW_OK;
}

lw_status lw_reply_open(lw_reply_reader *out, const lw_reply_form *form)
{
    *out = (lw_reply_reader){.form = *form};
    out->form.tools = form->tools && form->tools->count > 0 ? form->tools : NULL;
    out->place.phase = form->marks && form->thought == LW_THOUGHT_IS_OPEN ? IN_THOUGHT : AT_START;
    out->place.may_think = form->marks && form->thought == LW_THOUGHT_MAY_COME;
    if (form->schema) {
        out->place.json = lw_match_begin(&out->matcher, form->schema);
    }
    LW_TRY(out->form.tools ? list_names(out) : LW_OK);
    bool fits = add_bytes(out, form->prefix, false, true);
    LW_TRY(status_of(out));
    out->reasoning.length = out->text.length = out->place.line_ends = 0;
    return fits ? LW_OK
                : LW_FAIL(
                      LW_ERROR_ARGUMENT,
                      "the start of the reply that is given does not fit the schema or the choice of tools");
}

void lw_reply_close(lw_reply_reader *reader)
{
    for (size_t i = 0; i < reader->name_count; i++) {
        free(reader->names[i]);
    }
    for (size_t i = 0; i < reader->call_count; i++) {
        free(reader->calls[i].arguments.text);
    }
    free(reader->names);
    free(reader->calls);
    free(reader->reasoning.text);
    free(reader->text.text);
    free(reader->undecided.text);
    lw_arena_free(&reader->matcher.arena);
    *reader = (lw_reply_reader){0};
}
