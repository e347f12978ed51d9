/* The words of a question that say how it asks, and not what about. A text's own counts cannot tell them:
 * "why" is rare in a story, and "the" in a log. */
#ifndef LW_TAPE_SEARCH_FUNCTION_WORDS_H
#define LW_TAPE_SEARCH_FUNCTION_WORDS_H

#include "tape/text/words.h"

typedef struct lw_language {
    const char *algorithm; /* Snowball's, or NULL */
    const char *asking;    /* each list has a space before and after each word */
    const char *other;
    const char *counting; /* words that ask for a number, function words or not */
} lw_language;

/* The language with the most function words in a text. */
const lw_language *lw_language_of(lw_stemmer *stemmer, lw_string text);

bool lw_is_asking_word(const lw_language *language, const lw_word *word);
bool lw_is_counting_word(const lw_language *language, const lw_word *word);
bool lw_is_function_word(const lw_language *language, const lw_word *word);

#endif
