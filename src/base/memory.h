/* Allocation. A function here that returns NULL has set the message: return LW_ERROR_MEMORY. */
#ifndef LW_BASE_MEMORY_H
#define LW_BASE_MEMORY_H

#include <longwave/common.h>

enum {
    LW_CACHE_LINE = 64
};

/* Zeroed room for `count` items, to be released with free(). */
void *lw_alloc(size_t count, size_t item_bytes);

/* As realloc(): after a failure the old block is still there. */
void *lw_resize(void *block, size_t count, size_t item_bytes);

/* A formatted string, to be released with free(). */
char *lw_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Adds to such a string, which may be NULL. After a failure it is as it was. */
lw_status lw_append(char **text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A large zeroed block, on huge pages where the system gives them. Pages become resident when first written.
 */
typedef struct lw_pages {
    uint8_t *data;
    size_t bytes;
} lw_pages;

/* Refuses what the machine has no room for, since the kernel would grant it and kill the process later.
 * `purpose` completes "not enough memory for ...". */
lw_status lw_pages_alloc(lw_pages *out, size_t bytes, const char *purpose);
void lw_pages_free(lw_pages *pages);

/* The same, but resident at once, so that the process does not grow later. */
lw_status lw_pages_claim(lw_pages *out, size_t bytes, const char *purpose);

/* The same, but on small pages, so that a block that fills in many places at once takes only what is filled.
 */
lw_status lw_pages_reserve(lw_pages *out, size_t bytes, const char *purpose);

size_t lw_page_bytes(void);

/* Fails as lw_pages_alloc() would, for something that is to be allocated in parts. */
lw_status lw_require_memory(size_t bytes, const char *purpose);

/* A hint, for the whole huge pages within a range. */
void lw_prefer_huge_pages(void *start, size_t bytes);

/* Asks for all of a range at once, ahead of code that reads it out of order. */
static inline void lw_prefetch(const void *start, size_t bytes)
{
    for (size_t i = 0; i < bytes; i += LW_CACHE_LINE) {
        __builtin_prefetch((const char *)start + i);
    }
}

/* Lays arrays out in one block, each on its own cache line. With a NULL base it only measures. */
typedef struct lw_carver {
    uint8_t *base;
    size_t used;
} lw_carver;

void *lw_carve(lw_carver *carver, size_t count, size_t item_bytes);

#endif
