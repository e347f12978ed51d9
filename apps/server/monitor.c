#include "server/monitor.h"

#include "base/wait.h"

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
    lw_wait_at_most(&monitor->changed, &monitor->mutex, seconds);
}
