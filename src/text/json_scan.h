/* yajl, made safe for when memory runs out. */
#ifndef LW_TEXT_JSON_SCAN_H
#define LW_TEXT_JSON_SCAN_H

#include <yajl/yajl_parse.h>

typedef enum lw_json_scan_end {
    LW_SCAN_DONE,
    LW_SCAN_STOPPED, /* by a callback, or at what is not JSON */
    LW_SCAN_NO_MEMORY
} lw_json_scan_end;

/* Parses a whole text. `*parser` is set for the callbacks, and is gone afterwards. No message is set. */
lw_json_scan_end lw_json_scan(yajl_handle *parser, const yajl_callbacks *callbacks, void *user,
                              const char *text, size_t length);

#endif
