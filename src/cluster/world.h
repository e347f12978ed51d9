/* What the files that use MPI share. MPI's own errors end the job, so its calls are not checked. */
#ifndef LW_CLUSTER_WORLD_H
#define LW_CLUSTER_WORLD_H

#include <mpi.h>

#include "cluster/cluster.h"

typedef struct lw_world {
    lw_mesh mesh;
    bool is_joined;
    MPI_Comm replica;
    MPI_Comm leaders;
} lw_world;

extern lw_world lw_cluster_world;

/* For what may take long. MPI's own wait would keep a core busy all that time. */
void lw_cluster_wait(MPI_Request *request);

/* Within the replica: the failure of its first rank that has one. A follower's message names its rank. */
lw_status lw_cluster_agree(lw_status status);

/* lw_cluster_compare(), among the ranks of one communicator. */
void lw_cluster_compare_among(size_t *index, size_t *rank, const uint64_t *values, size_t count,
                              MPI_Comm ranks);

/* For a failure in the middle of a step, which the others cannot be told of: prints it, and ends the job. */
_Noreturn void lw_cluster_abandon(void);

/* Each rank sends the next a pulse from a thread of its own, and ends the job if the last one's stop. */
void lw_pulse_start(double patience);
void lw_pulse_stop(void);

#endif
