#include "operators/taylor/pass.h"

/* A member of a chunk. The heads of one token are neighbours, so even a single token fills several lanes. */
typedef struct member_place {
    size_t head;
    size_t step; /* in the order of the pass */
} member_place;

static void advance(member_place *at, size_t heads)
{
    if (++at->head == heads) {
        *at = (member_place){0, at->step + 1};
    }
}

static size_t token_at(const lw_desk *d, member_place at)
{
    return d->pass->kind == LW_PASS_KEYS ? d->pass->tokens - 1 - at.step : at.step;
}

static lw_row row_at(const lw_desk *d, const lw_view *view, member_place at)
{
    return lw_view_row_at(view, at.head, token_at(d, at));
}

/* The same, for floats. It also asks for the row of a later token: the hardware loses track of these short
 * bursts between the products, and more so where tokens lie far apart. */
static inline lw_row streamed_row(const lw_desk *d, const lw_view *view, member_place at, size_t size)
{
    member_place later = {at.head, lw_min(at.step + LW_PANEL, d->pass->tokens - 1)};
    lw_prefetch(row_at(d, view, later).data, size * (size_t)lw_item_bytes(view->item));
    return row_at(d, view, at);
}

static bool key_counts(const lw_desk *d, member_place at)
{
    return !d->pass->call->mask || *(const uint8_t *)row_at(d, &d->mask, at).data;
}

static float inverse_of(float total)
{
    return total != 0 ? 1 / total : 0;
}

lw_pass lw_pass_describe(lw_pass_kind kind, const lw_taylor *call, const lw_taylor_gradients *gradients)
{
    lw_pass pass = {.kind = kind,
                    .call = call,
                    .gradients = gradients,
                    .tokens = lw_view_size(call->q, 2),
                    .group = lw_view_size(call->q, 3) / lw_max(1, lw_view_size(call->k, 3))};
    bool backwards = kind == LW_PASS_KEYS;
    pass.writers = backwards ? pass.group : 1;
    pass.readers = backwards ? 1 : pass.group;
    pass.first_state = backwards ? gradients->next_state : call->state;
    if (kind != LW_PASS_QUERIES) {
        pass.last_state = backwards ? gradients->state : call->next_state;
    }
    return pass;
}

void lw_desk_carve(lw_desk *desk, lw_carver *carver, const lw_pass *pass, const lw_kernels *kernels,
                   size_t tokens)
{
    lw_chunk *c = &desk->chunk;
    desk->pass = pass;
    *c = (lw_chunk){.kernels = kernels,
                    .key_size = lw_view_size(pass->call->k, 1),
                    .value_size = lw_view_size(pass->call->v, 1)};
    lw_chunk_carve(c, carver, tokens * pass->writers, tokens * pass->readers);
    c->sums = pass->kind == LW_PASS_QUERIES ? NULL : c->sums;
    c->slopes = pass->kind == LW_PASS_FORWARD ? NULL : c->slopes;
    desk->x_rows = lw_carve(carver, LW_PANEL * (c->x_items - 1), sizeof(float));
    desk->y_rows = lw_carve(carver, LW_PANEL * c->row_stride, sizeof(float));
    desk->spare = lw_carve(carver, LW_PANEL * lw_max(c->x_items - 1, c->y_items - 1), sizeof(float));
    desk->out_row = lw_carve(carver, c->row_stride, sizeof(float));
}

/* `heads` heads from `first`, which counts through the batch too. `axes` is 2 if a token has one item. */
static lw_view heads_of(const lw_view *view, size_t axes, size_t first, size_t heads)
{
    if (!view || heads == 0) {
        return (lw_view){0};
    }
    lw_view head = lw_view_part(view, axes - 1, first);
    return (lw_view){.data = head.data,
                     .item = head.item,
                     .rank = 3,
                     .strides = {view->strides[view->rank - axes], head.strides[0], head.strides[1]}};
}

void lw_desk_turn_to(lw_desk *desk, size_t unit)
{
    const lw_taylor *call = desk->pass->call;
    size_t group = desk->pass->group;
    desk->q = heads_of(call->q, 3, unit * group, group);
    desk->k = heads_of(call->k, 3, unit, 1);
    desk->v = heads_of(call->v, 3, unit, 1);
    desk->out = heads_of(call->out, 3, unit * group, group);
    desk->totals = heads_of(call->totals, 2, unit * group, group);
    if (call->mask) {
        lw_row mask = lw_view_row(call->mask, unit / lw_view_size(call->k, 3));
        desk->mask = (lw_view){.data = mask.data, .item = mask.item, .rank = 3, .strides = {0, mask.stride}};
    }
    const lw_taylor_gradients *gradients = desk->pass->gradients;
    if (gradients) {
        desk->q_gradient = heads_of(gradients->q, 3, unit * group, group);
        desk->k_gradient = heads_of(gradients->k, 3, unit, 1);
        desk->v_gradient = heads_of(gradients->v, 3, unit, 1);
        desk->out_gradient = heads_of(gradients->out, 3, unit * group, group);
    }
}

static float load_nothing(const lw_desk *d, float *x, float *y)
{
    memset(x, 0, d->chunk.key_size * sizeof(float));
    memset(y, 0, d->chunk.value_size * sizeof(float));
    return 0;
}

/* These two leave out the first item of x and of y, and return that of y. A key that does not count is not
 * even read, so padding may hold anything. */
static float load_key(const lw_desk *d, float *x, float *y, member_place at)
{
    if (!key_counts(d, at)) {
        return load_nothing(d, x, y);
    }
    lw_row_load(x, streamed_row(d, &d->k, at, d->chunk.key_size), 1, d->chunk.key_size);
    lw_row_load(y, streamed_row(d, &d->v, at, d->chunk.value_size), 1, d->chunk.value_size);
    return 1;
}

static float load_query(const lw_desk *d, float *x, float *y, member_place at)
{
    const lw_chunk *c = &d->chunk;
    lw_row_load(x, streamed_row(d, &d->q, at, c->key_size), d->pass->call->scale, c->key_size);
    if (d->pass->kind == LW_PASS_FORWARD) {
        return 0;
    }
    float total = *(const float *)streamed_row(d, &d->totals, at, 1).data;
    lw_row_load(y, streamed_row(d, &d->out_gradient, at, c->value_size), inverse_of(total), c->value_size);
    lw_row_load(d->out_row, streamed_row(d, &d->out, at, c->value_size), 1, c->value_size);
    return -c->kernels->dot(y, d->out_row, c->row_stride);
}

static void load_members(lw_desk *d, lw_members *members, size_t first, size_t count)
{
    const lw_chunk *c = &d->chunk;
    bool writes = members == &c->writers;
    bool keys = writes != (d->pass->kind == LW_PASS_KEYS);
    size_t heads = keys ? 1 : d->pass->group;
    size_t x_stride = c->x_items - 1;
    member_place at = {0, first};
    members->count = count * heads;
    for (size_t done = 0; done < members->count; done += LW_PANEL) {
        float *x = members->x + done * c->x_items;
        float *y = members->y + done * c->y_items;
        float *y_rows = writes ? c->writer_rows + done * c->row_stride : d->y_rows;
        for (size_t lane = 0; lane < LW_PANEL; lane++, advance(&at, heads)) {
            float *x_row = d->x_rows + lane * x_stride;
            float *y_row = y_rows + lane * c->row_stride;
            x[lane] = 1;
            if (done + lane >= members->count) {
                y[lane] = load_nothing(d, x_row, y_row);
            } else {
                y[lane] = keys ? load_key(d, x_row, y_row, at) : load_query(d, x_row, y_row, at);
            }
        }
        c->kernels->transpose(x + LW_PANEL, LW_PANEL, d->x_rows, x_stride, LW_PANEL, x_stride);
        if (writes || c->slopes) {
            c->kernels->transpose(y + LW_PANEL, LW_PANEL, y_rows, c->row_stride, LW_PANEL, c->y_items - 1);
        }
    }
}

void lw_desk_load_writers(lw_desk *desk, size_t first, size_t count)
{
    load_members(desk, &desk->chunk.writers, first, count);
}

void lw_desk_load_readers(lw_desk *desk, size_t first, size_t count)
{
    load_members(desk, &desk->chunk.readers, first, count);
    member_place at = {0, 0};
    for (size_t i = 0; i < desk->chunk.readers.count; i++, advance(&at, desk->pass->readers)) {
        desk->chunk.visible[i] = (int32_t)((at.step + 1) * desk->pass->writers);
    }
}

/* What a reader's result is multiplied by. `total` is the result's first item. */
static float factor_of(const lw_desk *d, float total)
{
    if (d->pass->kind == LW_PASS_FORWARD) {
        return inverse_of(total);
    }
    return d->pass->kind == LW_PASS_QUERIES ? d->pass->call->scale : 1;
}

static void store_panels(const lw_desk *d, const lw_view *view, const float *panels, size_t size,
                         size_t first)
{
    const lw_chunk *c = &d->chunk;
    size_t stride = lw_round_up(size, LW_HALF_PANEL);
    member_place at = {0, first};
    for (size_t done = 0; done < c->readers.count; done += LW_PANEL) {
        const float *panel = panels + done * (1 + stride);
        c->kernels->transpose(d->spare, stride, panel + LW_PANEL, LW_PANEL, stride, LW_PANEL);
        size_t lanes = lw_min(LW_PANEL, c->readers.count - done);
        for (size_t lane = 0; lane < lanes; lane++, advance(&at, d->pass->readers)) {
            float *result = d->spare + lane * stride;
            if (d->pass->kind == LW_PASS_KEYS && !key_counts(d, at)) {
                memset(result, 0, size * sizeof(float));
            }
            if (d->pass->kind == LW_PASS_FORWARD && d->pass->call->totals) {
                *(float *)streamed_row(d, &d->totals, at, 1).data = panel[lane];
            }
            lw_row_store(streamed_row(d, view, at, size), result, factor_of(d, panel[lane]), size);
        }
    }
}

void lw_desk_store_results(lw_desk *desk, size_t first)
{
    const lw_chunk *c = &desk->chunk;
    bool keys = desk->pass->kind == LW_PASS_KEYS;
    if (c->sums) {
        store_panels(desk, keys ? &desk->v_gradient : &desk->out, c->sums, c->value_size, first);
    }
    if (c->slopes) {
        store_panels(desk, keys ? &desk->k_gradient : &desk->q_gradient, c->slopes, c->key_size, first);
    }
}
