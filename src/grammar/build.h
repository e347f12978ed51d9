/* What compiling a schema runs on. The work owns nothing but its arenas and a list of JSON values, so a
 * failure jumps straight back to lw_build_run(), and the code in between needs no checks. */
#ifndef LW_GRAMMAR_BUILD_H
#define LW_GRAMMAR_BUILD_H

#include <setjmp.h>

#include "base/arena.h"
#include "base/meter.h"

enum {
    LW_BUILD_STEPS = 50 * 1000 * 1000,
    LW_BUILD_BYTES = 128 << 20,
    LW_BUILD_DEPTH = 256
};

/* Set the first two members, and zero the rest. */
typedef struct lw_build {
    lw_meter *meter; /* is charged for the arena */
    uint64_t steps;  /* that are left */
    lw_arena arena;
    lw_arena scratch;
    unsigned depth;
    unsigned unmetered; /* calls of lw_build_spend() since the meter was asked */
    lw_status status;
    jmp_buf escape;
} lw_build;

/* The arena remains, whether or not the job fails. */
lw_status lw_build_run(lw_build *build, void (*job)(void *user), void *user);

/* Ends the job. The message must be set. */
_Noreturn void lw_build_stop(lw_build *build, lw_status status);

/* Zeroed. */
void *lw_build_alloc(lw_build *build, size_t count, size_t item_bytes);
void *lw_build_scratch(lw_build *build, size_t count, size_t item_bytes);

/* An array of the arena that holds `count` items, with room for one more. Start with NULL. */
void *lw_build_grow(lw_build *build, void *items, size_t count, size_t item_bytes);

void lw_build_spend(lw_build *build, uint64_t steps);

/* Around each level of a recursion. */
void lw_build_enter(lw_build *build);

static inline void lw_build_leave(lw_build *build)
{
    build->depth--;
}

typedef struct lw_interned {
    const void *key;
    size_t bytes;
    void *value; /* for the caller; NULL at first */
} lw_interned;

/* Numbers keys in the order of their coming. Start it zeroed. */
typedef struct lw_interner {
    lw_interned *items;
    size_t count;
    uint32_t *slots; /* an index plus one, or 0 */
    size_t slot_count;
} lw_interner;

/* Copies a new key. */
size_t lw_intern(lw_build *build, lw_interner *interner, const void *key, size_t bytes);

#endif
