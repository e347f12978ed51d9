/* attention/fold/cells.c: each head's cells as a list, from the state and back. A thread has a cell.
 *
 * No kernel of a fold lets the next begin early, since a read looks at the ledgers before it waits. */

#define BEGIN_FOLD()                                                                                         \
    BEGIN_EARLY(lw_fold_arguments);                                                                          \
    await()

typedef struct list {
    head h;
    uint32_t layer;
    uint32_t items; /* of a cell: 2 * width */
    GLOBAL lw_list_summary *summary;
    GLOBAL lw_gpu_cell *cells;
    GLOBAL int8_t *codes;
    GLOBAL uint64_t *ranks;
    GLOBAL uint32_t *homes;
} list;

FUNCTION list list_from(const lw_fold_arguments *a, uint32_t number, uint32_t first)
{
    list l;
    l.layer = number / a->shape.heads;
    l.h = head_at(a->state, &a->shape, l.layer, number % a->shape.heads);
    l.items = 2 * a->shape.width;
    l.summary = a->summaries + number;
    l.cells = a->cells + first;
    l.codes = a->codes + (uint64_t)first * l.items;
    l.ranks = a->ranks + first;
    l.homes = a->homes + first;
    return l;
}

/* This work group's, once it has been gathered. */
FUNCTION list own_list(const lw_fold_arguments *a)
{
    uint32_t number = a->first_list + GROUP / a->groups_for_list;
    return list_from(a, number, a->summaries[number].first);
}

FUNCTION GLOBAL const lw_gpu_rope *rope_of(const lw_fold_arguments *a, const list *l)
{
    return a->rope + l->layer * a->shape.rope_step;
}

FUNCTION GLOBAL int8_t *code_at(const list *l, uint32_t cell, uint32_t item)
{
    return l->codes + in_panels(cell, l->items, item);
}

/* Side 0 is the key, and 1 the value. */
FUNCTION void get_side(float *x, const list *l, uint32_t cell, uint32_t side)
{
    float scale = float_of_f16(l->cells[cell].scales[side]);
    UNROLL_8 for (uint32_t i = 0; i < l->items / 2; i++)
    {
        x[i] = scale * (float)*code_at(l, cell, side * l->items / 2 + i);
    }
}

FUNCTION void put_side(const list *l, uint32_t cell, uint32_t side, const float *x)
{
    float largest = 0;
    UNROLL_8 for (uint32_t i = 0; i < l->items / 2; i++)
    {
        largest = fmax(largest, fabs(x[i]));
    }
    uint32_t scale = f16_of_float(largest / 127) + 1;
    float factor = 1 / float_of_f16(scale);
    l->cells[cell].scales[side] = (uint16_t)scale;
    UNROLL_8 for (uint32_t i = 0; i < l->items / 2; i++)
    {
        *code_at(l, cell, side * l->items / 2 + i) = (int8_t)rint(x[i] * factor);
    }
}

FUNCTION float heat_now(float past, uint32_t fresh)
{
    float now = LW_HEAT_DECAY * past + (float)fresh;
    return now > LW_LEAST_HEAT ? now : 0;
}

FUNCTION void gather_cell(const list *l, const run *r, uint32_t cell)
{
    uint32_t width = l->items / 2;
    for (uint32_t first = 0; first < width; first += 16) {
        four_words value = load_16(r->values + (uint64_t)cell * width + first);
        int8_t key[16];
        UNROLL for (uint32_t i = 0; i < 16; i++)
        {
            key[i] = r->keys[in_panels(cell, width, first + i)];
        }
        UNROLL for (uint32_t i = 0; i < 16; i++)
        {
            *code_at(l, cell, first + i) = key[i];
            *code_at(l, cell, width + first + i) = (int8_t)(value.at[i / 4] >> (i % 4 * 8));
        }
    }
    lw_gpu_cell gathered = {r->mass[cell],
                            r->age[cell] + LW_BLOCK,
                            heat_now(r->past_heat[cell], r->fresh_heat[cell]),
                            {r->key_scales[cell], r->value_scales[cell]}};
    l->cells[cell] = gathered;
}

/* `offset` counts from the edge of the window. */
FUNCTION void gather_token(const lw_fold_arguments *a, const list *l, uint32_t cell, uint32_t offset)
{
    uint32_t slot = (a->edge_slot + offset) % a->shape.first_slots[LW_REGION_SINKS];
    kv_tile t = tile_at(&a->shape, &l->h, slot);
    lw_gpu_cell gathered = {
        1, (float)(a->edge_age - offset), heat_now(l->h.past_heat[slot], l->h.fresh_heat[slot]), {0, 0}};
    l->cells[cell] = gathered;
    for (uint32_t side = 0; side < 2; side++) {
        float x[LW_MAX_HEAD_WIDTH];
        UNROLL_8 for (uint32_t i = 0; i < a->shape.width; i++)
        {
            x[i] = float_of_f16(side ? *value_item(&t, slot, i) : *key_item(&t, a->shape.width, slot, i));
        }
        put_side(l, cell, side, x);
    }
}

KERNEL(gather_cells, LW_GPU_THREADS)
{
    BEGIN_FOLD();
    uint32_t number = a.first_list + GROUP / a.groups_for_list;
    uint32_t layer = number / a.shape.heads;
    head h = head_at(a.state, &a.shape, layer, number % a.shape.heads);
    uint32_t start = run_start(&a.shape, &h, layer);
    uint32_t room = ceil_div(a.shape.cells, LW_PANEL) * LW_PANEL + LW_BLOCK;
    uint32_t first = number % a.shape.heads * a.shape.layers * room + start + layer * LW_BLOCK;
    list l = list_from(&a, number, first);
    run r = run_at(&a.shape, &h, start);

    uint32_t live = live_cells(&h, a.even_cells);
    uint32_t count = live + a.leaving - a.leaving_sinks;
    uint32_t cell = GROUP % a.groups_for_list * THREADS + THREAD;
    if (cell == 0) {
        l.summary->first = first;
        l.summary->count = count;
        l.summary->merges = a.merges ? count - quota(&a.shape, h.ledger->next_gained) : 0;
    }
    if (cell < live) {
        gather_cell(&l, &r, cell);
    } else if (cell < count) {
        gather_token(&a, &l, cell, a.leaving_sinks + cell - live);
    }
}

/* Past the list's end, this stores what lw_run_fill_panel() does. */
FUNCTION void store_cell(const list *l, const run *r, uint32_t slot, uint32_t cell)
{
    uint32_t width = l->items / 2;
    bool is_filler = cell >= l->summary->count;
    for (uint32_t first = 0; first < width; first += 16) {
        four_words value = {{0, 0, 0, 0}};
        int8_t key[16];
        UNROLL for (uint32_t i = 0; i < 16; i++)
        {
            key[i] = is_filler ? 0 : *code_at(l, cell, first + i);
            value.at[i / 4] |= (is_filler ? 0 : (uint32_t)(uint8_t)*code_at(l, cell, width + first + i))
                               << (i % 4 * 8);
        }
        UNROLL for (uint32_t i = 0; i < 16; i++)
        {
            r->keys[in_panels(slot, width, first + i)] = key[i];
        }
        store_16(r->values + (uint64_t)slot * width + first, value);
    }
    lw_gpu_cell stored = {1, 0, 0, {(uint16_t)f16_of_float(1), 0}};
    if (!is_filler) {
        stored = l->cells[cell];
    }
    r->key_scales[slot] = stored.scales[0];
    r->value_scales[slot] = stored.scales[1];
    r->mass[slot] = stored.mass;
    r->age[slot] = stored.age;
    r->past_heat[slot] = stored.heat;
    r->fresh_heat[slot] = 0;
}

/* Every list has left its arena, so each goes straight to its new run, and no run has to move. */
KERNEL(store_cells, LW_GPU_THREADS)
{
    BEGIN_FOLD();
    list l = own_list(&a);
    uint32_t cell = GROUP % a.groups_for_list * THREADS + THREAD;
    uint32_t merges = l.summary->merges;
    uint32_t end = ceil_div(l.summary->count - merges, LW_PANEL) * LW_PANEL + merges;
    uint32_t slot = cell;
    bool stays = cell < end;
    for (uint32_t i = 0; cell < end && i < merges; i++) {
        slot -= l.h.plan[i].joining < cell;
        stays = stays && l.h.plan[i].joining != cell;
    }
    if (stays) {
        run r = run_at(&a.shape, &l.h, run_start(&a.shape, &l.h, l.layer));
        store_cell(&l, &r, slot, cell);
    }
}
