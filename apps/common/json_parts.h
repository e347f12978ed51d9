/* JSON that the command line and the server both write. Each call returns NULL for lack of memory. */
#ifndef LW_APP_JSON_PARTS_H
#define LW_APP_JSON_PARTS_H

#include <jansson.h>
#include <longwave/recall.h>

/* With U+FFFD for bytes that are not UTF-8. */
json_t *app_json_string(const char *bytes);

/* Takes over both values, and passes NULL on, so that a result need be checked only once. */
json_t *app_json_append(json_t *list, json_t *item);
json_t *app_json_set(json_t *object, const char *key, json_t *value);

/* A list of the passages in the recall slots. */
json_t *app_json_recalled(const lw_stream *stream);

#endif
