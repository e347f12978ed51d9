/* One pass of a chunk of rows over some of a head's tiles, under a running maximum.
 *
 * A thread always has four rows, and eight slots of the keys or eight items of the values: 16 bytes of f16. A
 * chunk with few rows leaves threads over, which then share the sums. */

enum {
    CHUNK_ROWS = 4 * LW_SCAN_WAYS,
    SCORE_STRIDE = LW_BLOCK + 4 /* keeps the rows of a warp in different banks */
};

#define NO_LEVEL (-1e30F)

typedef struct scan_memory {
    float queries[LW_SCAN_QUERY_FLOATS];     /* [width][rows], rotated, in base-2 units */
    float scores[CHUNK_ROWS * SCORE_STRIDE]; /* [shares of the width][rows][slot]; then the weights */
    float key_scales[LW_BLOCK];
    float value_scales[LW_BLOCK];
    float variance_shares[LW_BLOCK];
    float log_masses[LW_BLOCK];
    float kept[CHUNK_ROWS]; /* what the new level leaves of each row's sums */
} scan_memory;

typedef struct scan {
    head h;
    run cells;
    uint32_t head_index;
    uint32_t first_row;
    uint32_t rows; /* of the head */

    /* In the softmax, `span` neighbouring threads have a row. */
    uint32_t span;
    float variance_term;
    float level;
    float total;
} scan;

typedef struct eight_floats {
    float at[8];
} eight_floats;

FUNCTION eight_floats load_eight(const GLOBAL void *start, uint32_t offset, bool are_bytes)
{
    eight_floats out;
    if (are_bytes) {
        two_words bytes = load_8((const GLOBAL int8_t *)start + offset);
        UNROLL for (uint32_t i = 0; i < 8; i++)
        {
            out.at[i] = float_of_byte(bytes.at[i / 4], i % 4);
        }
    } else {
        four_words f16s = load_16((const GLOBAL uint16_t *)start + offset);
        UNROLL for (uint32_t i = 0; i < 8; i++)
        {
            out.at[i] = float_of_f16(f16s.at[i / 2] >> (i % 2 * 16));
        }
    }
    return out;
}

FUNCTION void load_queries(const lw_read_arguments *a, const scan *s, LOCAL scan_memory *m, uint64_t shift)
{
    uint32_t pairs = a->shape.head_size / 2;
    uint32_t half_width = a->shape.width / 2;
    _Pragma("unroll 2") for (uint32_t item = THREAD; item < a->chunk_rows * half_width; item += THREADS)
    {
        uint32_t row = s->first_row + item % a->chunk_rows;
        uint32_t i = item / a->chunk_rows;
        pair query = {0, 0};
        if (row < s->rows && i < pairs) {
            const GLOBAL float *q = a->q + row_offset(a, s->head_index, row);
            uint64_t position = a->visible->position + row / a->shape.group - shift;
            float scale = query_factor(a, row, i) * LOG2_E;
            query = rotated(q[i] * scale, q[i + pairs] * scale, position * a->rope->increments[i]);
        }
        m->queries[item] = query.x;
        m->queries[item + half_width * a->chunk_rows] = query.y;
    }
}

/* The second-order term of the exponential around a cell's mean key. The key variance is the same for both
 * items of a pair, so the query need not be rotated. */
FUNCTION float variance_term_of(const lw_read_arguments *a, const scan *s, LOCAL float *crew, bool is_wanted)
{
    uint32_t row = min(s->first_row + THREAD / s->span, s->rows - 1);
    const GLOBAL float *q = a->q + row_offset(a, s->head_index, row);
    float variance = 0;
    _Pragma("unroll 4") for (uint32_t i = THREAD % s->span; is_wanted && i < a->shape.head_size; i += s->span)
    {
        float x = q[i] * query_factor(a, row, i);
        variance += x * x * s->h.key_variance[padded_place(&a->shape, i)];
    }
    variance = combine(crew, variance, s->span, false);
    return is_wanted ? LW_TAYLOR_WEIGHT * 0.5F * LOG2_E * variance / s->h.ledger->dof : 0;
}

FUNCTION void load_cell_terms(const scan *s, LOCAL scan_memory *m, uint32_t cell)
{
    float mass = s->cells.mass[cell];
    m->key_scales[THREAD] = float_of_f16(s->cells.key_scales[cell]);
    m->value_scales[THREAD] = float_of_f16(s->cells.value_scales[cell]);
    m->variance_shares[THREAD] = 1 - 1 / mass;
    m->log_masses[THREAD] = log2(mass);
}

FUNCTION void score_keys(const lw_read_arguments *a, LOCAL scan_memory *m, const GLOBAL void *keys,
                         uint32_t live, bool are_bytes)
{
    uint32_t slot = THREAD % 16 * 8;
    uint32_t way = THREAD / 16;
    uint32_t quads = a->chunk_rows / 4;
    uint32_t shares = LW_SCAN_WAYS / quads;
    float sums[4][8] = {{0}};
    UNROLL_8 for (uint32_t item = way / quads; slot < live && item < a->shape.width; item += shares)
    {
        eight_floats key = load_eight(keys, (uint32_t)in_panels(slot, a->shape.width, item), are_bytes);
        four_floats query = get_4(m->queries + item * a->chunk_rows + way % quads * 4);
        UNROLL for (uint32_t i = 0; i < 32; i++)
        {
            sums[i / 8][i % 8] += query.at[i / 8] * key.at[i % 8];
        }
    }
    UNROLL for (uint32_t i = 0; i < 8; i++)
    {
        put_4(m->scores + (way * 4 + i / 2) * SCORE_STRIDE + slot + i % 2 * 4, sums[i / 2] + i % 2 * 4);
    }
}

/* Finishes the scores of this thread's slots, and returns the greatest. A cell's includes its mass. */
FUNCTION float finish_scores(const lw_read_arguments *a, const scan *s, LOCAL scan_memory *m, const view *v)
{
    LOCAL float *scores = m->scores + THREAD / s->span * SCORE_STRIDE;
    int32_t token = (int32_t)(min(s->first_row + THREAD / s->span, s->rows - 1) / a->shape.group);
    int32_t first = a->shape.slides ? max(v->first, v->first_in_window + token) : v->first;
    int32_t end = v->end + (v->is_causal ? token : 0);
    float greatest = NO_LEVEL;
    _Pragma("unroll 4") for (int32_t slot = THREAD % s->span; slot < LW_BLOCK; slot += s->span)
    {
        float score = -INFINITY;
        if (slot >= first && slot < end) {
            score = scores[slot];
            for (uint32_t row = a->chunk_rows; row < CHUNK_ROWS; row += a->chunk_rows) {
                score += scores[row * SCORE_STRIDE + slot];
            }
            score *= v->region == LW_REGION_CELLS ? m->key_scales[slot] : 1;
            score = a->shape.score_cap > 0 ? capped(score, a->shape.score_cap * LOG2_E) : score;
            if (v->region == LW_REGION_CELLS) {
                score += fmin(s->variance_term * m->variance_shares[slot], LW_MAX_VARIANCE_TERM * LOG2_E) +
                         m->log_masses[slot];
            }
        }
        scores[slot] = score;
        greatest = fmax(greatest, score);
    }
    return greatest;
}

FUNCTION void weigh(const lw_read_arguments *a, scan *s, LOCAL scan_memory *m, LOCAL float *crew,
                    const view *v, uint32_t index)
{
    float level = fmax(s->level, combine(crew, finish_scores(a, s, m, v), s->span, true));
    uint32_t row = s->first_row + THREAD / s->span;
    bool is_sampled = row < min(s->rows, a->visible->sampled_rows);
    uint64_t record =
        ((uint64_t)(s->head_index * a->heat_rows + row) * a->shape.most_tiles + index) * LW_BLOCK;
    LOCAL float *scores = m->scores + THREAD / s->span * SCORE_STRIDE;
    float kept = exp2(s->level - level);
    s->level = level;
    s->total *= kept;
    _Pragma("unroll 4") for (int32_t slot = THREAD % s->span; slot < LW_BLOCK; slot += s->span)
    {
        if (is_sampled) {
            a->scores[record + slot] = scores[slot];
        }
        float weight = exp2(scores[slot] - level);
        s->total += weight;
        scores[slot] =
            v->region == LW_REGION_CELLS && slot < v->end ? weight * m->value_scales[slot] : weight;
    }
    if (THREAD % s->span == 0) {
        m->kept[THREAD / s->span] = kept;
    }
}

/* A thread's part in the values. */
typedef struct value_role {
    uint32_t item;
    uint32_t first_row;
    uint32_t share; /* of the slots; `shares` or more for a thread that has no part */
    uint32_t shares;
} value_role;

FUNCTION value_role role_in_values(const lw_read_arguments *a)
{
    uint32_t across = a->shape.width / 8;
    uint32_t quads = a->chunk_rows / 4;
    value_role role = {THREAD % across * 8, THREAD / across % quads * 4, THREAD / across / quads,
                       LW_SCAN_THREADS / across / quads};
    return role;
}

/* `values` starts at the thread's item, and `step` items lead to the next slot's. */
FUNCTION void add_values(float sums[4][8], const value_role *role, const LOCAL scan_memory *m,
                         const GLOBAL void *values, uint32_t step, uint32_t live, bool are_bytes)
{
    four_floats kept = get_4(m->kept + role->first_row);
    UNROLL for (uint32_t i = 0; i < 32; i++)
    {
        sums[i / 8][i % 8] *= kept.at[i / 8];
    }
    uint32_t first = role->share < role->shares ? role->share * 4 : live;
    _Pragma("unroll 2") for (uint32_t slot = first; slot < live; slot += role->shares * 4)
    {
        four_floats weights[4];
        UNROLL for (uint32_t r = 0; r < 4; r++)
        {
            weights[r] = get_4(m->scores + (role->first_row + r) * SCORE_STRIDE + slot);
        }
        UNROLL for (uint32_t next = 0; next < 4; next++)
        {
            eight_floats value = load_eight(values, (slot + next) * step, are_bytes);
            UNROLL for (uint32_t i = 0; i < 32; i++)
            {
                sums[i / 8][i % 8] += weights[i / 8].at[next] * value.at[i % 8];
            }
        }
    }
}

FUNCTION void write_results(const lw_read_arguments *a, const scan *s, const LOCAL scan_memory *m,
                            uint32_t shares, uint32_t split)
{
    uint32_t width = a->shape.width;
    uint32_t first = (s->head_index * s->rows + s->first_row) * a->splits + split;
    uint32_t rows = min(a->chunk_rows, s->rows - s->first_row);
    for (uint32_t item = THREAD; item < rows * width; item += THREADS) {
        float sum = 0;
        for (uint32_t share = 0; share < shares; share++) {
            sum += m->scores[share * a->chunk_rows * width + item];
        }
        a->values[(first + item / width * a->splits) * width + item % width] = sum;
    }
    if (THREAD % s->span == 0 && THREAD / s->span < rows) {
        GLOBAL float *sums = a->sums + (first + THREAD / s->span * a->splits) * 2;
        sums[0] = s->level;
        sums[1] = s->total;
    }
}

/* Only a fold changes a ledger, and no kernel begins beside one. */
FUNCTION void fetch_tile(const lw_read_arguments *a, const scan *s, const view *v)
{
    uint32_t width = a->shape.width;
    if (v->region == LW_REGION_CELLS) {
        uint32_t bytes = ceil_div(min(v->end, (int32_t)LW_BLOCK), LW_PANEL) * LW_PANEL * width;
        fetch_soon(s->cells.keys + (uint64_t)v->first_slot * width, bytes);
        fetch_soon(s->cells.values + (uint64_t)v->first_slot * width, bytes);
    } else {
        kv_tile t = tile_at(&a->shape, &s->h, v->first_slot);
        fetch_soon(t.keys, t.slots * width * 4);
    }
}

/* The first work groups, one for each head, only inspect the tokens. */
KERNEL_FOR(scan_tiles, LW_SCAN_THREADS, 4)
{
    BEGIN_EARLY(lw_read_arguments);
    SHARED scan_memory memory;
    LOCAL scan_memory *m = &memory;
    bool inspects = GROUP < a.shape.heads;
    uint32_t job = inspects ? GROUP : GROUP - a.shape.heads;
    scan s;
    s.rows = a.tokens * a.shape.group;
    s.head_index = job % a.shape.heads;
    uint32_t chunks = ceil_div(s.rows, a.chunk_rows);
    uint32_t split = job / a.shape.heads / chunks;
    s.first_row = job / a.shape.heads % chunks * a.chunk_rows;
    s.h = head_at(a.state, &a.shape, a.layer, s.head_index);
    s.cells = run_at(&a.shape, &s.h, run_start(&a.shape, &s.h, a.layer));
    s.span = LW_SCAN_THREADS / a.chunk_rows;
    s.level = NO_LEVEL;
    s.total = 0;
    uint32_t cells = live_cells(&s.h, a.visible->cells);
    uint32_t tiles = inspects ? 0 : visible_tiles(&a, cells);
    if (split < tiles && s.first_row == 0) {
        view v = view_tile(&a, cells, split);
        fetch_tile(&a, &s, &v);
    }
    let_next_begin();
    await();
    if (inspects && a.refusal) {
        inspect_tokens(&a, &s.h, s.head_index);
    }
    s.variance_term = variance_term_of(&a, &s, crew, a.visible->merged && split < tiles);

    value_role role = role_in_values(&a);
    float sums[4][8] = {{0}};
    uint64_t shift = 0;
    for (uint32_t index = split; index < tiles; index += a.splits) {
        view v = view_tile(&a, cells, index);
        bool are_cells = v.region == LW_REGION_CELLS;
        uint32_t last_token = (min(s.first_row + a.chunk_rows, s.rows) - 1) / a.shape.group;
        uint32_t live = min(v.end + (int32_t)(v.is_causal ? last_token : 0), (int32_t)LW_BLOCK);
        if (are_cells && THREAD < live) {
            load_cell_terms(&s, m, v.first_slot + THREAD);
        }
        if (v.is_causal && a.scan_stores) {
            store_tokens(&a, &s.h, s.head_index, THREAD, THREADS);
        }
        if (index == split || v.shift != shift) {
            load_queries(&a, &s, m, v.shift);
        }
        shift = v.shift;
        SYNC();
        kv_tile t = tile_at(&a.shape, &s.h, are_cells ? 0 : v.first_slot);
        uint64_t first_item = (uint64_t)v.first_slot * a.shape.width;
        if (are_cells) {
            score_keys(&a, m, s.cells.keys + first_item, live, true);
        } else {
            score_keys(&a, m, t.keys, live, false);
        }
        SYNC();
        weigh(&a, &s, m, crew, &v, index);
        SYNC();
        if (are_cells) {
            add_values(sums, &role, m, s.cells.values + first_item + role.item, a.shape.width, live, true);
        } else {
            add_values(sums, &role, m, value_item(&t, t.first_slot, role.item), LW_PANEL, live, false);
        }
    }

    s.total = combine(crew, s.total, s.span, false);
    SYNC();
    UNROLL for (uint32_t i = 0; i < 8; i++)
    {
        uint32_t row = role.share * a.chunk_rows + role.first_row + i / 2;
        if (role.share < role.shares) {
            put_4(m->scores + row * a.shape.width + role.item + i % 2 * 4, sums[i / 2] + i % 2 * 4);
        }
    }
    SYNC();
    if (split < tiles) {
        write_results(&a, &s, m, role.shares, split);
    }
}
