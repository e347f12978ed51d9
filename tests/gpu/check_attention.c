/* Wave attention on a device against the plain kernels. A fold turns a rounding difference into different
 * cells, so the device starts each read and each fold from the CPU's state. */
#include <math.h>

#include "attention/flat_state.h"
#include "gpu/attention/operator.h"
#include "gpu/attention/wave.h"
#include "rig.h"

typedef struct twins {
    lw_rope rope;
    lw_wave_shape shape;
    size_t bytes;
    lw_kernels kernels[LW_MAX_KERNEL_SETS];
    lw_thread_pool *pool;
    lw_wave_engine *engine;
    lw_wave *cpu;
    lw_wave *fetched; /* the device's state, on the host */
    lw_gpu_wave device;
    uint8_t *scratch;
    uint32_t *refusal;
    size_t folds;       /* of one head of one layer, with merges */
    size_t other_plans; /* among them */
    size_t trades;
} twins;

static lw_wave *lay_out(const twins *t, uint8_t *memory)
{
    lw_wave *layers = rig_alloc(t->shape.layers, sizeof(lw_wave));
    lw_wave_init_by_head(layers, &t->shape, memory, t->bytes / t->shape.heads);
    return layers;
}

static long double frequency(size_t pair, size_t head_size)
{
    return powl(1e5L, -2.0L * pair / head_size);
}

static void open_twins(twins *t, size_t head_size, lw_wave_shape shape)
{
    long double frequencies[LW_MAX_PAIRS];
    for (size_t i = 0; i < head_size / 2; i++) {
        frequencies[i] = frequency(i, head_size);
    }
    *t = (twins){.shape = shape};
    lw_rope_init(&t->rope, head_size, frequencies);
    t->shape.rope = &t->rope;
    t->shape.query_scale = 2 / sqrtf((float)head_size);
    t->bytes = shape.heads * lw_wave_bytes_by_head(&t->shape);
    (void)lw_kernels_available(t->kernels);
    MUST(lw_thread_pool_create(&t->pool, 1));
    MUST(lw_wave_engine_create(&t->engine, &t->kernels[0], t->pool));
    MUST(lw_wave_engine_reserve(t->engine, &t->shape));
    t->cpu = lay_out(t, rig_alloc(t->bytes, 1));
    t->fetched = lay_out(t, rig_alloc(t->bytes, 1));

    lw_gpu_rope *rope = rig_upload(NULL, shape.layers * sizeof *rope);
    for (size_t layer = 0; layer < (shape.scorings ? shape.layers : 1); layer++) {
        lw_gpu_write_rope(rig_gpu, rope + layer, t->cpu[layer].shape.rope);
    }
    t->device = (lw_gpu_wave){rig_gpu, lay_out(t, rig_upload(NULL, t->bytes)), rope};
    t->scratch =
        rig_upload(NULL, lw_max(lw_gpu_read_bytes(&t->shape, LW_BLOCK), lw_gpu_settle_bytes(&t->shape)));
    t->refusal = rig_upload(&(uint32_t){0}, sizeof(uint32_t));
}

static void close_twins(const twins *t)
{
    lw_wave_engine_free(t->engine);
    lw_thread_pool_free(t->pool);
}

static void send_state(const twins *t)
{
    lw_gpu_write(rig_gpu, t->device.layers->blocks, t->cpu->blocks, t->bytes);
    for (size_t i = 0; i < t->shape.layers; i++) {
        t->device.layers[i].seen = t->cpu[i].seen;
        t->device.layers[i].settled = t->cpu[i].settled;
    }
}

static void expect_close(const char *what, const twins *t, const float *got, const float *wanted,
                         size_t count, double tolerance)
{
    double error = rig_error(got, wanted, count);
    EXPECT(error <= tolerance, "at token %zu, %s: off by %g", (size_t)t->cpu->seen, what, error);
}

typedef enum kind {
    F16S,
    BYTES,
    COUNTS
} kind;

static void expect_items(const char *what, const twins *t, const void *got, const void *wanted, size_t count,
                         kind of, double tolerance)
{
    const void *sides[] = {got, wanted};
    float *floats = rig_alloc(2 * count, sizeof(float));
    for (size_t i = 0; i < 2 * count; i++) {
        const void *items = sides[i / count];
        floats[i] = of == F16S    ? lw_f16_to_float(((const lw_f16 *)items)[i % count])
                    : of == BYTES ? (float)((const int8_t *)items)[i % count]
                                  : (float)((const uint32_t *)items)[i % count];
    }
    expect_close(what, t, floats, floats + count, count, tolerance);
}

static void compare_cells(const twins *t, const lw_head *got, const lw_head *wanted)
{
    lw_epoch epoch = lw_epoch_at(&t->shape, t->cpu->settled);
    size_t cells = lw_round_up(lw_live_cells(&epoch, wanted->ledger->gained), LW_PANEL);
    size_t width = t->rope.width;
    size_t slots = lw_window_tiles(&t->shape) * LW_BLOCK;
    const lw_run *a = &got->cells;
    const lw_run *b = &wanted->cells;
    expect_items("the cells' keys", t, a->keys, b->keys, cells * width, BYTES, 3e-3);
    expect_items("the cells' values", t, a->values, b->values, cells * width, BYTES, 3e-3);
    expect_items("the keys' scales", t, a->key_scales, b->key_scales, cells, F16S, 3e-4);
    expect_items("the values' scales", t, a->value_scales, b->value_scales, cells, F16S, 3e-4);
    expect_close("the masses", t, a->mass, b->mass, cells, 1e-5);
    expect_close("the ages", t, a->age, b->age, cells, 1e-5);
    expect_close("the cells' past heat", t, a->heat.past, b->heat.past, cells, 1e-5);
    expect_items("the cells' fresh heat", t, a->heat.fresh, b->heat.fresh, cells, COUNTS, 3e-3);
    expect_close("the window's past heat", t, got->window_heat.past, wanted->window_heat.past, slots, 1e-5);
    expect_items("the window's fresh heat", t, got->window_heat.fresh, wanted->window_heat.fresh, slots,
                 COUNTS, 3e-3);
    expect_close("the energy", t, got->query_energy, wanted->query_energy, width, 1e-5);
    expect_close("the key variance", t, got->key_variance, wanted->key_variance, width, 1e-4);
    expect_close("the degrees of freedom", t, &got->ledger->dof, &wanted->ledger->dof, 1, 1e-5);
    EXPECT(fabsf(got->ledger->price - wanted->ledger->price) < 1e-3F, "the price is %g, not %g",
           got->ledger->price, wanted->ledger->price);
    EXPECT(memcmp(got->ledger, wanted->ledger, offsetof(lw_ledger, price)) == 0, "the shares differ");
}

static void compare_states(twins *t, bool has_folded)
{
    MUST(lw_gpu_read(rig_gpu, t->fetched->blocks, t->device.layers->blocks, t->bytes));
    size_t f16s = lw_first_slot(&t->shape, LW_REGION_CELLS) * 2 * t->rope.width;
    for (size_t i = 0; i < t->shape.layers * t->shape.heads; i++) {
        lw_head got = lw_wave_head(&t->fetched[i / t->shape.heads], i % t->shape.heads);
        lw_head wanted = lw_wave_head(&t->cpu[i / t->shape.heads], i % t->shape.heads);
        expect_items("the tiles", t, got.tiles, wanted.tiles, f16s, F16S, 1e-4);
        if (t->shape.cells == 0) {
            continue;
        }
        t->folds += has_folded && lw_epoch_at(&t->shape, t->cpu->seen).merged;
        t->trades += wanted.ledger->gained != 0;
        if (memcmp(got.plan, wanted.plan, LW_MOST_MERGES * sizeof(lw_cell_merge)) != 0) {
            t->other_plans++;
        } else {
            compare_cells(t, &got, &wanted);
        }
    }
}

static void read_layer(twins *t, size_t layer, size_t count, bool on_device)
{
    size_t kv_stride = t->shape.heads * t->rope.head_size + 2;
    size_t q_stride = lw_round_up(t->shape.heads * t->shape.group * t->rope.head_size, LW_GROUP);
    size_t q_bytes = count * q_stride * sizeof(float);
    size_t kv_bytes = count * kv_stride * sizeof(float);
    /* Layers of unlike sharpness have unlike prices. */
    lw_wave_tokens tokens = {rig_alloc(q_bytes, 1),
                             rig_normal(count * q_stride, layer == 1 ? 0.2F : 1),
                             q_stride,
                             rig_normal(count * kv_stride, 1),
                             rig_normal(count * kv_stride, 1),
                             kv_stride,
                             .count = count};
    MUST(lw_wave_read(t->engine, &t->cpu[layer], &tokens));
    if (on_device) {
        lw_gpu_reading reading = {layer,
                                  {rig_upload(NULL, q_bytes), rig_upload(tokens.q, q_bytes), q_stride,
                                   rig_upload(tokens.k, kv_bytes), rig_upload(tokens.v, kv_bytes), kv_stride,
                                   .count = count},
                                  .refusal = t->refusal};
        lw_gpu_wave_read(&t->device, &reading, t->scratch);
        expect_close("the output", t, rig_download(reading.tokens.out, q_bytes), tokens.out, count * q_stride,
                     3e-4);
    }
}

static void step(twins *t, size_t count, bool reads, bool settles)
{
    send_state(t);
    for (size_t layer = 0; layer < t->shape.layers; layer++) {
        read_layer(t, layer, count, reads);
    }
    if (reads) {
        compare_states(t, false);
    }
    send_state(t);
    lw_wave_settle(t->engine, t->cpu);
    if (settles) {
        lw_gpu_wave_settle(&t->device, t->scratch);
        compare_states(t, t->cpu->seen % LW_BLOCK == 0);
    }
}

/* In steps of many sizes. A simulator only takes part at the end. */
static void read_until(twins *t, size_t end)
{
    static const size_t counts[] = {1, 2, 1, 9, LW_BLOCK, 1, 97, 1, 20, 3, LW_BLOCK, LW_BLOCK};
    for (size_t i = 0; !rig_small && t->cpu->seen < end; i++) {
        size_t count =
            lw_min(counts[i % LW_COUNT(counts)], lw_min(lw_wave_room(t->cpu->seen), end - t->cpu->seen));
        step(t, count, true, true);
    }
    size_t many = 32 / t->shape.group + 1;
    while (t->cpu->seen + many + 1 < end) {
        step(t, lw_min(lw_wave_room(t->cpu->seen), end - many - 1 - t->cpu->seen), false, false);
    }
    if (t->cpu->seen < end) {
        step(t, lw_min(many, lw_wave_room(t->cpu->seen)), true, false);
        step(t, 1, true, true);
    }
    EXPECT(*(uint32_t *)rig_download(t->refusal, sizeof(uint32_t)) == 0, "good tokens were refused");
}

static void expect_folds(const twins *t)
{
    EXPECT(t->folds > 0 && t->other_plans * 10 <= t->folds, "of %zu folds, %zu had other plans", t->folds,
           t->other_plans);
}

/* Past the horizon, so that masses and ages are capped; with more cells than a partner's reach. */
static void check_folding(void)
{
    twins t;
    lw_wave_shape shape = {
        .layers = 3, .heads = 2, .group = 4, .sinks = 4, .window = 150, .cells = 250, .horizon = 700};
    if (rig_small) {
        shape = (lw_wave_shape){
            .layers = 2, .heads = 1, .group = 4, .sinks = 4, .window = 20, .cells = 50, .horizon = 300};
    }
    open_twins(&t, rig_small ? 32 : 64, shape);
    read_until(&t, rig_small ? 5 * LW_BLOCK : 12 * LW_BLOCK);
    if (rig_small) {
        step(&t, 1, true, true);
    }
    expect_folds(&t);
    EXPECT(t.trades > 0, "no layer gave up a panel");
    close_twins(&t);
}

static void check_unrotated_layer(void)
{
    twins t;
    lw_rope still;
    lw_rope_init(&still, 32, (long double[16]){0});
    const lw_wave_scoring scorings[] = {{&still, 0.3F}, {&t.rope, 0.5F}};
    open_twins(&t, still.head_size,
               (lw_wave_shape){.layers = 2,
                               .heads = 1,
                               .group = 2,
                               .sinks = 4,
                               .window = 20,
                               .cells = 50,
                               .horizon = 200,
                               .scorings = scorings});
    read_until(&t, (size_t)4 * LW_BLOCK);
    expect_folds(&t);
    close_twins(&t);
}

static void check_odd_heads(void)
{
    twins t;
    open_twins(&t, rig_small ? 6 : 70,
               (lw_wave_shape){.score_cap = 3,
                               .layers = 1,
                               .heads = rig_small ? 1 : 3,
                               .group = 7,
                               .sinks = 4,
                               .window = 17,
                               .cells = 5,
                               .horizon = 150});
    read_until(&t, (size_t)3 * LW_BLOCK);
    expect_folds(&t);
    close_twins(&t);
}

static void check_wide_heads(void)
{
    static const size_t sizes[] = {256, 160, 128};
    for (size_t i = 0; i < (rig_small ? 1 : LW_COUNT(sizes)); i++) {
        twins t;
        open_twins(&t, sizes[i],
                   (lw_wave_shape){.layers = 1,
                                   .heads = 1,
                                   .group = rig_small ? 16 : 1 + i,
                                   .sinks = 4,
                                   .window = 64,
                                   .cells = 40,
                                   .horizon = 200});
        read_until(&t, rig_small ? 6 : 3 * LW_BLOCK + 5);
        close_twins(&t);
    }
}

/* A window alone, one that slides, and one that slides and makes room for pinned tokens. */
static void check_sliding(void)
{
    const lw_wave_shape shapes[] = {
        {.layers = 1, .heads = 2, .group = 1, .window = 300, .slides = true, .sinks = 40},
        {.layers = 2, .heads = 1, .group = 3, .window = 37, .slides = true},
        {.layers = 1, .heads = 1, .group = 2, .window = 130, .sinks = 4, .horizon = 200},
    };
    for (size_t i = 0; i < (rig_small ? 1 : LW_COUNT(shapes)); i++) {
        twins t;
        open_twins(&t, 16, shapes[i]);
        read_until(&t, 5 * LW_BLOCK + 50);
        close_twins(&t);
    }
}

/* Pinned tokens that take more than a tile. */
static void check_pinned(void)
{
    const lw_wave_shape shapes[] = {
        {.layers = 1, .heads = 1, .group = 2, .sinks = 140, .window = 60, .cells = 64, .horizon = 400},
        {.layers = 1, .heads = 1, .group = 2, .sinks = 140, .window = 430, .slides = true},
    };
    for (size_t i = 0; i < (rig_small ? 1 : LW_COUNT(shapes)); i++) {
        twins t;
        open_twins(&t, 32, shapes[i]);
        read_until(&t, 4 * LW_BLOCK + 30);
        step(&t, 1, true, true);
        step(&t, 5, true, true);
        close_twins(&t);
    }
}

static void check_refusal(void)
{
    const float poisons[] = {NAN, INFINITY, 1e6F};
    twins t;
    open_twins(&t, 32,
               (lw_wave_shape){
                   .layers = 1, .heads = 1, .group = 1, .sinks = 4, .window = 9, .cells = 9, .horizon = 99});
    for (uint32_t i = 0; i < 3 * LW_COUNT(poisons); i++) {
        float *inputs = rig_normal((size_t)3 * 64, 1);
        inputs[i % 3 * 64 + 45] = poisons[i / 3];
        float *sent = rig_upload(inputs, sizeof(float[3][64]));
        lw_gpu_reading reading = {
            0,
            {rig_upload(NULL, sizeof(float[64])), sent, 32, sent + 64, sent + 128, 32, .count = 2},
            .refusal = rig_upload(&(uint32_t){0}, sizeof(uint32_t)),
            .name = i};
        send_state(&t);
        lw_gpu_wave_read(&t.device, &reading, t.scratch);
        EXPECT(*(uint32_t *)rig_download(reading.refusal, sizeof(uint32_t)) == ~i, "poison %u was taken", i);
        MUST(lw_gpu_read(rig_gpu, t.fetched->blocks, t.device.layers->blocks, t.bytes));
        lw_head head = lw_wave_head(t.fetched, 0);
        expect_items("the tiles", &t, head.tiles, head.tiles, (size_t)LW_BLOCK * 64, F16S, 0);
        expect_close("the energy", &t, head.query_energy, head.query_energy, 32, 0);
    }
    close_twins(&t);
}

static lw_view on_device(lw_view view, size_t bytes)
{
    view.data = rig_upload(view.data, bytes);
    return view;
}

/* Each call goes on from the state that the other side made. */
static void check_operator(void)
{
    enum {
        SIZE = 12,
        BATCH = 2
    };
    const size_t tokens = rig_small ? 5 : 210;
    const ptrdiff_t t = (ptrdiff_t)tokens;
    double frequencies[SIZE / 2];
    for (size_t i = 0; i < SIZE / 2; i++) {
        frequencies[i] = (double)frequency(i, SIZE);
    }
    lw_wave_attention call = {.frequencies = &(lw_view){frequencies, LW_ITEM_F64, 1, {SIZE / 2}, {1}},
                              .sizes = {SIZE, 1, 30, 280, 400, false},
                              .scale = 0.5F};
    size_t head = 0;
    MUST(lw_wave_head_bytes(&head, &call.sizes));
    size_t floats = BATCH * tokens * 4 * SIZE;
    lw_view state = {rig_alloc(head, (size_t)BATCH * 2),
                     LW_ITEM_U8,
                     3,
                     {BATCH, 2, head},
                     {2 * (ptrdiff_t)head, (ptrdiff_t)head, 1}};
    for (size_t round = 0; round < 2; round++) {
        uint8_t *counts = rig_alloc(BATCH * tokens, 1);
        uint16_t *narrow = rig_alloc(floats, sizeof(uint16_t));
        lw_view q = {rig_normal(floats, 1),
                     LW_ITEM_F32,
                     4,
                     {BATCH, 4, tokens, SIZE},
                     {t * 4 * SIZE, SIZE, (ptrdiff_t)4 * SIZE, 1}};
        for (size_t i = 0; i < floats; i++) {
            counts[i % (BATCH * tokens)] = rig_below(4) > 0;
            narrow[i] = lw_float_to_f16(((float *)q.data)[floats - 1 - i]);
        }
        lw_view kv = {narrow, LW_ITEM_F16, 4, {BATCH, 2, tokens, SIZE}, {t * 4 * SIZE, 1, 2, 2 * t}};
        lw_view mask = {counts, LW_ITEM_BOOL, 2, {BATCH, tokens}, {1, BATCH}};
        lw_view out = q;
        out.data = rig_alloc(floats, sizeof(float));
        lw_view sent[] = {on_device(q, floats * 4), on_device(kv, floats * 2),
                          on_device(mask, BATCH * tokens), on_device(state, head * BATCH * 2),
                          on_device(q, floats * 4)};
        call = (lw_wave_attention){&out,   &state,           &q,         &kv,          &kv, &mask,
                                   &state, call.frequencies, call.sizes, .scale = 0.5F};
        MUST(lw_wave_attention_apply(&call));
        call = (lw_wave_attention){&sent[4], &sent[3], &sent[0],         &sent[1],   &sent[1],
                                   &sent[2], &sent[3], call.frequencies, call.sizes, .scale = 0.5F};
        MUST(lw_gpu_wave_attention_apply(rig_gpu, &call));
        double error = rig_error(rig_download(sent[4].data, floats * 4), out.data, floats);
        EXPECT(error < 2e-3, "round %zu is off by %g", round, error);
        void *made = rig_download(sent[3].data, head * BATCH * 2);
        EXPECT(memcmp(made, state.data, sizeof(lw_flat_state_header)) == 0, "the headers differ");
        state.data = made;

        lw_gpu_write(rig_gpu, (uint8_t *)sent[3].data + head + LW_CACHE_LINE, &(int32_t){1000},
                     sizeof(int32_t));
        EXPECT(lw_gpu_wave_attention_apply(rig_gpu, &call) == LW_ERROR_ARGUMENT &&
                   strstr(lw_last_error(), "damaged in head 1"),
               "a damaged ledger gave: %s", lw_last_error());
    }
}

int main(int argc, char **argv)
{
    static const rig_check checks[] = {
        {"folding", check_folding},       {"odd_heads", check_odd_heads},
        {"wide_heads", check_wide_heads}, {"sliding", check_sliding},
        {"pinned", check_pinned},         {"refusal", check_refusal},
        {"operator", check_operator},     {"unrotated", check_unrotated_layer}};
    return rig_main(argc, argv, checks, LW_COUNT(checks));
}
