/* What a template puts around a user's message that is yet to be read, and may be of any length.
 *
 * No history is kept. The template gets a short conversation of stand-ins, and the origins of its output show
 * where the real text belongs. Whatever the template would do with a long conversation, but does not do with
 * a short one, is therefore missed. */
#ifndef LW_CHAT_FRAME_H
#define LW_CHAT_FRAME_H

#include "chat/layout.h"

/* All zeros is a frame with nothing in it. */
typedef struct lw_frame {
    jinja_text before;
    size_t reply_start; /* in `before`, of the last reply if that is written again; else 0 */
    jinja_side trimmed; /* the sides of the message that lose their white space */
    jinja_text after;   /* up to the model's reply */
    size_t lasting;     /* the bytes of `after` that come before the snapshot, if one is taken */
    lw_rendering rendering;
} lw_frame;

/* `system` may be NULL. Free a frame whether or not making it succeeds. */
lw_status lw_frame_first(lw_frame *out, lw_chat_format format, const char *system);
void lw_frame_free(lw_frame *frame);

typedef struct lw_reply {
    /* NULL if the stream goes on after the reply. Otherwise it has gone back to the snapshot, and the frame
     * has the reply as the template wants it. */
    const char *text;
    size_t length;
    bool ends_in_space;
} lw_reply;

/* For any later turn. The system text stays in the first, even if the template would move it to the last. */
lw_status lw_frame_next(lw_frame *out, lw_chat_format format, const char *system, lw_reply reply);

/* For one of the results of the last reply's calls, whose sources name the tools. The stream goes on after
 * that reply, or after the result before. Only the last has an `after`. */
lw_status lw_frame_result(lw_frame *out, lw_chat_format format, const char *system,
                          const lw_chat_part *results, size_t count, size_t index);

/* Whether an earlier reply, with its opening, is laid out otherwise than it was generated, beyond white space
 * at its ends. A stream must then go back to before each reply. */
lw_status lw_frame_rewrites(bool *out, lw_chat_format format, const char *system);

#endif
