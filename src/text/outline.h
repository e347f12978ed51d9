/* Reduces a Jinja template to an outline, in which ways of writing the same thing look the same. Nothing is
 * evaluated.
 *
 *   text and string literals   what they print, after transformers' rules for white space
 *   {{ x['y'] }}               LW_VALUE("x.y")
 *   {% if x == "y" %}          LW_STATEMENT("ifx=='y'") */
#ifndef LW_TEXT_OUTLINE_H
#define LW_TEXT_OUTLINE_H

#include <longwave/common.h>

#define LW_OUTLINE_MARKS "\1\2"
#define LW_STATEMENT(text) "\1" text "\1"
#define LW_VALUE(text) "\2" text "\2"

/* Sets `*out` to a string to be released with free(), or to NULL if the template is malformed, or has a form
 * that an outline cannot show. */
lw_status lw_outline(char **out, const char *source, size_t length);

#endif
