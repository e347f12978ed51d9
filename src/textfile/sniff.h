/* What a file's first bytes tell: whether it has a byte-order mark, and whether it is text at all. */
#ifndef LW_TEXTFILE_SNIFF_H
#define LW_TEXTFILE_SNIFF_H

#include <longwave/common.h>

/* The head is the first LW_HEAD_BYTES of a file, or all of a shorter one. */
enum {
    LW_HEAD_BYTES = 4096
};

typedef struct lw_byte_order_mark {
    const char *bytes;
    size_t length;
    const char *encoding;
} lw_byte_order_mark;

/* NULL if there is none. */
const lw_byte_order_mark *lw_sniff_mark(const uint8_t *head, size_t length);

/* The kinds of file that may have text inside. */
typedef enum lw_container {
    LW_CONTAINER_NONE,
    LW_CONTAINER_PDF,
    LW_CONTAINER_ZIP,
    LW_CONTAINER_COMPRESSED,
    LW_CONTAINER_OFFICE /* of old, or encrypted */
} lw_container;

lw_container lw_sniff_container(const uint8_t *head, size_t length);

/* Fails if the head is that of a known kind of binary file. `unit_bytes` is that of its encoding. */
lw_status lw_sniff_kind(const uint8_t *head, size_t length, size_t unit_bytes, const char *name);

/* Whether it has more control characters than text does. */
bool lw_sniff_is_binary(const uint8_t *head, size_t length, size_t unit_bytes);

/* For a head that is still arriving: whether these bytes may yet become a mark or a magic number. */
bool lw_sniff_needs_more(const uint8_t *bytes, size_t length);

#endif
