/* attention/fold/fold.c and share.c: ends a block. */

FUNCTION void close_statistics(const lw_fold_arguments *a, const head *h)
{
    uint32_t slots = a->shape.first_slots[LW_REGION_SINKS];
    for (uint32_t slot = THREAD; slot < slots; slot += THREADS) {
        bool leaves = (slot + slots - a->edge_slot) % slots < a->leaving;
        h->past_heat[slot] = leaves ? 0 : heat_now(h->past_heat[slot], h->fresh_heat[slot]);
        h->fresh_heat[slot] = 0;
    }
    for (uint32_t i = THREAD; i < a->shape.width; i += THREADS) {
        h->energy[i] *= LW_ENERGY_DECAY;
    }
}

/* What the merges lose of one pair of the keys. */
FUNCTION float scatter_of(const list *l, uint32_t i)
{
    uint32_t j = i + l->items / 4;
    float scatter = 0;
    float mass = 0;
    pair mean = {0, 0};
    for (uint32_t merge = 0; merge < l->summary->merges; merge++) {
        lw_cell_merge m = l->h.plan[merge];
        if (merge == 0 || m.home != l->h.plan[merge - 1].home) {
            mass = l->cells[m.home].mass;
            mean.x = item_of(l, m.home, i);
            mean.y = item_of(l, m.home, j);
        }
        float share = l->cells[m.joining].mass / (mass + l->cells[m.joining].mass);
        pair difference = {item_of(l, m.joining, i) - mean.x, item_of(l, m.joining, j) - mean.y};
        scatter += mass * share * (difference.x * difference.x + difference.y * difference.y) / 2;
        mean.x += share * difference.x;
        mean.y += share * difference.y;
        mass += l->cells[m.joining].mass;
    }
    return scatter;
}

/* Makes all the merges into the home of merge `first`. */
FUNCTION void merge_into_home(const list *l, uint32_t first)
{
    const GLOBAL lw_cell_merge *plan = l->h.plan;
    uint32_t home = plan[first].home;
    uint32_t end = first;
    while (end < l->summary->merges && plan[end].home == home) {
        end++;
    }
    for (uint32_t side = 0; side < 2; side++) {
        float mean[LW_MAX_HEAD_WIDTH];
        get_side(mean, l, home, side);
        float mass = l->cells[home].mass;
        for (uint32_t merge = first; merge < end; merge++) {
            lw_gpu_cell joining = l->cells[plan[merge].joining];
            float scale = float_of_f16(side ? joining.scales[1] : joining.scales[0]);
            float share = joining.mass / (mass + joining.mass);
            UNROLL_8 for (uint32_t i = 0; i < l->items / 2; i++)
            {
                mean[i] += share * (scale * (float)*code_at(l, plan[merge].joining, side * l->items / 2 + i) -
                                    mean[i]);
            }
            mass += joining.mass;
        }
        put_side(l, home, side, mean);
    }
    GLOBAL lw_gpu_cell *cell = l->cells + home;
    for (uint32_t merge = first; merge < end; merge++) {
        GLOBAL lw_gpu_cell *joining = l->cells + plan[merge].joining;
        cell->age += joining->mass / (cell->mass + joining->mass) * (joining->age - cell->age);
        cell->heat += joining->heat;
        cell->mass += joining->mass;
        joining->mass = 0;
    }
}

FUNCTION void cap_age(const lw_fold_arguments *a, const list *l, uint32_t cell)
{
    uint32_t leap = ceil_div(a->shape.horizon - a->shape.window, 4);
    float age = fmin(l->cells[cell].age, 0x1p31F); /* a damaged state's may fit no integer */
    uint32_t shift = ceil_div((uint32_t)ceil(age) - a->shape.horizon, leap) * leap;
    uint32_t pairs = a->shape.width / 2;
    float x[LW_MAX_HEAD_WIDTH];
    get_side(x, l, cell, 0);
    for (uint32_t i = 0; i < pairs; i++) {
        pair later = rotated(x[i], x[i + pairs], shift * rope_of(a, l)->increments[i]);
        x[i] = later.x;
        x[i + pairs] = later.y;
    }
    put_side(l, cell, 0, x);
    get_side(x, l, cell, 1); /* the CPU rounds the value again too */
    put_side(l, cell, 1, x);
    l->cells[cell].age -= (float)shift;
}

/* A work group for each list. */
KERNEL(merge_cells, LW_GPU_THREADS)
{
    BEGIN_FOLD();
    list l = own_list(&a);
    close_statistics(&a, &l.h);
    uint32_t pairs = a.shape.width / 2;
    float scatter = THREAD < pairs ? rope_of(&a, &l)->steadiness[THREAD] * scatter_of(&l, THREAD) : 0;
    SYNC();
    for (uint32_t merge = THREAD; merge < l.summary->merges; merge += THREADS) {
        if (merge == 0 || l.h.plan[merge].home != l.h.plan[merge - 1].home) {
            merge_into_home(&l, merge);
        }
    }
    SYNC();

    uint32_t count = a.merges ? l.summary->count : 0;
    float excess = 0;
    for (uint32_t cell = THREAD; cell < count; cell += THREADS) {
        excess += fmax(l.cells[cell].mass - 1, 0.0F);
    }
    excess = group_sum(crew, excess);
    float room = (float)(a.shape.horizon - quota(&a.shape, l.h.ledger->next_gained));
    float keep = excess > room ? room / excess : 1;
    for (uint32_t cell = THREAD; cell < count; cell += THREADS) {
        float mass = l.cells[cell].mass;
        l.cells[cell].mass = mass > 1 ? 1 + (mass - 1) * keep : mass;
        if (mass > 0 && l.cells[cell].age > (float)a.shape.horizon) {
            cap_age(&a, &l, cell);
        }
    }
    if (a.merges && THREAD < pairs) {
        l.h.key_variance[THREAD + pairs] = l.h.key_variance[THREAD] =
            (l.h.key_variance[THREAD] + scatter) * keep;
    }
    if (a.merges && THREAD == 0) {
        l.h.ledger->dof = fmax(fmin(excess, room), 1.0F);
    }
}

FUNCTION bool trade(const lw_fold_arguments *a, uint32_t head_index)
{
    lw_trade offers = {a->shape.cells, a->shape.greatest_quota, 0, 0};
    for (uint32_t layer = 0; layer < a->shape.layers; layer++) {
        lw_trade_offer(&offers, head_at(a->state, &a->shape, layer, head_index).ledger);
    }
    return lw_trade_close(&offers);
}

/* Gives the layers the runs that were decided on, and decides the next. A thread for each head. */
KERNEL(share_cells, LW_GPU_THREADS)
{
    BEGIN_FOLD();
    uint32_t head_index = GROUP * THREADS + THREAD;
    if (head_index >= a.shape.heads) {
        return;
    }
    int32_t before = 0;
    for (uint32_t layer = 0; layer < a.shape.layers; layer++) {
        GLOBAL lw_ledger *ledger = head_at(a.state, &a.shape, layer, head_index).ledger;
        ledger->gained_before = before;
        ledger->gained = ledger->next_gained;
        before += ledger->gained;
    }
    while (a.merges && trade(&a, head_index)) {
    }
}
