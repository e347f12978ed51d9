/* Numbers as people read and write them. */
#ifndef LW_BASE_WORDING_H
#define LW_BASE_WORDING_H

#include <longwave/common.h>

/* Returned by value, so that a call can stand among the arguments of printf(): lw_say_bytes(n).text */
typedef struct lw_phrase {
    char text[160];
} lw_phrase;

lw_phrase lw_phrase_of(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* "12,345" */
lw_phrase lw_say_count(uint64_t count);

/* "1 token", "12,345 tokens" */
lw_phrase lw_say_tokens(uint64_t count);

/* "23.6 MB", in powers of 1,000 */
lw_phrase lw_say_bytes(uint64_t bytes);

/* "0.4 s", "12 min 5 s", "3 h 20 min" */
lw_phrase lw_say_duration(double seconds);

/* Reads "64M", "1.5G", "200MB" or "1GiB", in the "C" locale. A failure names the option. */
lw_status lw_parse_size(uint64_t *out, const char *option, const char *text, uint64_t least, uint64_t most);

#endif
