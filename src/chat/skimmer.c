#include "chat/skimmer.h"

#include "base/error.h"

enum {
    OPENING = 4 * LW_BLOCK, /* enough for a title page */
    /* Tokens are skimmed in steps. So blocks stay whole, and a text that grows a little can mostly go on from
     * the same state. */
    STEP = 4 * LW_BLOCK
};

/* docs/results.md has the measurements behind half of the reach. */
lw_skim_plan lw_plan_skim(const lw_budget *budget, uint64_t length)
{
    size_t reach = lw_budget_reach(budget);
    lw_skim_plan plan = {OPENING, reach / 2, 0};
    plan.skimmed = length > reach ? (length - plan.opening - plan.stretch) / STEP * STEP : 0;
    return plan;
}

static lw_status announce(const lw_skimmer *s, lw_event_kind kind)
{
    return s->held.on_event(s->held.user, &(lw_event){.kind = kind});
}

static lw_status give_settled(lw_skimmer *s)
{
    uint64_t end = lw_backlog_end(&s->held);
    lw_skim_plan plan = lw_plan_skim(s->budget, end - s->start);
    uint64_t opened = lw_min(end, s->start + plan.opening);
    LW_TRY(lw_backlog_give(&s->held, opened - lw_min(opened, s->held.position)));
    LW_TRY(plan.skimmed > 0 && s->skimmed == 0 ? announce(s, LW_EVENT_SKIM) : LW_OK);
    size_t count = plan.skimmed - s->skimmed;
    s->skimmed = plan.skimmed;
    return lw_backlog_give(&s->held, count);
}

lw_status lw_skimmer_flush(lw_skimmer *skimmer)
{
    lw_skimmer *s = skimmer;
    LW_TRY(s->skimmed > 0 ? announce(s, LW_EVENT_READ) : LW_OK);
    s->skimmed = 0;
    s->start = lw_backlog_end(&s->held);
    s->draining = s->held.tokens.count;
    lw_status status = lw_backlog_drain(&s->held);
    s->draining = 0;
    return status;
}

lw_status lw_skimmer_take(void *skimmer, const lw_event *event)
{
    lw_skimmer *s = skimmer;
    if (event->kind == LW_EVENT_TEXT_START || event->kind == LW_EVENT_TEXT_END) {
        s->is_in_text = event->kind == LW_EVENT_TEXT_START;
        return lw_skimmer_flush(s);
    }
    if (!s->is_in_text) {
        s->held.position += event->kind == LW_EVENT_TOKENS ? event->length : 0;
        return s->held.on_event(s->held.user, event);
    }
    if (event->kind != LW_EVENT_TOKENS) {
        return lw_event_list_add(&s->held.events, lw_backlog_end(&s->held), event);
    }
    LW_TRY(lw_token_list_add(&s->held.tokens, event->tokens, event->length));
    return give_settled(s);
}
