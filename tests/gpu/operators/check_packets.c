/* The packet rectifier on a device, against the CPU's. */
#include <math.h>

#include "gpu/field/rectifier.h"
#include "twins.h"

#define TOLERANCE 1e-5
#define SCALE 2.0F

typedef struct trial {
    size_t length;
    size_t width;
    lw_item item;
    size_t tokens; /* in the vocabulary */
    bool has_ranges;
    lw_rectifier settings;
} trial;

enum {
    BATCH = 2
};

static lw_packets packets_of(const twin *t, int side)
{
    const lw_view *v = &t->on[side];
    return (lw_packets){v->data,     (lw_float_type)v->item, v->shape[0],  v->shape[1],
                        v->shape[2], v->strides[0],          v->strides[1]};
}

/* Embeddings, of which some are exact and some only near, with each kind of damage. */
static twin *make_packets(const trial *t, const twin *vocabulary)
{
    twin *x = twin_normal(SHAPE(BATCH, t->length, t->width), t->item, PADDED, 1);
    for (size_t row = 0; row < BATCH * t->length; row++) {
        size_t token = vocabulary ? rig_below(t->tokens) : 0;
        size_t kind = row < 6 ? row : rig_below(12);
        for (size_t i = 0, at = row * t->width; i < t->width; i++, at++) {
            if (vocabulary && row % 3 != 0) {
                twin_set(x, at, SCALE * *(float *)twin_item(vocabulary, token * t->width + i));
            }
            if (kind == 0 && i % 5 == 0) {
                twin_set(x, at, INFINITY);
            } else if (kind == 1 && i < t->width - 4) {
                twin_set(x, at, NAN);
            } else if (kind == 2) {
                twin_set(x, at, i == 1 ? NAN : LW_FAULT_MARKER);
            } else if (kind == 3 && i == 2) {
                twin_set(x, at, LW_FAULT_MARKER); /* a stray, if there are ranges */
            } else if (kind == 4) {
                twin_set(x, at, 0);
            }
        }
    }
    twin_send(x);
    return x;
}

/* Two calls, so that the second has a history. */
static void run_trial(trial t)
{
    twin *vocabulary = t.tokens ? twin_normal(SHAPE(1, t.tokens, t.width), LW_ITEM_F32, PADDED, 1) : NULL;
    twin *ranges = twin_blank(SHAPE(2, t.width), LW_ITEM_F32, DENSE);
    for (size_t i = 0; i < t.width; i++) {
        twin_set(ranges, i, i == 3 ? 2 : -2);
        twin_set(ranges, t.width + i, 2);
    }
    twin_send(ranges);
    size_t depth = 0;
    MUST(lw_rectifier_history_rows(&depth, &t.settings));
    twin *history = depth ? twin_normal(SHAPE(BATCH, depth, t.width + 1), LW_ITEM_F32, DENSE, 0) : NULL;
    lw_repairs counts[2] = {{0}};
    for (int call = 0; call < 2; call++) {
        twin *x = make_packets(&t, vocabulary);
        twin *repaired = twin_blank(x->on[HOST], LW_ITEM_BOOL, DENSE);
        size_t damaged[2] = {0};
        for (int s = HOST; s <= DEVICE; s++) {
            lw_packets packets = packets_of(x, s);
            lw_packets table = vocabulary ? packets_of(vocabulary, s) : packets;
            lw_rectifier r = t.settings;
            r.vocabulary = vocabulary ? &table : NULL;
            r.vocabulary_scale = SCALE;
            r.ranges = t.has_ranges ? ranges->on[s].data : NULL;
            float *past = history ? history->on[s].data : NULL;
            bool *mask = repaired->on[s].data;
            MUST(s == HOST ? lw_rectifier_scan(&damaged[s], &packets, &r)
                           : lw_gpu_rectifier_scan(rig_gpu, &damaged[s], &packets, &r));
            MUST(s == HOST ? lw_rectifier_apply(&packets, &counts[s], mask, past, &r)
                           : lw_gpu_rectifier_apply(rig_gpu, &packets, &counts[s], mask, past, &r));
        }
        EXPECT(damaged[DEVICE] == damaged[HOST] && damaged[HOST] > 0, "%zu rows are damaged, not %zu",
               damaged[DEVICE], damaged[HOST]);
        EXPECT(memcmp(&counts[DEVICE], &counts[HOST], sizeof *counts) == 0, "the counts differ");
        bool is_exact = depth == 0 && t.settings.viscosity == 0 && !t.settings.flatten_skew;
        AGREE(x, is_exact ? 0 : TOLERANCE);
        AGREE(repaired, 0);
        AGREE(history, t.item == LW_ITEM_F32 ? TOLERANCE : 0x1p-8);
    }
}

static void check_repair(void)
{
    lw_rectifier zeros = LW_RECTIFIER_INIT;
    lw_rectifier splat = LW_RECTIFIER_INIT;
    splat.fill = LW_FILL_SPLAT;
    run_trial((trial){3, 11, LW_ITEM_F32, 5, true, splat});
    if (!rig_small) {
        run_trial((trial){40, 301, LW_ITEM_F32, 700, true, zeros});
        run_trial((trial){40, 64, LW_ITEM_BF16, 300, false, zeros});
        run_trial((trial){9, 1100, LW_ITEM_F16, 0, true, zeros});
        run_trial((trial){90, 301, LW_ITEM_F32, 0, false, splat});
        splat.sigma = 0.3F;
        run_trial((trial){90, 20, LW_ITEM_F16, 0, true, splat});
    }
}

static void check_smooth(void)
{
    lw_rectifier smooth = LW_RECTIFIER_INIT;
    smooth.grid_points = 19;
    smooth.viscosity = 0.1F;
    smooth.dt = 0.1F;
    smooth.flatten_skew = true;
    run_trial((trial){2, 11, LW_ITEM_F32, 0, false, smooth});
    if (!rig_small) {
        smooth.grid_points = 700;
        smooth.dt = 1e-3F;
        smooth.flatten_skew = false;
        run_trial((trial){2 * lw_gpu_processors(rig_gpu) + 5, 301, LW_ITEM_F32, 0, false, smooth});
        smooth.viscosity = 0;
        smooth.flatten_skew = true;
        run_trial((trial){7, 576, LW_ITEM_BF16, 0, true, smooth});
    }
    smooth.viscosity = smooth.dt = 1e4F;
    twin *x = twin_normal(SHAPE(1, 1, 11), LW_ITEM_F32, DENSE, 1);
    lw_packets packets[] = {packets_of(x, HOST), packets_of(x, DEVICE)};
    BOTH_FAIL(LW_ERROR_NUMERIC, lw_rectifier_apply(&packets[HOST], NULL, NULL, NULL, &smooth),
              lw_gpu_rectifier_apply(rig_gpu, &packets[DEVICE], NULL, NULL, NULL, &smooth));
    AGREE(x, 0);
}

int main(int argc, char **argv)
{
    static const rig_check checks[] = {{"repair", check_repair}, {"smooth", check_smooth}};
    return rig_main(argc, argv, checks, LW_COUNT(checks));
}
