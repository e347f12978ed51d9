/* Counts the memory that a piece of work holds, and lets its owner end that work. Where a meter is asked for,
 * NULL allows everything. */
#ifndef LW_BASE_METER_H
#define LW_BASE_METER_H

#include <longwave/common.h>

typedef struct lw_meter {
    /* May the work go on, and hold so many bytes in all? A failure sets the message, and becomes the work's.
     */
    lw_status (*allow)(void *user, size_t bytes);
    void *user;
    size_t bytes;
} lw_meter;

/* Before memory is allocated. Work that may take long calls this often, if need be for no bytes. */
static inline lw_status lw_meter_take(lw_meter *meter, size_t bytes)
{
    lw_status status = meter ? meter->allow(meter->user, meter->bytes + bytes) : LW_OK;
    if (meter && status == LW_OK) {
        meter->bytes += bytes;
    }
    return status;
}

static inline void lw_meter_give_back(lw_meter *meter, size_t bytes)
{
    if (meter) {
        meter->bytes -= bytes;
    }
}

#endif
