/* Which words of a message are looked up on the tape. */
#ifndef LW_CHAT_QUESTION_H
#define LW_CHAT_QUESTION_H

#include <stddef.h>

/* The end of a message of any length. Start it zeroed. */
typedef struct lw_tail {
    char text[512];
    size_t length;
} lw_tail;

void lw_tail_add(lw_tail *tail, const char *text, size_t length);

typedef struct lw_question {
    const char *text; /* in the tail */
    size_t length;
} lw_question;

/* The prompt, which is the message's last `prompt_length` bytes. With no prompt, or one that is too long to
 * be all question, it is the end of the message. */
lw_question lw_find_question(const lw_tail *tail, size_t prompt_length);

#endif
