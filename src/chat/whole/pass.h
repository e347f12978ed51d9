/* The two ways to pass over a tape. Each adds to the notes. */
#ifndef LW_CHAT_WHOLE_PASS_H
#define LW_CHAT_WHOLE_PASS_H

#include "chat/whole/aside.h"
#include "chat/whole/walk.h"

typedef struct lw_whole_pass {
    const lw_stream *stream;
    const char *question; /* on one line */
    size_t room;          /* for the notes, in tokens */
    char *notes;

    lw_headway headway;
    lw_aside aside;
    lw_walk walk;
    lw_text_entry entry; /* the latest */
} lw_whole_pass;

enum { /* what each wants its aside to hold */
    LW_CASES_TOKENS = 1024,
    LW_SUMMARY_TOKENS = 2048
};

/* Every entry that the question asks for, and their number. */
lw_status lw_list_cases(lw_whole_pass *pass);

/* Summaries of equal shares of the text, in order. */
lw_status lw_summarize(lw_whole_pass *pass);

/* Takes the next entry, and reports how far that is. */
static inline lw_status lw_pass_on(lw_whole_pass *pass)
{
    LW_TRY(lw_walk_next(&pass->entry, &pass->walk));
    uint64_t position = *pass->entry.text ? pass->entry.position : pass->walk.range.end;
    pass->headway.done = lw_max(pass->headway.done, position - pass->walk.range.start);
    return lw_headway_report(&pass->headway);
}

#endif
