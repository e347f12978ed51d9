/* A lock that is granted in the order of asking. With a plain mutex, a thread that unlocks and locks again at
 * once can keep the others out for as long as it likes. */
#ifndef LW_BASE_TURNS_H
#define LW_BASE_TURNS_H

#include <sys/types.h>

#include <longwave/common.h>

typedef struct lw_turns lw_turns;

lw_status lw_turns_create(lw_turns **out);
void lw_turns_free(lw_turns *turns);

void lw_turn_begin(lw_turns *turns);
void lw_turn_end(lw_turns *turns);

/* The holder shows that its work has got further. Any number of threads may watch that. */
void lw_turn_advance(lw_turns *turns);

typedef struct lw_turn_progress {
    bool is_taken;
    uint64_t advances; /* so far; the end of a turn is one too */
    pid_t thread;      /* that has the turn, or had it last; 0 before the first */
} lw_turn_progress;

/* It takes no lock, so it answers whatever has become of the holder. */
lw_turn_progress lw_turns_watch(const lw_turns *turns);

#endif
