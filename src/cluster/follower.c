/* A follower carries out orders. One that has no heads has no states either. */
#include <stdlib.h>

#include "base/error.h"
#include "cluster/orders.h"

typedef struct named_state {
    uint64_t name;
    lw_state *state;
} named_state;

static lw_replica *replica;
static named_state *states;
static size_t state_count;

/* NULL if there is none of that name. */
static named_state *find(uint64_t name)
{
    for (size_t i = 0; i < state_count; i++) {
        if (states[i].name == name) {
            return &states[i];
        }
    }
    return NULL;
}

static lw_state *state_named(uint64_t name)
{
    const named_state *known = find(name);
    return known ? known->state : NULL;
}

static void shapes_of(lw_wave_shape *out, const lw_order *order)
{
    lw_wave_shape leading = lw_model_wave_shape(replica->model);
    leading.sinks = order->shape.sinks;
    leading.window = order->shape.window;
    leading.cells = order->shape.cells;
    leading.horizon = order->shape.horizon;
    lw_model_state_shapes(out, replica->model, &leading);
}

static lw_status create(const lw_order *order)
{
    named_state *more = lw_resize(states, state_count + 1, sizeof *more);
    if (!more) {
        return LW_ERROR_MEMORY;
    }
    states = more;
    lw_wave_shape shapes[LW_ATTENTION_KINDS];
    shapes_of(shapes, order);
    LW_TRY(replica->local.create_state(&states[state_count].state, replica->model->backend, shapes));
    states[state_count++].name = order->part.state;
    return LW_OK;
}

static lw_status reserve(const lw_order *order)
{
    lw_wave_shape shapes[LW_ATTENTION_KINDS];
    shapes_of(shapes, order);
    return replica->local.reserve(replica->model->backend, shapes);
}

static void tell_leader(int is_ready)
{
    MPI_Send(&is_ready, 1, MPI_INT, 0, 0, lw_cluster_world.replica);
}

static void pass_head(void *gives, const lw_wave *layers, size_t head)
{
    tell_leader(true);
    lw_order_pass_head(layers, head, 0, *(bool *)gives);
}

static lw_status hand_over(lw_state *state, size_t head, bool gives)
{
    if (lw_owner_of_head(replica, head) != lw_cluster_mesh()->share) {
        return LW_OK;
    }
    lw_status status = replica->local.visit_head(state, head - replica->model->shard.first_kv_head, !gives,
                                                 pass_head, &gives);
    if (status != LW_OK) {
        tell_leader(false);
    }
    return status;
}

/* For the orders that can fail. */
static lw_status attempt(const lw_order *order, lw_state *state)
{
    const lw_backend_ops *ops = &replica->local;
    switch (order->kind) {
    case LW_ORDER_CREATE:
        return create(order);
    case LW_ORDER_ADMIT:
        return ops->admit_state ? ops->admit_state(state) : LW_OK;
    case LW_ORDER_COPY:
        return ops->copy_state(state, state_named(order->number));
    case LW_ORDER_RESERVE:
        return reserve(order);
    case LW_ORDER_WIDEN:
        return ops->widen_state(replica->model->backend, state, order->number);
    default:
        return hand_over(state, order->number, order->kind == LW_ORDER_GIVE);
    }
}

static void embed(lw_backend *backend, const lw_matrix *embedding, const lw_token *tokens, size_t first_row,
                  size_t rows)
{
    (void)backend;
    (void)embedding;
    (void)tokens;
    lw_order_pass_rows(replica, first_row, rows);
}

static void step(const lw_order *order)
{
    size_t count = order->number;
    lw_order_part ordered[LW_STEP_ROWS] = {order->part};
    lw_step_part parts[LW_STEP_ROWS];
    uint32_t refusals[LW_STEP_ROWS];
    lw_order_pass_parts(ordered, count);
    for (size_t i = 0; i < count; i++) {
        parts[i] = (lw_step_part){state_named(ordered[i].state), NULL, ordered[i].count,
                                  .logit_rows = ordered[i].kept_rows};
    }
    lw_status status = lw_model_step(replica->model, parts, count);
    if (status != LW_OK && status != LW_ERROR_NUMERIC) {
        lw_cluster_abandon();
    }
    for (size_t i = 0; i < count; i++) {
        refusals[i] = parts[i].refusal > 0 ? (uint32_t)parts[i].refusal : UINT32_MAX;
    }
    lw_order_pass_refusals(refusals, count);
}

static void carry_out(const lw_order *order)
{
    const lw_backend_ops *ops = &replica->local;
    named_state *known = find(order->part.state);
    switch (order->kind) {
    case LW_ORDER_STEP:
        step(order);
        break;
    case LW_ORDER_FREE:
        if (known) {
            ops->free_state(known->state);
            *known = states[--state_count];
        }
        break;
    case LW_ORDER_RESET:
        if (known) {
            ops->reset_state(known->state);
        }
        break;
    case LW_ORDER_PLACE:
        if (known) {
            ops->place_state(known->state, order->number);
        }
        break;
    default:
        (void)lw_cluster_agree(
            replica->model->shard.kv_heads > 0 ? attempt(order, known ? known->state : NULL) : LW_OK);
    }
}

void lw_prepare_to_follow(lw_replica *own)
{
    replica = own;
    replica->ops.embed = embed;
}

void lw_cluster_follow(lw_model *model)
{
    lw_order order = {0};
    for (lw_order_pass(&order); order.kind != LW_ORDER_END; lw_order_pass(&order)) {
        carry_out(&order);
    }
    free(states);
    states = NULL;
    lw_model_free(model);
    lw_replica_free(replica);
}
