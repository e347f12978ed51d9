/* What a word processor's styles say about the structure of a text. */
#ifndef LW_DOCUMENT_STYLES_H
#define LW_DOCUMENT_STYLES_H

#include <jansson.h>

#include <longwave/common.h>

/* `styles` is an object with one for each style, by name. A style's "parent" has whatever it lacks itself. */

/* `document` is for a message. */
lw_status lw_style_add(json_t **out, json_t *styles, const char *name, const char *document);

/* Does nothing if the style or the value is NULL. */
lw_status lw_style_set(json_t *style, const char *key, const char *value);

/* NULL if the style, which may be NULL, has no such value. */
const char *lw_style_get(const json_t *styles, const char *name, const char *key);

#endif
