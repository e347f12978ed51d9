#include "chat/events.h"

#include <stdlib.h>
#include <string.h>

#include "attention/wave.h"
#include "base/array.h"
#include "base/error.h"

enum {
    MOST_GIVEN = 4 * LW_BLOCK /* tokens in one event, so that a checkpoint can fall between two */
};

lw_status lw_event_own_text(lw_event *event)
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
    LW_TRY(lw_event_own_text(&placed.event));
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

static lw_status give_event(lw_backlog *b)
{
    lw_event event = b->events.items[0].event;
    memmove(b->events.items, b->events.items + 1, --b->events.count * sizeof *b->events.items);
    lw_status status = b->on_event(b->user, &event);
    free((char *)event.text);
    return status;
}

lw_status lw_backlog_give(lw_backlog *backlog, size_t count)
{
    lw_backlog *b = backlog;
    for (uint64_t end = b->position + count; b->position < end;) {
        uint64_t next = lw_min(end, b->position - b->position % LW_BLOCK + MOST_GIVEN);
        next = b->events.count > 0 ? lw_min(b->events.items[0].position, next) : next;
        if (next <= b->position) {
            LW_TRY(give_event(b));
            continue;
        }
        size_t given = next - b->position;
        lw_status status =
            b->on_event(b->user, &(lw_event){LW_EVENT_TOKENS, b->tokens.items, .length = given});
        b->position = next;
        b->tokens.count -= given;
        memmove(b->tokens.items, b->tokens.items + given, b->tokens.count * sizeof(lw_token));
        LW_TRY(status);
    }
    return LW_OK;
}

lw_status lw_backlog_drain(lw_backlog *backlog)
{
    LW_TRY(lw_backlog_give(backlog, backlog->tokens.count));
    while (backlog->events.count > 0) {
        LW_TRY(give_event(backlog));
    }
    return LW_OK;
}

void lw_backlog_free(lw_backlog *backlog)
{
    free(backlog->tokens.items);
    lw_event_list_free(&backlog->events);
    backlog->tokens = (lw_token_list){0};
}
