/* What a mistyped word was probably meant to be. */
#ifndef LW_BASE_NEAREST_H
#define LW_BASE_NEAREST_H

#include <longwave/common.h>

enum {
    LW_NEAREST_BYTES = 512 /* a longer word is near to nothing */
};

typedef struct lw_nearest {
    const char *typed; /* borrowed; it need not end with a NUL */
    size_t length;
    bool only_slips;             /* a word is not near for being the start of the other */
    char best[LW_NEAREST_BYTES]; /* empty while none is near */
    size_t cost;
} lw_nearest;

/* Keeps the word, and returns true, if it is near and the nearest so far. It is near if it takes at most
 * three slips, and one for every three letters, or if one word is the start of the other. Case, leading
 * dashes and slashes, and an extension that is the same or was not typed do not count. */
bool lw_nearest_offer(lw_nearest *nearest, const char *word);

typedef struct lw_suggestion {
    char text[LW_NEAREST_BYTES + sizeof "; did you mean ?"];
} lw_suggestion;

/* To end a message: "; did you mean WORD?", or `otherwise` if no word was near. */
lw_suggestion lw_did_you_mean(const lw_nearest *nearest, const char *otherwise);

#endif
