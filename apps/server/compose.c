#include "server/compose.h"

#include <stdio.h>
#include <stdlib.h>

#include "attention/wave.h"
#include "base/array.h"
#include "base/error.h"
#include "chat/frame.h"
#include "chat/question.h"
#include "server/locator.h"
#include "tokenizer/tokens.h"
#include "tokenizer/vocabulary.h"

enum {
    USUAL_TOKEN_BYTES = 3 /* or more */
};

/* Where a message is in the rendering, as indices of places. */
typedef struct extent {
    bool seen;
    size_t start;
    size_t last_source;
    size_t end;

    size_t turn;
    size_t offset; /* in its content, of what is rendered next */
    size_t parts;  /* that have begun */
} extent;

/* A source that starts at a place. */
typedef struct source {
    size_t place;
    size_t message;
    const char *name; /* NULL for the message's own words */
    size_t lines_left_out;
} source;

typedef struct chat {
    const server_composer *composer;
    server_script *script;
    const lw_message *messages;
    const server_content *contents;
    size_t count;

    server_locator locator;
    extent *extents;
    source *sources;
    size_t source_count;
    size_t bytes; /* of those two, on the meter */
} chat;

static bool has_role(const chat *c, size_t message, const char *role)
{
    return strcmp(c->messages[message].role, role) == 0;
}

static lw_status begin_source(chat *c, source begun)
{
    extent *e = &c->extents[begun.message];
    LW_TRY(server_locator_add(&begun.place, &c->locator));
    e->start = e->seen ? e->start : begun.place;
    e->last_source = begun.place;
    e->seen = true;
    c->sources[c->source_count++] = begun;
    return LW_OK;
}

/* Begins the parts that start by this offset in the content. A template may have trimmed their start. */
static lw_status begin_parts(chat *c, size_t message, size_t offset)
{
    const server_content *content = &c->contents[message];
    extent *e = &c->extents[message];
    const server_part *part = NULL;
    while (e->parts < content->part_count && content->parts[e->parts].start <= offset) {
        part = &content->parts[e->parts++];
    }
    source begun = {.message = message, .name = part ? part->source : NULL};
    for (size_t i = part ? part->start : offset; i < offset; i++) {
        begun.lines_left_out += c->messages[message].content[i] == '\n';
    }
    return part || !e->seen ? begin_source(c, begun) : LW_OK;
}

static lw_status write_text(chat *c, const lw_span *span)
{
    const lw_message *message = &c->messages[span->message];
    const server_content *content = &c->contents[span->message];
    extent *e = &c->extents[span->message];
    if (e->parts < content->part_count) {
        const char *found =
            memmem(message->content + e->offset, message->length - e->offset, span->text, span->length);
        e->offset = found ? (size_t)(found - message->content) : e->offset;
    }
    for (size_t done = 0; done < span->length;) {
        LW_TRY(begin_parts(c, span->message, e->offset));
        size_t length = span->length - done;
        if (e->parts < content->part_count) {
            length = lw_min(length, content->parts[e->parts].start - e->offset);
        }
        LW_TRY(server_locator_write(&c->locator, span->text + done, length, LW_SPAN_TEXT));
        e->offset += length;
        done += length;
    }
    return server_locator_add(&e->end, &c->locator);
}

static lw_status on_span(void *user, const lw_span *span)
{
    chat *c = user;
    return span->kind == LW_SPAN_TEXT
               ? write_text(c, span)
               : server_locator_write(&c->locator, span->text, span->length, span->kind);
}

static size_t position_of(const chat *c, size_t place)
{
    return c->locator.places[place].position;
}

static size_t end_of(const chat *c, size_t message)
{
    return c->extents[message].seen ? position_of(c, c->extents[message].end) : 0;
}

static size_t count_leading_system(const chat *c)
{
    size_t count = 0;
    while (count < c->count && has_role(c, count, "system")) {
        count++;
    }
    return count;
}

/* Whether the pinned tokens leave at least half of each part of the state that there is without them. */
static bool leaves_room(lw_stream_info *state, const server_composer *composer,
                        const lw_stream_options *options)
{
    lw_stream_info plain = LW_STREAM_INFO_INIT;
    return lw_stream_plan(&plain, composer->model, &composer->options, 0) == LW_OK &&
           lw_stream_plan(state, composer->model, options, 0) == LW_OK &&
           state->window + state->cells >= (plain.window + plain.cells) / 2 &&
           state->recall_slots >= plain.recall_slots / 2;
}

/* Pins all before the first words of the conversation or, if that has no room, a half, a quarter and so on.
 */
static void pin(const chat *c, lw_stream_info *state)
{
    server_script *script = c->script;
    size_t first = count_leading_system(c);
    size_t wanted = first > 0 ? end_of(c, first - 1) : 0;
    if (first < c->count && c->extents[first].seen) {
        wanted = c->locator.places[c->extents[first].start].tokens;
    }
    script->options.pinned = (uint32_t)lw_min(wanted, UINT32_MAX);
    while (!leaves_room(state, c->composer, &script->options) && script->options.pinned > 0) {
        script->options.pinned /= 2;
    }
    script->unpinned = wanted - script->options.pinned;
}

static lw_status add_mark(server_script *script, size_t position, const char *name, uint64_t first_line)
{
    return server_script_cue(
        script, (server_cue){SERVER_CUE_MARK, position, .first_line = first_line, .length = strlen(name)},
        name);
}

static lw_status mark_turn(server_script *script, server_place place, size_t turn, const char *role)
{
    char name[64];
    (void)snprintf(name, sizeof name, "turn %zu (%s)", lw_max(turn, 1), role);
    return add_mark(script, place.position, name, 1 + place.newlines);
}

static lw_status mark_source(const chat *c, const source *s)
{
    server_place place = c->locator.places[s->place];
    if (s->name) {
        return add_mark(c->script, place.position, s->name, 1 + s->lines_left_out + place.newlines);
    }
    size_t turn = c->extents[s->message].turn;
    bool is_system_prompt = turn == 0 && has_role(c, s->message, "system");
    return is_system_prompt ? LW_OK : mark_turn(c->script, place, turn, c->messages[s->message].role);
}

/* Looks a question up at most a block before the reply, and not before its own start. While the state holds
 * every token that does nothing, and leaving the cue out lets more scripts share their start. */
static lw_status ask(server_script *script, const lw_model *model, lw_string text, size_t prompt_length,
                     size_t start, size_t reply)
{
    size_t position = lw_max(start, reply - lw_min(reply, LW_BLOCK));
    lw_stream_info state = LW_STREAM_INFO_INIT;
    LW_TRY(lw_stream_plan(&state, model, &script->options, position));
    if (state.recall_slots == 0 || state.exact_tokens == position) {
        return LW_OK;
    }
    lw_tail tail = {0};
    lw_tail_add(&tail, text.text, text.length);
    lw_question question = lw_find_question(&tail, prompt_length);
    return server_script_cue(script, (server_cue){SERVER_CUE_RECALL, position, .length = question.length},
                             question.text);
}

/* The last message of the user before each reply is a question. */
static lw_status ask_if_question(const chat *c, size_t index)
{
    if (!has_role(c, index, "user") || !c->extents[index].seen) {
        return LW_OK;
    }
    size_t next = index + 1;
    while (next < c->count && has_role(c, next, "system")) {
        next++;
    }
    if (next < c->count && has_role(c, next, "user")) {
        return LW_OK;
    }
    /* It must fall where it did when this message was the last, whatever the reply's first token took in. */
    size_t reply = end_of(c, index) + c->composer->opening;
    const lw_message *message = &c->messages[index];
    const server_content *content = &c->contents[index];
    server_part last = content->part_count > 0 ? content->parts[content->part_count - 1] : (server_part){0};
    return ask(c->script, c->composer->model, (lw_string){message->content, message->length},
               last.source ? 0 : message->length - last.start, position_of(c, c->extents[index].last_source),
               reply);
}

static lw_status add_speaker(server_script *script, server_cue_kind kind, size_t position)
{
    return script->options.guide ? server_script_cue(script, (server_cue){kind, .position = position}, "")
                                 : LW_OK;
}

/* A reply must teach the guide as little when it is read back as when it was generated. The markup around it
 * goes with it, since that keeps its place from turn to turn. `next` is NULL for the reply that is to come.
 */
static lw_status change_speaker(const chat *c, const source *next)
{
    const source *here = next ? next : c->sources + c->source_count;
    bool replied = here > c->sources && has_role(c, here[-1].message, "assistant");
    bool replies = !next || has_role(c, next->message, "assistant");
    if (replies == replied) {
        return LW_OK;
    }
    return replies
               ? add_speaker(c->script, SERVER_CUE_REPLY, here > c->sources ? end_of(c, here[-1].message) : 0)
               : add_speaker(c->script, SERVER_CUE_PROMPT, position_of(c, next->place));
}

/* In nearly their order, which keeps sorting them cheap. */
static lw_status add_cues(const chat *c, bool recalls)
{
    for (size_t i = 0; i < c->source_count; i++) {
        const source *s = &c->sources[i];
        LW_TRY(change_speaker(c, s));
        LW_TRY(recalls ? mark_source(c, s) : LW_OK);
        if (recalls && s->place == c->extents[s->message].last_source) {
            LW_TRY(ask_if_question(c, s->message));
        }
    }
    LW_TRY(change_speaker(c, NULL));
    server_place end = {.position = c->script->count};
    return recalls && c->script->starts_text
               ? mark_turn(c->script, end, c->extents[c->count - 1].turn, "assistant")
               : LW_OK;
}

/* An array that starts small would grow by copies, through whatever the heap has free. One that is large from
 * the start is mapped, so its pages become resident only as they fill, and it grows without a copy. */
static lw_status expect_text(server_script *script, size_t bytes)
{
    return LW_RESERVE(script->tokens, script->capacity, bytes / USUAL_TOKEN_BYTES);
}

static lw_status encode(chat *c)
{
    LW_TRY(server_locator_open(&c->locator, c->composer->format.tokenizer, c->script));
    lw_rendering rendering = {0};
    lw_chat_format format = c->composer->format;
    format.meter = c->script->meter;
    bool continues = false;
    lw_status status = lw_lay_out_prompt(&rendering, &continues, format, c->messages, c->count);
    c->script->starts_text = !continues;
    status = status == LW_OK ? expect_text(c->script, rendering.text.length) : status;
    status = status == LW_OK ? lw_emit_spans(rendering.text, 0, on_span, c) : status;
    lw_rendering_free(&rendering);
    return status == LW_OK ? server_locator_finish(&c->locator) : status;
}

static lw_status compose(chat *c)
{
    size_t parts = 0;
    for (size_t i = 0; i < c->count; i++) {
        parts += c->contents[i].part_count;
    }
    size_t bytes = c->count * sizeof(extent) + (c->count + parts) * sizeof(source);
    LW_TRY(lw_meter_take(c->script->meter, bytes));
    c->bytes = bytes;
    c->extents = lw_alloc(c->count + 1, sizeof(extent));
    c->sources = lw_alloc(c->count + parts + 1, sizeof(source));
    if (!c->extents || !c->sources) {
        return LW_ERROR_MEMORY;
    }
    for (size_t i = 0, turn = 0; i < c->count; i++) {
        turn += has_role(c, i, "user");
        c->extents[i].turn = turn;
    }

    LW_TRY(encode(c));

    const extent *last = &c->extents[c->count - 1];
    c->script->last_part_start = last->last_source > last->start ? position_of(c, last->last_source) : 0;
    c->script->history_end = c->count > 1 ? end_of(c, c->count - 2) : 0;
    c->script->question_end = lw_max(end_of(c, c->count - 1), c->script->history_end);
    lw_stream_info state = LW_STREAM_INFO_INIT;
    pin(c, &state);
    return add_cues(c, state.recall_slots > 0);
}

static lw_status require_tokens(const server_script *script)
{
    return script->count > 0
               ? LW_OK
               : LW_FAIL(LW_ERROR_ARGUMENT, "the prompt is empty, so the model has nothing to go on from");
}

lw_status server_compose_chat(server_script *script, const server_composer *composer,
                              const lw_message *messages, const server_content *contents, size_t count)
{
    script->options = composer->options;
    chat c = {composer, script, messages, contents, .count = count};
    lw_status status = compose(&c);
    server_locator_close(&c.locator);
    free(c.extents);
    free(c.sources);
    lw_meter_give_back(script->meter, c.bytes);
    return status == LW_OK ? require_tokens(script) : status;
}

lw_status server_composer_init(server_composer *out, const lw_model *model,
                               const lw_chat_template *chat_template, lw_stream_options options)
{
    *out = (server_composer){model, lw_chat_format_of(lw_model_tokenizer(model), chat_template), options, 0};
    /* Otherwise each turn would change the start of the conversation, and nothing could be reused. */
    LW_TRY(lw_moves_system(&out->format.folds_system, out->format));

    bool rewrites = true;
    server_script script = {0};
    lw_status status = lw_frame_rewrites(&rewrites, out->format, NULL);
    if (status == LW_OK && !rewrites) {
        status = server_compose_chat(&script, out, &(lw_message){"user", "Hello", strlen("Hello")},
                                     &(server_content){0}, 1);
        out->opening = status == LW_OK ? lw_min(script.count - script.question_end, LW_BLOCK) : 0;
    }
    server_script_free(&script);
    return status == LW_ERROR_MEMORY ? status : LW_OK; /* a chat request will meet any other, and tell */
}

lw_status server_compose_sequel(server_script *script, const server_composer *composer,
                                const server_request *request, const char *reply, size_t length)
{
    size_t count = request->message_count;
    size_t bytes = count * (sizeof(lw_message) + sizeof(server_content));
    LW_TRY(lw_meter_take(script->meter, bytes));
    lw_message *messages = lw_alloc(count + 2, sizeof *messages);
    server_content *contents = lw_alloc(count + 2, sizeof *contents);
    lw_status status = LW_ERROR_MEMORY;
    if (messages && contents) {
        memcpy(messages, request->messages, count * sizeof *messages);
        memcpy(contents, request->contents, count * sizeof *contents);
        messages[count] = (lw_message){"assistant", reply, length};
        messages[count + 1] = lw_stand_in_message("user");
        status = server_compose_chat(script, composer, messages, contents, count + 2);
    }
    free(messages);
    free(contents);
    lw_meter_give_back(script->meter, bytes);
    return status;
}

/* The script starts with the BOS if the model wants one, and a text that has its own gets no second. */
static lw_status encode_prompt(server_script *script, const lw_tokenizer *tokenizer, lw_string text)
{
    lw_token bos = lw_tokenizer_bos(tokenizer);
    LW_TRY(expect_text(script, text.length));
    LW_TRY(server_script_add(script, &bos, bos >= 0));
    LW_TRY(lw_encode_whole(tokenizer, text.text, text.length, LW_SPAN_TEMPLATE, server_script_take, script));
    if (bos >= 0 && script->count > 1 && script->tokens[1] == bos) {
        script->count--;
        memmove(script->tokens, script->tokens + 1, script->count * sizeof(lw_token));
    }
    return LW_OK;
}

static lw_status copy_tokens(server_script *script, const json_t *list)
{
    for (size_t at = 0; at < json_array_size(list);) {
        lw_token tokens[LW_BLOCK];
        size_t count = lw_min(LW_COUNT(tokens), json_array_size(list) - at);
        for (size_t i = 0; i < count; i++) {
            tokens[i] = (lw_token)json_integer_value(json_array_get(list, at++));
        }
        LW_TRY(server_script_add(script, tokens, count));
    }
    return LW_OK;
}

lw_status server_compose_prompt(server_script *script, const server_composer *composer, const json_t *prompt)
{
    script->options = composer->options;
    LW_TRY(add_mark(script, 0, "prompt", 1));
    LW_TRY(copy_tokens(script, prompt));
    if (json_is_string(prompt)) {
        lw_string text = {json_string_value(prompt), json_string_length(prompt)};
        LW_TRY(encode_prompt(script, lw_model_tokenizer(composer->model), text));
        LW_TRY(ask(script, composer->model, text, text.length, 0, script->count));
    }
    script->question_end = script->count;
    LW_TRY(add_speaker(script, SERVER_CUE_REPLY, script->count));
    return require_tokens(script);
}
