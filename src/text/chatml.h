/* Recognises the templates that do exactly what plain ChatML does. Merely holding its markers is not enough:
 * such a template may add, trim or reorder text, and the model would then get prompts it was not trained on.
 */
#ifndef LW_TEXT_CHATML_H
#define LW_TEXT_CHATML_H

#include "text/vocabulary.h"

#define LW_CHATML_START "<|im_start|>"
#define LW_CHATML_END "<|im_end|>"

typedef struct lw_chatml {
    bool starts_with_bos;
    /* Goes first if the first message is not a system message. Markers included; it may be empty. */
    char default_system[];
} lw_chatml;

/* Sets `*out` to a block to be released with free(), or to NULL for any other template. */
lw_status lw_chatml_recognise(lw_chatml **out, lw_string source);

#endif
