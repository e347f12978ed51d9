/* For LD_PRELOAD: holds up attention, which copies each new value of the tiny model with memcpy().
 *
 * If $HOLD_UP/hang or $HOLD_UP/spin is there, one copy renames it to `held`, and sleeps or spins until that
 * is gone. While $HOLD_UP/slow is there, each copy takes over half of the least time that counts as a stall.
 */
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    VALUE_BYTES = 64 * sizeof(float),
    SLOW_MICROSECONDS = 3500000,
    NAP_MICROSECONDS = 10000
};

/* Not from <string.h>, which may define memcpy() itself. */
void *memcpy(void *restrict to, const void *restrict from, size_t bytes);
void *memmove(void *to, const void *from, size_t bytes);

typedef struct path {
    char text[PATH_MAX];
} path;

static void name(path *out, const char *file)
{
    (void)snprintf(out->text, sizeof out->text, "%s/%s", getenv("HOLD_UP"), file);
}

static void hold_up(void)
{
    path order;
    path held;
    name(&held, "held");
    name(&order, "spin");
    bool spins = rename(order.text, held.text) == 0;
    name(&order, "hang");
    if (spins || rename(order.text, held.text) == 0) {
        while (access(held.text, F_OK) == 0) {
            (void)(spins || usleep(NAP_MICROSECONDS));
        }
    }
    name(&order, "slow");
    if (access(order.text, F_OK) == 0) {
        usleep(SLOW_MICROSECONDS);
    }
}

void *memcpy(void *restrict to, const void *restrict from, size_t bytes)
{
    if (bytes == VALUE_BYTES) {
        hold_up();
    }
    return memmove(to, from, bytes);
}
