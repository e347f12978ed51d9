/* JSON that arrives a byte at a time, against a schema. A byte is taken only if a value that fits can still
 * come of it. JSON's syntax is followed once, and each shape that is still in the running has a thread. */
#ifndef LW_GRAMMAR_MATCHER_H
#define LW_GRAMMAR_MATCHER_H

#include "grammar/schema.h"

enum {
    LW_MATCH_BYTES = 256 << 20 /* that the matches of one reply may take */
};

typedef enum lw_match_phase {
    LW_AT_VALUE,
    LW_AT_KEY,
    LW_AT_COLON,
    LW_AFTER_VALUE,
    LW_IN_KEY,
    LW_IN_STRING,
    LW_IN_NUMBER,
    LW_IN_WORD
} lw_match_phase;

/* Start it zeroed. */
typedef struct lw_matcher {
    lw_arena arena;  /* no match outlives a rewind to before it was made */
    bool has_failed; /* for lack of memory, so a byte was refused that may fit */
} lw_matcher;

/* What it points to never changes, so a copy can try another way. */
typedef struct lw_json_match {
    lw_json_numeral numeral;
    const struct lw_thread *threads;
    size_t count;
    lw_match_phase phase;
    unsigned depth;
    bool is_ordered;
    bool is_first;   /* nothing has followed the bracket */
    unsigned blanks; /* in a row */

    const char *word; /* the rest of it */
    size_t length;    /* of a string or key, in characters */
    size_t bytes;
    uint64_t hash;
    /* An unfinished character is one of the codes from `first` to `first + 2^bits - 1`. */
    uint8_t escape;
    uint8_t bits;
    uint32_t first;
    uint32_t least; /* in UTF-8 */
} lw_json_match;

lw_json_match lw_match_begin(lw_matcher *matcher, const lw_schema *schema);

/* False if the byte cannot come next. The match is then of no further use. */
bool lw_match_add(lw_json_match *match, lw_matcher *matcher, char byte);

/* Whether the value that is under way at this depth may end here. A number may also go on. */
bool lw_match_is_complete(const lw_json_match *match, unsigned depth);

#endif
