/* The ranks, and what they tell each other outside a model's work. */
#include "cluster/world.h"

#include <assert.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "cluster/launcher.h"

/* A wait sleeps for this share of the time that it has lasted, so it overshoots by no more. */
#define NAP_SHARE (1.0 / 64)
#define LEAST_NAP 1e-4
#define LONGEST_NAP 5e-3

enum {
    MOST_COMPARED = 128
};

lw_world lw_cluster_world = {.mesh = {.ranks = 1, .replicas = 1, .shares = 1}};

const lw_mesh *lw_cluster_mesh(void)
{
    return &lw_cluster_world.mesh;
}

static void nap(double start)
{
    double seconds = (lw_seconds() - start) * NAP_SHARE;
    if (seconds < LEAST_NAP) {
        sched_yield();
    } else {
        usleep((useconds_t)(1e6 * (seconds < LONGEST_NAP ? seconds : LONGEST_NAP)));
    }
}

void lw_cluster_wait(MPI_Request *request)
{
    double start = lw_seconds();
    int done = 0;
    for (MPI_Test(request, &done, MPI_STATUS_IGNORE); !done; MPI_Test(request, &done, MPI_STATUS_IGNORE)) {
        nap(start);
    }
}

void lw_cluster_abandon(void)
{
    (void)fprintf(stderr, "longwave: rank %zu: %s\n", lw_cluster_world.mesh.rank, lw_last_error());
    _exit(EXIT_FAILURE); /* MPI_Abort() may wait for a rank that is silent */
}

static size_t rank_in(MPI_Comm ranks)
{
    int rank = 0;
    MPI_Comm_rank(ranks, &rank);
    return (size_t)rank;
}

static size_t size_of(MPI_Comm ranks)
{
    int size = 0;
    MPI_Comm_size(ranks, &size);
    return (size_t)size;
}

/* Ranks that are bound to the same cores, or to none, must not each take them all. */
static size_t own_cores(void)
{
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    cpu_set_t own;
    CPU_ZERO(&own);
    (void)sched_getaffinity(0, sizeof own, &own);
    size_t sharers = 0;
    for (size_t rank = 0; rank < size_of(machine); rank++) {
        cpu_set_t theirs = own;
        MPI_Bcast(&theirs, sizeof theirs, MPI_BYTE, (int)rank, machine);
        CPU_AND(&theirs, &theirs, &own);
        sharers += CPU_COUNT(&theirs) > 0;
    }
    MPI_Comm_free(&machine);
    return lw_max(1, lw_usable_cores() / lw_max(1, sharers));
}

lw_status lw_cluster_join(double patience)
{
    lw_world *world = &lw_cluster_world;
    if (!lw_is_one_of_several_ranks()) {
        return LW_OK;
    }
    int support = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &support);
    if (support < MPI_THREAD_MULTIPLE) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "this MPI does not support MPI_THREAD_MULTIPLE");
    }
    world->is_joined = true;
    world->mesh.rank = rank_in(MPI_COMM_WORLD);
    world->mesh.ranks = size_of(MPI_COMM_WORLD);
    world->mesh.cores = own_cores();
    world->mesh.share = world->mesh.rank;
    world->mesh.shares = world->mesh.ranks;
    world->replica = MPI_COMM_WORLD;
    world->leaders = MPI_COMM_NULL;
    lw_pulse_start(patience);
    return LW_OK;
}

void lw_cluster_arrange(size_t replicas)
{
    lw_world *world = &lw_cluster_world;
    lw_mesh *mesh = &world->mesh;
    if (!world->is_joined) {
        return;
    }
    mesh->replicas = replicas;
    mesh->shares = mesh->ranks / replicas;
    mesh->replica = mesh->rank / mesh->shares;
    mesh->share = mesh->rank % mesh->shares;
    MPI_Comm_split(MPI_COMM_WORLD, (int)mesh->replica, 0, &world->replica);
    MPI_Comm_split(MPI_COMM_WORLD, mesh->share == 0 ? 0 : MPI_UNDEFINED, 0, &world->leaders);
    if (mesh->share >
        0) { /* a launcher signals every rank, and the leader may need these to save its state */
        (void)signal(SIGINT, SIG_IGN);
        (void)signal(SIGTERM, SIG_IGN);
    }
}

void lw_cluster_leave(void)
{
    lw_world *world = &lw_cluster_world;
    if (!world->is_joined) {
        return;
    }
    if (world->leaders != MPI_COMM_NULL && world->mesh.shares > 1) {
        lw_cluster_summon(NULL);
    }
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    lw_cluster_wait(&request);
    lw_pulse_stop();
    MPI_Finalize();
}

void lw_cluster_compare_among(size_t *index, size_t *rank, const uint64_t *values, size_t count,
                              MPI_Comm ranks)
{
    assert(count <= MOST_COMPARED);
    uint64_t first[MOST_COMPARED];
    memcpy(first, values, count * sizeof *values);
    MPI_Bcast(first, (int)count, MPI_UINT64_T, 0, ranks);
    uint64_t same = 0;
    while (same < count && first[same] == values[same]) {
        same++;
    }
    uint64_t least = same << 32 | lw_cluster_world.mesh.rank;
    MPI_Allreduce(MPI_IN_PLACE, &least, 1, MPI_UINT64_T, MPI_MIN, ranks);
    *index = least >> 32;
    *rank = (uint32_t)least;
}

void lw_cluster_compare(size_t *index, size_t *rank, const uint64_t *values, size_t count)
{
    *index = count;
    *rank = 0;
    if (lw_cluster_world.is_joined) {
        lw_cluster_compare_among(index, rank, values, count, MPI_COMM_WORLD);
    }
}

lw_status lw_cluster_agree(lw_status status)
{
    const lw_world *world = &lw_cluster_world;
    int first = status == LW_OK ? (int)world->mesh.shares : (int)world->mesh.share;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, world->replica, &request);
    lw_cluster_wait(&request);
    if (first == (int)world->mesh.shares) {
        return LW_OK;
    }
    struct {
        lw_status status;
        char message[LW_ERROR_BYTES];
    } failure = {status, ""};
    (void)snprintf(failure.message, sizeof failure.message, "%s", lw_last_error());
    MPI_Bcast(&failure, sizeof failure, MPI_BYTE, first, world->replica);
    size_t rank = world->mesh.rank - world->mesh.share + (size_t)first;
    return first == 0 ? LW_FAIL(failure.status, "%s", failure.message)
                      : LW_FAIL(failure.status, "rank %zu: %s", rank, failure.message);
}

static void broadcast(void *data, size_t bytes, MPI_Comm ranks)
{
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibcast(data, (int)bytes, MPI_BYTE, 0, ranks, &request);
    lw_cluster_wait(&request);
}

void lw_cluster_spread(void *data, size_t bytes)
{
    if (lw_cluster_world.mesh.replicas > 1) {
        broadcast(data, bytes, lw_cluster_world.leaders);
    }
}

/* With no room for a message, a rank can neither take it nor say so. */
static char *room_for(size_t bytes)
{
    char *text = lw_alloc(bytes, 1);
    if (!text) {
        lw_cluster_abandon();
    }
    return text;
}

void lw_cluster_send(size_t replica, const char *text)
{
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(text, (int)strlen(text) + 1, MPI_CHAR, (int)replica, 0, lw_cluster_world.leaders, &request);
    lw_cluster_wait(&request);
}

char *lw_cluster_receive(size_t replica)
{
    MPI_Status message;
    int has_come = 0;
    for (double start = lw_seconds(); !has_come; nap(start)) {
        MPI_Iprobe((int)replica, 0, lw_cluster_world.leaders, &has_come, &message);
    }
    int bytes = 0;
    MPI_Get_count(&message, MPI_CHAR, &bytes);
    char *text = room_for((size_t)bytes);
    MPI_Recv(text, bytes, MPI_CHAR, (int)replica, 0, lw_cluster_world.leaders, MPI_STATUS_IGNORE);
    return text;
}

void lw_cluster_summon(const char *text)
{
    uint64_t bytes = text ? strlen(text) + 1 : 0;
    broadcast(&bytes, sizeof bytes, lw_cluster_world.replica);
    broadcast((char *)text, bytes, lw_cluster_world.replica);
}

char *lw_cluster_await(void)
{
    uint64_t bytes = 0;
    broadcast(&bytes, sizeof bytes, lw_cluster_world.replica);
    char *text = bytes > 0 ? room_for(bytes) : NULL;
    broadcast(text, bytes, lw_cluster_world.replica);
    return text;
}
