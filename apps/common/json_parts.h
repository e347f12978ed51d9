/* JSON that the command line and the server both write. Each call returns NULL for lack of memory. */
#ifndef LW_APP_JSON_PARTS_H
#define LW_APP_JSON_PARTS_H

#include <longwave/recall.h>

#include "formats/json_text.h"

/* A list of the passages in the recall slots. */
json_t *app_json_recalled(const lw_stream *stream);

#endif
