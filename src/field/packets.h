/* The parts of the packet rectifier. */
#ifndef LW_FIELD_PACKETS_H
#define LW_FIELD_PACKETS_H

#include <longwave/rectifier.h>

#include "field/grid.h"
#include "kernels/convert.h"

#define LW_SMOOTH_FAILURE "would need over a million steps; lower viscosity or dt"

static inline lw_type lw_packets_type(const lw_packets *packets)
{
    static const lw_type types[] = {[LW_FLOAT32] = LW_F32, [LW_FLOAT16] = LW_F16, [LW_BFLOAT16] = LW_BF16};
    return types[packets->type];
}

/* The values of a row from `channel` on. */
static inline void *lw_packet(const lw_packets *packets, size_t sequence, size_t row, size_t channel)
{
    ptrdiff_t offset = (ptrdiff_t)sequence * packets->batch_stride + (ptrdiff_t)row * packets->row_stride;
    return (char *)packets->data + (offset + (ptrdiff_t)channel) * (packets->type == LW_FLOAT32 ? 4 : 2);
}

/* Writes a value, unless it is not finite in the packets' type. */
bool lw_packet_set(const lw_packets *packets, void *row, size_t channel, float value);

bool lw_packet_is_marked(const lw_packets *packets, const void *row);

lw_status lw_packets_check(const lw_packets *packets, const char *name);

/* Reads the caller's settings, and checks them against the packets unless those are NULL. */
lw_status lw_rectifier_read(lw_rectifier *out, const lw_rectifier *given, const lw_packets *packets);

static inline bool lw_rectifier_smooths(const lw_rectifier *rectifier)
{
    return rectifier->viscosity > 0 || rectifier->flatten_skew;
}

/* The embedding that is nearest to the values of `known` that are not NaN; NULL if none is finite there. */
const void *lw_nearest_embedding(const float *known, const lw_rectifier *rectifier,
                                 const lw_kernels *kernels);

/* For packets that have no damage. */
lw_status lw_packets_smooth(const lw_packets *packets, const lw_rectifier *rectifier);

#endif
