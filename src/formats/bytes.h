/* Integers as files store them. */
#ifndef LW_FORMATS_BYTES_H
#define LW_FORMATS_BYTES_H

#include <stddef.h>
#include <stdint.h>

static inline uint64_t lw_little_endian(const uint8_t *bytes, size_t width)
{
    uint64_t value = 0;
    for (size_t i = 0; i < width; i++) {
        value |= (uint64_t)bytes[i] << (8 * i);
    }
    return value;
}

#endif
