/* yajl never checks what its allocator returns. So ours jumps out if it fails, and we free yajl's blocks. */
#include "text/json_scan.h"

#include <setjmp.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/numbers.h"

typedef struct heap {
    void *blocks[16]; /* a parser has 7 at most */
    jmp_buf way_out;
} heap;

static void **slot_of(heap *own, const void *block)
{
    for (size_t i = 0; i < LW_COUNT(own->blocks); i++) {
        if (own->blocks[i] == block) {
            return &own->blocks[i];
        }
    }
    longjmp(own->way_out, 1);
}

static void *resize(void *user, void *block, size_t bytes)
{
    heap *own = user;
    void **slot = slot_of(own, block);
    void *resized = lw_resize(block, bytes, 1);
    if (!resized) {
        longjmp(own->way_out, 1);
    }
    return *slot = resized;
}

static void *allocate(void *user, size_t bytes)
{
    return resize(user, NULL, bytes);
}

static void release(void *user, void *block)
{
    *slot_of(user, block) = NULL;
    free(block);
}

static lw_json_scan_end parse(heap *own, yajl_handle *parser, const yajl_callbacks *callbacks, void *user,
                              const char *text, size_t length)
{
    if (setjmp(own->way_out) != 0) {
        return LW_SCAN_NO_MEMORY;
    }
    *parser = yajl_alloc(callbacks, &(yajl_alloc_funcs){allocate, resize, release, own}, user);
    bool is_done = yajl_parse(*parser, (const unsigned char *)text, length) == yajl_status_ok &&
                   yajl_complete_parse(*parser) == yajl_status_ok;
    return is_done ? LW_SCAN_DONE : LW_SCAN_STOPPED;
}

lw_json_scan_end lw_json_scan(yajl_handle *parser, const yajl_callbacks *callbacks, void *user,
                              const char *text, size_t length)
{
    heap own = {0};
    lw_json_scan_end end = parse(&own, parser, callbacks, user, text, length);
    for (size_t i = 0; i < LW_COUNT(own.blocks); i++) {
        free(own.blocks[i]);
    }
    return end;
}
