#include "twins.h"

#include <math.h>

#include "base/error.h"

enum {
    GAP = 0xFF
};

/* Returns the items that it spans, and sets the place of the first. */
static size_t lay_out(lw_view *view, size_t *start, twin_order order)
{
    size_t axes[LW_MAX_RANK] = {0};
    for (size_t i = 0; i < view->rank; i++) {
        size_t other = order == SCRAMBLED ? rig_below(i + 1) : i;
        axes[i] = axes[other];
        axes[other] = view->rank - 1 - i;
    }
    size_t span = order == SCRAMBLED ? 1 + rig_below(2) : 1;
    for (size_t i = 0; i < view->rank; i++) {
        size_t size = lw_max(view->shape[axes[i]], 1);
        bool is_reversed = order == SCRAMBLED && rig_below(3) == 0;
        view->strides[axes[i]] = is_reversed ? -(ptrdiff_t)span : (ptrdiff_t)span;
        *start += is_reversed ? (size - 1) * span : 0;
        span = span * size + (order == PADDED && i == 0 ? 3 : 0) + (order == SCRAMBLED ? rig_below(2) : 0);
    }
    return span;
}

twin *twin_blank(lw_view shape, lw_item item, twin_order order)
{
    twin *t = rig_alloc(1, sizeof *t);
    size_t start = 0;
    shape.item = item;
    t->bytes = lay_out(&shape, &start, order) * (size_t)lw_item_bytes(item);
    t->memory[HOST] = memset(rig_alloc(t->bytes, 1), GAP, t->bytes);
    t->memory[DEVICE] = rig_upload(NULL, t->bytes);
    for (int side = HOST; side <= DEVICE; side++) {
        t->on[side] = shape;
        t->on[side].data = t->memory[side] + start * (size_t)lw_item_bytes(item);
    }
    return t;
}

twin *twin_normal(lw_view shape, lw_item item, twin_order order, float deviation)
{
    twin *t = twin_blank(shape, item, order);
    size_t count = lw_view_count(&shape, 0);
    const float *values = rig_normal(count, deviation);
    for (size_t i = 0; i < count; i++) {
        twin_set(t, i, values[i]);
    }
    twin_send(t);
    return t;
}

void *twin_item(const twin *t, size_t index)
{
    return lw_view_part(&t->on[HOST], 0, index).data;
}

void twin_set(const twin *t, size_t index, float value)
{
    lw_items_store(twin_item(t, index), t->on[HOST].item, 1, &value, 1, 1);
}

void twin_send(const twin *t)
{
    lw_gpu_write(rig_gpu, t->memory[DEVICE], t->memory[HOST], t->bytes);
}

const lw_view *twin_view(const twin *t, int side)
{
    return t ? &t->on[side] : NULL;
}

void twin_compare(const twin *t, double tolerance, const char *name, const char *file, int line)
{
    if (!t) {
        return;
    }
    lw_item item = t->on[HOST].item;
    size_t count = tolerance > 0 ? lw_view_count(&t->on[HOST], 0) : 0;
    uint8_t *copy = rig_download(t->memory[DEVICE], t->bytes);
    float *got = rig_alloc(count, sizeof(float));
    float *wanted = rig_alloc(count, sizeof(float));
    for (size_t i = 0; i < count; i++) {
        const uint8_t *host = twin_item(t, i);
        uint8_t *device = copy + (host - t->memory[HOST]);
        lw_items_load(&wanted[i], host, item, 1, 1, 1);
        lw_items_load(&got[i], device, item, 1, 1, 1);
        if (isnan(got[i]) && isnan(wanted[i])) {
            got[i] = wanted[i] = 0;
        }
        memcpy(device, host, (size_t)lw_item_bytes(item));
    }
    static const double rounding[LW_ITEM_COUNT] = {[LW_ITEM_F16] = 0x1p-11, [LW_ITEM_BF16] = 0x1p-8};
    double error = rig_error(got, wanted, count);
    if (!(error <= tolerance + rounding[item])) {
        rig_fail(file, line, "%s, of %zu items, is off by %g", name, count, error);
    }
    if (memcmp(copy, t->memory[HOST], t->bytes) != 0) {
        rig_fail(file, line, "%s differs in its %s", name, tolerance > 0 ? "gaps" : "bytes");
    }
}

const char *twin_last_error(void)
{
    const char *copy = memcpy(rig_alloc(LW_ERROR_BYTES, 1), lw_last_error(), strlen(lw_last_error()));
    lw_set_error("no message");
    return copy;
}
