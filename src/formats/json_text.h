/* jansson's parser and printer, made safe for when memory runs out. Use these in place of json_load*() and
 * json_dumps(). */
#ifndef LW_FORMATS_JSON_TEXT_H
#define LW_FORMATS_JSON_TEXT_H

#include <jansson.h>

/* As json_loadb(). If memory ran out, the text of `error`, which may be NULL, is empty. */
json_t *lw_json_from_text(const char *text, size_t length, size_t flags, json_error_t *error);

/* As json_dumps(). */
char *lw_json_to_text(const json_t *value, size_t flags);

#endif
