/* attention/fold/plan.c: chooses merges by Ward's rule. Sketches are made from the codes as they are needed,
 * and distances are taken between them directly, so their mean does not matter. */

/* The item of a cell that item k of its sketch is. */
FUNCTION uint32_t sketched(const lw_gpu_shape *shape, uint32_t k)
{
    uint32_t pairs = shape->width / 4;
    uint32_t first = shape->head_size / 2 - min(shape->head_size / 2, pairs);
    return k < pairs ? first + k : k < 2 * pairs ? first + k + pairs : k + 2 * pairs;
}

FUNCTION float item_of(const list *l, uint32_t cell, uint32_t item)
{
    return float_of_f16(l->cells[cell].scales[item >= l->items / 2]) * (float)*code_at(l, cell, item);
}

/* Sums around the first cell's item lose little to cancellation. */
FUNCTION float variance_of(const list *l, uint32_t item)
{
    uint32_t count = l->summary->count;
    float origin = item_of(l, 0, item);
    float sum = 0;
    float squares = 0;
    for (uint32_t first = 0; first < count; first += 16) {
        four_words codes = load_16(code_at(l, first, item));
        UNROLL for (uint32_t i = 0; i < 16; i++)
        {
            float scale = float_of_f16(l->cells[min(first + i, count - 1)].scales[item >= l->items / 2]);
            float x = first + i < count ? scale * float_of_byte(codes.at[i / 4], i % 4) - origin : 0;
            sum += x;
            squares += x * x;
        }
    }
    float mean = sum / (float)count;
    return fmax(squares / (float)count - mean * mean, 0.0F);
}

/* A work group for each list, and a thread for each item of the sketch. */
KERNEL(measure_cells, LW_GPU_THREADS)
{
    BEGIN_FOLD();
    list l = own_list(&a);
    uint32_t width = a.shape.width;
    bool is_key = THREAD < width / 2;
    uint32_t item = sketched(&a.shape, THREAD);
    float variance = variance_of(&l, item);

    float mean_energy = group_sum(crew, l.h.energy[THREAD]) / (float)a.shape.head_size;
    float metric = 0;
    if (is_key) {
        float of_pair = (l.h.energy[item] + l.h.energy[(item + width / 2) % width]) / 2;
        metric = rope_of(&a, &l)->steadiness[item] * (of_pair + LW_RIDGE * mean_energy);
    }
    float of_keys = LW_TINY + group_sum(crew, metric * variance);
    float of_values = LW_TINY + group_sum(crew, is_key ? 0 : variance);
    l.summary->factors[THREAD] = sqrt(is_key ? metric / of_keys : LW_VALUE_WEIGHT / of_values);

    float heat = 0;
    UNROLL_8 for (uint32_t cell = THREAD; cell < l.summary->count; cell += THREADS)
    {
        heat += l.cells[cell].heat;
    }
    heat = group_sum(crew, heat);
    if (THREAD == 0) {
        l.summary->key_variance = of_keys;
        l.summary->mean_heat = LW_TINY + heat / (float)l.summary->count;
    }
}

FUNCTION float inverse_weight(const list *l, uint32_t cell)
{
    float warmth = l->cells[cell].heat / l->summary->mean_heat + LW_HEAT_FLOOR * l->cells[cell].mass;
    return exp2(LW_AGE_POWER * log2(l->cells[cell].age) - LW_HEAT_POWER * log2(warmth));
}

/* Items [start, end) of the sketches of a panel's cells, as [item - start][32]. */
FUNCTION void load_sketches(LOCAL float *sketches, LOCAL float *factors, const lw_gpu_shape *shape,
                            const list *l, uint32_t cell, uint32_t start, uint32_t end)
{
    UNROLL_8 for (uint32_t k = start + THREAD / LW_PANEL; k < end; k += THREADS / LW_PANEL)
    {
        float factor = l->summary->factors[k];
        sketches[(k - start) * LW_PANEL + THREAD % LW_PANEL] = factor * item_of(l, cell, sketched(shape, k));
        if (THREAD % LW_PANEL == 0) {
            factors[k - start] = factor;
        }
    }
}

/* From one side of a cell to that of each of a panel's, whose sketches were loaded from item `start`. */
FUNCTION void add_distances(float *distances, const lw_gpu_shape *shape, const list *l, uint32_t cell,
                            uint32_t side, const LOCAL float *sketches, const LOCAL float *factors,
                            uint32_t start)
{
    float scale = float_of_f16(l->cells[cell].scales[side]);
    UNROLL_8 for (uint32_t k = side * shape->width / 2; k < (side + 1) * shape->width / 2; k++)
    {
        float x = factors[k - start] * (scale * (float)*code_at(l, cell, sketched(shape, k)));
        UNROLL for (uint32_t i = 0; i < LW_PANEL; i++)
        {
            float difference = get_4(sketches + (k - start) * LW_PANEL + i / 4 * 4).at[i % 4] - x;
            distances[i] += difference * difference;
        }
    }
}

/* For each cell of a panel: its cheapest older partner in `homes`, and the cost in `ranks`. The threads take
 * the candidates, a few at a time. */
KERNEL(find_partners, LW_PARTNER_THREADS)
{
    BEGIN_FOLD();
    SHARED float sketches[LW_SKETCH_ROOM * LW_PANEL];
    SHARED float factors[LW_SKETCH_ROOM];
    SHARED float inverse_weights[LW_PANEL];
    SHARED float costs[LW_PANEL][LW_PARTNER_THREADS + 1];
    list l = own_list(&a);
    uint32_t count = l.summary->count;
    uint32_t first = GROUP % a.groups_for_list * LW_PANEL;
    uint32_t end = first < count ? min(first + LW_PANEL, count) : 0;
    uint32_t own = first + THREAD % LW_PANEL;
    /* A wide head's sides take turns. */
    bool is_wide = a.shape.width > LW_SKETCH_ROOM;
    load_sketches(sketches, factors, &a.shape, &l, min(own, end - 1), 0,
                  end > 0 && !is_wide ? a.shape.width : 0);
    if (THREAD < LW_PANEL) {
        inverse_weights[THREAD] = own < end ? inverse_weight(&l, own) : 1;
    }

    uint32_t oldest = first - min(first, (uint32_t)LW_REACH);
    uint32_t home = oldest;
    float least = INFINITY;
    for (uint32_t round = oldest; round < end; round += THREADS) {
        float distances[LW_PANEL] = {0};
        for (uint32_t side = 0; side < 2; side++) {
            uint32_t start = is_wide ? side * a.shape.width / 2 : 0;
            SYNC();
            load_sketches(sketches, factors, &a.shape, &l, min(own, end - 1), start,
                          is_wide ? start + a.shape.width / 2 : 0);
            SYNC();
            if (round + THREAD < end) {
                add_distances(distances, &a.shape, &l, round + THREAD, side, sketches, factors, start);
            }
        }
        if (round + THREAD < end) {
            float of_candidate = inverse_weight(&l, round + THREAD);
            UNROLL for (uint32_t i = 0; i < LW_PANEL; i++)
            {
                costs[i][THREAD] = distances[i] / (inverse_weights[i] + of_candidate);
            }
        }
        SYNC();
        for (uint32_t i = 0; THREAD < LW_PANEL && own < end && i < THREADS && round + i < own; i++) {
            home = costs[THREAD][i] < least ? round + i : home;
            least = fmin(least, costs[THREAD][i]);
        }
    }
    if (THREAD < LW_PANEL && own < end) {
        l.homes[own] = home;
        l.ranks[own] = (uint64_t)bits_of_float(fmax(least, 0.0F)) << 32 | own;
    }
}

/* A work group for each list. The oldest cell has no partner. */
KERNEL(choose_merges, LW_GPU_THREADS)
{
    BEGIN_FOLD();
    SHARED uint32_t tallies[DIGITS];
    SHARED uint64_t merges[LW_MOST_MERGES]; /* home, then joining */
    SHARED uint32_t found;
    list l = own_list(&a);
    uint32_t count = l.summary->count;
    uint32_t due = l.summary->merges;
    if (THREAD == 0) {
        found = 0;
    }
    uint64_t bound = bound_of_least(l.ranks + 1, count - 1, due, tallies);

    /* A cell may join one that itself joins another. */
    float dearest = 0;
    for (uint32_t cell = 1 + THREAD; due > 0 && cell < count; cell += THREADS) {
        if (l.ranks[cell] <= bound) {
            uint32_t home = l.homes[cell];
            while (home > 0 && l.ranks[home] <= bound) {
                home = l.homes[home];
            }
            merges[count_up(&found)] = (uint64_t)home << 32 | cell;
            dearest = fmax(dearest, float_of_bits((uint32_t)(l.ranks[cell] >> 32)));
        }
    }
    dearest = group_max(crew, dearest);

    for (uint32_t i = THREAD; i < due; i += THREADS) {
        uint32_t place = 0;
        for (uint32_t other = 0; other < due; other++) {
            place += merges[other] < merges[i];
        }
        l.h.plan[place].home = (uint32_t)(merges[i] >> 32);
        l.h.plan[place].joining = (uint32_t)merges[i];
    }
    if (THREAD == 0) {
        float price =
            log2(dearest + LW_TINY) + (log2(l.summary->mean_heat) + log2(l.summary->key_variance)) / 2;
        l.h.ledger->price = LW_PRICE_DECAY * l.h.ledger->price + (1 - LW_PRICE_DECAY) * price;
    }
}
