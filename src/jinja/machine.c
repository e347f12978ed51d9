#include "jinja/machine.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"

enum {
    BLOCK_BYTES = 16 << 10,
    MOST_UNMETERED = 1 << 12,
    LONG_STEPS = 1 << 12 /* at once, which are worth asking the meter for by themselves */
};

struct jinja_block {
    jinja_block *next;
    lw_meter *meter;
    size_t used;
    size_t size;
    max_align_t data[];
};

lw_status jinja_work(jinja_machine *m, void (*job)(jinja_machine *m, void *user), void *user)
{
    if (setjmp(m->escape) == 0) {
        job(m, user);
    }
    return m->status;
}

void jinja_release(jinja_block *blocks)
{
    while (blocks) {
        jinja_block *next = blocks->next;
        lw_meter_give_back(blocks->meter, blocks->size);
        free(blocks);
        blocks = next;
    }
}

void jinja_stop(jinja_machine *m, lw_status status, const char *format, ...)
{
    char cause[LW_ERROR_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    m->status = LW_FAIL(status, "line %u: %s", m->line, cause);
    longjmp(m->escape, 1);
}

static void ask_meter(jinja_machine *m, size_t bytes)
{
    m->unmetered = 0;
    lw_status status = lw_meter_take(m->meter, bytes);
    if (status != LW_OK) {
        jinja_stop(m, status, "%s", lw_last_error());
    }
}

static void add_block(jinja_machine *m, size_t size)
{
    ask_meter(m, size);
    jinja_block *block = lw_alloc(1, sizeof *block + size);
    if (!block) {
        lw_meter_give_back(m->meter, size);
        jinja_stop(m, LW_ERROR_MEMORY, "%s", lw_last_error());
    }
    block->next = m->blocks;
    block->meter = m->meter;
    block->size = size;
    m->blocks = block;
    m->memory += size;
}

void *jinja_alloc(jinja_machine *m, size_t count, size_t item_bytes)
{
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > m->limits.memory ||
        m->memory > m->limits.memory - bytes) {
        JINJA_LACK(m, "the template needs more than %" PRIu64 " MiB of memory", m->limits.memory >> 20);
    }
    bytes = lw_round_up(bytes, _Alignof(max_align_t));
    if (!m->blocks || bytes > m->blocks->size - m->blocks->used) {
        add_block(m, lw_max(bytes, BLOCK_BYTES));
    }
    void *room = (char *)m->blocks->data + m->blocks->used;
    m->blocks->used += bytes;
    return room;
}

void *jinja_grow(jinja_machine *m, void *items, size_t *capacity, size_t count, size_t more,
                 size_t item_bytes)
{
    if (items && more <= *capacity - count) {
        return items;
    }
    *capacity = lw_max(count + more, 2 * count);
    void *moved = jinja_alloc(m, *capacity, item_bytes);
    return items ? memcpy(moved, items, count * item_bytes) : moved;
}

void jinja_spend(jinja_machine *m, uint64_t steps)
{
    if (steps > m->limits.steps - m->steps) {
        JINJA_LACK(m, "the template takes more than %" PRIu64 " steps", m->limits.steps);
    }
    m->steps += steps;
    if (++m->unmetered == MOST_UNMETERED || steps >= LONG_STEPS) {
        ask_meter(m, 0);
    }
}

void jinja_enter(jinja_machine *m)
{
    if (++m->depth > JINJA_MAX_DEPTH) {
        JINJA_LACK(m, "the template nests more than %d levels deep", JINJA_MAX_DEPTH);
    }
    jinja_spend(m, 1);
}
