/* Waiting with a time limit that setting the system's clock does not move. */
#ifndef LW_BASE_WAIT_H
#define LW_BASE_WAIT_H

#include <pthread.h>

/* As pthread_cond_wait(), but for this long at most. */
void lw_wait_at_most(pthread_cond_t *condition, pthread_mutex_t *mutex, double seconds);

#endif
