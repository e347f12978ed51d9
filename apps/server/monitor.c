#include "server/monitor.h"

#include <time.h>

void server_lock(server_monitor *monitor)
{
    pthread_mutex_lock(&monitor->mutex);
}

void server_unlock(server_monitor *monitor)
{
    pthread_mutex_unlock(&monitor->mutex);
}

void server_notify(server_monitor *monitor)
{
    pthread_cond_broadcast(&monitor->changed);
}

void server_wait(server_monitor *monitor, double seconds)
{
    const long second = 1000000000;
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    long nanoseconds = until.tv_nsec + (long)(seconds * (double)second);
    until.tv_sec += nanoseconds / second;
    until.tv_nsec = nanoseconds % second;
    (void)pthread_cond_clockwait(&monitor->changed, &monitor->mutex, CLOCK_MONOTONIC, &until);
}
