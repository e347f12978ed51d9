#include "document/styles.h"

#include <string.h>

#include "base/error.h"

enum {
    MOST_STYLES = 262144,
    MOST_ANCESTORS = 16,
    MOST_BYTES = 256 /* of a name or a value. A longer one is passed over */
};

static lw_status check_memory(int result)
{
    return result == 0 ? LW_OK : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for a document's styles");
}

lw_status lw_style_add(json_t **out, json_t *styles, const char *name, const char *document)
{
    *out = NULL;
    if (!name || strlen(name) > MOST_BYTES) {
        return LW_OK;
    }
    if (json_object_size(styles) == MOST_STYLES) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: the document has more than %d styles", document, MOST_STYLES);
    }
    LW_TRY(check_memory(json_object_set_new_nocheck(styles, name, json_object())));
    *out = json_object_get(styles, name);
    return LW_OK;
}

lw_status lw_style_set(json_t *style, const char *key, const char *value)
{
    return style && value && strlen(value) <= MOST_BYTES
               ? check_memory(json_object_set_new_nocheck(style, key, json_string_nocheck(value)))
               : LW_OK;
}

const char *lw_style_get(const json_t *styles, const char *name, const char *key)
{
    for (size_t i = 0; name && i < MOST_ANCESTORS; i++) {
        const json_t *style = json_object_get(styles, name);
        if (json_object_get(style, key)) {
            return json_string_value(json_object_get(style, key));
        }
        name = json_string_value(json_object_get(style, "parent"));
    }
    return NULL;
}
