/* Talking to a caller's observer, which may be NULL. */
#ifndef LW_BASE_OBSERVER_H
#define LW_BASE_OBSERVER_H

#include <longwave/observer.h>

/* Copies the caller's, which may be NULL or of an earlier release. */
lw_status lw_observer_read(lw_observer *out, const lw_observer *given);

void lw_notify(const lw_observer *observer, lw_notice notice, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Returns whether the work may go on. */
bool lw_show_progress(const lw_observer *observer, const char *task, uint64_t done, uint64_t total,
                      const char *detail);
void lw_end_progress(const lw_observer *observer);

/* LW_CANCELLED if the caller wants that, for use with LW_TRY. */
lw_status lw_check_cancelled(const lw_observer *observer);

/* An lw_progress_fn whose `user` is an observer. It only watches for that. */
bool lw_until_cancelled(void *observer, uint64_t done, uint64_t total);

/* An option's name, for a message. */
const char *lw_spell(const lw_observer *observer, const char *option);

#endif
