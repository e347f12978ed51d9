/* Whether a launcher started this process. */
#ifndef LW_CLUSTER_LAUNCHER_H
#define LW_CLUSTER_LAUNCHER_H

#include <stdbool.h>
#include <stdlib.h>

/* These are set by Open MPI's mpirun, by PMI-2, and by PMIx, as under Slurm's srun. */
static inline bool lw_is_one_of_several_ranks(void)
{
    static const char *const sizes[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        const char *size = getenv(sizes[i]);
        if (size) {
            return strtol(size, NULL, 10) > 1;
        }
    }
    return getenv("PMIX_RANK") != NULL;
}

static inline bool lw_is_launched(void)
{
    return getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMI_SIZE") || getenv("PMIX_RANK");
}

#endif
