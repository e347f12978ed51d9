#include "field/grid.h"

#include <stdatomic.h>

#include "base/error.h"

lw_status lw_field_check(const lw_field *field, const char *name)
{
    if (!field || !field->data || field->channels == 0 || field->points == 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s is empty", name);
    }
    if (field->points > LW_FIELD_MAX_POINTS) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s has %zu points, but may have %d at most", name, field->points,
                       LW_FIELD_MAX_POINTS);
    }
    if (field->channels > 1 && field->stride < field->points) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s has rows that overlap: a stride of %zu for %zu points", name,
                       field->stride, field->points);
    }
    return LW_OK;
}

lw_status lw_field_check_shape(const lw_field *field, const char *name, size_t channels, size_t points)
{
    LW_TRY(lw_field_check(field, name));
    if (field->channels != channels || field->points != points) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s must have %zu channels of %zu points, not %zu of %zu", name,
                       channels, points, field->channels, field->points);
    }
    return LW_OK;
}

lw_status lw_field_check_number(float number, const char *name, float least, float most)
{
    if (!isfinite(number)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s must be finite, not %g", name, number);
    }
    if (number < least || number > most) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s must be from %g to %g, not %g", name, least, most, number);
    }
    return LW_OK;
}

typedef struct channels_job {
    lw_team team;
    lw_channel_fn each;
    const void *context;
    atomic_size_t first_failed;
} channels_job;

static void do_channels(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    channels_job *j = context;
    for (size_t channel = begin; channel < end; channel++) {
        if (!j->each(&j->team.kernels, j->context, channel)) {
            size_t known = atomic_load(&j->first_failed);
            while (channel < known && !atomic_compare_exchange_weak(&j->first_failed, &known, channel)) {
            }
        }
    }
}

lw_status lw_field_each(size_t channels, double cycles, size_t threads, lw_channel_fn each,
                        const void *context, const char *failure)
{
    channels_job j = {.each = each, .context = context, .first_failed = SIZE_MAX};
    LW_TRY(lw_team_choose(&j.team, threads, cycles));
    lw_team_run(&j.team, channels, 1, do_channels, &j);
    size_t failed = atomic_load(&j.first_failed);
    return failed == SIZE_MAX ? LW_OK : LW_FAIL(LW_ERROR_NUMERIC, "channel %zu %s", failed, failure);
}
