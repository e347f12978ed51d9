/* JSON as text. Use these in place of json_load*() and json_dumps(), which go wrong when memory runs out. */
#ifndef LW_FORMATS_JSON_TEXT_H
#define LW_FORMATS_JSON_TEXT_H

#include <jansson.h>

#include "base/meter.h"

/* As json_loadb(), with the flags JSON_ALLOW_NUL, JSON_DECODE_ANY and JSON_DISABLE_EOF_CHECK. But an integer
 * past 64 bits is read as a real. `error`, which may be NULL, gets a line, a code and a text, which is empty
 * if memory ran out. */
json_t *lw_json_from_text(const char *text, size_t length, size_t flags, json_error_t *error);

/* The same, but the meter is asked now and then whether to go on. The status is its answer. */
lw_status lw_json_from_long_text(json_t **out, const char *text, size_t length, size_t flags,
                                 json_error_t *error, lw_meter *meter);

/* From inside a string: its closing quote, or else a place in it at `end` or just after. */
size_t lw_json_skip_string(const char *text, size_t end, size_t at);

/* As json_dumps(). Release the text with free(). */
char *lw_json_to_text(const json_t *value, size_t flags);

/* A string, with U+FFFD for bytes that are not UTF-8. NULL for lack of memory. */
json_t *lw_json_text(const char *bytes);

/* Takes over both values, and passes NULL on, so that a result need be checked only once. */
json_t *lw_json_append(json_t *list, json_t *item);
json_t *lw_json_set(json_t *object, const char *key, json_t *value);

#endif
