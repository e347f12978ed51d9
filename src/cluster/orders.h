/* What a leader tells its followers. They carry out each order on their own shares of the same states, so no
 * key or value crosses the network unless a state is saved or loaded. */
#ifndef LW_CLUSTER_ORDERS_H
#define LW_CLUSTER_ORDERS_H

#include "cluster/world.h"
#include "model/model.h"

/* After those that can fail, all call lw_cluster_agree(). */
typedef enum lw_order_kind {
    LW_ORDER_STEP,   /* `number` parts follow, if there are several */
    LW_ORDER_CREATE, /* can fail */
    LW_ORDER_ADMIT,  /* can fail */
    LW_ORDER_FREE,
    LW_ORDER_RESET,
    LW_ORDER_COPY,    /* from the state `number`; can fail */
    LW_ORDER_PLACE,   /* at `number` tokens */
    LW_ORDER_GIVE,    /* its owner sends the head `number`; can fail */
    LW_ORDER_TAKE,    /* or receives it; can fail */
    LW_ORDER_RESERVE, /* can fail */
    LW_ORDER_WIDEN,   /* to the window `number`; can fail */
    LW_ORDER_END
} lw_order_kind;

/* A state is named by its address in the leader. */
typedef struct lw_order_part {
    uint64_t state;
    uint32_t count;
    uint32_t kept_rows; /* that the last layer finishes */
} lw_order_part;

/* Of the layers that lead. */
typedef struct lw_order_shape {
    uint64_t sinks;
    uint64_t window;
    uint64_t cells;
    uint64_t horizon;
} lw_order_shape;

typedef struct lw_order {
    uint64_t kind;
    uint64_t number;
    lw_order_part part; /* the state that the order is about */
    lw_order_shape shape;
} lw_order;

/* What the ranks of a replica have in common. There is one in a process. */
typedef struct lw_replica {
    lw_model *model;
    lw_backend_ops local; /* the back end's own, of which some are replaced */
    lw_backend_ops ops;
    lw_shard *shards; /* of each rank */
    lw_pages sums;
    lw_pages rows; /* the embedded tokens of a step */
} lw_replica;

/* The leader sends it, and the others receive it. */
void lw_order_pass(lw_order *order);

/* The same, for the other parts of a step and for its embedded tokens. */
void lw_order_pass_parts(lw_order_part *parts, size_t count);
void lw_order_pass_rows(const lw_replica *replica, size_t first_row, size_t rows);

/* After a step: the leader learns, for each part, the least of the layers that refused it, or UINT32_MAX. */
void lw_order_pass_refusals(uint32_t *layers, size_t count);

/* Sends or receives one head of these layers. */
void lw_order_pass_head(const lw_wave *layers, size_t head, size_t peer, bool sends);

size_t lw_owner_of_head(const lw_replica *replica, size_t head);

/* Each makes the loaded model one that leads, or that can follow. */
void lw_lead(lw_replica *led);
void lw_prepare_to_follow(lw_replica *own);

void lw_replica_free(lw_replica *replica);

#endif
