/* A read is a scan, with each head's tiles split over work groups, and a join of the splits. Its launches
 * depend on the number of tokens but not on their position, so generation replays one graph. */
#include "gpu/attention/wave.h"

enum {
    SCANS_FOR_PROCESSOR = 4,
    MOST_SCANS = 1024, /* unless there are more chunks */
    MOST_SPLITS = 128,
    MOST_CHUNK_ROWS = 4 * LW_SCAN_WAYS
};

static const lw_gpu_kernel take = LW_GPU_KERNEL(lw_attention_program, take, lw_read_arguments);
static const lw_gpu_kernel scan = LW_GPU_KERNEL(lw_attention_program, scan_tiles, lw_read_arguments);
static const lw_gpu_kernel join = LW_GPU_KERNEL(lw_attention_program, join_splits, lw_read_arguments);

static size_t heat_rows(const lw_wave_shape *shape, size_t tokens)
{
    return shape->cells > 0 ? lw_min(tokens, lw_planning_offset(shape)) * shape->group : 0;
}

static void carve(lw_read_arguments *out, lw_carver *scratch, const lw_wave_shape *shape, size_t tokens)
{
    size_t rows = shape->heads * tokens * shape->group;
    size_t results = lw_min(lw_max(rows, (size_t)MOST_SCANS * MOST_CHUNK_ROWS), rows * lw_most_tiles(shape));
    out->values = lw_carve(scratch, results * shape->rope->width, sizeof(float));
    out->sums = lw_carve(scratch, results * 2, sizeof(float));
    out->scores = lw_carve(scratch, shape->heads * heat_rows(shape, tokens) * lw_most_tiles(shape) * LW_BLOCK,
                           sizeof(float));
}

size_t lw_gpu_read_bytes(const lw_wave_shape *shape, size_t tokens)
{
    lw_carver measure = {0};
    carve(&(lw_read_arguments){0}, &measure, shape, tokens);
    return measure.used;
}

static lw_gpu_stretch note_stretch(const lw_wave_shape *shape, const lw_visible *visible, lw_region region)
{
    const lw_stretch *stretch = &visible->regions[region];
    uint64_t start = stretch->first - stretch->first % LW_BLOCK;
    int64_t first_in_window = (int64_t)(visible->position + 1 - stretch->shift - start - shape->window);
    return (lw_gpu_stretch){
        .shift = stretch->shift,
        .tiles = (uint32_t)stretch->tiles,
        .first_tile = (uint32_t)(lw_slot_of_position(shape, start) / LW_BLOCK),
        .first = (int32_t)(stretch->first - start),
        .end = (int32_t)(stretch->end - start),
        .first_in_window = shape->slides && stretch->tiles > 0 ? (int32_t)first_in_window : 0,
    };
}

static lw_gpu_visible note_visible(const lw_wave_shape *shape, const lw_visible *visible)
{
    lw_gpu_visible note = {.position = visible->position,
                           .first_slot = (uint32_t)visible->first_slot,
                           .block_tiles = (uint32_t)visible->block_tiles,
                           .cells = (uint32_t)visible->epoch.cells,
                           .merged = visible->epoch.merged,
                           .sampled_rows = (uint32_t)visible->sampled_rows};
    for (lw_region region = 0; region < LW_REGION_CELLS; region++) {
        note.regions[region] = note_stretch(shape, visible, region);
    }
    return note;
}

static size_t choose_chunk_rows(size_t rows, size_t width)
{
    size_t chosen = 4;
    while (chosen < rows && chosen < MOST_CHUNK_ROWS && 2 * chosen * width <= LW_SCAN_QUERY_FLOATS) {
        chosen *= 2;
    }
    return chosen;
}

void lw_gpu_wave_read(const lw_gpu_wave *wave, const lw_gpu_reading *reading, uint8_t *scratch)
{
    lw_wave *layer = &wave->layers[reading->layer];
    const lw_wave_shape *shape = &layer->shape;
    const lw_wave_tokens *tokens = &reading->tokens;
    lw_visible visible = (reading->again ? lw_wave_visible_again : lw_wave_visible)(layer, tokens->count);
    lw_gpu_visible note = note_visible(shape, &visible);

    size_t rows = tokens->count * shape->group;
    size_t chunk_rows = choose_chunk_rows(rows, shape->rope->width);
    size_t chunks = shape->heads * lw_ceil_div(rows, chunk_rows);
    size_t scans = lw_min(SCANS_FOR_PROCESSOR * lw_gpu_processors(wave->gpu), MOST_SCANS);
    size_t splits = lw_max(1, lw_min(scans / chunks, lw_min(lw_most_tiles(shape), MOST_SPLITS)));
    lw_read_arguments arguments = {
        .state = wave->layers->blocks,
        .rope = wave->rope + (shape->scorings ? reading->layer : 0),
        .q = tokens->q,
        .k = tokens->k,
        .v = tokens->v,
        .out = tokens->out,
        .next = reading->next,
        .refusal = reading->again ? NULL : reading->refusal,
        .layer = (uint32_t)reading->layer,
        .shape = lw_gpu_shape_of(wave),
        .layer_name = reading->name,
        .tokens = (uint32_t)tokens->count,
        .q_stride = (uint32_t)tokens->q_stride,
        .kv_stride = (uint32_t)tokens->kv_stride,
        .splits = (uint32_t)splits,
        .chunk_rows = (uint32_t)chunk_rows,
        .heat_rows = (uint32_t)heat_rows(shape, tokens->count),
        /* A sink has a second copy, in a tile that another work group may be reading. */
        .scan_stores = !reading->again && rows <= chunk_rows && visible.position >= shape->sinks,
    };
    arguments.shape.query_scale = shape->query_scale;
    carve(&arguments, &(lw_carver){.base = scratch}, shape, tokens->count);

    lw_gpu_launch launch = {&take, 0, LW_GPU_THREADS, &arguments, &note, sizeof note};
    if (!arguments.scan_stores && !reading->again) {
        launch.groups =
            shape->heads * lw_ceil_div(tokens->count * shape->rope->head_size / 2, LW_GPU_THREADS);
        lw_gpu_run(wave->gpu, &launch);
    }
    launch.kernel = &scan;
    launch.groups = shape->heads + chunks * splits;
    launch.threads = LW_SCAN_THREADS;
    lw_gpu_run(wave->gpu, &launch);

    size_t warming = shape->heads * lw_ceil_div(arguments.heat_rows, LW_WARP) *
                     lw_ceil_div(lw_most_tiles(shape), LW_HEAT_TILES);
    launch.kernel = &join;
    launch.groups = tokens->count * tokens->q_stride / LW_GROUP + warming;
    launch.threads = splits > 4 ? LW_GPU_THREADS : 2 * LW_WARP;
    lw_gpu_run(wave->gpu, &launch);
    layer->seen += reading->again ? 0 : tokens->count;
}
