/* What the two ways of passing over a tape share. */
#ifndef LW_CHAT_WHOLE_PASS_H
#define LW_CHAT_WHOLE_PASS_H

#include "chat/whole/aside.h"
#include "chat/whole/walk.h"

enum {
    LW_PASS_QUESTION_BYTES = 512
};

typedef struct lw_whole_pass {
    const lw_stream *stream;
    const lw_chat_format *format;
    char question[LW_PASS_QUESTION_BYTES + 1]; /* on one line */
    size_t room;                               /* for the notes, in tokens */
    char *notes;

    lw_headway headway;
    lw_aside aside;
    lw_walk walk;
    lw_text_entry entry; /* the latest */
} lw_whole_pass;

/* Free it whether or not this succeeds. */
lw_status lw_whole_pass_create(lw_whole_pass **out, const lw_stream *stream, const lw_chat_format *format,
                               lw_string question, lw_headway headway);
void lw_whole_pass_free(lw_whole_pass *pass);

/* Goes to the start of the text, and takes its first entry. */
lw_status lw_whole_pass_begin(lw_whole_pass *pass);

/* Takes the next, and reports how far that is. */
lw_status lw_whole_pass_advance(lw_whole_pass *pass);

/* Call one of these, once. It adds to the notes: every entry that the question asks for, and their number; or
 * summaries of equal shares of the text, in order. */
lw_status lw_list_cases(lw_whole_pass *pass);
lw_status lw_summarize(lw_whole_pass *pass);

#endif
