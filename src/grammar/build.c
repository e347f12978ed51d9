#include "grammar/build.h"

#include <string.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/numbers.h"

enum {
    METER_INTERVAL = 1 << 14,
    LEAST_ITEMS = 4
};

lw_status lw_build_run(lw_build *build, void (*job)(void *user), void *user)
{
    build->status = LW_OK;
    build->depth = 0;
    if (setjmp(build->escape) == 0) {
        job(user);
    }
    lw_arena_free(&build->scratch);
    return build->status;
}

void lw_build_stop(lw_build *build, lw_status status)
{
    build->status = status;
    longjmp(build->escape, 1);
}

static void check(lw_build *build, lw_status status)
{
    if (status != LW_OK) {
        lw_build_stop(build, status);
    }
}

static void *take(lw_build *build, lw_arena *arena, size_t count, size_t item_bytes)
{
    if (count > LW_BUILD_BYTES / item_bytes ||
        build->arena.bytes + build->scratch.bytes + count * item_bytes > LW_BUILD_BYTES) {
        lw_build_stop(
            build, LW_FAIL(LW_ERROR_UNSUPPORTED, "the schema needs more than %d MiB", LW_BUILD_BYTES >> 20));
    }
    lw_build_spend(build, 1 + count * item_bytes / 64);
    void *items = lw_arena_alloc(arena, count, item_bytes);
    if (!items) {
        lw_build_stop(build, LW_ERROR_MEMORY);
    }
    return items;
}

void *lw_build_alloc(lw_build *build, size_t count, size_t item_bytes)
{
    size_t before = build->arena.bytes;
    void *items = take(build, &build->arena, count, item_bytes);
    check(build,
          build->arena.bytes > before ? lw_meter_take(build->meter, build->arena.bytes - before) : LW_OK);
    return items;
}

void *lw_build_scratch(lw_build *build, size_t count, size_t item_bytes)
{
    return take(build, &build->scratch, count, item_bytes);
}

/* The room is the next power of two, so it need not be kept. */
void *lw_build_grow(lw_build *build, void *items, size_t count, size_t item_bytes)
{
    if (items && (count < LEAST_ITEMS || (count & (count - 1)) != 0)) {
        return items;
    }
    void *larger = lw_build_alloc(build, lw_max(2 * count, LEAST_ITEMS), item_bytes);
    return items ? memcpy(larger, items, count * item_bytes) : larger;
}

void lw_build_spend(lw_build *build, uint64_t steps)
{
    if (steps > build->steps) {
        build->steps = 0;
        lw_build_stop(build, LW_FAIL(LW_ERROR_UNSUPPORTED, "the schema takes more than %d steps to compile",
                                     LW_BUILD_STEPS));
    }
    build->steps -= steps;
    check(build, ++build->unmetered % METER_INTERVAL == 0 ? lw_meter_take(build->meter, 0) : LW_OK);
}

void lw_build_enter(lw_build *build)
{
    lw_build_spend(build, 1);
    if (++build->depth > LW_BUILD_DEPTH) {
        lw_build_stop(build,
                      LW_FAIL(LW_ERROR_UNSUPPORTED,
                              "the schema's combinations or a pattern's groups nest more than %d deep, or a "
                              "'$ref' leads to itself",
                              LW_BUILD_DEPTH));
    }
}

static uint32_t *find_slot(lw_build *build, const lw_interner *interner, const void *key, size_t bytes)
{
    for (size_t at = XXH3_64bits(key, bytes);; at++) {
        lw_build_spend(build, 1 + bytes / 32);
        uint32_t *slot = &interner->slots[at & (interner->slot_count - 1)];
        const lw_interned *item = *slot ? &interner->items[*slot - 1] : NULL;
        if (!item || (item->bytes == bytes && memcmp(item->key, key, bytes) == 0)) {
            return slot;
        }
    }
}

size_t lw_intern(lw_build *build, lw_interner *interner, const void *key, size_t bytes)
{
    if (2 * interner->count >= interner->slot_count) {
        interner->slot_count = lw_max(16, 2 * interner->slot_count);
        interner->slots = lw_build_alloc(build, interner->slot_count, sizeof *interner->slots);
        for (size_t i = 0; i < interner->count; i++) {
            *find_slot(build, interner, interner->items[i].key, interner->items[i].bytes) = (uint32_t)i + 1;
        }
    }
    uint32_t *slot = find_slot(build, interner, key, bytes);
    if (*slot == 0) {
        interner->items = lw_build_grow(build, interner->items, interner->count, sizeof *interner->items);
        interner->items[interner->count++] =
            (lw_interned){memcpy(lw_build_alloc(build, bytes, 1), key, bytes), .bytes = bytes};
        *slot = (uint32_t)interner->count;
    }
    return *slot - 1;
}
