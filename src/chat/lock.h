/* The right to replace a state file. Without it, of two processes that go on from one file, the later save
 * would silently drop the other's turns. */
#ifndef LW_CHAT_LOCK_H
#define LW_CHAT_LOCK_H

#include <sys/stat.h>

#include <longwave/common.h>

/* Zeroed, it holds nothing. */
typedef struct lw_state_lock {
    const char *path; /* borrowed */
    char *lock_path;  /* NULL unless the lock is held */
    int file;
    struct stat seen; /* all zeros if the file is missing */
} lw_state_lock;

/* Fails if the file could not be written, or another process has the lock. `read_only` names the option that
 * would do without one, or is NULL. */
lw_status lw_state_lock_acquire(lw_state_lock *out, const char *path, const char *read_only);
void lw_state_lock_release(lw_state_lock *lock);

/* Fails if a program that took no lock has changed the file. */
lw_status lw_state_lock_check(const lw_state_lock *lock);

/* Call it after replacing the file. */
void lw_state_lock_renew(lw_state_lock *lock);

/* Bytes that may still be written beside the file, or UINT64_MAX if that is unknown. */
uint64_t lw_state_lock_room(const lw_state_lock *lock);

#endif
