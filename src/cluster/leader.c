/* The leader's model: whatever is done to one of its states is ordered for the followers' too. Any thread may
 * do that, so one lock keeps an order and its messages together. */
#include <pthread.h>

#include "attention/read/visible.h"
#include "base/error.h"
#include "cluster/orders.h"

static lw_replica *replica;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_stepping; /* under the model's lock */

static void begin(lw_order order)
{
    pthread_mutex_lock(&lock);
    lw_order_pass(&order);
}

static lw_status end(lw_status own)
{
    lw_status status = lw_cluster_agree(own);
    pthread_mutex_unlock(&lock);
    return status;
}

static void tell(lw_order order)
{
    begin(order);
    pthread_mutex_unlock(&lock);
}

static lw_order about(lw_order_kind kind, const lw_state *state, uint64_t number)
{
    return (lw_order){kind, number, .part.state = (uintptr_t)state};
}

static lw_order with_shape(lw_order order, const lw_wave_shape *shapes)
{
    const lw_wave_shape *s = &shapes[shapes[LW_LAYER_FULL].layers > 0 ? LW_LAYER_FULL : LW_LAYER_SLIDING];
    order.shape = (lw_order_shape){s->sinks, s->window, s->cells, s->horizon};
    return order;
}

static void free_state(lw_state *state)
{
    if (state) {
        tell(about(LW_ORDER_FREE, state, 0));
        replica->local.free_state(state);
    }
}

static lw_status create_state(lw_state **out, lw_backend *backend, const lw_wave_shape *shapes)
{
    LW_TRY(replica->local.create_state(out, backend, shapes));
    begin(with_shape(about(LW_ORDER_CREATE, *out, 0), shapes));
    lw_status status = end(LW_OK);
    if (status != LW_OK) {
        free_state(*out);
        *out = NULL;
    }
    return status;
}

static lw_status admit_state(lw_state *state)
{
    begin(about(LW_ORDER_ADMIT, state, 0));
    return end(replica->local.admit_state ? replica->local.admit_state(state) : LW_OK);
}

static void reset_state(lw_state *state)
{
    tell(about(LW_ORDER_RESET, state, 0));
    replica->local.reset_state(state);
}

static lw_status copy_state(lw_state *to, const lw_state *from)
{
    begin(about(LW_ORDER_COPY, to, (uintptr_t)from));
    return end(replica->local.copy_state(to, from));
}

static void place_state(lw_state *state, uint64_t tokens)
{
    tell(about(LW_ORDER_PLACE, state, tokens));
    replica->local.place_state(state, tokens);
}

/* Another rank's head of one kind of layer. All the heads of the copy are the same memory. */
typedef struct copy {
    lw_pages memory;
    lw_wave *layers;
} copy;

typedef struct visit {
    size_t head;
    copy copies[LW_ATTENTION_KINDS];
    size_t count;
    lw_status status;
} visit;

/* Our own first head has the same shape and counters. */
static void make_copy(void *user, const lw_wave *layers, size_t own_head)
{
    (void)own_head;
    visit *v = user;
    lw_wave_shape shape = layers->shape;
    shape.heads = 1;
    shape.first_head = v->head;
    size_t bytes = lw_wave_bytes_by_head(&shape);
    copy *made = &v->copies[v->count++];
    if (v->status == LW_OK) {
        v->status =
            lw_pages_alloc(&made->memory, bytes + shape.layers * sizeof(lw_wave), "a copy of one head");
    }
    if (v->status == LW_OK) {
        made->layers = (lw_wave *)(made->memory.data + bytes);
        lw_wave_init(made->layers, &shape, made->memory.data);
        lw_wave_place(made->layers, shape.layers, layers->seen);
    }
}

/* The visitor may wait for a disk, so it runs outside the lock. */
static lw_status visit_copies(const visit *v, lw_state *state, bool fills, lw_head_visitor visitor,
                              void *user)
{
    for (size_t i = 0; fills && i < v->count; i++) {
        visitor(user, v->copies[i].layers, 0);
    }
    begin(about(fills ? LW_ORDER_TAKE : LW_ORDER_GIVE, state, v->head));
    for (size_t i = 0; i < v->count; i++) {
        /* The owner says whether each is coming. */
        int is_ready = 0;
        size_t owner = lw_owner_of_head(replica, v->head);
        MPI_Recv(&is_ready, 1, MPI_INT, (int)owner, 0, lw_cluster_world.replica, MPI_STATUS_IGNORE);
        if (!is_ready) {
            break;
        }
        lw_order_pass_head(v->copies[i].layers, 0, owner, fills);
    }
    LW_TRY(end(LW_OK));
    for (size_t i = 0; !fills && i < v->count; i++) {
        visitor(user, v->copies[i].layers, 0);
    }
    return LW_OK;
}

static lw_status visit_head(lw_state *state, size_t head, bool fills, lw_head_visitor visitor, void *user)
{
    if (lw_owner_of_head(replica, head) == 0) {
        return replica->local.visit_head(state, head, fills, visitor, user);
    }
    visit v = {.head = head};
    lw_status status = replica->local.visit_head(state, 0, false, make_copy, &v);
    status = status == LW_OK ? v.status : status;
    status = status == LW_OK ? visit_copies(&v, state, fills, visitor, user) : status;
    for (size_t i = 0; i < v.count; i++) {
        lw_pages_free(&v.copies[i].memory);
    }
    return status;
}

static lw_status reserve(lw_backend *backend, const lw_wave_shape *shapes)
{
    begin(with_shape(about(LW_ORDER_RESERVE, NULL, 0), shapes));
    return end(replica->local.reserve(backend, shapes));
}

static lw_status widen_state(lw_backend *backend, lw_state *state, size_t window)
{
    begin(about(LW_ORDER_WIDEN, state, window));
    return end(replica->local.widen_state(backend, state, window));
}

/* Outside a step, the rows are for the leader's own use, and no follower waits for them. */
static void embed(lw_backend *backend, const lw_matrix *embedding, const lw_token *tokens, size_t first_row,
                  size_t rows)
{
    replica->local.embed(backend, embedding, tokens, first_row, rows);
    if (is_stepping) {
        lw_order_pass_rows(replica, first_row, rows);
    }
}

static lw_status step(const lw_model *model, lw_step_part *parts, size_t count)
{
    lw_order_part ordered[LW_STEP_ROWS] = {{0}};
    uint32_t refusals[LW_STEP_ROWS];
    for (size_t i = 0; i < count; i++) {
        size_t kept = parts[i].guide ? parts[i].count : parts[i].logit_rows;
        ordered[i] = (lw_order_part){(uintptr_t)parts[i].state, (uint32_t)parts[i].count, (uint32_t)kept};
    }
    begin((lw_order){LW_ORDER_STEP, count, .part = ordered[0]});
    lw_order_pass_parts(ordered, count);
    is_stepping = true;
    lw_status status = lw_model_step(model, parts, count);
    is_stepping = false;
    if (status != LW_OK && status != LW_ERROR_NUMERIC) {
        lw_cluster_abandon();
    }
    memset(refusals, 0xFF, count * sizeof *refusals);
    lw_order_pass_refusals(refusals, count);
    pthread_mutex_unlock(&lock);

    for (size_t i = 0; i < count; i++) {
        if (refusals[i] != UINT32_MAX && (parts[i].refusal == 0 || refusals[i] < parts[i].refusal)) {
            status = lw_step_refuse(&parts[i], refusals[i] - 1, lw_wave_refuse());
        }
    }
    return status;
}

static void free_backend(lw_backend *backend)
{
    tell(about(LW_ORDER_END, NULL, 0));
    replica->local.free(backend);
    lw_replica_free(replica);
}

void lw_lead(lw_replica *led)
{
    replica = led;
    lw_backend_ops *ops = &replica->ops;
    ops->free = free_backend;
    ops->create_state = create_state;
    ops->admit_state = admit_state;
    ops->free_state = free_state;
    ops->reset_state = reset_state;
    ops->copy_state = copy_state;
    ops->place_state = place_state;
    ops->visit_head = visit_head;
    ops->reserve = reserve;
    ops->widen_state = widen_state;
    ops->embed = embed;
    replica->model->step = step;
}
