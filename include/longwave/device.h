/* Where a model can run. */
#ifndef LONGWAVE_DEVICE_H
#define LONGWAVE_DEVICE_H

#include <longwave/common.h>

typedef struct lw_device_info {
    size_t size;
    char name[16];         /* for lw_model_options.device: "cuda:0", "opencl:1" */
    char description[128]; /* what its driver calls it */
    uint64_t memory_bytes;
} lw_device_info;

#define LW_DEVICE_INFO_INIT                                                                                  \
    {                                                                                                        \
        sizeof(lw_device_info), "", "", 0                                                                    \
    }

/* Of the devices besides "cpu": 0 on a machine with no driver. The first call loads the drivers. */
LW_API size_t lw_device_count(void);

LW_API lw_status lw_device_get_info(lw_device_info *out, size_t index);

#endif
