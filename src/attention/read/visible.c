#include "attention/read/visible.h"

#include <assert.h>

#include "base/error.h"

/* Shows the first `count` sinks `shift` positions later than they are stored. */
static void show_sinks(lw_visible *visible, uint64_t count, uint64_t shift)
{
    visible->regions[LW_REGION_SINKS] =
        (lw_stretch){lw_ceil_div(count, LW_BLOCK), .end = count, .shift = count > 0 ? shift : 0};
}

static void show_full(lw_visible *visible, const lw_wave *wave)
{
    const lw_wave_shape *shape = &wave->shape;
    lw_epoch epoch = lw_epoch_at(shape, wave->seen);
    size_t sampled = shape->cells > 0 ? lw_planning_offset(shape) : 0;
    visible->epoch = epoch;
    visible->sampled_rows = (sampled - lw_min(sampled, wave->seen % LW_BLOCK)) * shape->group;
    visible->regions[LW_REGION_WINDOW].first = epoch.edge;
    show_sinks(visible, epoch.sinks, epoch.start - lw_min(epoch.start, shape->horizon));
}

/* Pinned tokens start as far back as the block's last token can see. */
static void show_sliding(lw_visible *visible, const lw_wave *wave)
{
    const lw_wave_shape *shape = &wave->shape;
    uint64_t end = wave->seen + lw_wave_room(wave->seen);
    if (shape->sinks > LW_SINKS && end > shape->window) {
        visible->regions[LW_REGION_WINDOW].first = end - shape->window + shape->sinks;
        show_sinks(visible, shape->sinks, end - shape->window);
    } else {
        visible->regions[LW_REGION_WINDOW].first = wave->seen - lw_min(wave->seen, shape->window - 1);
    }
}

lw_visible lw_wave_visible(const lw_wave *wave, size_t tokens)
{
    assert(wave->settled == wave->seen && tokens > 0 && tokens <= lw_wave_room(wave->seen));
    lw_visible visible = {wave->seen, .first_slot = lw_slot_of_position(&wave->shape, wave->seen)};
    (wave->shape.slides ? show_sliding : show_full)(&visible, wave);

    lw_stretch *window = &visible.regions[LW_REGION_WINDOW];
    window->end = wave->seen;
    window->tiles = lw_ceil_div(wave->seen + tokens, LW_BLOCK) - window->first / LW_BLOCK;
    visible.block_tiles = window->tiles + visible.regions[LW_REGION_SINKS].tiles;
    return visible;
}

lw_visible lw_wave_visible_again(const lw_wave *wave, size_t tokens)
{
    assert(tokens <= wave->seen - wave->settled);
    lw_wave before = *wave;
    before.seen = before.settled = wave->seen - tokens;
    lw_visible visible = lw_wave_visible(&before, tokens);
    visible.sampled_rows = 0;
    return visible;
}

lw_status lw_wave_refuse(void)
{
    return LW_FAIL(LW_ERROR_NUMERIC, "a query, key or value is not finite, or too large for half precision");
}
