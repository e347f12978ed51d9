/* jansson's parser and printer, made safe for when memory runs out. Use these in place of json_load*() and
 * json_dumps(). */
#ifndef LW_FORMATS_JSON_TEXT_H
#define LW_FORMATS_JSON_TEXT_H

#include <jansson.h>

#include "base/meter.h"

/* As json_loadb(). If memory ran out, the text of `error`, which may be NULL, is empty. */
json_t *lw_json_from_text(const char *text, size_t length, size_t flags, json_error_t *error);

/* The same, but the meter is asked now and then whether to go on. The status is its answer. */
lw_status lw_json_from_long_text(json_t **out, const char *text, size_t length, size_t flags,
                                 json_error_t *error, lw_meter *meter);

/* As json_dumps(). */
char *lw_json_to_text(const json_t *value, size_t flags);

#endif
