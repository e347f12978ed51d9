/* JSON as a template's value. */
#ifndef LW_JINJA_JSON_H
#define LW_JINJA_JSON_H

#include <jansson.h>

#include "jinja/value.h"

/* Bytes that all have one origin. They are not copied. */
jinja_text jinja_foreign(jinja_machine *m, const char *bytes, size_t length, size_t origin);

/* Its strings and keys have that origin. About the size of its text is added to `bytes`. */
jinja_value jinja_from_json(jinja_machine *m, size_t *bytes, json_t *value, size_t origin);

#endif
