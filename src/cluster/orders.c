#include "cluster/orders.h"

#include <stdlib.h>

#include "attention/state.h"

enum {
    PIECE_BYTES = 1 << 30 /* MPI counts in ints */
};

void lw_order_pass(lw_order *order)
{
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibcast(order, sizeof *order, MPI_BYTE, 0, lw_cluster_world.replica, &request);
    lw_cluster_wait(&request);
}

void lw_order_pass_parts(lw_order_part *parts, size_t count)
{
    if (count > 1) {
        MPI_Bcast(parts + 1, (int)((count - 1) * sizeof *parts), MPI_BYTE, 0, lw_cluster_world.replica);
    }
}

void lw_order_pass_rows(const lw_replica *replica, size_t first_row, size_t rows)
{
    lw_backend *backend = replica->model->backend;
    bool leads = lw_cluster_mesh()->share == 0;
    size_t length = lw_residual_floats(&replica->model->config);
    float *values = (float *)replica->rows.data;
    for (size_t row = 0; leads && row < rows; row++) {
        backend->ops->get_row(values + row * length, backend, LW_RESIDUAL, first_row + row);
    }
    MPI_Bcast(values, (int)(rows * length), MPI_FLOAT, 0, lw_cluster_world.replica);
    for (size_t row = 0; !leads && row < rows; row++) {
        backend->ops->set_row(backend, LW_RESIDUAL, first_row + row, values + row * length);
    }
}

void lw_order_pass_refusals(uint32_t *layers, size_t count)
{
    bool leads = lw_cluster_mesh()->share == 0;
    MPI_Reduce(leads ? MPI_IN_PLACE : layers, leads ? layers : NULL, (int)count, MPI_UINT32_T, MPI_MIN, 0,
               lw_cluster_world.replica);
}

static void pass_bytes(uint8_t *data, size_t bytes, size_t peer, bool sends)
{
    for (size_t at = 0; at < bytes; at += PIECE_BYTES) {
        int piece = (int)lw_min(bytes - at, PIECE_BYTES);
        if (sends) {
            MPI_Send(data + at, piece, MPI_BYTE, (int)peer, 0, lw_cluster_world.replica);
        } else {
            MPI_Recv(data + at, piece, MPI_BYTE, (int)peer, 0, lw_cluster_world.replica, MPI_STATUS_IGNORE);
        }
    }
}

void lw_order_pass_head(const lw_wave *layers, size_t head, size_t peer, bool sends)
{
    const lw_wave_shape *shape = &layers->shape;
    size_t block = lw_wave_block_bytes(shape);
    for (const lw_wave *wave = layers; wave < layers + shape->layers; wave++) {
        pass_bytes(wave->blocks + head * wave->block_bytes, block, peer, sends);
    }
    pass_bytes(layers->arenas + head * layers->arena_bytes,
               lw_wave_bytes_by_head(shape) - shape->layers * block, peer, sends);
}

size_t lw_owner_of_head(const lw_replica *replica, size_t head)
{
    size_t owner = 0;
    while (head >= replica->shards[owner].first_kv_head + replica->shards[owner].kv_heads) {
        owner++;
    }
    return owner;
}

void lw_replica_free(lw_replica *replica)
{
    free(replica->shards);
    lw_pages_free(&replica->sums);
    lw_pages_free(&replica->rows);
    *replica = (lw_replica){0};
}
