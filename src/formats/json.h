/* JSON files, through jansson, with getters whose messages name the file and the key. */
#ifndef LW_FORMATS_JSON_H
#define LW_FORMATS_JSON_H

#include <jansson.h>

#include "base/file.h"
#include "base/meter.h"
#include "formats/need.h"

enum {
    LW_JSON_MAX_DEPTH = 64,
    LW_JSON_VALUE_BYTES = 16 << 20,  /* for lw_json_parse_value() */
    LW_JSON_MAX_VALUES = 1 << 23,    /* a parsed value takes many times the room of its text */
    LW_JSON_MAX_CONTAINERS = 1 << 20 /* objects and lists, which take some 200 bytes each */
};

/* An object, and where it came from. Use jansson's own calls on `node` for what the getters lack. */
typedef struct lw_json {
    json_t *node;     /* NULL for an optional object that is absent: it then has no keys */
    const char *file; /* borrowed */
    const char *name; /* borrowed: the key that holds this object, or NULL at the top */
} lw_json;

/* Loads a file of at most `limit` bytes that holds an object. `path` must outlive the result.
 *
 * A byte-order mark is skipped. Strings may hold NULs, but keys may not. Integers of more than 18 digits,
 * which Python writes for "no limit", are read as reals. */
lw_status lw_json_load(lw_json *out, const char *path, size_t limit);

/* The same for `length` bytes inside a file, which must outlive the result. */
lw_status lw_json_read(lw_json *out, const lw_file *file, uint64_t offset, size_t length);

/* The same for a text that ends with a NUL, which this may change. */
lw_status lw_json_parse(lw_json *out, char *text, size_t length, const char *path);

/* The same, with a lower limit on objects and lists, which take the most room for their text. Before anything
 * is built, the meter is asked for the most that it can take. That stays on the meter. */
lw_status lw_json_parse_within(lw_json *out, char *text, size_t length, const char *path,
                               size_t most_containers, lw_meter *meter);

/* Any one value, from a text that needs no NUL. Release it with json_decref(). */
lw_status lw_json_parse_value(json_t **out, const char *text, size_t length, const char *name,
                              lw_meter *meter);

/* A key's boolean in the object of a text, which ends with a NUL. It builds nothing, and does not check that
 * the text is JSON. */
bool lw_json_text_flag(const char *text, size_t length, const char *key, bool absent);

/* For what the calls above gave, also after a failure. What the getters gave goes with it. */
void lw_json_free(lw_json *json);

/* The value, or NULL if the key is absent. Here and in the getters, null counts as absent. */
json_t *lw_json_find(const lw_json *json, const char *key);

/* Sets `out` even if the object is absent. */
lw_status lw_json_object(lw_json *out, const lw_json *json, const char *key, lw_need need);

lw_status lw_json_array(json_t **out, const lw_json *json, const char *key, lw_need need);
lw_status lw_json_bool(bool *out, const lw_json *json, const char *key, lw_need need);
lw_status lw_json_integer(int64_t *out, const lw_json *json, const char *key, lw_need need);
lw_status lw_json_number(double *out, const lw_json *json, const char *key, lw_need need);

/* The text ends with a NUL. `length` may be NULL: a string with a NUL inside is then refused. */
lw_status lw_json_string(const char **out, size_t *length, const lw_json *json, const char *key,
                         lw_need need);

#endif
