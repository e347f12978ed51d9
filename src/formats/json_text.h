/* jansson's parser and printer, made safe for when memory runs out. Use these in place of json_load*() and
 * json_dumps(). */
#ifndef LW_FORMATS_JSON_TEXT_H
#define LW_FORMATS_JSON_TEXT_H

#include <jansson.h>

#include "base/meter.h"

/* The parser is only safe in that case after this. It replaces jansson's allocator, which is the whole
 * process's, so a program calls it from main(), and the library never does. */
void lw_json_guard_allocator(void);

/* As json_loadb(). If memory ran out, the text of `error`, which may be NULL, is empty. */
json_t *lw_json_from_text(const char *text, size_t length, size_t flags, json_error_t *error);

/* The same, but the meter is asked now and then whether to go on. The status is its answer. */
lw_status lw_json_from_long_text(json_t **out, const char *text, size_t length, size_t flags,
                                 json_error_t *error, lw_meter *meter);

/* As json_dumps(). */
char *lw_json_to_text(const json_t *value, size_t flags);

/* A string, with U+FFFD for bytes that are not UTF-8. NULL for lack of memory. */
json_t *lw_json_text(const char *bytes);

/* Takes over both values, and passes NULL on, so that a result need be checked only once. */
json_t *lw_json_append(json_t *list, json_t *item);
json_t *lw_json_set(json_t *object, const char *key, json_t *value);

#endif
