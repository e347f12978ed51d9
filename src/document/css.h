/* The little of CSS that changes what a text says: raised, lowered and struck characters. Only a rule for one
 * class, and an element's own style, are heeded. */
#ifndef LW_DOCUMENT_CSS_H
#define LW_DOCUMENT_CSS_H

#include <jansson.h>

#include "document/writer.h"

/* Starts zeroed. */
typedef struct lw_css {
    json_t *classes; /* their looks by name */
    char selectors[256];
    char text[1024]; /* since the last brace, without white space */
    size_t length;
} lw_css;

/* Takes a style sheet in pieces. */
void lw_css_read(lw_css *css, const char *text, size_t length);

/* Of an element, by its attributes `class` and `style`. Either may be NULL. */
lw_looks lw_css_looks(const lw_css *css, const char *classes, const char *style);

void lw_css_free(lw_css *css);

#endif
