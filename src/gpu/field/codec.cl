/* Ids as bumps, as in field/codec.c. */
#include "gpu/field/arguments.h"

#define BUMP_SIGMA 0.75F /* in places */

FUNCTION int64_t id_at(const lw_codec_arguments *a, uint64_t index)
{
    return a->wide ? ((const GLOBAL int64_t *)a->ids)[index] : a->ids[index];
}

KERNEL(field_check_ids, LW_GPU_THREADS)
{
    BEGIN(lw_codec_arguments);
    uint64_t index = (uint64_t)GROUP * THREADS + THREAD;
    if (index < (uint64_t)a.channels * a.tokens && (uint64_t)id_at(&a, index) >= a.vocabulary) {
        find_fault(a.fault, index);
    }
}

KERNEL(field_encode, LW_GPU_THREADS)
{
    BEGIN(lw_codec_arguments);
    spot at = spot_of_thread(a.points);
    if (at.channel >= a.channels) {
        return;
    }
    uint32_t part = at.point / a.part;
    float height = 0;
    if (part / a.digits < a.tokens) {
        uint32_t rest = (uint32_t)id_at(&a, at.channel * a.tokens + part / a.digits);
        for (uint32_t later = part % a.digits + 1; later < a.digits; later++) {
            rest /= a.base;
        }
        /* From the top of the bump, as a fraction of whole numbers. */
        int64_t distance =
            (int64_t)(2 * (at.point % a.part) + 1) * a.places - (int64_t)(2 * (rest % a.base) + 3) * a.part;
        height = bell(-LOG2_E / (2 * BUMP_SIGMA * BUMP_SIGMA), (float)distance / (float)(2 * a.part));
    }
    a.field[at.channel * a.stride + at.point] = height;
}

/* A group has a token. */
KERNEL(field_decode, LW_GPU_THREADS)
{
    BEGIN(lw_codec_arguments);
    const GLOBAL float *part = a.field + GROUP / a.tokens * a.stride + GROUP % a.tokens * a.digits * a.part;
    uint64_t id = 0;
    for (uint32_t digit = 0; digit < a.digits; digit++, part += a.part) {
        float top = 0;
        for (uint32_t i = THREAD; i < a.part; i += THREADS) {
            top = fmax(top, part[i]);
        }
        top = group_max(crew, top);
        float factor = top > 0x1p-100F ? 1 / top : 0;
        float mass = 0;
        float moment = 0;
        for (uint32_t i = THREAD; i < a.part; i += THREADS) {
            float above = fmax(part[i] * factor - 0.5F, 0.0F);
            mass += above;
            moment += above * (float)i;
        }
        mass = group_sum(crew, mass);
        moment = group_sum(crew, moment);
        float place = ((mass > 0 ? moment / mass : 0) + 0.5F) * (float)a.places / (float)a.part;
        id = id * a.base + (uint32_t)fmin(fmax(place - 1, 0.0F), (float)(a.base - 1));
    }
    if (THREAD == 0) {
        a.ids[GROUP] = (int32_t)(id < a.vocabulary ? id : a.vocabulary - 1);
    }
}
