/* Makes the calling thread's allocations fail: malloc() and its kin, in any library, and Longwave's own
 * mappings and threads. */
#ifndef LW_TESTS_FAMINE_H
#define LW_TESTS_FAMINE_H

#include <stdbool.h>
#include <stddef.h>

/* Grants so many allocations and refuses the next. If it `lasts`, it refuses all after that too. */
void famine_begin(size_t granted, bool lasts);

/* Returns how many were asked for beyond those that were granted. */
size_t famine_end(void);

/* What this thread has taken and not given back. LeakSanitizer sees neither. */
size_t famine_mapped_bytes(void);
size_t famine_threads(void);

#endif
