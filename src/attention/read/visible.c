#include "attention/read/visible.h"

#include <assert.h>

#include "base/error.h"

/* Shows a part's first `count` slots `shift` positions later than they are stored. */
static void show(lw_sight *sight, const lw_wave *wave, lw_part part, uint64_t count, uint64_t shift)
{
    lw_stretch *stretch = &sight->parts[part];
    stretch->end = count;
    stretch->shown = shift + (part == LW_PART_RECALL ? wave->shape.sinks : 0);
    stretch->shift = count > 0 ? shift : 0;
}

static void show_full(lw_sight *sight, const lw_wave *wave)
{
    const lw_wave_shape *shape = &wave->shape;
    lw_epoch epoch = lw_epoch_at(shape, wave->seen);
    size_t sampled = shape->cells > 0 ? lw_planning_offset(shape) : 0;
    sight->epoch = epoch;
    sight->sampled_rows = (sampled - lw_min(sampled, wave->seen % LW_BLOCK)) * shape->group;
    sight->parts[LW_PART_WINDOW].first = epoch.edge;
    show(sight, wave, LW_PART_SINKS, epoch.sinks, epoch.start - lw_min(epoch.start, shape->horizon));
    show(sight, wave, LW_PART_RECALL, wave->recalled, epoch.edge - wave->recalled - shape->sinks);
}

/* Where room is made, the sinks start as far back as the block's last token can see. */
static void show_sliding(lw_sight *sight, const lw_wave *wave)
{
    const lw_wave_shape *shape = &wave->shape;
    uint64_t end = wave->seen + lw_wave_room(wave->seen);
    if (shape->makes_room && (wave->recalled > 0 || shape->sinks > LW_SINKS) && end > shape->window) {
        sight->parts[LW_PART_WINDOW].first = end - shape->window + shape->sinks + wave->recalled;
        show(sight, wave, LW_PART_SINKS, shape->sinks, end - shape->window);
        show(sight, wave, LW_PART_RECALL, wave->recalled, end - shape->window);
    } else {
        sight->parts[LW_PART_WINDOW].first = wave->seen - lw_min(wave->seen, shape->window - 1);
    }
}

lw_sight lw_wave_sight(const lw_wave *wave, lw_part into, size_t tokens)
{
    const lw_wave_shape *shape = &wave->shape;
    lw_sight sight = {.into = into};
    if (into == LW_PART_WINDOW) {
        assert(wave->settled == wave->seen && tokens > 0 && tokens <= lw_wave_room(wave->seen));
        sight.position = wave->seen;
        sight.first_slot = lw_slot_of_position(shape, wave->seen);
        show(&sight, wave, LW_PART_WINDOW, wave->seen, 0);
        (shape->slides ? show_sliding : show_full)(&sight, wave);
    } else {
        assert(tokens > 0 && tokens <= lw_wave_room(wave->recalled) &&
               wave->recalled + tokens <= shape->recall_slots);
        sight.position = shape->sinks + wave->recalled;
        sight.first_slot = lw_first_slot(shape, LW_PART_RECALL) + wave->recalled;
        show(&sight, wave, LW_PART_SINKS, lw_min(wave->seen, shape->sinks), 0);
        show(&sight, wave, LW_PART_RECALL, wave->recalled, 0);
    }
    for (lw_part part = 0; part < LW_PART_CELLS; part++) {
        lw_stretch *stretch = &sight.parts[part];
        uint64_t end = stretch->end + (part == into ? tokens : 0);
        stretch->tiles = lw_ceil_div(end, LW_BLOCK) - stretch->first / LW_BLOCK;
        sight.block_tiles += stretch->tiles;
    }
    return sight;
}

void lw_wave_advance(lw_wave *wave, lw_part into, size_t tokens)
{
    if (into == LW_PART_WINDOW) {
        wave->seen += tokens;
    } else {
        wave->recalled += tokens;
    }
}

lw_status lw_wave_refuse(void)
{
    return LW_FAIL(LW_ERROR_NUMERIC, "a query, key or value is not finite, or too large for half precision");
}
