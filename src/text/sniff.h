/* Tells from a file's first bytes how it is encoded, and whether it is text at all. */
#ifndef LW_TEXT_SNIFF_H
#define LW_TEXT_SNIFF_H

#include <longwave/common.h>

enum {
    LW_HEAD_BYTES = 4096
};

typedef struct lw_encoding {
    const char *name;
    size_t unit_bytes;
    bool big_endian;
    size_t mark_bytes; /* of the byte-order mark that the file starts with */
} lw_encoding;

static inline uint32_t lw_read_unit(const lw_encoding *encoding, const uint8_t *bytes)
{
    uint32_t unit = 0;
    for (size_t i = 0; i < encoding->unit_bytes; i++) {
        unit = (unit << 8) | bytes[encoding->big_endian ? i : encoding->unit_bytes - 1 - i];
    }
    return unit;
}

/* The head is the first LW_HEAD_BYTES of a file, or all of a shorter one. Fails if that is not text. */
lw_status lw_sniff(const lw_encoding **out, const uint8_t *head, size_t length, const char *name);

/* For a pipe whose head is still arriving: the encoding that lw_sniff() will give if it does not refuse, or
 * NULL if it is too soon to say. */
const lw_encoding *lw_sniff_early(const uint8_t *bytes, size_t length);

#endif
