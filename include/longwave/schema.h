/* JSON Schemas, to which a reply can be held. docs/schemas.md lists the keywords and the limits. */
#ifndef LONGWAVE_SCHEMA_H
#define LONGWAVE_SCHEMA_H

#include <longwave/common.h>

/* Immutable, and may be shared between threads and models. */
typedef struct lw_schema lw_schema;

/* From the text of a JSON object, or from a file of that. A keyword that cannot be enforced, or a limit that
 * is passed, gives LW_ERROR_UNSUPPORTED. A schema that no value fits gives LW_ERROR_ARGUMENT. */
LW_API lw_status lw_schema_create(lw_schema **out, const char *text, size_t length);
LW_API lw_status lw_schema_load(lw_schema **out, const char *path);
LW_API void lw_schema_free(lw_schema *schema);

#endif
