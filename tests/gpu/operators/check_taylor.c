/* Taylor attention on a device, against the CPU's. */
#include <math.h>

#include "gpu/operators/operators.h"
#include "twins.h"

#define TOLERANCE 2e-5

enum {
    MASK = 1,
    STATE = 2,
    NEXT_STATE = 4,
    HALVES = 8,
    NO_BACKWARD = 16
};

typedef struct sizes {
    size_t outer; /* two batch axes */
    size_t inner;
    size_t kv_heads;
    size_t group;
    size_t tokens;
    size_t key;
    size_t value;
    unsigned has;
    twin_order order;
} sizes;

/* The first key is hidden, so a query has none at all. Hidden keys hold NaNs. */
static twin *make_mask(const sizes *z, const twin *k, const twin *v)
{
    twin *mask = twin_blank(SHAPE(z->outer, z->inner, z->tokens), LW_ITEM_BOOL, z->order);
    for (size_t i = 0; i < z->outer * z->inner * z->tokens; i++) {
        bool counts = i > 0 && rig_below(4) > 0;
        *(bool *)twin_item(mask, i) = counts;
        size_t key = i / z->tokens * z->kv_heads * z->tokens + i % z->tokens;
        if (!counts) {
            twin_set(k, key * z->key, NAN);
            twin_set(v, key * z->value, NAN);
        }
    }
    twin_send(k);
    twin_send(v);
    twin_send(mask);
    return mask;
}

/* Of some real keys, since random numbers could give a total near 0. */
static twin *make_state(const sizes *z, lw_view shape)
{
    twin *state = twin_blank(shape, LW_ITEM_F32, z->order);
    const lw_view *k =
        twin_normal(SHAPE(z->outer, z->inner, z->kv_heads, 9, z->key), LW_ITEM_F32, DENSE, 1)->on;
    lw_view values = SHAPE(z->outer, z->inner, z->kv_heads, 9, z->value);
    MUST(lw_taylor_forward(&(lw_taylor){.out = twin_blank(values, LW_ITEM_F32, DENSE)->on,
                                        .next_state = state->on,
                                        .q = k,
                                        .k = k,
                                        .v = twin_normal(values, LW_ITEM_F32, DENSE, 1)->on}));
    twin_send(state);
    return state;
}

static void run_case(sizes z)
{
    size_t heads = z.kv_heads * z.group;
    lw_item items[] = {z.has & HALVES ? LW_ITEM_BF16 : LW_ITEM_F32,
                       z.has & HALVES ? LW_ITEM_F16 : LW_ITEM_F32};
    lw_view of_state = SHAPE(z.outer, z.inner, z.kv_heads, lw_taylor_features(z.key), 1 + z.value);
    twin *q = twin_normal(SHAPE(z.outer, z.inner, heads, z.tokens, z.key), items[0], z.order, 1);
    twin *k = twin_normal(SHAPE(z.outer, z.inner, z.kv_heads, z.tokens, z.key), items[1], z.order, 1);
    twin *v = twin_normal(SHAPE(z.outer, z.inner, z.kv_heads, z.tokens, z.value), items[0], z.order, 1);
    twin *mask = z.has & MASK ? make_mask(&z, k, v) : NULL;
    twin *state = z.has & STATE ? make_state(&z, of_state) : NULL;
    twin *out = twin_blank(SHAPE(z.outer, z.inner, heads, z.tokens, z.value), items[1], z.order);
    twin *totals = z.has & NO_BACKWARD
                       ? NULL
                       : twin_blank(SHAPE(z.outer, z.inner, heads, z.tokens), LW_ITEM_F32, z.order);
    twin *next_state = z.has & NEXT_STATE ? twin_blank(of_state, LW_ITEM_F32, z.order) : NULL;
    lw_taylor calls[2];
    for (int s = HOST; s <= DEVICE; s++) {
        calls[s] = (lw_taylor){&out->on[s],
                               twin_view(totals, s),
                               twin_view(next_state, s),
                               &q->on[s],
                               &k->on[s],
                               &v->on[s],
                               twin_view(mask, s),
                               twin_view(state, s),
                               .scale = 1 / sqrtf((float)z.key)};
        MUST(s == HOST ? lw_taylor_forward(&calls[s]) : lw_gpu_taylor_forward(rig_gpu, &calls[s]));
    }
    AGREE(out, TOLERANCE);
    AGREE(totals, TOLERANCE);
    AGREE(next_state, TOLERANCE);
    if (!totals) {
        return;
    }

    twin_send(out); /* so that both start from one rounding */
    twin *d_out = twin_normal(out->on[HOST], items[0], z.order, 1);
    twin *d_next_state = next_state ? twin_normal(of_state, LW_ITEM_F32, z.order, 1e-3F) : NULL;
    twin *d_q = twin_blank(q->on[HOST], items[0], z.order);
    twin *d_k = twin_blank(k->on[HOST], items[1], z.order);
    twin *d_v = twin_blank(v->on[HOST], LW_ITEM_F32, z.order);
    twin *d_state = state ? twin_blank(of_state, LW_ITEM_F32, z.order) : NULL;
    for (int s = HOST; s <= DEVICE; s++) {
        lw_taylor_gradients d = {&d_q->on[s],           &d_k->on[s],   &d_v->on[s],
                                 twin_view(d_state, s), &d_out->on[s], twin_view(d_next_state, s)};
        MUST(s == HOST ? lw_taylor_backward(&d, &calls[s]) : lw_gpu_taylor_backward(rig_gpu, &d, &calls[s]));
    }
    AGREE(d_q, TOLERANCE);
    AGREE(d_k, TOLERANCE);
    AGREE(d_v, TOLERANCE);
    AGREE(d_state, TOLERANCE);
}

static void check_narrow(void)
{
    run_case((sizes){1, 1, 1, 1, 131, 2, 3, MASK | STATE | NEXT_STATE, SCRAMBLED});
    if (rig_small) {
        return;
    }
    run_case((sizes){1, 2, 2, 3, 45, 16, 16, 0, DENSE});
    run_case((sizes){2, 2, 2, 3, 391, 7, 33, MASK, SCRAMBLED});
    run_case((sizes){1, 1, 2, 2, 1301, 16, 16, STATE | HALVES, DENSE});
    run_case((sizes){1, 1, 1, 1, 1300, 33, 1, NEXT_STATE, PADDED});
}

static void check_wide(void)
{
    run_case((sizes){1, 1, 1, 2, 3, 1, 41, STATE | NEXT_STATE, DENSE});
    if (rig_small) {
        return;
    }
    run_case((sizes){1, 1, 1, 2, 70, 41, 70, MASK | STATE | NEXT_STATE, PADDED});
    run_case((sizes){1, 1, 1, 1, 1850, 40, 8, 0, DENSE});
    run_case((sizes){1, 1, 1, 4, 2, 128, 64, STATE | NEXT_STATE | HALVES, DENSE});
}

static void check_edges(void)
{
    run_case((sizes){1, 1, 1, 1, 0, 3, 2, STATE | NEXT_STATE, DENSE});
    run_case((sizes){1, 1, 1, 0, 5, 3, 2, STATE | NEXT_STATE, DENSE});
    run_case((sizes){0, 1, 1, 1, 5, 3, 2, NEXT_STATE, DENSE});
    run_case((sizes){2, 2, 1, 1, 2, 1, 1, NO_BACKWARD | HALVES, SCRAMBLED});
    if (!rig_small) {
        run_case((sizes){1, 1, 1, 1, 3, 512, 512, 0, DENSE});
        /* More units than a device has scratch memory for at once. */
        size_t units = 5 * lw_gpu_processors(rig_gpu) + 1;
        run_case((sizes){1, units, 1, 1, 2, 512, 512, NO_BACKWARD, DENSE});
    }
    lw_taylor wrong = {.q = twin_blank(SHAPE(1, 2, 513), LW_ITEM_F32, DENSE)->on};
    BOTH_FAIL(LW_ERROR_ARGUMENT, lw_taylor_forward(&wrong), lw_gpu_taylor_forward(rig_gpu, &wrong));
}

int main(int argc, char **argv)
{
    static const rig_check checks[] = {
        {"narrow", check_narrow}, {"wide", check_wide}, {"edges", check_edges}};
    return rig_main(argc, argv, checks, LW_COUNT(checks));
}
