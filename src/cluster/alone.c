/* A build without MPI has one rank. */
#include <stdlib.h>

#include "base/error.h"
#include "cluster/cluster.h"
#include "cluster/launcher.h"

const lw_mesh *lw_cluster_mesh(void)
{
    static const lw_mesh alone = {.ranks = 1, .replicas = 1, .shares = 1};
    return &alone;
}

lw_status lw_cluster_join(double patience)
{
    (void)patience;
    if (lw_is_one_of_several_ranks()) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "this build of Longwave has no MPI, so its ranks cannot work together; "
                       "install Open MPI (libopenmpi-dev), and build it again");
    }
    return LW_OK;
}

void lw_cluster_leave(void)
{
}

void lw_cluster_compare(size_t *index, size_t *rank, const uint64_t *values, size_t count)
{
    (void)values;
    *index = count;
    *rank = 0;
}

void lw_cluster_arrange(size_t replicas)
{
    (void)replicas;
}

void lw_cluster_spread(void *data, size_t bytes)
{
    (void)data;
    (void)bytes;
}

/* The rest need a second rank. */

lw_status lw_cluster_compare_models(lw_status located, const char *path, lw_weights weights)
{
    (void)located;
    (void)path;
    (void)weights;
    abort();
}

void lw_cluster_send(size_t replica, const char *text)
{
    (void)replica;
    (void)text;
    abort();
}

char *lw_cluster_receive(size_t replica)
{
    (void)replica;
    abort();
}

void lw_cluster_summon(const char *text)
{
    (void)text;
    abort();
}

char *lw_cluster_await(void)
{
    abort();
}

lw_status lw_cluster_load(lw_model **out, lw_status located, const char *path,
                          const lw_model_options *options)
{
    (void)out;
    (void)located;
    (void)path;
    (void)options;
    abort();
}

void lw_cluster_follow(lw_model *model)
{
    (void)model;
    abort();
}
