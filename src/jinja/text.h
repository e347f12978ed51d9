/* Strings in which every byte knows where it came from: the template, or someone's text.
 *
 * A string can be made only of parts of others, or of bytes whose origin is stated, so no operation can lose
 * the mark by oversight. Offsets are in bytes. A byte that is not UTF-8 counts as one character. */
#ifndef LW_JINJA_TEXT_H
#define LW_JINJA_TEXT_H

#include <string.h>

#include "jinja/machine.h"

/* The origin of the template's own bytes. The caller gives the others their meaning. */
#define JINJA_OWN ((size_t)0)

#define JINJA_NOWHERE SIZE_MAX

typedef struct jinja_run {
    size_t end;
    size_t origin;
} jinja_run;

typedef struct jinja_text {
    const char *bytes;
    size_t length;
    const jinja_run *runs; /* of the string that this is a part of; none if all is the template's */
    size_t run_count;
    size_t offset;             /* in that string */
    struct jinja_builder *sum; /* what made it, if it is a whole concatenation */
} jinja_text;

typedef struct jinja_piece {
    const char *bytes;
    size_t length;
    size_t origin;
} jinja_piece;

static inline jinja_text jinja_own(const char *bytes)
{
    return (jinja_text){.bytes = bytes, .length = strlen(bytes)};
}

static inline jinja_text jinja_part(jinja_text text, size_t from, size_t to)
{
    return (jinja_text){text.bytes + from, to - from, text.runs, text.run_count, text.offset + from, NULL};
}

static inline bool jinja_text_is(jinja_text text, const char *bytes)
{
    return text.length == strlen(bytes) && memcmp(text.bytes, bytes, text.length) == 0;
}

/* The bytes from `at` on that share one origin. `at` must be inside the text. */
jinja_piece jinja_piece_at(jinja_text text, size_t at);

/* The first origin that is not the template, for something that is made from the text as a whole. */
size_t jinja_origin(jinja_text text);

/* Reads the character at `at`, and returns the offset of the next. A stray byte has the code -1. */
size_t jinja_decode(int32_t *code, jinja_text text, size_t at);

/* The offset of the character that ends at `at`. */
size_t jinja_step_back(jinja_text text, size_t at);

size_t jinja_count_characters(jinja_machine *m, jinja_text text);

/* As Python's str.isspace(). */
bool jinja_is_space(int32_t code);

typedef enum jinja_side {
    JINJA_START = 1,
    JINJA_END = 2,
    JINJA_BOTH = 3
} jinja_side;

/* Takes off the characters in `set`, or white space if that is NULL. */
jinja_text jinja_strip(jinja_text text, jinja_side sides, const jinja_text *set);

/* The first match at or after `from`, or JINJA_NOWHERE. */
size_t jinja_find(jinja_machine *m, jinja_text text, jinja_text wanted, size_t from);

/* Start it zeroed. */
typedef struct jinja_builder {
    char *bytes;
    size_t length;
    size_t capacity;
    jinja_run *runs;
    size_t run_count;
    size_t run_capacity;
} jinja_builder;

void jinja_put_piece(jinja_machine *m, jinja_builder *to, jinja_piece piece);
void jinja_put_code(jinja_machine *m, jinja_builder *to, int32_t code, size_t origin);
void jinja_put_own(jinja_machine *m, jinja_builder *to, const char *bytes);
void jinja_put(jinja_machine *m, jinja_builder *to, jinja_text text);
jinja_text jinja_built(const jinja_builder *builder);

/* A string that is still in parts, so that a long text is not copied each time that markup is put around it.
 * Start it zeroed. */
typedef struct jinja_rope {
    jinja_text *parts;
    size_t count;
    size_t capacity;
    jinja_builder tail; /* the short texts that came after those */
    size_t length;
} jinja_rope;

/* The text's bytes must outlive the rope. */
void jinja_rope_add(jinja_machine *m, jinja_rope *to, jinja_text text);
void jinja_rope_add_rope(jinja_machine *m, jinja_rope *to, const jinja_rope *more);

/* The rope is in one part afterwards. Adding to a string again and again in this way takes linear time. The
 * result belongs to this machine's job alone. */
jinja_text jinja_rope_flatten(jinja_machine *m, jinja_rope *rope);

/* A string that needs none of the memory that the machine had before. */
jinja_text jinja_rope_copy(jinja_machine *m, const jinja_rope *rope);

/* The same as flattening a rope of the two. */
jinja_text jinja_concatenate(jinja_machine *m, jinja_text left, jinja_text right);

/* A copy that ends in a NUL. */
char *jinja_terminate(jinja_machine *m, jinja_text text);

#endif
