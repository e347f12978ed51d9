/* A launcher ends a job when a rank dies. It does not notice one that is frozen or cut off, for which the
 * others would wait for ever. A pulse comes from a thread of its own, so a rank that is only slow still has
 * one. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/error.h"
#include "cluster/world.h"

enum {
    TICK_MICROSECONDS = 50000,
    TICKS_FOR_PULSE = 4
};

static struct {
    pthread_t thread;
    bool has_thread;
    MPI_Comm ring;
    double patience;
    atomic_bool stopping;
} pulse;

/* Silence is counted in ticks, not by the clock: a job that was suspended as a whole may go on. A pulse of 0
 * is the last. */
static void *beat(void *unused)
{
    const lw_mesh *mesh = lw_cluster_mesh();
    int next = (int)((mesh->rank + 1) % mesh->ranks);
    int previous = (int)((mesh->rank + mesh->ranks - 1) % mesh->ranks);
    int said = 1;
    int heard = 1;
    MPI_Request saying = MPI_REQUEST_NULL;
    size_t silent = 0;
    for (size_t tick = 0; said || heard; tick++, silent++) {
        int is_done = 0;
        MPI_Test(&saying, &is_done, MPI_STATUS_IGNORE);
        if (said && is_done && (tick % TICKS_FOR_PULSE == 0 || pulse.stopping)) {
            said = !pulse.stopping;
            MPI_Isend(&said, 1, MPI_INT, next, 0, pulse.ring, &saying);
        }
        for (int has_come = 1; heard && has_come;) {
            MPI_Iprobe(previous, 0, pulse.ring, &has_come, MPI_STATUS_IGNORE);
            if (has_come) {
                MPI_Recv(&heard, 1, MPI_INT, previous, 0, pulse.ring, MPI_STATUS_IGNORE);
                silent = 0;
            }
        }
        if (heard && (double)silent * TICK_MICROSECONDS > pulse.patience * 1e6) {
            lw_set_error("rank %d has been silent for %g s, so the job ends; --peer-timeout allows longer",
                         previous, pulse.patience);
            lw_cluster_abandon();
        }
        usleep(said || heard ? TICK_MICROSECONDS : 0);
    }
    lw_cluster_wait(&saying);
    return unused;
}

void lw_pulse_start(double patience)
{
    pulse.patience = patience;
    MPI_Comm_dup(MPI_COMM_WORLD, &pulse.ring);
    pulse.has_thread = pthread_create(&pulse.thread, NULL, beat, NULL) == 0; /* or the next rank will tell */
}

void lw_pulse_stop(void)
{
    pulse.stopping = true;
    if (pulse.has_thread) {
        pthread_join(pulse.thread, NULL);
    }
}
