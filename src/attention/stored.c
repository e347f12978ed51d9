#include "attention/stored.h"

#include "attention/fold/cells.h"
#include "attention/fold/share.h"

/* Far above what a state can reach, and low enough that a fold overflows nothing. */
#define MOST_SCALE 1024.0F
#define MOST_TOKENS 0x1p31F /* for a mass, an age or the degrees of freedom */
#define LEAST_AGE 0x1p-10F
#define MOST_HEAT 0x1p48F
#define MOST_SQUARES 0x1p80F
#define MOST_PRICE 1024.0F

/* One head of one layer. */
typedef struct head_visit {
    lw_archive *archive;
    bool loading;
    const lw_wave *wave;
    const lw_wave_shape *shape;
    size_t index; /* of the head */
    lw_head head;
    lw_epoch now;
} head_visit;

/* Each half of a key has its own padding. */
static void pass_key(const head_visit *v, void *padded, size_t item_bytes)
{
    const lw_rope *rope = v->shape->rope;
    for (size_t half = 0; half < 2; half++) {
        lw_archive_bytes(v->archive, (uint8_t *)padded + half * rope->width / 2 * item_bytes,
                         rope->head_size / 2 * item_bytes);
    }
}

static void pass_squares(const head_visit *v, float *padded)
{
    const lw_rope *rope = v->shape->rope;
    for (size_t half = 0; half < 2; half++) {
        lw_archive_floats(v->archive, padded + half * rope->width / 2, rope->head_size / 2, 0, MOST_SQUARES,
                          "statistics");
    }
}

static void pass_heat(const head_visit *v, const lw_heat *heat, size_t slot)
{
    lw_archive_floats(v->archive, &heat->past[slot], 1, 0, MOST_HEAT, "heat");
    LW_ARCHIVE_FIELD(v->archive, heat->fresh[slot]);
}

static bool are_finite(const lw_f16 *f16s, size_t count)
{
    const lw_f16 exponent = 0x7C00;
    unsigned infinite = 0;
    for (size_t i = 0; i < count; i++) {
        infinite |= (f16s[i] & exponent) == exponent;
    }
    return !infinite;
}

static void pass_token(const head_visit *v, size_t slot)
{
    size_t width = v->shape->rope->width;
    lw_tile tile = lw_tile_at(v->shape, &v->head, slot);
    lw_f16 f16s[2 * LW_MAX_HEAD_WIDTH];
    if (v->loading) {
        memset(f16s, 0, 2 * width * sizeof(lw_f16));
    } else {
        lw_tile_get_key(f16s, &tile, width, slot);
        lw_tile_get_value(f16s + width, &tile, width, slot);
    }
    pass_key(v, f16s, sizeof(lw_f16));
    lw_archive_bytes(v->archive, f16s + width, v->shape->rope->head_size * sizeof(lw_f16));
    if (lw_archive_require(v->archive, are_finite(f16s, 2 * width), "keys or values") && v->loading) {
        lw_tile_put_key(&tile, width, slot, f16s);
        lw_tile_put_value(&tile, width, slot, f16s + width);
    }
}

static void pass_sinks(const head_visit *v, lw_retired_slots retired)
{
    size_t own = lw_min(v->wave->seen, v->shape->sinks);
    for (size_t i = 0; i < own && lw_archive_ok(v->archive); i++) {
        pass_token(v, lw_first_slot(v->shape, LW_REGION_SINKS) + i);
    }
    size_t end = lw_max(own, lw_min(v->wave->seen, retired.sinks)) + retired.tokens;
    for (size_t i = own; i < end && lw_archive_ok(v->archive); i++) {
        lw_f16 unused[2 * LW_MAX_HEAD_WIDTH];
        lw_archive_bytes(v->archive, unused, 2 * v->shape->rope->head_size * sizeof(lw_f16));
    }
}

static void pass_window(const head_visit *v)
{
    uint64_t seen = v->wave->seen;
    uint64_t first = v->shape->slides ? seen - lw_min(seen, v->shape->window) : v->now.edge;
    for (uint64_t position = first; position < seen && lw_archive_ok(v->archive); position++) {
        size_t slot = lw_slot_of_position(v->shape, position);
        pass_token(v, slot);
        if (v->shape->cells > 0) {
            pass_heat(v, &v->head.window_heat, slot);
        }
    }
}

static void pass_scale(const head_visit *v, lw_f16 *scale)
{
    lw_archive_bytes(v->archive, scale, sizeof *scale);
    lw_archive_require(v->archive, *scale > 0 && *scale <= lw_float_to_f16(MOST_SCALE), "scales");
}

static void pass_cell(const head_visit *v, size_t cell)
{
    const lw_run *run = &v->head.cells;
    size_t width = v->shape->rope->width;
    int8_t *column = lw_run_key_column(run, width, cell);
    int8_t key[LW_MAX_HEAD_WIDTH];
    for (size_t i = 0; i < width; i++) {
        key[i] = column[i * LW_PANEL];
    }
    pass_key(v, key, sizeof *key);
    for (size_t i = 0; v->loading && i < width; i++) {
        column[i * LW_PANEL] = key[i];
    }
    lw_archive_bytes(v->archive, run->values + cell * width, v->shape->rope->head_size);
    pass_scale(v, &run->key_scales[cell]);
    pass_scale(v, &run->value_scales[cell]);
    lw_archive_floats(v->archive, &run->mass[cell], 1, 1, MOST_TOKENS, "masses");
    lw_archive_floats(v->archive, &run->age[cell], 1, LEAST_AGE, MOST_TOKENS, "ages");
    pass_heat(v, &run->heat, cell);
}

/* Each merge must take away one cell of the `count`, or the fold would leave more than the run has room for.
 */
static bool is_sound(const lw_cell_merge *plan, size_t merges, size_t count)
{
    for (size_t i = 0; i < merges; i++) {
        if (plan[i].home >= plan[i].joining || plan[i].joining >= count ||
            (i > 0 && plan[i].home < plan[i - 1].home)) {
            return false;
        }
        for (size_t j = 0; j < i; j++) {
            if (plan[j].joining == plan[i].joining || plan[j].joining == plan[i].home) {
                return false;
            }
        }
    }
    return true;
}

static void pass_plan(const head_visit *v, size_t live)
{
    const lw_wave_shape *shape = v->shape;
    lw_epoch next = lw_epoch_at(shape, v->now.start + LW_BLOCK);
    size_t place = v->wave->layer * shape->heads + v->index;
    size_t count = 0;
    size_t due = 0;
    if (next.merged && place < lw_heads_planned(shape, v->wave->seen - v->now.start)) {
        count = live + next.edge - lw_max(v->now.edge, shape->sinks);
        due = count - lw_quota(shape, v->head.ledger->next_gained);
    }
    size_t merges = due;
    lw_archive_count(v->archive, &merges, LW_MOST_MERGES, "merges");
    for (size_t i = 0; i < merges && lw_archive_ok(v->archive); i++) {
        LW_ARCHIVE_FIELD(v->archive, v->head.plan[i].home);
        LW_ARCHIVE_FIELD(v->archive, v->head.plan[i].joining);
    }
    lw_archive_require(v->archive, merges == due && is_sound(v->head.plan, merges, count), "merges");
}

static void pass_cells(const head_visit *v)
{
    lw_ledger *ledger = v->head.ledger;
    lw_archive_floats(v->archive, &ledger->price, 1, -MOST_PRICE, MOST_PRICE, "statistics");
    lw_archive_floats(v->archive, &ledger->dof, 1, v->now.merged ? 1 : 0, MOST_TOKENS, "statistics");
    pass_squares(v, v->head.query_energy);
    pass_squares(v, v->head.key_variance);

    size_t live = lw_live_cells(&v->now, ledger->gained);
    for (size_t cell = 0; cell < live && lw_archive_ok(v->archive); cell++) {
        pass_cell(v, cell);
    }
    if (v->loading) {
        lw_run_fill_panel(&v->head.cells, v->shape->rope->width, live);
    }
    pass_plan(v, live);
}

/* These come first, since they say where each layer's cells lie. */
static void pass_shares(lw_archive *archive, const lw_wave *layers, size_t head)
{
    uint32_t before = 0; /* unsigned, since absurd gains may overflow it */
    for (size_t layer = 0; layer < layers->shape.layers; layer++) {
        lw_ledger *ledger = lw_wave_ledger(&layers[layer], head);
        LW_ARCHIVE_FIELD(archive, ledger->gained);
        LW_ARCHIVE_FIELD(archive, ledger->next_gained);
        if (lw_archive_is_loading(archive)) {
            ledger->gained_before = (int32_t)before;
        }
        before += (uint32_t)ledger->gained;
    }
    lw_archive_require(archive, lw_share_is_sound(layers, head), "shares of cells");
}

void lw_wave_archive(lw_archive *archive, const lw_wave *layers, size_t head, lw_retired_slots retired)
{
    if (layers->shape.cells > 0) {
        pass_shares(archive, layers, head);
    }
    for (const lw_wave *wave = layers; wave < layers + layers->shape.layers && lw_archive_ok(archive);
         wave++) {
        head_visit v = {.archive = archive,
                        .loading = lw_archive_is_loading(archive),
                        .wave = wave,
                        .shape = &wave->shape,
                        .index = head,
                        .head = lw_wave_head(wave, head),
                        .now = lw_epoch_at(&wave->shape, wave->seen)};
        pass_sinks(&v, retired);
        pass_window(&v);
        if (wave->shape.cells > 0) {
            pass_cells(&v);
        }
    }
}
