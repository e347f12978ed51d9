#include "base/arena.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"

enum {
    BLOCK_BYTES = 1 << 14
};

typedef struct lw_arena_block {
    struct lw_arena_block *previous;
    size_t room;
    alignas(max_align_t) char data[];
} lw_arena_block;

void *lw_arena_alloc(lw_arena *arena, size_t count, size_t item_bytes)
{
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > SIZE_MAX / 2) {
        lw_set_error("not enough memory for %zu items of %zu bytes", count, item_bytes);
        return NULL;
    }
    bytes = lw_round_up(bytes, alignof(max_align_t));
    if (!arena->block || bytes > arena->block->room - arena->used) {
        size_t room = lw_max(bytes, BLOCK_BYTES);
        lw_arena_block *block = lw_resize(NULL, 1, sizeof *block + room);
        if (!block) {
            return NULL;
        }
        block->previous = arena->block;
        block->room = room;
        *arena = (lw_arena){block, 0, arena->bytes + room};
    }
    arena->used += bytes;
    return memset(arena->block->data + arena->used - bytes, 0, bytes);
}

void lw_arena_rewind(lw_arena *arena, lw_arena mark)
{
    while (arena->block != mark.block) {
        lw_arena_block *last = arena->block;
        arena->block = last->previous;
        free(last);
    }
    *arena = mark;
}
