#include "chat/composer.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "tokenizer/tokenizer.h"

enum {
    QUESTION_TOKENS = 2 * LW_BLOCK, /* a longer question is shown again, after its passages */
    MOST_HELD = QUESTION_TOKENS + 4 * LW_BLOCK
};

/* A place in the text, and what falls there. */
typedef struct lw_anchor {
    uint64_t bytes;
    lw_event event;   /* which owns its text; of the kind LW_EVENT_TOKENS for none */
    bool ends_text;   /* whose question is the event's text */
    bool is_last;     /* that question */
    size_t *position; /* or NULL */
} lw_anchor;

uint64_t lw_count_newlines(const char *text, size_t length)
{
    uint64_t count = 0;
    for (size_t i = 0; i < length; i++) {
        count += text[i] == '\n';
    }
    return count;
}

lw_status lw_composer_release(lw_composer *composer)
{
    lw_backlog *held = &composer->held;
    size_t free_to_go = held->tokens.count - lw_min(held->tokens.count, QUESTION_TOKENS);
    return lw_backlog_give(held, lw_whole_blocks(held->position, free_to_go));
}

/* White space is left out, since templates and encoders add some and take some. */
static size_t count_ink(lw_string text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.length; i++) {
        count += (uint8_t)text.text[i] > ' ';
    }
    return count;
}

/* Finds the token on which the last `ink` bytes start. False if that is too far back. */
static bool find_start(uint64_t *out, const lw_composer *c, size_t ink)
{
    const lw_backlog *held = &c->held;
    uint64_t first = lw_max(held->position, c->source_start);
    uint64_t at = lw_max(lw_backlog_end(held), first);
    for (size_t taken = 0; ink > 0 && at > first; taken++) {
        if (taken == QUESTION_TOKENS) {
            return false;
        }
        lw_token token = held->tokens.items[--at - held->position];
        ink -= lw_min(ink, count_ink(lw_vocabulary_bytes(&c->tokenizer->vocabulary, token)));
    }
    *out = at;
    return true;
}

static bool needs_recall(const lw_composer *c, uint64_t position)
{
    return c->budget.recall_slots > 0 && (lw_wave_count(&c->budget.shape, position).exact < position ||
                                          (c->skims && position > lw_budget_reach(&c->budget)));
}

/* `before` is what a token that lies across the anchor has of the text. */
static lw_status place_question(lw_composer *c, const lw_anchor *anchor, uint64_t position, lw_string before)
{
    lw_event event = anchor->event;
    size_t ink = count_ink((lw_string){event.text, event.length});
    if (!anchor->is_last || !find_start(&position, c, ink - lw_min(ink, count_ink(before)))) {
        event.asking = LW_ASKS_AGAIN;
    }
    LW_TRY(lw_event_list_add(&c->held.events, position, &(lw_event){.kind = LW_EVENT_TEXT_END}));
    bool is_needed = event.kind == LW_EVENT_RECALL ? needs_recall(c, position) : lw_event_shows(&event);
    return is_needed ? lw_event_list_add(&c->held.events, position, &event) : LW_OK;
}

/* `before` and `after` are the two sides of a token that lies across the anchor, if any does. */
static lw_status place_first_anchor(lw_composer *c, lw_string before, lw_string after)
{
    lw_anchor anchor = c->anchors[0];
    memmove(c->anchors, c->anchors + 1, --c->anchor_count * sizeof anchor);
    bool ends_line = lw_count_newlines(before.text, before.length) > 0;
    uint64_t position = lw_backlog_end(&c->held) + ends_line;
    lw_status status = LW_OK;
    if (anchor.position) {
        *anchor.position = position;
    } else if (anchor.ends_text) {
        status = place_question(c, &anchor, position, before);
    } else {
        if (anchor.event.kind == LW_EVENT_MARK) {
            c->source_start = position;
            anchor.event.first_line += ends_line ? lw_count_newlines(after.text, after.length) : 0;
        }
        status = lw_event_list_add(&c->held.events, position, &anchor.event);
    }
    free((char *)anchor.event.text);
    return status;
}

static lw_status place_all_anchors(lw_composer *c)
{
    while (c->anchor_count > 0) {
        LW_TRY(place_first_anchor(c, (lw_string){0}, (lw_string){0}));
    }
    return LW_OK;
}

static lw_status queue_token(lw_composer *c, lw_token token)
{
    c->held.tokens.items[c->held.tokens.count++] = token;
    return c->held.tokens.count == MOST_HELD ? lw_composer_release(c) : LW_OK;
}

static lw_status take_token(lw_composer *c, lw_token token)
{
    lw_string spelt = lw_vocabulary_bytes(&c->tokenizer->vocabulary, token);
    while (c->anchor_count > 0 && c->anchors[0].bytes < c->whole_bytes + spelt.length) {
        size_t before = c->anchors[0].bytes - lw_min(c->anchors[0].bytes, c->whole_bytes);
        lw_string after = {spelt.text + before, spelt.length - before};
        LW_TRY(place_first_anchor(c, (lw_string){spelt.text, before}, after));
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
                         .marks = budget->recall_slots > 0,
                         .added_bos = -1,
                         .source_start = position,
                         .held = {lw_skimmer_take, &out->skimmer, .position = position},
                         .skimmer = {&out->budget, .held = {on_event, user, .position = position}}};
    LW_TRY(LW_RESERVE(out->held.tokens.items, out->held.tokens.capacity, MOST_HELD));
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
    lw_backlog_free(&composer->held);
    lw_backlog_free(&composer->skimmer.held);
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
    if (!anchor.position && !anchor.ends_text && anchor.event.kind == LW_EVENT_TOKENS) {
        return LW_OK;
    }
    anchor.bytes = c->cut_bytes;
    LW_TRY(LW_RESERVE(c->anchors, c->anchor_capacity, c->anchor_count + 1));
    LW_TRY(lw_event_own_text(&anchor.event));
    c->anchors[c->anchor_count++] = anchor;
    return LW_OK;
}

lw_status lw_composer_begin_source(lw_composer *composer, const char *source, uint64_t first_line)
{
    if (!source || !composer->marks) {
        return lw_composer_locate(composer, NULL);
    }
    return add_anchor(composer, (lw_anchor){.event = {LW_EVENT_MARK, NULL, source, strlen(source),
                                                      .first_line = first_line}});
}

lw_status lw_composer_set_replying(lw_composer *composer, bool replying)
{
    bool is_news = composer->budget.guided && replying != composer->replying;
    composer->replying = replying;
    return is_news
               ? add_anchor(composer, (lw_anchor){.event.kind = replying ? LW_EVENT_REPLY : LW_EVENT_PROMPT})
               : LW_OK;
}

lw_status lw_composer_begin_text(lw_composer *composer)
{
    bool skims = composer->skims && composer->budget.recall_slots > 0 && !composer->budget.guided;
    return skims ? add_anchor(composer, (lw_anchor){.event.kind = LW_EVENT_TEXT_START}) : LW_OK;
}

lw_status lw_composer_ask(lw_composer *composer, lw_question question, lw_event asked)
{
    asked.text = question.words.text;
    asked.length = question.words.length;
    return add_anchor(composer, (lw_anchor){.event = asked, .ends_text = true, .is_last = question.is_last});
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
    c->held.tokens.count -= lw_min(c->held.tokens.count, dropped);
    LW_TRY(place_all_anchors(c));
    LW_TRY(lw_backlog_drain(&c->held));
    return lw_skimmer_flush(&c->skimmer);
}

void lw_composer_rewind(lw_composer *composer, uint64_t position)
{
    composer->source_start = position;
    composer->held.position = position;
    composer->skimmer.held.position = position;
    composer->skimmer.start = position;
}
