#include "base/wait.h"

#include <time.h>

void lw_wait_at_most(pthread_cond_t *condition, pthread_mutex_t *mutex, double seconds)
{
    const long second = 1000000000;
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    long nanoseconds = until.tv_nsec + (long)(seconds * (double)second);
    until.tv_sec += nanoseconds / second;
    until.tv_nsec = nanoseconds % second;
    (void)pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until);
}
