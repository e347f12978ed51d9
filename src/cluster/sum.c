/* MPI_Allreduce() adds in an order that depends on the size of the message and a value's place in it. A
 * token's bits would then depend on its batch, and a replay would not repeat them. So MPI only moves the
 * values, and they are always added in the order of the ranks. */
#include "cluster/sum.h"

#include "base/numbers.h"
#include "cluster/world.h"

enum {
    /* Up to so many values from the others, a second round would cost more than the bytes that it saves. */
    MOST_IN_ONE_ROUND = 1 << 15
};

static bool takes_one_round(size_t count, size_t ranks)
{
    return ranks == 2 || (ranks - 1) * count <= MOST_IN_ONE_ROUND;
}

size_t lw_cluster_sum_bytes(size_t most)
{
    return 2 * (lw_max(most, MOST_IN_ONE_ROUND) + lw_cluster_mesh()->shares) * sizeof(float);
}

/* `parts` is [ranks][count]. */
static void add_up(float *restrict out, const float *restrict parts, size_t ranks, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        out[i] = parts[i] + parts[count + i];
    }
    for (const float *part = parts + 2 * count; part < parts + ranks * count; part += count) {
        for (size_t i = 0; i < count; i++) {
            out[i] += part[i];
        }
    }
}

lw_status lw_cluster_sum(void *space, float *values, size_t count)
{
    MPI_Comm replica = lw_cluster_world.replica;
    const lw_mesh *mesh = lw_cluster_mesh();
    float *parts = (float *)((lw_pages *)space)->data;
    if (takes_one_round(count, mesh->shares)) {
        MPI_Allgather(values, (int)count, MPI_FLOAT, parts, (int)count, MPI_FLOAT, replica);
        add_up(values, parts, mesh->shares, count);
        return LW_OK;
    }
    /* Each rank adds up one slice. */
    size_t slice = lw_ceil_div(count, mesh->shares);
    float *padded = parts + slice * mesh->shares;
    memcpy(padded, values, count * sizeof(float));
    MPI_Alltoall(padded, (int)slice, MPI_FLOAT, parts, (int)slice, MPI_FLOAT, replica);
    add_up(padded + mesh->share * slice, parts, mesh->shares, slice);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, padded, (int)slice, MPI_FLOAT, replica);
    memcpy(values, padded, count * sizeof(float));
    return LW_OK;
}
