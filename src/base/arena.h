/* Memory that is released all at once, or back to a mark. */
#ifndef LW_BASE_ARENA_H
#define LW_BASE_ARENA_H

#include <longwave/common.h>

/* Start it zeroed. A copy of it is a mark. */
typedef struct lw_arena {
    struct lw_arena_block *block;
    size_t used;  /* of that */
    size_t bytes; /* of all the blocks */
} lw_arena;

/* Zeroed room, or NULL as from lw_alloc(). */
void *lw_arena_alloc(lw_arena *arena, size_t count, size_t item_bytes);

/* Releases all that came after the mark. */
void lw_arena_rewind(lw_arena *arena, lw_arena mark);

static inline void lw_arena_free(lw_arena *arena)
{
    lw_arena_rewind(arena, (lw_arena){0});
}

#endif
