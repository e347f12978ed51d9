#include "chat/composer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "tokenizer/tokenizer.h"

#define TURN_PREFIX "turn "

/* A place in the text, and what falls there. */
typedef struct lw_anchor {
    uint64_t bytes;
    lw_event event;   /* which owns its text; of the kind LW_EVENT_TOKENS for none */
    size_t opening;   /* of a question */
    size_t *position; /* or NULL */
} lw_anchor;

static lw_status copy_text(lw_event *event)
{
    char *text = lw_alloc(event->length + 1, 1);
    if (text && event->length > 0) {
        memcpy(text, event->text, event->length);
    }
    event->text = text;
    return text ? LW_OK : LW_ERROR_MEMORY;
}

lw_status lw_event_list_add(lw_event_list *list, uint64_t position, const lw_event *event)
{
    lw_placed_event placed = {position, *event};
    LW_TRY(LW_RESERVE(list->items, list->capacity, list->count + 1));
    LW_TRY(copy_text(&placed.event));
    size_t at = list->count++;
    for (; at > 0 && list->items[at - 1].position > position; at--) {
        list->items[at] = list->items[at - 1];
    }
    list->items[at] = placed;
    return LW_OK;
}

void lw_event_list_free(lw_event_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free((char *)list->items[i].event.text);
    }
    free(list->items);
    *list = (lw_event_list){0};
}

const char *lw_turn_source(char out[LW_TURN_SOURCE_BYTES], uint64_t turn, const char *role)
{
    (void)snprintf(out, LW_TURN_SOURCE_BYTES, TURN_PREFIX "%" PRIu64 " (%s)", lw_max(turn, 1), role);
    return out;
}

bool lw_is_turn_source(const char *source)
{
    return strncmp(source, TURN_PREFIX, strlen(TURN_PREFIX)) == 0;
}

uint64_t lw_count_newlines(const char *text, size_t length)
{
    uint64_t count = 0;
    for (size_t i = 0; i < length; i++) {
        count += text[i] == '\n';
    }
    return count;
}

static lw_status give_event(lw_composer *c)
{
    lw_event event = c->events.items[0].event;
    memmove(c->events.items, c->events.items + 1, --c->events.count * sizeof *c->events.items);
    lw_status status = c->on_event(c->user, &event);
    free((char *)event.text);
    return status;
}

/* The first so many tokens, and the events before each. */
static lw_status give_out(lw_composer *c, size_t count)
{
    for (uint64_t end = c->position + count; c->position < end;) {
        uint64_t next = c->events.count > 0 ? lw_min(c->events.items[0].position, end) : end;
        if (next <= c->position) {
            LW_TRY(give_event(c));
            continue;
        }
        size_t given = next - c->position;
        lw_status status = c->on_event(c->user, &(lw_event){LW_EVENT_TOKENS, c->tokens, .length = given});
        c->position = next;
        c->count -= given;
        memmove(c->tokens, c->tokens + given, c->count * sizeof *c->tokens);
        LW_TRY(status);
    }
    return LW_OK;
}

lw_status lw_composer_release(lw_composer *composer)
{
    size_t free_to_go = composer->count - lw_min(composer->count, LW_BLOCK);
    return give_out(composer, lw_whole_blocks(composer->position, free_to_go));
}

static lw_status place_question(lw_composer *c, const lw_anchor *anchor, uint64_t end)
{
    uint64_t reply = end + anchor->opening;
    uint64_t position = lw_max(c->source_start, reply - lw_min(reply, LW_BLOCK));
    bool is_needed =
        c->budget.shape.recall_slots > 0 && lw_wave_count(&c->budget.shape, position).exact < position;
    return is_needed ? lw_event_list_add(&c->events, position, &anchor->event) : LW_OK;
}

/* `after` is the rest of a token that ends a line before the anchor, or has no text. */
static lw_status place_first_anchor(lw_composer *c, lw_string after)
{
    lw_anchor anchor = c->anchors[0];
    memmove(c->anchors, c->anchors + 1, --c->anchor_count * sizeof anchor);
    uint64_t position = c->position + c->count + (after.text != NULL);
    lw_status status = LW_OK;
    if (anchor.position) {
        *anchor.position = position;
    } else if (anchor.event.kind == LW_EVENT_RECALL) {
        status = place_question(c, &anchor, position);
    } else {
        if (anchor.event.kind == LW_EVENT_MARK) {
            c->source_start = position;
            anchor.event.first_line += lw_count_newlines(after.text, after.length);
        }
        status = lw_event_list_add(&c->events, position, &anchor.event);
    }
    free((char *)anchor.event.text);
    return status;
}

static lw_status place_all_anchors(lw_composer *c)
{
    while (c->anchor_count > 0) {
        LW_TRY(place_first_anchor(c, (lw_string){0}));
    }
    return LW_OK;
}

static lw_status queue_token(lw_composer *c, lw_token token)
{
    c->tokens[c->count++] = token;
    return c->count == LW_COUNT(c->tokens) ? lw_composer_release(c) : LW_OK;
}

static lw_status take_token(lw_composer *c, lw_token token)
{
    lw_string spelt = lw_vocabulary_bytes(&c->tokenizer->vocabulary, token);
    while (c->anchor_count > 0 && c->anchors[0].bytes < c->whole_bytes + spelt.length) {
        size_t before = c->anchors[0].bytes - lw_min(c->anchors[0].bytes, c->whole_bytes);
        lw_string after = {spelt.text + before, spelt.length - before};
        LW_TRY(place_first_anchor(c, memchr(spelt.text, '\n', before) ? after : (lw_string){0}));
    }
    c->whole_bytes += spelt.length;
    bool is_second_bos = token == c->added_bos;
    c->added_bos = -1;
    return is_second_bos ? LW_OK : queue_token(c, token);
}

static lw_status take_tokens(void *composer, const lw_token *tokens, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        LW_TRY(take_token(composer, tokens[i]));
    }
    return LW_OK;
}

static lw_status measure_tokens(void *composer, const lw_token *tokens, size_t count)
{
    lw_composer *c = composer;
    for (size_t i = 0; i < count; i++) {
        c->cut_bytes += lw_vocabulary_bytes(&c->tokenizer->vocabulary, tokens[i]).length;
    }
    c->cut_tokens += count;
    return LW_OK;
}

lw_status lw_composer_open(lw_composer *out, const lw_tokenizer *tokenizer, const lw_budget *budget,
                           uint64_t position, lw_event_fn on_event, void *user)
{
    *out = (lw_composer){tokenizer,
                         *budget,
                         on_event,
                         user,
                         .marks = budget->shape.recall_slots > 0,
                         .added_bos = -1,
                         .source_start = position,
                         .position = position};
    LW_TRY(lw_encoder_create(&out->whole, tokenizer, take_tokens, out));
    LW_TRY(lw_encoder_create(&out->cut, tokenizer, measure_tokens, out));
    return position > 0 ? lw_composer_flush(out, 0) : LW_OK; /* so that no dummy space comes */
}

void lw_composer_close(lw_composer *composer)
{
    for (size_t i = 0; i < composer->anchor_count; i++) {
        free((char *)composer->anchors[i].event.text);
    }
    free(composer->anchors);
    lw_event_list_free(&composer->events);
    lw_encoder_free(composer->whole);
    lw_encoder_free(composer->cut);
    *composer = (lw_composer){0};
}

lw_status lw_composer_write(lw_composer *composer, const char *text, size_t length, lw_span_kind kind)
{
    composer->has_text = composer->has_text || length > 0;
    LW_TRY(lw_encoder_write(composer->whole, text, length, kind));
    return lw_encoder_write(composer->cut, text, length, kind);
}

lw_status lw_composer_write_last(lw_composer *composer, const char *text, size_t length, lw_span_kind kind)
{
    composer->cut_bytes = INT64_MAX; /* so later anchors wait for the flush */
    return lw_encoder_write(composer->whole, text, length, kind);
}

lw_status lw_composer_add_tokens(lw_composer *composer, const lw_token *tokens, size_t count)
{
    LW_TRY(place_all_anchors(composer));
    for (size_t i = 0; i < count; i++) {
        LW_TRY(queue_token(composer, tokens[i]));
    }
    return LW_OK;
}

lw_status lw_composer_add_bos(lw_composer *composer)
{
    composer->added_bos = lw_tokenizer_bos(composer->tokenizer);
    return lw_composer_add_tokens(composer, &composer->added_bos, composer->added_bos >= 0);
}

static lw_status add_anchor(lw_composer *c, lw_anchor anchor)
{
    if (c->has_text) { /* a flush before any would cost the text its dummy space */
        LW_TRY(lw_encoder_flush(c->cut));
    }
    if (!anchor.position && anchor.event.kind == LW_EVENT_TOKENS) {
        return LW_OK;
    }
    anchor.bytes = c->cut_bytes;
    LW_TRY(LW_RESERVE(c->anchors, c->anchor_capacity, c->anchor_count + 1));
    LW_TRY(copy_text(&anchor.event));
    c->anchors[c->anchor_count++] = anchor;
    return LW_OK;
}

lw_status lw_composer_begin_source(lw_composer *composer, const char *source, uint64_t first_line)
{
    if (!source || !composer->marks) {
        return lw_composer_locate(composer, NULL);
    }
    return add_anchor(composer,
                      (lw_anchor){.event = {LW_EVENT_MARK, NULL, source, strlen(source), first_line}});
}

lw_status lw_composer_set_replying(lw_composer *composer, bool replying)
{
    bool is_news = composer->budget.guided && replying != composer->replying;
    composer->replying = replying;
    return is_news
               ? add_anchor(composer, (lw_anchor){.event.kind = replying ? LW_EVENT_REPLY : LW_EVENT_PROMPT})
               : LW_OK;
}

lw_status lw_composer_ask(lw_composer *composer, lw_question question, size_t opening)
{
    lw_event recall = {LW_EVENT_RECALL, .text = question.text, .length = question.length};
    return add_anchor(composer, (lw_anchor){.event = recall, .opening = opening});
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is written later */
lw_status lw_composer_locate(lw_composer *composer, size_t *position)
{
    return add_anchor(composer, (lw_anchor){.position = position});
}

lw_status lw_composer_flush(lw_composer *composer, size_t dropped)
{
    lw_composer *c = composer;
    LW_TRY(lw_encoder_flush(c->whole));
    LW_TRY(lw_encoder_flush(c->cut));
    c->whole_bytes = 0;
    c->cut_bytes = 0;
    c->count -= lw_min(c->count, dropped);
    LW_TRY(place_all_anchors(c));
    LW_TRY(give_out(c, c->count));
    while (c->events.count > 0) {
        LW_TRY(give_event(c));
    }
    return LW_OK;
}
