/* The characters of a text or of some frames, with escapes undone: \uXXXX, \UXXXXXXXX, \xXX, %XX and HTML's.
 * A copy of a reader looks ahead. */
#ifndef LW_TAPE_TEXT_CHARACTERS_H
#define LW_TAPE_TEXT_CHARACTERS_H

#include "tape/frame.h"

enum {
    LW_NO_CHARACTER = -1
};

typedef struct lw_characters {
    lw_string rest; /* of the text, or of the frame before the next */
    const lw_vocabulary *vocabulary;
    const lw_tape_frame *frames;
    size_t count;
    size_t next;
} lw_characters;

/* A mark or a special token gives a NUL. */
static inline int32_t lw_characters_byte(lw_characters *text)
{
    if (text->rest.length == 0) {
        if (text->next == text->count) {
            return LW_NO_CHARACTER;
        }
        lw_tape_frame frame = text->frames[text->next++];
        text->rest = lw_tape_frame_text(text->vocabulary, frame);
        if (text->rest.length == 0 || frame & LW_FRAME_MARKED) {
            return 0;
        }
    }
    text->rest.length--;
    return (uint8_t)*text->rest.text++;
}

/* The character that starts with a byte which was just read. What is not UTF-8 gives a space. */
int32_t lw_characters_finish(lw_characters *text, int32_t byte);

static inline int32_t lw_characters_next(lw_characters *text)
{
    int32_t byte = lw_characters_byte(text);
    return byte >= 0x80 || byte == '\\' || byte == '%' || byte == '&' ? lw_characters_finish(text, byte)
                                                                      : byte;
}

#endif
