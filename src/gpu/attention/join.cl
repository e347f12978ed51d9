/* Joins the splits of a scan. The first work groups each make 32 items of the output. The others each take 32
 * rows and a few tiles, and add to their heat. In both, a lane has a row, and the warps share its splits. */

typedef struct softmax {
    float level;
    float total;
    float value;
} softmax;

FUNCTION softmax joined_with(softmax all, softmax part)
{
    float level = fmax(all.level, part.level);
    float kept = exp2(all.level - level);
    float added = exp2(part.level - level);
    softmax out = {level, kept * all.total + added * part.total, kept * all.value + added * part.value};
    return out;
}

/* What a token gets within its own block says little about what it will get from afar, so that is left out.
 * `levels` makes each row's scores the logarithms of their weights. */
FUNCTION void add_heat(const lw_read_arguments *a, uint32_t head_index, uint32_t first_row,
                       uint32_t first_tile, const LOCAL float *levels)
{
    head h = head_at(a->state, &a->shape, a->layer, head_index);
    uint32_t cells = live_cells(&h, a->visible->cells);
    uint32_t rows = min((uint32_t)LW_WARP, min(a->heat_rows, a->visible->sampled_rows) - first_row);
    uint64_t stride = a->shape.most_tiles * LW_BLOCK;
    uint32_t end = min(first_tile + LW_HEAT_TILES, visible_tiles(a, cells)) * LW_BLOCK;
    for (uint32_t place = first_tile * LW_BLOCK + THREAD; place < end; place += THREADS) {
        view v = view_tile(a, cells, place / LW_BLOCK);
        const GLOBAL float *scores = a->scores + (head_index * a->heat_rows + first_row) * stride + place;
        uint32_t heat = 0;
        UNROLL_8 for (uint32_t row = 0; row < rows; row++)
        {
            heat += (uint32_t)rint(a->shape.heat_unit * exp2(2 * (scores[row * stride] - levels[row])));
        }
        if (heat > 0 && !v.is_causal && v.region != LW_REGION_SINKS) {
            GLOBAL uint32_t *fresh =
                v.region == LW_REGION_WINDOW
                    ? h.fresh_heat
                    : run_at(&a->shape, &h, run_start(&a->shape, &h, a->layer)).fresh_heat;
            add_to(fresh + v.first_slot + place % LW_BLOCK, heat);
        }
    }
}

KERNEL_FOR(join_splits, LW_GPU_THREADS, 4)
{
    BEGIN_EARLY(lw_read_arguments);
    SHARED softmax parts[LW_GPU_THREADS];
    SHARED float levels[LW_WARP];
    uint32_t rows = a.tokens * a.shape.group;
    uint32_t lane = THREAD % LW_WARP;
    uint32_t outputs = a.tokens * a.q_stride / LW_GROUP;
    bool is_output = GROUP < outputs;

    uint32_t place = GROUP * LW_GROUP + lane;
    uint32_t query_head = place % a.q_stride / a.shape.head_size;
    uint32_t item = place % a.q_stride % a.shape.head_size;
    uint32_t runs = ceil_div(a.shape.most_tiles, LW_HEAT_TILES);
    uint32_t job = (GROUP - outputs) / a.shape.heads;
    uint32_t first_row = job / runs * LW_WARP;
    uint32_t head_index = is_output ? query_head / a.shape.group : (GROUP - outputs) % a.shape.heads;
    uint32_t row =
        is_output ? place / a.q_stride * a.shape.group + query_head % a.shape.group : first_row + lane;
    uint32_t sampled = min(a.heat_rows, a.visible->sampled_rows);
    uint32_t splits = 0;
    if (is_output ? head_index < a.shape.heads : row < sampled) {
        head h = head_at(a.state, &a.shape, a.layer, head_index);
        splits = min(a.splits, visible_tiles(&a, live_cells(&h, a.visible->cells)));
    }
    let_next_begin();
    await();

    softmax all = {NO_LEVEL, 0, 0};
    uint32_t first = (head_index * rows + row) * a.splits;
    UNROLL_8 for (uint32_t split = THREAD / LW_WARP; split < splits; split += THREADS / LW_WARP)
    {
        two_words sums = load_8(a.sums + (first + split) * 2);
        softmax part = {float_of_bits(sums.at[0]), float_of_bits(sums.at[1]),
                        is_output ? a.values[(first + split) * a.shape.width + item] : 0};
        all = joined_with(all, part);
    }
    parts[THREAD] = all;
    SYNC();
    float x = 0;
    if (THREAD < LW_WARP) {
        for (uint32_t other = LW_WARP + lane; other < THREADS; other += LW_WARP) {
            all = joined_with(all, parts[other]);
        }
        levels[lane] = all.level + log2(all.total);
        if (is_output) {
            x = splits > 0 ? all.value / all.total : 0;
            a.out[place] = x;
        }
    }
    make_input(crew, is_output && THREAD < LW_WARP && a.next ? a.next + GROUP : 0, x, 1);
    SYNC();
    if (!is_output && first_row < sampled) {
        add_heat(&a, head_index, first_row, job % runs * LW_HEAT_TILES, levels);
    }
}
