/* The tokens that frame a turn in the known chat formats. Files often fail to say what they are. */
#ifndef LW_TOKENIZER_MARKERS_H
#define LW_TOKENIZER_MARKERS_H

#include "tokenizer/vocabulary.h"

/* Whether a token of this name is special, whatever its file says. */
bool lw_is_marker(lw_string name);

/* Lets the special tokens that are known to end a turn end a reply. */
void lw_mark_known_ends(lw_vocabulary *vocabulary);

#endif
