/* The regular part of ECMA-262's patterns, as a tree. PCRE2 cannot say whether a start can still match within
 * a length, nor intersect patterns, so a reply could run into a dead end under it. */
#ifndef LW_GRAMMAR_PATTERN_H
#define LW_GRAMMAR_PATTERN_H

#include "grammar/dfa.h"

typedef struct lw_code_span {
    uint32_t first;
    uint32_t last;
} lw_code_span;

/* Sorted and apart, once it is parsed. */
typedef struct lw_code_set {
    lw_code_span *ranges;
    size_t count;
} lw_code_set;

typedef enum lw_regex_kind {
    LW_REGEX_SET,
    LW_REGEX_START,
    LW_REGEX_END,
    LW_REGEX_SEQUENCE,
    LW_REGEX_CHOICE,
    LW_REGEX_REPEAT
} lw_regex_kind;

typedef struct lw_regex {
    lw_regex_kind kind;
    lw_code_set set;
    struct lw_regex *last;     /* of its parts */
    struct lw_regex *previous; /* among those of its parent */
    size_t least;
    size_t most; /* or SIZE_MAX */
} lw_regex;

/* `flaw` is as for lw_dfa_of_pattern(). */
const lw_regex *lw_regex_parse(lw_build *build, const char **flaw, lw_string pattern);

#endif
