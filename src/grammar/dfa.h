/* Sets of strings, as deterministic automata over code points. */
#ifndef LW_GRAMMAR_DFA_H
#define LW_GRAMMAR_DFA_H

#include "grammar/build.h"
#include "tokenizer/spelling.h"

enum {
    LW_LAST_CODE = 0x10FFFF,
    LW_MOST_DFA_STATES = 1 << 15 /* of a pattern, or of a combination */
};

#define LW_NEVER UINT32_MAX

/* For the codes after those of the edge before it, up to `last`. */
typedef struct lw_edge {
    uint32_t last;
    uint32_t target;
} lw_edge;

typedef struct lw_dfa_state {
    lw_edge *edges; /* which cover all codes */
    size_t edge_count;
    uint64_t label; /* 0 unless a string may end here */
} lw_dfa_state;

/* It starts in its first state. */
typedef struct lw_dfa {
    lw_dfa_state *states;
    size_t count;
} lw_dfa;

/* For codes in rising order. */
void lw_dfa_add_edge(lw_build *build, lw_dfa_state *state, uint32_t last, size_t target);

/* Every string of so many characters. `most` may be SIZE_MAX. */
lw_dfa lw_dfa_of_lengths(lw_build *build, size_t least, size_t most);

/* The words are UTF-8. This sorts them. */
lw_dfa lw_dfa_of_words(lw_build *build, lw_string *words, size_t count);

/* The strings in which a pattern of ECMA-262 finds a match. If it has what is not regular, such as a
 * lookahead, or is no pattern, `flaw` says so, and is otherwise NULL. */
lw_dfa lw_dfa_of_pattern(lw_build *build, const char **flaw, lw_string pattern);

typedef enum lw_dfa_operation {
    LW_DFA_AND,
    LW_DFA_AND_NOT,
    LW_DFA_OR,
    LW_DFA_TAG /* the label is the first one's, doubled, plus 1 if the second accepts */
} lw_dfa_operation;

lw_dfa lw_dfa_combine(lw_build *build, lw_dfa first, lw_dfa_operation operation, lw_dfa second);

uint32_t lw_dfa_step(const lw_dfa *dfa, uint32_t state, uint32_t code);
uint64_t lw_dfa_label_of(const lw_dfa *dfa, lw_string text);

/* Orders lw_strings by their bytes, for qsort(). */
int lw_compare_strings(const void *one, const void *other);

/* An automaton with limits of length, which knows whether a start can still be completed. */
typedef struct lw_string_set {
    lw_dfa dfa; /* with no states, any string will do */
    size_t least;
    size_t most;
    uint32_t *ends; /* [least + 1][states]: the fewest characters to an end that takes at least so many */
} lw_string_set;

lw_string_set lw_string_set_of(lw_build *build, lw_dfa dfa, size_t least, size_t most);

/* Each is about a start of `length` characters that has led to this state. The second asks whether a
 * character from `first` to `last` can follow. */
bool lw_string_set_lives(const lw_string_set *set, uint32_t state, size_t length);
bool lw_string_set_admits(const lw_string_set *set, uint32_t state, size_t length, uint32_t first,
                          uint32_t last);
bool lw_string_set_ends(const lw_string_set *set, uint32_t state, size_t length);

/* For each state of a set with no limits of length: how many strings go on from it, or LW_NEVER if very many.
 */
const uint32_t *lw_string_set_sizes(lw_build *build, const lw_string_set *set);

/* The same, of those whose next character is from `first` to `last`. */
uint32_t lw_dfa_count_from(const lw_dfa_state *state, const uint32_t *sizes, uint32_t first, uint32_t last);

/* No text can hold these codes. */
static inline bool lw_are_surrogates(uint32_t first, uint32_t last)
{
    return first >= 0xD800 && last <= 0xDFFF;
}

#endif
