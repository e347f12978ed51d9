#include "attention/read/visible.h"

#include <assert.h>

#include "base/error.h"

/* Shows a region's first `count` slots `shift` positions later than they are stored. */
static void show(lw_visible *visible, const lw_wave *wave, lw_region region, uint64_t count, uint64_t shift)
{
    lw_stretch *stretch = &visible->regions[region];
    stretch->end = count;
    stretch->shown = shift + (region == LW_REGION_RECALL ? wave->shape.sinks : 0);
    stretch->shift = count > 0 ? shift : 0;
}

static void show_full(lw_visible *visible, const lw_wave *wave)
{
    const lw_wave_shape *shape = &wave->shape;
    lw_epoch epoch = lw_epoch_at(shape, wave->seen);
    size_t sampled = shape->cells > 0 ? lw_planning_offset(shape) : 0;
    visible->epoch = epoch;
    visible->sampled_rows = (sampled - lw_min(sampled, wave->seen % LW_BLOCK)) * shape->group;
    visible->regions[LW_REGION_WINDOW].first = epoch.edge;
    show(visible, wave, LW_REGION_SINKS, epoch.sinks, epoch.start - lw_min(epoch.start, shape->horizon));
    show(visible, wave, LW_REGION_RECALL, wave->recalled, epoch.edge - wave->recalled - shape->sinks);
}

/* Where room is made, the sinks start as far back as the block's last token can see. */
static void show_sliding(lw_visible *visible, const lw_wave *wave)
{
    const lw_wave_shape *shape = &wave->shape;
    uint64_t end = wave->seen + lw_wave_room(wave->seen);
    if (shape->makes_room && (wave->recalled > 0 || shape->sinks > LW_SINKS) && end > shape->window) {
        visible->regions[LW_REGION_WINDOW].first = end - shape->window + shape->sinks + wave->recalled;
        show(visible, wave, LW_REGION_SINKS, shape->sinks, end - shape->window);
        show(visible, wave, LW_REGION_RECALL, wave->recalled, end - shape->window);
    } else {
        visible->regions[LW_REGION_WINDOW].first = wave->seen - lw_min(wave->seen, shape->window - 1);
    }
}

lw_visible lw_wave_visible(const lw_wave *wave, lw_region into, size_t tokens)
{
    const lw_wave_shape *shape = &wave->shape;
    lw_visible visible = {.into = into};
    if (into == LW_REGION_WINDOW) {
        assert(wave->settled == wave->seen && tokens > 0 && tokens <= lw_wave_room(wave->seen));
        visible.position = wave->seen;
        visible.first_slot = lw_slot_of_position(shape, wave->seen);
        show(&visible, wave, LW_REGION_WINDOW, wave->seen, 0);
        (shape->slides ? show_sliding : show_full)(&visible, wave);
    } else {
        assert(tokens > 0 && tokens <= lw_wave_room(wave->recalled) &&
               wave->recalled + tokens <= shape->recall_slots);
        visible.position = shape->sinks + wave->recalled;
        visible.first_slot = lw_first_slot(shape, LW_REGION_RECALL) + wave->recalled;
        show(&visible, wave, LW_REGION_SINKS, lw_min(wave->seen, shape->sinks), 0);
        show(&visible, wave, LW_REGION_RECALL, wave->recalled, 0);
    }
    for (lw_region region = 0; region < LW_REGION_CELLS; region++) {
        lw_stretch *stretch = &visible.regions[region];
        uint64_t end = stretch->end + (region == into ? tokens : 0);
        stretch->tiles = lw_ceil_div(end, LW_BLOCK) - stretch->first / LW_BLOCK;
        visible.block_tiles += stretch->tiles;
    }
    return visible;
}

void lw_wave_advance(lw_wave *wave, lw_region into, size_t tokens)
{
    if (into == LW_REGION_WINDOW) {
        wave->seen += tokens;
    } else {
        wave->recalled += tokens;
    }
}

lw_status lw_wave_refuse(void)
{
    return LW_FAIL(LW_ERROR_NUMERIC, "a query, key or value is not finite, or too large for half precision");
}
