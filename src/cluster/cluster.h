/* This process as one rank of an MPI job. The ranks form a mesh: each replica is a run of ranks that hold one
 * model between them. The first of those leads: it runs the program as if it were alone, on a model whose
 * steps the others follow. docs/cluster.md is the manual.
 *
 * A process that no launcher started is the one rank of a job of its own, and never touches MPI. */
#ifndef LW_CLUSTER_CLUSTER_H
#define LW_CLUSTER_CLUSTER_H

#include <longwave/model.h>

typedef struct lw_mesh {
    size_t rank;
    size_t ranks;
    size_t replica;
    size_t replicas;
    size_t share; /* this rank's place in its replica; 0 leads */
    size_t shares;
    size_t cores; /* its part of those that it shares with other ranks */
} lw_mesh;

const lw_mesh *lw_cluster_mesh(void);

/* A rank that is silent for `patience` seconds ends the job, with a message. */
lw_status lw_cluster_join(double patience);

/* A leader's followers stop following. All ranks then wait for each other. */
void lw_cluster_leave(void);

/* These are made by all the ranks. */

/* Gives the first index at which some rank's values differ from rank 0's, or `count`; and that rank. */
void lw_cluster_compare(size_t *index, size_t *rank, const uint64_t *values, size_t count);

/* Before they are arranged. `located` is as for lw_cluster_load(). It fails on all ranks or none. */
lw_status lw_cluster_compare_models(lw_status located, const char *path, lw_weights weights);

/* `replicas` divides the ranks. Until then, they count as one replica. */
void lw_cluster_arrange(size_t replicas);

/* These are made by the leaders of all the replicas. */

/* Everyone gets the first's. */
void lw_cluster_spread(void *data, size_t bytes);

/* These are for two leaders. The text is to be freed. */
void lw_cluster_send(size_t replica, const char *text);
char *lw_cluster_receive(size_t replica);

/* The rest are for the ranks of one replica. */

/* The leader's call wakes the followers from lw_cluster_await(), and gives them the text. All then call
 * lw_cluster_load(). */
void lw_cluster_summon(const char *text);

/* NULL if the leader has left instead. The text is to be freed. */
char *lw_cluster_await(void);

/* Loads this rank's share. `located` says whether the rank has found its `path`, with the message if not. It
 * fails on all ranks or none, and does if their models differ: at once where samples show it, or else once
 * two have read the same tensor. */
lw_status lw_cluster_load(lw_model **out, lw_status located, const char *path,
                          const lw_model_options *options);

/* A follower's work, until the leader frees its model. */
void lw_cluster_follow(lw_model *model);

#endif
