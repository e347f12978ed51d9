/* Classes of bytes, whatever the locale. */
#ifndef LW_BASE_ASCII_H
#define LW_BASE_ASCII_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* For a byte, or a code point. */
static inline bool lw_is_digit(int32_t code)
{
    return code >= '0' && code <= '9';
}

/* A NUL is in no set. */
static inline bool lw_is_among(char c, const char *set)
{
    return c != '\0' && strchr(set, c);
}

#endif
