#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/numbers.h"

enum {
    HUGE_PAGE = 2 << 20
};

static void *checked(void *block, size_t count, size_t item_bytes)
{
    if (!block) {
        lw_set_error("not enough memory for %zu items of %zu bytes", count, item_bytes);
    }
    return block;
}

void *lw_alloc(size_t count, size_t item_bytes)
{
    return checked(calloc(lw_max(count, 1), lw_max(item_bytes, 1)), count, item_bytes);
}

void *lw_resize(void *block, size_t count, size_t item_bytes)
{
    return checked(reallocarray(block, lw_max(count, 1), lw_max(item_bytes, 1)), count, item_bytes);
}

char *lw_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        lw_set_error("not enough memory for a string");
        return NULL;
    }
    return text;
}

lw_status lw_append(char **text, const char *format, ...)
{
    char *more = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&more, format, arguments);
    va_end(arguments);
    if (length < 0) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory for a string");
    }
    size_t used = *text ? strlen(*text) : 0;
    char *longer = lw_resize(*text, used + (size_t)length + 1, 1);
    if (longer) {
        memcpy(longer + used, more, (size_t)length + 1);
        *text = longer;
    }
    free(more);
    return longer ? LW_OK : LW_ERROR_MEMORY;
}

lw_status lw_require_memory(size_t bytes, const char *purpose)
{
    uint64_t available = lw_available_memory();
    if (bytes > available) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory for %s: %.1f MB needed, %.1f MB available",
                       purpose, (double)bytes / 1e6, (double)available / 1e6);
    }
    return LW_OK;
}

size_t lw_page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

lw_status lw_pages_alloc(lw_pages *out, size_t bytes, const char *purpose)
{
    *out = (lw_pages){0};
    LW_TRY(lw_require_memory(bytes, purpose));

    /* Map a huge page too much, and trim it so that the block starts on one. */
    size_t kept = lw_round_up(lw_max(bytes, 1), lw_page_bytes());
    uint8_t *mapped =
        mmap(NULL, kept + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory for %s: the system refused %.1f MB", purpose,
                       (double)bytes / 1e6);
    }
    size_t lead = lw_round_up((uintptr_t)mapped, HUGE_PAGE) - (uintptr_t)mapped;
    if (lead > 0) {
        munmap(mapped, lead);
    }
    munmap(mapped + lead + kept, HUGE_PAGE - lead);
#ifdef MADV_HUGEPAGE
    madvise(mapped + lead, kept, MADV_HUGEPAGE);
#endif
    *out = (lw_pages){mapped + lead, kept};
    return LW_OK;
}

lw_status lw_pages_claim(lw_pages *out, size_t bytes, const char *purpose)
{
    LW_TRY(lw_pages_alloc(out, bytes, purpose));
    size_t page = lw_page_bytes();
    for (size_t offset = 0; offset < out->bytes; offset += page) {
        ((volatile uint8_t *)out->data)[offset] = 0;
    }
    return LW_OK;
}

lw_status lw_pages_reserve(lw_pages *out, size_t bytes, const char *purpose)
{
    LW_TRY(lw_pages_alloc(out, bytes, purpose));
#ifdef MADV_NOHUGEPAGE
    madvise(out->data, out->bytes, MADV_NOHUGEPAGE);
#endif
    return LW_OK;
}

void lw_pages_free(lw_pages *pages)
{
    if (pages->data) {
        munmap(pages->data, pages->bytes);
    }
    *pages = (lw_pages){0};
}

void lw_prefer_huge_pages(void *start, size_t bytes)
{
#ifdef MADV_HUGEPAGE
    size_t lead = lw_round_up((uintptr_t)start, HUGE_PAGE) - (uintptr_t)start;
    if (bytes >= lead + HUGE_PAGE) {
        madvise((uint8_t *)start + lead, (bytes - lead) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    }
#endif
}

void *lw_carve(lw_carver *carver, size_t count, size_t item_bytes)
{
    uint8_t *array = carver->base ? carver->base + carver->used : NULL;
    carver->used += lw_round_up(count * item_bytes, LW_CACHE_LINE);
    return array;
}
