#include "chat/prompt.h"

#include <assert.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "stream/recall/source.h"

enum {
    USUAL_TOKEN_BYTES = 3,    /* or more */
    PIECE_BYTES = 1 << 16,    /* that are encoded between two questions to the meter */
    LEAST_FREE_TOKENS = 1024, /* of a state, beside the pinned ones */
    ALLOCATION_BYTES = 32     /* that a block takes beyond its size, at most */
};

/* Where a message is in the rendering. */
typedef struct extent {
    size_t turn;
    size_t end;  /* in the rendering; 0 if the template dropped it */
    size_t next; /* the message that begins after it, or their count */

    bool has_begun;
    size_t offset;     /* in its content, of what is rendered next */
    size_t part;       /* the next to begin */
    size_t part_start; /* its offset */
} extent;

typedef struct history {
    lw_prompt *prompt;
    const lw_chat_setup *setup;
    const lw_chat_message *messages;
    size_t count;
    size_t first_words;   /* the first message that is not the system's */
    size_t last_question; /* the last message of the user */
    size_t last_asking;   /* that, or a result that ends the history */
    bool continues;       /* the last message */

    lw_message *flat;
    extent *extents;
    size_t bytes; /* of those two, on the meter */
    lw_composer composer;
} history;

void lw_prompt_free(lw_prompt *prompt)
{
    lw_event_list_free(&prompt->events);
    free(prompt->tokens);
    *prompt = (lw_prompt){0};
}

lw_status lw_prompt_add_tokens(lw_prompt *prompt, const lw_token *tokens, size_t count)
{
    LW_TRY(lw_meter_take(prompt->meter, count * sizeof *tokens)); /* spare room is not resident */
    LW_TRY(LW_RESERVE(prompt->tokens, prompt->capacity, prompt->count + count));
    memcpy(prompt->tokens + prompt->count, tokens, count * sizeof *tokens);
    prompt->count += count;
    return LW_OK;
}

static lw_status keep_event(void *user, const lw_event *event)
{
    lw_prompt *prompt = user;
    if (event->kind == LW_EVENT_TOKENS) {
        return lw_prompt_add_tokens(prompt, event->tokens, event->length);
    }
    LW_TRY(lw_meter_take(prompt->meter, sizeof(lw_placed_event) + event->length + ALLOCATION_BYTES));
    prompt->recall_start = lw_event_shows(event) ? prompt->count : prompt->recall_start;
    return lw_event_list_add(&prompt->events, prompt->count, event);
}

size_t lw_prompt_count_skimmed(const lw_prompt *prompt, size_t start, size_t end)
{
    size_t count = 0;
    size_t from = 0;
    for (size_t i = 0; i < prompt->events.count; i++) {
        const lw_placed_event *placed = &prompt->events.items[i];
        size_t position = lw_min(lw_max(placed->position, start), end);
        from = placed->event.kind == LW_EVENT_SKIM ? position : from;
        count += placed->event.kind == LW_EVENT_READ ? position - from : 0;
    }
    return count;
}

lw_status lw_prompt_play(const lw_prompt *prompt, size_t *next_event, size_t end, lw_player *player,
                         lw_progress_fn on_progress, void *user)
{
    size_t position = lw_player_position(player);
    for (; *next_event < prompt->events.count; ++*next_event) {
        const lw_placed_event *next = &prompt->events.items[*next_event];
        if (next->position > position) {
            end = lw_min(end, next->position);
            break;
        }
        LW_TRY(lw_player_play(player, &next->event, on_progress, user));
    }
    lw_event tokens = {LW_EVENT_TOKENS, prompt->tokens + position, .length = end - position};
    return end > position ? lw_player_play(player, &tokens, on_progress, user) : LW_OK;
}

/* In pieces, since the composer's second encoder gives no events at which the work could be ended. */
static lw_status write_long(lw_composer *composer, const char *text, size_t length, lw_span_kind kind)
{
    const lw_prompt *prompt = composer->skimmer.held.user;
    for (size_t done = 0; done < length; done += PIECE_BYTES) {
        LW_TRY(lw_meter_take(prompt->meter, 0));
        LW_TRY(lw_composer_write(composer, text + done, lw_min(length - done, PIECE_BYTES), kind));
    }
    return LW_OK;
}

static bool has_role(const history *h, size_t message, const char *role)
{
    return message < h->count && strcmp(h->messages[message].role, role) == 0;
}

/* Pinned tokens come on top of a state, unless the trained length or a given memory stands in the way. */
static bool leaves_room(const lw_chat_setup *setup, const lw_stream_options *options)
{
    lw_stream_info plain = LW_STREAM_INFO_INIT;
    lw_stream_info state = LW_STREAM_INFO_INIT;
    return lw_stream_plan(&plain, setup->model, &setup->stream, 0) == LW_OK &&
           lw_stream_plan(&state, setup->model, options, 0) == LW_OK &&
           state.window + state.cells >= lw_min((plain.window + plain.cells) / 2, LEAST_FREE_TOKENS) &&
           state.recall_slots >= plain.recall_slots / 2;
}

/* Pins all that is written so far or, if that has no room, a half, a quarter and so on. */
static lw_status pin(history *h)
{
    lw_stream_options *options = &h->prompt->options;
    options->pinned = (uint32_t)lw_min(h->composer.cut_tokens, UINT32_MAX);
    while (options->pinned > 0 && !leaves_room(h->setup, options)) {
        options->pinned /= 2;
    }
    h->prompt->unpinned = h->composer.cut_tokens - options->pinned;
    return lw_budget_resolve(&h->composer.budget, h->setup->model, options);
}

/* `source` is NULL for the words of whoever speaks. */
static lw_status begin_source(history *h, size_t index, const char *source, uint64_t first_line)
{
    extent *e = &h->extents[index];
    char own[LW_TURN_SOURCE_BYTES];
    lw_phrase result = lw_result_source(h->messages[index].tool);
    if (!source && has_role(h, index, "tool")) {
        source = result.text;
    } else if (!source && index >= h->first_words) {
        source = e->turn > 0 || !has_role(h, index, "system")
                     ? lw_turn_source(own, e->turn, h->messages[index].role)
                     : NULL;
    }
    LW_TRY(lw_composer_set_replying(&h->composer, has_role(h, index, "assistant")));
    LW_TRY(lw_composer_begin_source(&h->composer, source, first_line));
    if (!e->has_begun && index == h->first_words) {
        LW_TRY(pin(h));
    }
    if (!e->has_begun && (has_role(h, index, "user") || has_role(h, index, "tool"))) {
        LW_TRY(lw_composer_begin_text(&h->composer));
    }
    if (e->has_begun && index + 1 == h->count) {
        LW_TRY(lw_composer_locate(&h->composer, &h->prompt->last_part_start));
    }
    e->has_begun = true;
    return LW_OK;
}

/* Parts with no source of their own run together. */
static bool starts_source(const lw_chat_message *message, size_t part)
{
    return message->parts[part].source || (part > 0 && message->parts[part - 1].source);
}

/* Begins the parts that start by the present offset. A template may have trimmed their start. */
static lw_status begin_parts(history *h, size_t index)
{
    const lw_chat_message *message = &h->messages[index];
    extent *e = &h->extents[index];
    bool begins = !e->has_begun;
    const char *source = NULL;
    size_t start = e->offset;
    for (; e->part < message->part_count && e->part_start <= e->offset; e->part++) {
        if (starts_source(message, e->part)) {
            begins = true;
            source = message->parts[e->part].source;
            start = source ? e->part_start : e->offset;
        }
        e->part_start += message->parts[e->part].length;
    }
    uint64_t trimmed_lines = lw_count_newlines(h->flat[index].content + start, e->offset - start);
    return begins ? begin_source(h, index, source, 1 + trimmed_lines) : LW_OK;
}

static lw_status write_text(history *h, size_t index, jinja_piece text)
{
    const lw_message *flat = &h->flat[index];
    const lw_chat_message *message = &h->messages[index];
    extent *e = &h->extents[index];
    if (e->part < message->part_count) {
        const char *found =
            memmem(flat->content + e->offset, flat->length - e->offset, text.bytes, text.length);
        e->offset = found ? (size_t)(found - flat->content) : e->offset;
    }
    for (size_t done = 0; done < text.length;) {
        LW_TRY(begin_parts(h, index));
        size_t length = text.length - done;
        if (e->part < message->part_count) {
            length = lw_min(length, e->part_start - e->offset);
        }
        LW_TRY(write_long(&h->composer, text.bytes + done, length, LW_SPAN_TEXT));
        e->offset = lw_min(e->offset + length, flat->length);
        done += length;
    }
    return LW_OK;
}

static lw_event_kind way_of_asking(const lw_prompt *prompt)
{
    return prompt->is_whole ? LW_EVENT_WHOLE : LW_EVENT_RECALL;
}

/* As in a feeder. */
static lw_question find_question(lw_question_finder *finder, const lw_chat_message *message)
{
    const lw_chat_part *end = message->parts + message->part_count;
    const lw_chat_part *last = end;
    while (last > message->parts && (last[-1].source || last[-1].length == 0)) {
        last--;
    }
    const lw_chat_part *first = last;
    while (first > message->parts && !first[-1].source) {
        first--;
    }
    last = first == last ? end : last;
    for (const lw_chat_part *part = first; part < last; part++) {
        lw_question_finder_add(finder, part->text, part->length);
    }
    lw_question question = lw_find_question(finder);
    for (; last < end; last++) {
        question.is_last = question.is_last && last->length == 0;
    }
    return question;
}

/* The question of an earlier turn is found too, so that its text is skimmed as it was then. */
static lw_status end_text(history *h, size_t index)
{
    lw_question_finder finder = {0};
    bool is_users = has_role(h, index, "user");
    bool asks = index == h->last_asking && has_role(h, h->last_question, "user");
    lw_question question = is_users || asks
                               ? find_question(&finder, &h->messages[is_users ? index : h->last_question])
                               : (lw_question){{"", 0}, false};
    question.is_last = question.is_last && is_users;
    LW_TRY(lw_composer_ask(&h->composer, question,
                           (lw_event){.kind = asks ? way_of_asking(h->prompt) : LW_EVENT_TOKENS}));
    const lw_schema *schema = h->prompt->schema;
    return schema && index == h->last_asking
               ? write_long(&h->composer, schema->request, strlen(schema->request), LW_SPAN_TEXT)
               : LW_OK;
}

/* The markup before a reply goes with it. `next` is the message that begins next, or their count. */
static lw_status open_reply_before(history *h, size_t next)
{
    return next == h->count || has_role(h, next, "assistant") ? lw_composer_set_replying(&h->composer, true)
                                                              : LW_OK;
}

static lw_status end_message(history *h, size_t index)
{
    lw_prompt *prompt = h->prompt;
    size_t *position = index + 1 == h->count ? &prompt->question_end : NULL;
    LW_TRY(lw_composer_locate(&h->composer, index + 2 == h->count ? &prompt->history_end : position));
    if (index + 1 == h->first_words &&
        (h->first_words == h->count || !h->extents[h->first_words].has_begun)) {
        LW_TRY(pin(h));
    }
    LW_TRY(has_role(h, index, "user") || has_role(h, index, "tool") ? end_text(h, index) : LW_OK);
    return open_reply_before(h, h->extents[index].next);
}

static lw_status write_rendering(history *h, jinja_text text)
{
    jinja_piece piece;
    size_t first = h->count;
    size_t *next = &first;
    for (size_t at = 0; at < text.length; at += piece.length) {
        piece = jinja_piece_at(text, at);
        extent *e = lw_is_message_origin(piece.origin) ? &h->extents[piece.origin - 1] : NULL;
        if (e && e->end == 0) {
            *next = piece.origin - 1;
            next = &e->next;
        }
        if (e) {
            e->end = at + piece.length;
        }
    }
    LW_TRY(open_reply_before(h, first));
    for (size_t at = 0; at < text.length; at += piece.length) {
        piece = jinja_piece_at(text, at);
        if (!lw_is_message_origin(piece.origin)) {
            LW_TRY(write_long(&h->composer, piece.bytes, piece.length,
                              piece.origin == JINJA_OWN ? LW_SPAN_TEMPLATE : LW_SPAN_TEXT));
            continue;
        }
        size_t index = piece.origin - 1;
        LW_TRY(write_text(h, index, piece));
        LW_TRY(at + piece.length == h->extents[index].end ? end_message(h, index) : LW_OK);
    }
    return LW_OK;
}

static lw_message flatten(const lw_chat_message *message)
{
    lw_message flat = {message->role, message->part_count > 0 ? message->parts[0].text : "", 0};
    for (size_t i = 0; i < message->part_count; i++) {
        assert(message->parts[i].text == flat.content + flat.length);
        flat.length += message->parts[i].length;
    }
    return flat;
}

static lw_status list_messages(history *h)
{
    size_t bytes = h->count * (sizeof *h->flat + sizeof *h->extents);
    LW_TRY(lw_meter_take(h->prompt->meter, bytes));
    h->bytes = bytes;
    h->flat = lw_alloc(h->count, sizeof *h->flat);
    h->extents = lw_alloc(h->count, sizeof *h->extents);
    LW_TRY(h->flat && h->extents ? LW_OK : LW_ERROR_MEMORY);
    for (size_t i = 0; i < h->count; i++) {
        h->prompt->turn += has_role(h, i, "user");
        h->extents[i] = (extent){.turn = h->prompt->turn, .next = h->count};
        h->first_words += h->first_words == i && has_role(h, i, "system");
        h->last_question = has_role(h, i, "user") ? i : h->last_question;
        h->flat[i] = flatten(&h->messages[i]);
        h->last_asking =
            has_role(h, i, "user") || (has_role(h, i, "tool") && h->flat[i].length > 0) ? i : h->last_asking;
    }
    return LW_OK;
}

/* An array that starts small would grow by copies, through whatever the heap has free. One that is large from
 * the start is mapped, so its pages become resident only as they fill, and it grows without a copy. */
static lw_status expect_text(lw_prompt *prompt, size_t bytes)
{
    return LW_RESERVE(prompt->tokens, prompt->capacity, bytes / USUAL_TOKEN_BYTES);
}

static lw_status open_composer(lw_composer *out, lw_prompt *prompt, const lw_chat_setup *setup)
{
    prompt->options = setup->stream;
    lw_budget budget;
    LW_TRY(lw_budget_resolve(&budget, setup->model, &setup->stream));
    LW_TRY(lw_composer_open(out, setup->format.tokenizer, &budget, 0, keep_event, prompt));
    out->skims = setup->skims && !prompt->is_scored;
    return LW_OK;
}

static lw_status finish(lw_prompt *prompt, lw_composer *composer)
{
    LW_TRY(lw_composer_set_replying(composer, true));
    LW_TRY(lw_composer_flush(composer, 0));
    return prompt->count > 0
               ? LW_OK
               : LW_FAIL(LW_ERROR_ARGUMENT, "the prompt is empty, so the model has nothing to go on from");
}

static lw_status compose_chat(history *h, lw_rendering *rendering, const lw_chat_setup *setup)
{
    lw_prompt *prompt = h->prompt;
    LW_TRY(list_messages(h));
    LW_TRY(open_composer(&h->composer, prompt, setup));
    lw_chat_format format = setup->format;
    format.meter = prompt->meter;
    LW_TRY(lw_lay_out_prompt(rendering, &h->continues, format, h->flat, h->messages, h->count));
    prompt->form = lw_form_of_reply(&setup->format, h->continues ? jinja_own("") : rendering->text);
    if (h->continues) {
        prompt->form.prefix = (lw_string){h->flat[h->count - 1].content, h->flat[h->count - 1].length};
    }
    LW_TRY(expect_text(prompt, rendering->text.length));
    LW_TRY(write_rendering(h, rendering->text));
    LW_TRY(prompt->is_whole ? lw_chat_check_whole(h->composer.budget.recall_slots, false, NULL) : LW_OK);

    char own[LW_TURN_SOURCE_BYTES];
    prompt->starts_text = !h->continues;
    LW_TRY(lw_composer_begin_source(&h->composer,
                                    h->continues ? NULL : lw_turn_source(own, prompt->turn, "assistant"), 1));
    LW_TRY(finish(prompt, &h->composer));
    prompt->question_end = lw_max(prompt->question_end, prompt->history_end);
    return LW_OK;
}

lw_status lw_prompt_compose_chat(lw_prompt *prompt, const lw_chat_setup *setup,
                                 const lw_chat_message *messages, size_t count)
{
    history h = {prompt, setup, messages, .count = count};
    lw_rendering rendering = {0};
    lw_status status = compose_chat(&h, &rendering, setup);
    lw_rendering_free(&rendering);
    lw_composer_close(&h.composer);
    free(h.extents);
    free(h.flat);
    lw_meter_give_back(prompt->meter, h.bytes);
    return status;
}

static lw_status compose_raw(lw_prompt *prompt, lw_composer *composer, const lw_chat_part *part)
{
    composer->marks = true; /* even with no recall, since that is in the names of stored states */
    LW_TRY(lw_composer_begin_source(composer, "prompt", 1));
    if (part->kind == LW_PART_TOKENS) {
        LW_TRY(lw_composer_add_tokens(composer, part->tokens, part->length));
    } else {
        lw_question_finder finder = {0};
        lw_question_finder_add(&finder, part->text, part->length);
        LW_TRY(expect_text(prompt, part->length));
        LW_TRY(lw_composer_add_bos(composer));
        LW_TRY(lw_composer_begin_text(composer));
        LW_TRY(lw_composer_write_last(composer, part->text, part->length, LW_SPAN_TEMPLATE));
        LW_TRY(lw_composer_ask(
            composer, lw_find_question(&finder),
            (lw_event){prompt->is_scored ? LW_EVENT_TOKENS : way_of_asking(prompt), .asking = LW_GOES_ON}));
    }
    LW_TRY(finish(prompt, composer));
    prompt->question_end = prompt->count;
    return LW_OK;
}

lw_status lw_prompt_compose_raw(lw_prompt *prompt, const lw_chat_setup *setup, const lw_chat_part *part)
{
    lw_composer composer = {0};
    lw_status status = open_composer(&composer, prompt, setup);
    if (status == LW_OK) {
        status = compose_raw(prompt, &composer, part);
    }
    lw_composer_close(&composer);
    return status;
}
