/* Decides which tokens of a long text the model need not read, since its state would forget them. Events go
 * in, and the same come out with LW_EVENT_SKIM and LW_EVENT_READ around those tokens. That depends on nothing
 * but the text's length, so a stretch is held back until its end is known. */
#ifndef LW_CHAT_SKIMMER_H
#define LW_CHAT_SKIMMER_H

#include "chat/events.h"
#include "stream/budget.h"

/* The model reads so many tokens at the start of a text, and at least so many at its end. */
typedef struct lw_skim_plan {
    size_t opening;
    size_t stretch;
    uint64_t skimmed; /* between the two */
} lw_skim_plan;

lw_skim_plan lw_plan_skim(const lw_budget *budget, uint64_t length);

/* Set `budget`, and the backlog as its header says. Zero the rest, and free the backlog in the end. */
typedef struct lw_skimmer {
    const lw_budget *budget;
    lw_backlog held;
    bool is_in_text;
    uint64_t start; /* of that text */
    uint64_t skimmed;
    size_t draining; /* while the text's end is given out: how many tokens there were to give */
} lw_skimmer;

/* An lw_event_fn. */
lw_status lw_skimmer_take(void *skimmer, const lw_event *event);

/* Gives out all. What follows counts as another text. */
lw_status lw_skimmer_flush(lw_skimmer *skimmer);

#endif
