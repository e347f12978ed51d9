/* What a tokenizer does to text before it splits it. */
#ifndef LW_TEXT_NORMALIZER_H
#define LW_TEXT_NORMALIZER_H

#include "text/stage.h"

typedef struct lw_normalizer {
    bool nfc;
    lw_spacing spacing;
} lw_normalizer;

/* Puts its stages, if it has any, in front of `*chain`. */
lw_status lw_normalizer_prepend(lw_stage **chain, const lw_normalizer *normalizer);

/* Normalises an added token, whose text must be valid, as a text by itself. `room` holds the result. */
lw_status lw_normalize(lw_string *text, char room[LW_MAX_ADDED_BYTES], const lw_normalizer *normalizer);

#endif
