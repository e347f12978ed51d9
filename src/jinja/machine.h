/* What parsing and rendering run on: memory that is released all at once, limits, and a way out.
 *
 * A job owns nothing but its machine's memory, so a failure jumps straight back to jinja_work(), and the code
 * in between needs no checks. */
#ifndef LW_JINJA_MACHINE_H
#define LW_JINJA_MACHINE_H

#include <setjmp.h>

#include "base/meter.h"

enum {
    JINJA_MAX_DEPTH = 256,
    JINJA_BYTES_PER_STEP = 32
};

typedef struct jinja_limits {
    uint64_t steps;
    uint64_t memory; /* bytes */
    uint64_t text;   /* bytes in one string, such as the output */
} jinja_limits;

/* For a job that is not a template, such as making its variables. */
#define JINJA_NO_LIMITS ((jinja_limits){UINT64_MAX, UINT64_MAX, UINT64_MAX})

typedef struct jinja_block jinja_block;

/* Set the limits and perhaps the meter, and zero the rest. */
typedef struct jinja_machine {
    jinja_limits limits;
    lw_meter *meter;    /* must outlive the blocks */
    unsigned unmetered; /* calls of jinja_spend() since the meter was asked */
    uint64_t steps;
    uint64_t memory;
    unsigned depth;
    unsigned line; /* of the template, for messages */
    jinja_block *blocks;
    lw_status status;
    jmp_buf escape;
} jinja_machine;

/* Runs a job. Its blocks remain, whether or not it fails. */
lw_status jinja_work(jinja_machine *m, void (*job)(jinja_machine *m, void *user), void *user);
void jinja_release(jinja_block *blocks);

/* Ends the job, with the line before the message. */
_Noreturn void jinja_stop(jinja_machine *m, lw_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* For a template that jinja2 would fail on too, and for one that needs more than this subset. */
#define JINJA_FAIL(m, ...) jinja_stop(m, LW_ERROR_FORMAT, __VA_ARGS__)
#define JINJA_LACK(m, ...) jinja_stop(m, LW_ERROR_UNSUPPORTED, __VA_ARGS__)

/* Zeroed. */
void *jinja_alloc(jinja_machine *m, size_t count, size_t item_bytes);

/* An array that holds `count` items, with room for `more`. It may have moved. */
void *jinja_grow(jinja_machine *m, void *items, size_t *capacity, size_t count, size_t more,
                 size_t item_bytes);

/* Now and then it asks the meter whether to go on, even for no steps. */
void jinja_spend(jinja_machine *m, uint64_t steps);

/* For work that passes over this many bytes. */
static inline void jinja_scan(jinja_machine *m, size_t bytes)
{
    jinja_spend(m, 1 + bytes / JINJA_BYTES_PER_STEP);
}

/* Around each level of a recursion. Entering is a step. */
void jinja_enter(jinja_machine *m);

static inline void jinja_leave(jinja_machine *m)
{
    m->depth--;
}

#endif
