/* A lock that is granted in the order of asking. With a plain mutex, a thread that unlocks and locks again at
 * once can keep the others out for as long as it likes. */
#ifndef LW_BASE_FAIR_LOCK_H
#define LW_BASE_FAIR_LOCK_H

#include <sys/types.h>

#include <longwave/common.h>

typedef struct lw_fair_lock lw_fair_lock;

lw_status lw_fair_lock_create(lw_fair_lock **out);
void lw_fair_lock_free(lw_fair_lock *lock);

void lw_fair_lock_acquire(lw_fair_lock *lock);
void lw_fair_lock_release(lw_fair_lock *lock);

/* The holder shows that its work has got further. Any number of threads may watch that. */
void lw_fair_lock_advance(lw_fair_lock *lock);

typedef struct lw_lock_progress {
    bool is_taken;
    uint64_t advances; /* so far; a release is one too */
    pid_t thread;      /* that holds it, or held it last; 0 before the first */
} lw_lock_progress;

/* It takes no lock, so it answers whatever has become of the holder. */
lw_lock_progress lw_fair_lock_watch(const lw_fair_lock *lock);

#endif
